"""Plain pictures (PNG, JPEG and the like), through Pillow. They are decoded whole."""

from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from glomkeras.slides.source import as_rgb, faults_named, pyramid

_LARGEST_PATCH = 8192  # pixels, a side


class PictureSource:
    """Pixels are taken as stored: an EXIF orientation is not applied."""

    mpp: tuple[float, float] | None = None  # a picture's dpi describes paper, not tissue
    origin = (0, 0)

    def __init__(self, path: Path, *, grey: bool = False) -> None:
        self._path = path
        with Image.open(path) as picture:
            _require_mode(picture, grey=grey)
            self.levels = pyramid([picture.size])
            self.held_bytes = 4 * picture.width * picture.height

    @cached_property
    def _pixels(self) -> np.ndarray:
        with Image.open(self._path) as picture:
            return _decoded(picture)

    def read(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        return as_rgb(self._pixels[y : y + height, x : x + width])

    def close(self) -> None:
        self.__dict__.pop("_pixels", None)


def read_patch(path: Path, size: int) -> np.ndarray:
    """A whole picture, grey or in colour, as RGB uint8 `[size, size, 3]`."""
    with faults_named(path), Image.open(path) as picture:
        if max(picture.size) > _LARGEST_PATCH:
            raise ValueError(f"a patch has at most {_LARGEST_PATCH} px a side, and this is a slide")
        _require_mode(picture, grey=True)
        return resized(as_rgb(_decoded(picture)), size)


def resized(pixels: np.ndarray, size: int) -> np.ndarray:
    """To a square, as a classifier's SavedModel does it."""
    if pixels.shape[:2] == (size, size):
        return pixels
    return np.asarray(Image.fromarray(pixels).resize((size, size), Image.Resampling.BILINEAR))


def _require_mode(picture: Image.Image, *, grey: bool) -> None:
    if picture.mode not in ("RGB", "RGBA", "P", "CMYK", *("L", "LA") * grey):
        raise ValueError(f"it is grey or 16-bit (mode {picture.mode}); 8-bit colour is needed")


def _decoded(picture: Image.Image) -> np.ndarray:
    mode = "RGBA" if picture.has_transparency_data else "RGB"
    return np.asarray(picture if picture.mode == mode else picture.convert(mode))
