"""Tell tissue from glass. In doubt it is tissue: that costs time, never a glomerulus."""

from dataclasses import dataclass

import cv2
import numpy as np

from glomkeras.slides.box import Box
from glomkeras.slides.slide import Slide

MASK_MPP = 32.0
MOST_PLACES = 20_000  # that a sampler remembers for each image
_FLAT = 6  # grey levels between a glass pixel's neighbours, at most
_STAINED = 12  # grey levels from the glass colour, at least
_LARGEST_LUMEN = 9  # mask pixels; narrower gaps, such as Bowman's space, count as tissue


@dataclass(frozen=True)
class Tissue:
    """A whole slide at `MASK_MPP`.

    Attributes:
        mask: True on the tissue itself.
        reach: True where a glomerulus could be: the tissue, its lumina and a rim around it.
    """

    mask: np.ndarray
    reach: np.ndarray

    @property
    def area_mm2(self) -> float:
        return float(self.mask.sum() * MASK_MPP**2 / 1e6)

    def reach_in(self, box: Box, mpp: float) -> np.ndarray:
        """`reach` under a box of pixels of `mpp` µm."""
        rows, columns = (
            ((np.arange(start, start + count) + 0.5) * (mpp / MASK_MPP)).astype(int)
            for start, count in ((box.y, box.height), (box.x, box.width))
        )
        return self.reach.take(columns, 1, mode="clip").take(rows, 0, mode="clip")


def find_tissue(slide: Slide) -> Tissue:
    """Tissue has texture or colour. Glass is flat and pale; unscanned parts are flat and black."""
    thumbnail = slide.read(slide.extent(MASK_MPP), MASK_MPP)
    flat = _strongest(cv2.morphologyEx(thumbnail, cv2.MORPH_GRADIENT, _square(3))) <= _FLAT
    brightest, darkest = _strongest(thumbnail), 255 - _strongest(255 - thumbnail)
    pale = (darkest > 150) & (brightest - darkest < 40)
    empty = flat & (brightest < 20)
    if (flat & pale).any():
        glass = np.median(thumbnail[flat & pale], axis=0).astype(np.int16)
        unstained = _strongest(np.clip(glass - thumbnail, 0, 255).astype(np.uint8)) < _STAINED
        # Texture marks the glass beside an edge too, so the flat part grows back by a pixel.
        empty |= unstained & cv2.dilate((flat & unstained).view(np.uint8), _square(3)).view(bool)
    mask = (~empty).view(np.uint8)
    closed = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, _square(_LARGEST_LUMEN))
    return Tissue(mask.view(bool), cv2.dilate(closed, _square(3)).view(bool))


def tissue_places(slide: Slide, random: np.random.Generator) -> np.ndarray:
    """Random points `[n, 2]` on the tissue, in µm. If there is none, the slide's centre."""
    cells = random.permutation(np.argwhere(find_tissue(slide).reach)[:, ::-1])[:MOST_PLACES]
    if not len(cells):
        return np.array([[slide.width, slide.height]]) * slide.mpp / 2
    return (cells + 0.5) * MASK_MPP


def _strongest(channels: np.ndarray) -> np.ndarray:
    return np.maximum(np.maximum(channels[..., 0], channels[..., 1]), channels[..., 2])


def _square(size: int) -> np.ndarray:
    return np.ones((size, size), np.uint8)
