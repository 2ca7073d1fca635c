"""Labels that the network in training makes for the tissue that the user left open."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from glomkeras.annotations.shapes import Area
from glomkeras.data.dataset import Case, label_files
from glomkeras.data.labels import Labels, read_labels, write_labels
from glomkeras.files import staged
from glomkeras.serving.model import Model
from glomkeras.training.survey import Sighting, survey

_CLEAR_UM = 40  # around an outline, a raised probability is only its blur


def label_by_model(
    cases: Sequence[Case],
    model: Model,
    confidence: float,
    growth_um: float,
    pixels: float,
    random: np.random.Generator,
    folder: Path,
) -> list[Case]:
    """Label about `pixels` of tissue, and return the cases that got labels.

    They are kept in `folder`, for the user to see and for a resumed run.
    """
    files = label_files(folder, cases)
    if not folder.exists():
        with staged(folder) as stage:
            stage.mkdir()
            for case, sighting in survey(cases, model, pixels, random):
                if labels := _judge(case, sighting, confidence, growth_um):
                    write_labels(stage / files[case].name, labels)
    return [
        replace(case, labels=read_labels(file, "partial", None))
        for case, file in files.items()
        if file.exists()
    ]


def _judge(case: Case, sighting: Sighting, confidence: float, growth_um: float) -> Labels | None:
    """Sure finds are glomeruli, doubtful ones stay unknown, and the rest is background.

    The user's labels come first: their outlines are kept, and their regions get no new ones.
    """
    user = case.labels or Labels([], [], {})
    drawn, regions = shapely.STRtree(user.glomeruli), shapely.STRtree(user.regions or [])
    sure = [
        it.outline.convex_hull.buffer(growth_um / case.mpp, quad_segs=2)
        for it in sighting.found
        if it.confidence >= confidence
        and not _touches(drawn, it.outline)
        and not _touches(regions, it.outline.centroid)
    ]
    if not sure:  # the network may be blind to this image, and would call all of it background
        return None
    glomeruli = user.glomeruli + sure
    settled = [*shapely.buffer(glomeruli, _CLEAR_UM / case.mpp), *regions.geometries]
    known = _without(sighting.looked_at, _without(sighting.raised, settled))
    return Labels(glomeruli, known, {})


def _touches(tree: shapely.STRtree, geometry: shapely.Geometry) -> bool:
    return bool(len(tree.query(geometry, "intersects")))


def _without(areas: list[Area], holes: list[Area]) -> list[Area]:
    tree = shapely.STRtree(holes)
    rest = (it.difference(shapely.union_all(tree.geometries[tree.query(it)])) for it in areas)
    return [it for it in rest if it.area]
