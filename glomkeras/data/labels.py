"""What an annotation file says about its image: where glomeruli are, and where that is known."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely

from glomkeras.annotations.qupath import as_geojson
from glomkeras.annotations.reading import read_shapes
from glomkeras.annotations.shapes import (
    GLOMERULUS,
    GLOMERULUS_NAMES,
    REGION,
    REGION_NAMES,
    UNNAMED,
    Area,
    Frame,
    Shape,
    count_classes,
    list_counts,
)
from glomkeras.errors import DatasetError
from glomkeras.files import write_bytes

_RIM_UM = 24


@dataclass(frozen=True)
class Labels:
    """Areas in level-0 pixels.

    Attributes:
        glomeruli: the outlines.
        regions: where every glomerulus is outlined; None if that is the whole image.
        ignored: counts of the shapes that are neither, by what they are.
    """

    glomeruli: list[Area]
    regions: list[Area] | None
    ignored: dict[str, int]

    def empty_regions(self) -> int:
        """How many regions hold no outline."""
        if not self.regions:
            return 0
        holding, _ = shapely.STRtree(self.glomeruli).query(self.regions, "intersects")
        return len(self.regions) - len(set(holding))


def with_rims(labels: Labels, mpp: float) -> Labels:
    """Give each outline outside the regions a narrow one, so that its edge can be learnt."""
    if labels.regions is None:
        return labels
    regions = shapely.STRtree(labels.regions)
    bare = [it for it in labels.glomeruli if not len(regions.query(it, "within"))]
    return replace(labels, regions=labels.regions + [it.buffer(_RIM_UM / mpp) for it in bare])


def write_labels(path: Path, labels: Labels) -> None:
    """A file that `read_labels` and QuPath read."""
    classes = {GLOMERULUS: labels.glomeruli, REGION: labels.regions or []}
    write_bytes(path, as_geojson(Shape(it, name) for name in classes for it in classes[name]))


def read_labels(
    path: Path,
    coverage: str,
    frame: Frame | None,
    glomerulus_classes: Sequence[str] = (),
    region_classes: Sequence[str] = (),
) -> Labels:
    """Read and check one file. The classes are the user's own names, beside the usual ones."""
    shapes, not_areas = read_shapes(path, frame)
    glomeruli, regions, rest = [], [], []
    for shape in shapes:
        if shape.is_of([*GLOMERULUS_NAMES, *glomerulus_classes]):
            glomeruli.append(shape.area)
        elif shape.is_of([*REGION_NAMES, *region_classes]):
            regions.append(shape.area)
        else:
            rest.append(shape)
    others = count_classes(rest) + Counter({"points or lines": not_areas})
    if others and not glomeruli:
        found = list_counts(others)
        raise DatasetError(
            f"{path} has no outline of class '{GLOMERULUS}'. It has {found}. Name yours in the "
            f"manifest's glomerulus_class column ('{UNNAMED}' is for those with no class)."
        )
    if not coverage and not regions:
        raise DatasetError(
            f"{path} has no Region* shapes, so its coverage must be given: 'complete' if every "
            "glomerulus on the image is outlined (the rest is then learnt as background), or "
            "'partial' if only some are."
        )
    if frame:
        require_inside(path, glomeruli + regions, frame.size)
    return Labels(glomeruli, None if coverage == "complete" else regions, dict(others))


def require_inside(path: Path, areas: list[Area], size: tuple[int, int]) -> None:
    """A pen may slip over the edge. A shape wholly outside belongs to another image."""
    outside = int((~shapely.intersects(np.array(areas, object), shapely.box(0, 0, *size))).sum())
    if outside:
        raise DatasetError(
            f"{path}: {outside} of {len(areas)} shapes lie outside the {size[0]} × {size[1]} px "
            "image. It is the wrong file, or not in level-0 pixels."
        )
