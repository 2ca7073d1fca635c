"""Let the network label the unlabelled tissue, so that the next round can learn from it."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from glomkeras.annotations.shapes import Area
from glomkeras.data.dataset import Case, label_files
from glomkeras.data.labels import Labels, read_labels, write_labels
from glomkeras.files import staged
from glomkeras.inference.objects import assemble
from glomkeras.inference.tiling import find_fragments
from glomkeras.serving.model import Model
from glomkeras.slides.box import Box
from glomkeras.slides.tissue import MASK_MPP, Tissue, find_tissue

_DOUBT = (
    float(os.environ.get("X_DOUBT", 0.25)) * 255
)  # a probability above this is never called background
_TILE_UM = 4096  # the unit in which tissue is chosen for labelling
_CELL_UM = 512  # the unit in which it is stored, because small areas are quick to draw
_CLEAR_UM = 40  # around a sure outline, a raised probability is only its blur
_MOST_PIXELS = 150e6  # a round, which is about what the patch cache holds


def model_labelled(
    cases: Sequence[Case],
    model: Callable[[], Model],
    confidence: float,
    pixels: float,
    seed: list[int],
    folder: Path,
) -> list[Case]:
    """The cases in which the model finds something, with its labels added to the user's.

    About `pixels` of tissue are looked at. The labels are kept in `folder`, for the user to see
    and for a resumed run.
    """
    files = label_files(folder, cases)
    if not folder.exists():
        random, left = np.random.default_rng(seed), min(pixels, _MOST_PIXELS)
        with staged(folder) as stage:
            stage.mkdir()
            for done, index in enumerate(random.permutation(len(cases))):
                if left <= 0:
                    break
                case = cases[index]
                labels, seen = _label(case, model(), confidence, left / (len(cases) - done), random)
                left -= seen
                if labels:
                    write_labels(stage / files[case].name, labels)
    return [
        replace(case, labels=read_labels(file, "partial", None))
        for case, file in files.items()
        if file.exists()
    ]


def _label(
    case: Case, model: Model, confidence: float, pixels: float, random: np.random.Generator
) -> tuple[Labels | None, float]:
    """Sure finds are glomeruli, doubtful ones stay unknown, and the rest is background."""
    with case.open() as slide:
        tissue = _some_of(find_tissue(slide), pixels * (model.mpp / MASK_MPP) ** 2, random)
        fragments = find_fragments(slide, tissue, model, least=_DOUBT)
        found = assemble(fragments, slide, model.mpp)
    seen = float(tissue.reach.sum()) * (MASK_MPP / model.mpp) ** 2
    user = case.labels or Labels([], [], {})
    drawn, regions = shapely.STRtree(user.glomeruli), shapely.STRtree(user.regions or [])
    sure = [
        it.outline
        for it in found
        if it.confidence >= confidence
        and it.outline.area >= float(os.environ.get("X_SOLID", 0)) * it.outline.convex_hull.area
        and it.area_um2 >= float(os.environ.get("X_AREA", 0))
        and not len(drawn.query(it.outline, "intersects"))
        and not len(regions.query(it.outline.centroid, "intersects"))
    ]
    if not sure:  # the model may be blind to this image, and would call all of it background
        return None, seen
    glomeruli = user.glomeruli + sure
    doubts = _without(
        [shapely.box(*np.multiply(it.box.bounds, model.mpp / case.mpp)) for it in fragments],
        [*shapely.buffer(glomeruli, _CLEAR_UM / case.mpp), *regions.geometries],
    )
    if os.environ.get("X_NODOUBT"):
        doubts = []
    cells = _cells(tissue, _CELL_UM)
    looked_at = [shapely.box(*np.multiply(it.bounds, MASK_MPP / case.mpp)) for it in cells]
    return Labels(glomeruli, _without(looked_at, doubts), {}), seen


def _some_of(tissue: Tissue, amount: float, random: np.random.Generator) -> Tissue:
    """Random tiles of the tissue, until they hold `amount` of its pixels."""
    tiles, reach = _cells(tissue, _TILE_UM), np.zeros_like(tissue.reach)
    for index in random.permutation(len(tiles)):
        where = tiles[index].within(Box(0, 0, 0, 0))
        reach[where] = tissue.reach[where]
        amount -= reach[where].sum()
        if amount <= 0:
            break
    return replace(tissue, reach=reach)


def _cells(tissue: Tissue, side_um: float) -> list[Box]:
    """The cells of a grid that hold tissue, in the mask's pixels."""
    side, whole = math.ceil(side_um / MASK_MPP), Box(0, 0, *tissue.reach.shape[::-1])
    cells = (cell.overlap(whole) for cell in whole.cells(side, side))
    return [cell for cell in cells if tissue.reach[cell.within(whole)].any()]


def _without(areas: list[Area], holes: list[Area]) -> list[Area]:
    tree = shapely.STRtree(holes)
    rest = (it.difference(shapely.union_all(tree.geometries[tree.query(it)])) for it in areas)
    return [it for it in rest if it.area]
