"""Join fragments across tile borders, part touching glomeruli, and trace and measure each."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from skimage.measure import find_contours

from glomkeras.annotations.shapes import touching_groups, valid_area
from glomkeras.inference.separation import separate
from glomkeras.inference.tiling import THRESHOLD, Fragment, blob_contours
from glomkeras.serving.rules import LEAST_CONFIDENCE, SMALLEST_UM2
from glomkeras.slides.box import Box
from glomkeras.slides.slide import Slide

_TRACING_TOLERANCE = 0.15  # model pixels


@dataclass(frozen=True)
class Glomerulus:
    """One glomerulus.

    Attributes:
        outline: in level-0 pixels.
        confidence: the mean probability inside the outline, holes aside.
        cut_by_edge: the image's edge cuts it, so it is larger than measured.
    """

    outline: shapely.Polygon
    area_um2: float
    confidence: float
    cut_by_edge: bool

    @property
    def diameter_um(self) -> float:
        """Of the circle with the same area."""
        return 2 * math.sqrt(self.area_um2 / math.pi)


def assemble(fragments: list[Fragment], slide: Slide, mpp: float) -> list[Glomerulus]:
    """Glomeruli from top to bottom. `mpp` is that of the fragments' pixels."""
    scale = mpp / slide.mpp
    image = shapely.box(0, 0, slide.width, slide.height)
    interior = image.buffer(-scale)
    glomeruli = []
    for joined in _join(fragments):
        for outline, confidence in _outlines(joined, mpp):
            outline = shapely.transform(outline, lambda points: np.round(points * scale, 2))
            outline = _largest(valid_area(outline).intersection(image))
            area_um2 = outline.area * slide.mpp**2
            if area_um2 >= SMALLEST_UM2 and confidence >= LEAST_CONFIDENCE:
                cut = not interior.contains(outline)
                glomeruli.append(Glomerulus(outline, area_um2, confidence, cut))
    return sorted(glomeruli, key=lambda it: it.outline.centroid.coords[0][::-1])


def _join(fragments: list[Fragment]) -> Iterator[Fragment]:
    """Paste together the fragments whose boxes touch, inside a border of background."""
    boxes = [shapely.box(*it.box.bounds) for it in fragments]
    for group in touching_groups(boxes):
        left, top, right, bottom = map(int, shapely.total_bounds([boxes[i] for i in group]))
        whole = Box(left, top, right - left, bottom - top).grown(1)
        probability = np.zeros((whole.height, whole.width), np.uint8)
        for index in group:
            probability[fragments[index].box.within(whole)] = fragments[index].probability
        yield Fragment(whole, probability)


def _outlines(joined: Fragment, mpp: float) -> Iterator[tuple[shapely.Polygon, float]]:
    """Each glomerulus in model pixels, with its confidence. Holes are filled."""
    for contour in blob_contours(joined.probability):
        box = Box(*cv2.boundingRect(contour)).grown(1)
        if box.width * box.height * mpp**2 < SMALLEST_UM2:
            continue
        blob = np.zeros((box.height, box.width), np.uint8)
        cv2.fillPoly(blob, [contour - box[:2]], (1,))
        probability = joined.probability[box.within(Box(0, 0, 0, 0))]
        above = probability > THRESHOLD
        pieces = separate(blob, above, SMALLEST_UM2 / mpp**2)
        taken = shapely.Polygon()
        for piece in pieces:
            traced = _trace(piece, blob, probability)
            # Pieces are traced a little into each other. This leaves them one shared border.
            outline = _largest(traced.difference(taken))
            taken = taken.union(traced)
            corner = np.add(joined.box[:2], box[:2])
            confidence = cv2.mean(probability, (piece & above).view(np.uint8))[0] / 255
            yield shapely.transform(outline, corner.__add__), confidence


def _trace(piece: np.ndarray, blob: np.ndarray, probability: np.ndarray) -> shapely.Polygon:
    """Follow probability 0.5 between the pixels, and the midline where another piece begins."""
    outside = np.where(blob, 64, np.minimum(probability, 127))
    field = np.where(piece, np.maximum(probability, 128), outside)
    ring = max(find_contours(field, THRESHOLD, fully_connected="high"), key=len)
    return _largest(valid_area(shapely.Polygon(ring[:, ::-1] + 0.5).simplify(_TRACING_TOLERANCE)))


def _largest(geometry: shapely.Geometry) -> shapely.Polygon:
    polygons = (part for part in shapely.get_parts(geometry) if isinstance(part, shapely.Polygon))
    return max(polygons, key=shapely.area, default=shapely.Polygon())
