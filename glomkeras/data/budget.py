"""Draw a few outlines from complete labels, to learn what a lab would get from that much work."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import shapely

from glomkeras.annotations.shapes import Area
from glomkeras.data.dataset import Case
from glomkeras.data.labels import Labels, with_rims
from glomkeras.errors import DatasetError
from glomkeras.slides.box import Box
from glomkeras.slides.tissue import MASK_MPP, find_tissue

EMPTY_REGIONS_AN_OUTLINE = 7  # the paper's ratio
_REGION_UM = 256  # the side of the paper's patch


def draw_labels(cases: Sequence[Case], budget: str, seed: int) -> list[Case]:
    """The cases with only `budget` ("30" or "5%") of their outlines, as partial labels.

    Patients take turns, and a smaller budget's draw is part of a larger one's. An outline is
    drawn by its place in its file, so the undrawn ones only decide which regions are empty.
    """
    complete = [case for case in cases if case.labels and case.labels.regions is None]
    outlines = {case: case.labels.glomeruli for case in complete if case.labels}
    total = sum(map(len, outlines.values()))
    share = float(budget[:-1]) / 100 if budget.endswith("%") else None
    count = max(math.floor(round(total * share, 6)), 1) if share else int(budget)
    if count > total:
        raise DatasetError(
            f"--labels {budget} draws from the train rows with complete coverage, "
            f"and they hold {total} outlines."
        )
    if count == total:
        return [case if case in outlines else replace(case, labels=None) for case in cases]

    patients = defaultdict(list)
    for number, case in enumerate(complete):
        patients[case.row.patient.casefold() or number].append((case, [seed, number]))
    turns = [list(patients.values())[i] for i in _order([seed], len(patients))]
    glomeruli = _in_turn(_lottery(own, outlines) for own in turns)
    empty = _in_turn(_in_turn(_empty_regions(*it, outlines[it[0]]) for it in own) for own in turns)
    drawn = _by_case(islice(glomeruli, count))
    regions = _by_case(islice(empty, EMPTY_REGIONS_AN_OUTLINE * count))
    return [
        replace(case, labels=with_rims(Labels(drawn[case], regions[case], {}), case.mpp))
        if drawn[case] or regions[case]
        else replace(case, labels=None)
        for case in cases
    ]


def _order(seed: list[int], count: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(count)


def _lottery(
    own: list[tuple[Case, list[int]]], outlines: dict[Case, list[Area]]
) -> Iterator[tuple[Case, Area]]:
    """One patient's outlines, in the order of tickets that do not depend on each other."""
    tickets = [
        (random.random(), case, outline)
        for case, seed in own
        for random in [np.random.default_rng([*seed, 1])]
        for outline in outlines[case]
    ]
    return ((case, outline) for _, case, outline in sorted(tickets, key=lambda it: it[0]))


def _empty_regions(
    case: Case, seed: list[int], outlines: list[Area]
) -> Iterator[tuple[Case, Area]]:
    """Squares of a grid that are mostly tissue and touch no outline, in a random order."""
    with case.open() as slide:
        mask = find_tissue(slide).mask
    side = round(_REGION_UM / MASK_MPP)
    whole = Box(0, 0, *mask.shape[::-1])
    cells, tree = list(whole.cells(side, side)), shapely.STRtree(outlines)
    for index in _order([*seed, 2], len(cells)):
        cell = cells[index].overlap(whole)
        if mask[cell.within(whole)].mean() > 0.5:
            square = shapely.box(*np.multiply(cell.bounds, MASK_MPP / case.mpp))
            if not len(tree.query(square, "intersects")):
                yield case, square


def _in_turn[Item](sources: Iterable[Iterator[Item]]) -> Iterator[Item]:
    """One from each, round after round, until all are used up."""
    waiting = deque(sources)
    while waiting:
        source = waiting.popleft()
        for item in islice(source, 1):
            yield item
            waiting.append(source)


def _by_case(pairs: Iterable[tuple[Case, Area]]) -> defaultdict[Case, list[Area]]:
    grouped = defaultdict(list)
    for case, area in pairs:
        grouped[case].append(area)
    return grouped
