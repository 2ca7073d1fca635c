"""Between rounds, run the network over as much of the training slides as there is time for."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from glomkeras.annotations.shapes import Area
from glomkeras.data.dataset import Case
from glomkeras.inference.objects import Glomerulus, assemble
from glomkeras.inference.tiling import find_fragments
from glomkeras.serving.model import Model
from glomkeras.slides.box import Box
from glomkeras.slides.tissue import MASK_MPP, Tissue, find_tissue

_RAISED = 0.25 * 255
_TILE_UM = 4096  # the unit in which tissue is chosen
_CELL_UM = 512  # the unit in which it is reported, because small areas are quick to draw


@dataclass(frozen=True)
class Sighting:
    """What the network saw in one image, in level-0 pixels.

    Attributes:
        looked_at: squares that cover the tissue that it was shown.
        raised: a box around each place with a probability above 0.25.
        found: what `segment` would report.
    """

    looked_at: list[Area]
    raised: list[Area]
    found: list[Glomerulus]


def survey(
    cases: Sequence[Case], model: Model, pixels: float, random: np.random.Generator
) -> Iterator[tuple[Case, Sighting]]:
    """Look at about `pixels` of tissue, shared evenly among the cases as far as it goes."""
    for done, index in enumerate(random.permutation(len(cases))):
        if pixels <= 0:
            return
        sighting, seen = _look(cases[index], model, pixels / (len(cases) - done), random)
        pixels -= seen
        yield cases[index], sighting


def _look(
    case: Case, model: Model, pixels: float, random: np.random.Generator
) -> tuple[Sighting, float]:
    """Also returns how many pixels it took, which is a whole number of tiles."""
    pixels_a_cell = (MASK_MPP / model.mpp) ** 2
    with case.open() as slide:
        tissue = _some_of(find_tissue(slide), pixels / pixels_a_cell, random)
        fragments = find_fragments(slide, tissue, model, least=_RAISED)
        found = assemble(fragments, slide, model.mpp)

    def areas(boxes: list[Box], mpp: float) -> list[Area]:
        return [shapely.box(*np.multiply(it.bounds, mpp / case.mpp)) for it in boxes]

    looked_at = areas(_cells(tissue, _CELL_UM), MASK_MPP)
    raised = areas([it.box for it in fragments], model.mpp)
    return Sighting(looked_at, raised, found), float(tissue.reach.sum()) * pixels_a_cell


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
