"""Pictures of a slide with outlines on it."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np
import shapely

from glomkeras.annotations.shapes import Area
from glomkeras.slides.box import Box
from glomkeras.slides.slide import Slide

GREEN, YELLOW = (0, 255, 60), (255, 230, 0)
_SMALLEST_FIELD_UM = 320


def draw(
    slide: Slide, box: Box, mpp: float, outlines: dict[tuple[int, int, int], Iterable[Area]]
) -> np.ndarray:
    """RGB of a box of `mpp` µm pixels, with level-0 outlines drawn in their colours."""
    return draw_on(slide.read(box, mpp).copy(), slide, box, mpp, outlines)


def draw_on(
    picture: np.ndarray,
    slide: Slide,
    box: Box,
    mpp: float,
    outlines: dict[tuple[int, int, int], Iterable[Area]],
) -> np.ndarray:
    """As `draw`, on the box's pixels."""
    for colour, areas in outlines.items():
        rings = [
            np.rint((np.asarray(ring.coords) * slide.mpp / mpp - box[:2] - 0.5) * 16).astype(
                np.int32
            )
            for ring in shapely.get_rings(shapely.get_parts(np.array(list(areas), object)))
        ]
        cv2.polylines(picture, rings, True, colour, 2 if mpp < 6 else 1, cv2.LINE_AA, shift=4)
    return picture


def field_around(slide: Slide, areas: Sequence[Area], side: int) -> tuple[Box, float]:
    """A box of up to `side` pixels that shows these areas with their surroundings, and its mpp."""
    square, mpp = square_around(slide, areas, side)
    return square.overlap(slide.extent(mpp)), mpp


def square_around(slide: Slide, areas: Sequence[Area], side: int) -> tuple[Box, float]:
    """As `field_around`, but it may reach off the image."""
    left, top, right, bottom = shapely.total_bounds(areas) * slide.mpp
    mpp = max(1.3 * (right - left), 1.3 * (bottom - top), _SMALLEST_FIELD_UM) / side
    centre = Box(int((left + right) / 2 / mpp), int((top + bottom) / 2 / mpp), 0, 0)
    return centre.grown(side // 2), mpp


def as_jpeg(picture: np.ndarray, quality: int = 95) -> bytes:
    pixels = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
