"""Slides and their labels as pixels at the training scale, made block by block and remembered."""

import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import shapely
from cachetools import LRUCache, cached

from glomkeras.annotations.shapes import rasterise
from glomkeras.data.dataset import Case
from glomkeras.slides.box import Box
from glomkeras.slides.slide import Slide

_BLOCK = 128
_CACHED_BLOCKS = 12_000  # 0.6 GB of RGB
_OPEN_SLIDES = 128
_HELD_BYTES = 640e6  # by all the open slides

Reader = Callable[[Case, Box], np.ndarray]


def _weight(slide: Slide) -> float:
    """One that holds many pixels counts as several."""
    return min(1 + slide.held_bytes / _HELD_BYTES * _OPEN_SLIDES, _OPEN_SLIDES)


class Canvas:
    """Memory is bounded, however many and however large the slides.

    Attributes:
        pixels: reads RGB.
    """

    def __init__(self, mpp: float) -> None:
        self.mpp = mpp
        self._slide = cached(LRUCache(_OPEN_SLIDES, _weight), lock=threading.Lock())(Slide)
        self.pixels = self._in_blocks(lambda case, box: self.slide(case).read(box, mpp))

    def slide(self, case: Case) -> Slide:
        return self._slide(case.row.image, case.row.mpp, grey=True)

    def square(self, case: Case, corner: np.ndarray, size: int) -> np.ndarray:
        """RGB from a top left corner on the image. What the image lacks is mirrored."""
        box = Box(int(corner[0]), int(corner[1]), size, size).overlap(case.extent(self.mpp))
        lacking = (0, size - box.height, 0, size - box.width)
        return cv2.copyMakeBorder(self.pixels(case, box), *lacking, cv2.BORDER_REFLECT)

    def corners(self, case: Case, centres_um: np.ndarray, size: int) -> np.ndarray:
        """Of the squares on the image that are nearest to being centred on these points."""
        last = np.maximum(np.array(case.extent(self.mpp)[2:]) - size, 0)
        return (centres_um / self.mpp - size / 2).clip(0, last).astype(int)

    def labels(self, cases: Sequence[Case]) -> Reader:
        """Reads these cases' (target, known) planes, as uint8."""
        trees = {
            case.row.image: [
                None if areas is None else shapely.STRtree(areas)
                for areas in (case.labels.glomeruli, case.labels.regions)
            ]
            for case in cases
            if case.labels
        }

        def draw(case: Case, box: Box) -> np.ndarray:
            scale = self.mpp / case.mpp
            bounds = shapely.box(*np.multiply(box.bounds, scale))
            target, marked = (
                np.full((box.height, box.width), 255, np.uint8)
                if tree is None
                else rasterise(tree.geometries[tree.query(bounds)], box, scale)
                for tree in trees[case.row.image]
            )
            # Outside the regions, an outline says nothing of its surroundings: all that is known
            # of a pixel on its edge is glomerulus.
            known = np.maximum(target, marked)
            target = (target.astype(np.uint16) * 255 // np.maximum(known, 1)).astype(np.uint8)
            return np.dstack([target, known])

        return self._in_blocks(draw)

    def _in_blocks(self, read: Reader) -> Reader:
        """The same reader, with a cache. Boxes must lie on the image."""

        # Keyed by image, because a case is made anew whenever its labels change.
        latest: dict[Path, Case] = {}

        @lru_cache(_CACHED_BLOCKS)
        def block(image: Path, cell: Box) -> np.ndarray:
            return read(latest[image], cell.overlap(latest[image].extent(self.mpp)))

        def joined(case: Case, box: Box) -> np.ndarray:
            latest[case.row.image] = case
            blocks = {cell: block(case.row.image, cell) for cell in box.cells(_BLOCK, _BLOCK)}
            planes = next(iter(blocks.values())).shape[2]
            whole = np.empty((box.height, box.width, planes), np.uint8)
            for cell, pixels in blocks.items():
                part = cell.overlap(box)
                whole[part.within(box)] = pixels[part.within(cell)]
            return whole

        return joined
