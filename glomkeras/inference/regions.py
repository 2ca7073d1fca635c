"""The regions that a user drew for `segment` to keep to."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import shapely

from glomkeras.annotations.reading import read_shapes
from glomkeras.annotations.shapes import GLOMERULUS_NAMES, Area, Frame, Shape, rasterise
from glomkeras.data.labels import require_inside
from glomkeras.data.pairing import outline_files, pair
from glomkeras.errors import DatasetError
from glomkeras.slides.box import Box
from glomkeras.slides.slide import Slide
from glomkeras.slides.tissue import MASK_MPP, Tissue

_BEYOND = 10  # mask pixels, so that a glomerulus on a region's border is outlined whole


def region_files(images: Sequence[Path], given: Path) -> dict[Path, Path]:
    """Each image's file: the one given, or the one of its name in a folder."""
    if not given.exists():
        raise DatasetError(f"--regions {given}: no such file or folder.")
    if not given.is_dir() and len(images) == 1:
        return {images[0]: given}
    offered = outline_files([given]) if given.is_dir() else [given]
    # The file of an image's very name may hold its glomeruli.
    marked = [it for it in offered if re.search("region|anatomical", it.stem, re.IGNORECASE)]
    files = pair(images, marked)
    files |= pair([it for it in images if it not in files], offered)
    if lacking := [it for it in images if it not in files]:
        raise DatasetError(
            f"--regions {given} has no file named as {lacking[0]}. "
            f"Each image needs its own, and {len(lacking)} of {len(images)} have none."
        )
    return files


def read_regions(file: Path, slide: Slide) -> list[Shape]:
    """The file's areas, but for its glomeruli, each named by its number and class."""
    shapes, _ = read_shapes(file, frame := Frame.of(slide))
    if not (regions := [it for it in shapes if not it.is_of(GLOMERULUS_NAMES)]):
        raise DatasetError(f"{file} holds no regions: it has no area that is not a glomerulus.")
    require_inside(file, [it.area for it in regions], frame.size)
    return [replace(it, label=f"{n} {it.label}".strip()) for n, it in enumerate(regions, 1)]


def keep_to(tissue: Tissue, regions: Sequence[Shape], slide: Slide) -> Tissue:
    """The tissue in these regions."""
    whole = Box(0, 0, *tissue.mask.shape[::-1])
    cover = rasterise([it.area for it in regions], whole, MASK_MPP / slide.mpp)
    near = cv2.dilate(cover, np.ones((2 * _BEYOND + 1,) * 2, np.uint8)) > 0
    return Tissue(tissue.mask & (cover > 127), tissue.reach & near)


def tissue_mm2(tissue: Tissue, area: Area, slide: Slide) -> float:
    scale = MASK_MPP / slide.mpp
    left, top, right, bottom = (int(it / scale) for it in area.bounds)
    whole = Box(0, 0, *tissue.mask.shape[::-1])
    box = Box(left, top, right - left, bottom - top).grown(1).overlap(whole)
    inside = rasterise([area], box, scale) > 127
    return float((tissue.mask[box.within(whole)] & inside).sum() * MASK_MPP**2 / 1e6)


def holds(area: Area, outlines: Sequence[Area]) -> np.ndarray:
    """A glomerulus is in the region that its centre is in."""
    shapely.prepare(area)
    return shapely.intersects(area, shapely.centroid(np.array(outlines, object)))
