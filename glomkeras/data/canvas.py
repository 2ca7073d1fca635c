"""Labelled slides as pixels at the training scale, read block by block and remembered."""

from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
import shapely

from glomkeras.annotations.shapes import rasterise
from glomkeras.data.dataset import Case
from glomkeras.slides.box import Box

_BLOCK = 128
_CACHE_BYTES = 1e9
_OPEN_SLIDES = 32


class Canvas:
    """Memory is bounded, however many and however large the slides."""

    def __init__(self, cases: Sequence[Case], mpp: float) -> None:
        self._cases, self._mpp = cases, mpp
        self.slide = lru_cache(_OPEN_SLIDES)(lambda index: cases[index].open())
        self._block = lru_cache(int(_CACHE_BYTES / _BLOCK**2 / 5))(self._read_block)
        self._trees = [
            (
                shapely.STRtree(it.glomeruli),
                None if it.regions is None else shapely.STRtree(it.regions),
            )
            for case in cases
            if (it := case.labels)
        ]
        self._extent = cache(lambda index: self.slide(index).extent(mpp))

    def read(self, index: int, box: Box) -> tuple[Box, np.ndarray, np.ndarray]:
        """The part of `box` on the image, its RGB, and its (target, known) planes, all uint8."""
        box = box.overlap(self._extent(index))
        image = np.empty((box.height, box.width, 3), np.uint8)
        labels = np.empty((box.height, box.width, 2), np.uint8)
        for cell in box.cells(_BLOCK, _BLOCK):
            part = cell.overlap(box)
            for whole, block in zip((image, labels), self._block(index, cell), strict=True):
                whole[part.within(box)] = block[part.within(cell)]
        return box, image, labels

    def _read_block(self, index: int, cell: Box) -> tuple[np.ndarray, np.ndarray]:
        box = cell.overlap(self._extent(index))
        scale = self._mpp / self._cases[index].mpp
        bounds = shapely.box(
            *np.array([box.x, box.y, box.x + box.width, box.y + box.height]) * scale
        )
        target, marked = (
            np.full((box.height, box.width), 255, np.uint8)
            if tree is None
            else rasterise(tree.geometries[tree.query(bounds)], box, scale)
            for tree in self._trees[index]
        )
        # Outside the regions, an outline says nothing of its surroundings: all that is known
        # of a pixel on its edge is glomerulus.
        known = np.maximum(target, marked)
        target = (target.astype(np.uint16) * 255 // np.maximum(known, 1)).astype(np.uint8)
        return self.slide(index).read(box, self._mpp), np.dstack([target, known])
