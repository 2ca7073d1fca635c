"""Outlines as Shapely areas in level-0 pixels, where pixel (0, 0) spans 0 to 1."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
import shapely

from glomkeras.slides.box import Box
from glomkeras.slides.slide import Slide

GLOMERULUS, REGION = "Glomerulus", "Region*"
GLOMERULUS_NAMES, REGION_NAMES = (GLOMERULUS, "Glomeruli"), (REGION, "Region")
UNNAMED = "unnamed"  # what a user calls the shapes that have no class

_MOST_VERTICES = 1_000_000
_MOST_TANGLED = 100  # an outline's length, over that of the box around it
_FARTHEST = 1e9  # pixels
_GREEN = (0, 200, 80)
_COLOURS = [(230, 159, 0), (86, 180, 233), (240, 228, 66), (0, 114, 178), (213, 94, 0)]

type Area = shapely.Polygon | shapely.MultiPolygon


@dataclass(frozen=True)
class Shape:
    """An area with its class (empty if it has none) and any measurements.

    Attributes:
        aliases: what else the file calls it, such as its layer or its own text.
    """

    area: Area
    label: str
    measurements: Mapping[str, float] = field(default_factory=dict)
    aliases: tuple[str, ...] = field(default=(), compare=False)

    def is_of(self, classes: Iterable[str]) -> bool:
        """In any letter case. A subclass, such as `Glomerulus: sclerotic`, is of its class too."""
        names = {self.label or UNNAMED, self.label.split(":")[0], *self.aliases}
        wanted = {it.strip().casefold() for it in classes}
        return any(it.strip().casefold() in wanted for it in names if it.strip())


@dataclass(frozen=True)
class Frame:
    """What some formats must know of the image that they outline.

    Attributes:
        size: its (width, height).
        origin: where its scanned area begins on the scanner's whole canvas.
    """

    name: str
    size: tuple[int, int]
    origin: tuple[int, int] = (0, 0)

    @classmethod
    def of(cls, slide: Slide) -> Frame:
        return cls(slide.path.name, (slide.width, slide.height), slide.origin)


def count_classes(shapes: Iterable[Shape]) -> Counter[str]:
    """By a phrase for each class. Unnamed layers are told apart, so that one can be mapped."""
    return Counter(
        f"of class {it.label!r}"
        if it.label
        else f"{UNNAMED} in {it.aliases[-1]!r}"
        if it.aliases
        else "unclassified"
        for it in shapes
    )


def list_counts(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {what}" for what, count in counts.items()) or "none"


def require_frame(frame: Frame | None) -> Frame:
    if frame is None:
        raise ValueError("its coordinates depend on the size of its image, which --image gives")
    return frame


def polygon(rings: Sequence[Any]) -> Area:
    """From a shell and its holes, each a list of points. Empty if they enclose nothing."""
    if not rings or len(rings[0]) < 3:
        return shapely.Polygon()
    shell, *holes = (np.array(ring, float)[:, :2] for ring in rings if len(ring) >= 3)
    if not all((np.abs(ring) < _FARTHEST).all() for ring in (shell, *holes)):
        raise ValueError(f"a coordinate is not a number within ±{_FARTHEST:g}")
    area = shapely.Polygon(shell, holes)
    if shapely.get_num_coordinates(area) > _MOST_VERTICES:
        raise ValueError(f"an outline has over {_MOST_VERTICES:,} points")
    # Mending takes time by the number of crossings, which is quadratic in such a tangle.
    if area.length > _MOST_TANGLED * area.envelope.length > 0 and not area.is_valid:
        raise ValueError("an outline crosses itself all over; its points may be out of order")
    return valid_area(area)


def ellipse(left: float, top: float, right: float, bottom: float) -> Area:
    """The one that fills this box."""
    angles = np.linspace(0, 2 * np.pi, 128, endpoint=False)
    unit = (np.column_stack([np.cos(angles), np.sin(angles)]) + 1) / 2
    return polygon([(left, top) + unit * (right - left, bottom - top)])


def colour_of(label: str) -> tuple[int, int, int]:
    """A class's colour in a viewer, which is the same in every file."""
    glomeruli = label.casefold() == GLOMERULUS.casefold()
    return _GREEN if glomeruli else _COLOURS[sum(map(ord, label)) % len(_COLOURS)]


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
