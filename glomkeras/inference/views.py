"""The pictures of one segmented slide: its overview, and what the report shows of it."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cv2
import numpy as np
import shapely

from glomkeras.annotations.shapes import Area, Shape
from glomkeras.inference.drawing import GREEN, as_jpeg, draw_on, field_around
from glomkeras.machine import cores
from glomkeras.reports.page import data_url
from glomkeras.slides.slide import Slide

_OVERVIEW_SIDE, _REPORT_SIDE, _CLOSE_UP_SIDE = 3200, 2000, 128  # pixels, at most
_REPORT_QUALITY = 65
_OUTLINE_TOLERANCE_UM = 2.0


def draw_views(
    slide: Slide, outlines: Sequence[Area], regions: Sequence[Shape]
) -> tuple[bytes, dict[str, Any]]:
    """The overview's JPEG, and the report's data, whose points are (x, y) in level-0 pixels."""
    # A power of two is quick to read from a pyramid.
    halvings = math.ceil(math.log2(max(slide.width, slide.height, _OVERVIEW_SIDE) / _OVERVIEW_SIDE))
    mpp = slide.mpp * 2**halvings

    def rings(area: Area) -> list[Any]:
        parts = shapely.get_parts(area.simplify(_OUTLINE_TOLERANCE_UM / slide.mpp))
        return [shapely.get_coordinates(it).round(1).tolist() for it in shapely.get_rings(parts)]

    def close_up(outline: Area) -> dict[str, Any]:
        box, own_mpp = field_around(slide, [outline], _CLOSE_UP_SIDE)
        return {
            "picture": _embedded(slide.read(box, own_mpp)),
            "bounds": np.multiply(box.bounds, own_mpp / slide.mpp).round(1).tolist(),
            "rings": rings(outline),
        }

    with ThreadPoolExecutor(cores()) as workers:
        close_ups = workers.map(close_up, outlines)
        pixels = slide.read(extent := slide.extent(mpp), mpp)
        shrunk = pixels
        if (scale := _REPORT_SIDE / max(extent)) < 1:
            size = [max(round(side * scale), 1) for side in extent[2:]]
            shrunk = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
        view = {
            "picture": _embedded(shrunk),
            "bounds": [0, 0, slide.width, slide.height],
            "regionRings": [rings(it.area) for it in regions],
        }
        overview = as_jpeg(draw_on(pixels.copy(), slide, extent, mpp, {GREEN: outlines}))
        return overview, view | {"closeUps": list(close_ups)}


def _embedded(pixels: np.ndarray) -> str:
    return data_url(as_jpeg(pixels, _REPORT_QUALITY), "jpeg")
