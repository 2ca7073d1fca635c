"""Outlines as Shapely areas in level-0 pixels, where pixel (0, 0) spans 0 to 1."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import cv2
import numpy as np
import shapely

from glomkeras.slides.box import Box

GLOMERULUS, REGION = "Glomerulus", "Region*"

type Area = shapely.Polygon | shapely.MultiPolygon


@dataclass(frozen=True)
class Shape:
    """An area with its class (empty if it has none) and any measurements."""

    area: Area
    label: str
    measurements: Mapping[str, float] = field(default_factory=dict)


def valid_area(geometry: shapely.Geometry) -> Area:
    """The area that a ring was meant to enclose, even if it crosses itself. May be empty."""
    if geometry.is_valid:
        return geometry
    return shapely.make_valid(geometry, method="structure", keep_collapsed=False)


def rasterise(areas: Iterable[Area], box: Box, scale: float) -> np.ndarray:
    """How much of each pixel the areas cover, 0 to 255. `scale` is level-0 pixels per box pixel."""
    # OpenCV also fills the pixels on an outline. A finer grid makes that excess negligible.
    fine = 4
    canvas = np.zeros((box.height * fine, box.width * fine), np.uint8)
    for polygon in shapely.get_parts(list(areas)):
        rings = [
            np.rint(((np.asarray(ring.coords) / scale - box[:2]) * fine - 0.5) * 16).astype(
                np.int32
            )
            for ring in shapely.get_rings(polygon)
        ]
        cv2.fillPoly(canvas, rings, (255,), shift=4)
    return cv2.resize(canvas, box[2:], interpolation=cv2.INTER_AREA)


def touching_groups(areas: list[Area], gap: float = 0) -> list[list[int]]:
    """Indices of the areas, grouped where a chain of them touches or comes within `gap`."""
    neighbours: list[list[int]] = [[] for _ in areas]
    if areas:
        for one, other in shapely.STRtree(areas).query(areas, "dwithin", gap).T.tolist():
            neighbours[one].append(other)
    groups, seen = [], set()
    for first in range(len(areas)):
        if first not in seen:
            seen.add(first)
            group = [first]
            for member in group:
                joining = [index for index in neighbours[member] if index not in seen]
                seen.update(joining)
                group += joining
            groups.append(group)
    return groups
