"""One slide's glomeruli, counted on all of it, on each piece of tissue and in each region."""

import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import cv2
import numpy as np
import shapely

from glomkeras.annotations.shapes import Shape
from glomkeras.inference.objects import Glomerulus
from glomkeras.inference.regions import holds, tissue_mm2
from glomkeras.slides.slide import Slide
from glomkeras.slides.tissue import MASK_MPP, Tissue

MEASUREMENTS = ("area_um2", "diameter_um", "confidence", "cut_by_edge")
TOTALS = ("glomeruli", "tissue_mm2", "glomeruli_per_mm2", "median_diameter_um")
_SMALLEST_PIECE_MM2 = 0.25  # a smaller one is dirt, unless it holds a glomerulus

type Row = dict[str, Any]


@dataclass(frozen=True)
class Census:
    """Rows of the result tables. Places are in level-0 pixels."""

    glomeruli: list[Row]
    pieces: list[Row]
    regions: list[Row]
    classes: list[Row] = field(default_factory=list)


def totals(glomeruli: Sequence[Row], area_mm2: float) -> Row:
    diameters = [it["diameter_um"] for it in glomeruli if not it["cut_by_edge"]]
    density = len(glomeruli) / area_mm2 if area_mm2 else None
    median = statistics.median(diameters) if diameters else None
    return dict(zip(TOTALS, (len(glomeruli), area_mm2, density, median), strict=True))


def shares(glomeruli: Sequence[Row], classes: Iterable[str]) -> list[Row]:
    """Of each class, among the glomeruli that have one."""
    counts = Counter(it["class"] for it in glomeruli if "class" in it)
    total = counts.total()
    return [
        {"class": it, "glomeruli": counts[it], "share": counts[it] / total if total else None}
        for it in classes
    ]


def take_census(
    glomeruli: Sequence[Glomerulus], regions: Sequence[Shape], tissue: Tissue, slide: Slide
) -> Census:
    rows: list[Row] = [
        {"id": number, "centre_x": it.outline.centroid.x, "centre_y": it.outline.centroid.y}
        | {key: round(getattr(it, key), 3) for key in MEASUREMENTS}
        for number, it in enumerate(glomeruli, 1)
    ]
    pieces, in_regions = _pieces(glomeruli, rows, tissue, slide), []
    for region in regions:
        own = list(compress(rows, holds(region.area, [it.outline for it in glomeruli])))
        area = tissue_mm2(tissue, region.area, slide)
        in_regions.append({"region": region.label} | totals(own, area))
        for row in own:
            row["region"] = " | ".join(filter(None, [row.get("region"), region.label]))
    return Census(rows, pieces, in_regions)


def _pieces(
    glomeruli: Sequence[Glomerulus], rows: list[Row], tissue: Tissue, slide: Slide
) -> list[Row]:
    """Numbered from the top. Each of `rows` is told its piece."""
    scale = MASK_MPP / slide.mpp
    count, labels, _, centres = cv2.connectedComponentsWithStats(tissue.reach.view(np.uint8))
    areas = np.bincount(labels[tissue.mask], minlength=count) * MASK_MPP**2 / 1e6
    members: list[list[Row]] = [[] for _ in range(count)]
    for glomerulus, row in zip(glomeruli, rows, strict=True):
        outline = glomerulus.outline
        points = shapely.get_coordinates([outline.point_on_surface(), outline]) / scale
        x, y = points.astype(int).clip(0, np.subtract(labels.shape[::-1], 1)).T
        members[next(filter(None, labels[y, x]), 0)].append(row)
    kept = [it for it in range(1, count) if members[it] or areas[it] >= _SMALLEST_PIECE_MM2]
    pieces = []
    for number, label in enumerate(sorted(kept, key=lambda it: centres[it, 1]), 1):
        x, y = ((centres[label] + 0.5) * scale).round().tolist()
        place = {"piece": number, "centre_x": x, "centre_y": y}
        pieces.append(place | totals(members[label], float(areas[label])))
        for row in members[label]:
            row["piece"] = number
    return pieces
