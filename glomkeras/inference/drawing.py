"""Pictures of a slide with outlines on it."""

from collections.abc import Iterable

import cv2
import numpy as np
import shapely

from glomkeras.annotations.shapes import Area
from glomkeras.slides.box import Box
from glomkeras.slides.slide import Slide

GREEN, YELLOW = (0, 255, 60), (255, 230, 0)


def draw(
    slide: Slide, box: Box, mpp: float, outlines: dict[tuple[int, int, int], Iterable[Area]]
) -> np.ndarray:
    """RGB of a box of `mpp` µm pixels, with level-0 outlines drawn in their colours."""
    picture = slide.read(box, mpp).copy()
    for colour, areas in outlines.items():
        rings = [
            np.rint((np.asarray(ring.coords) * slide.mpp / mpp - box[:2] - 0.5) * 16).astype(
                np.int32
            )
            for ring in shapely.get_rings(shapely.get_parts(np.array(list(areas), object)))
        ]
        cv2.polylines(picture, rings, True, colour, 2 if mpp < 6 else 1, cv2.LINE_AA, shift=4)
    return picture


def as_jpeg(picture: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))[1].tobytes()
