"""Plain pictures (PNG, JPEG and the like), through Pillow. They are decoded whole."""

from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from glomkeras.slides.source import as_rgb, pyramid


class PictureSource:
    """Pixels are taken as stored: an EXIF orientation is not applied."""

    mpp: tuple[float, float] | None = None  # a picture's dpi describes paper, not tissue
    origin = (0, 0)

    def __init__(self, path: Path) -> None:
        self._path = path
        with Image.open(path) as picture:
            if picture.mode not in ("RGB", "RGBA", "P", "CMYK"):
                raise ValueError(f"it is grey or 16-bit (mode {picture.mode}); colour is needed")
            self.levels = pyramid([picture.size])

    @cached_property
    def _pixels(self) -> np.ndarray:
        with Image.open(self._path) as picture:
            mode = "RGBA" if picture.has_transparency_data else "RGB"
            return np.asarray(picture if picture.mode == mode else picture.convert(mode))

    def read(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        return as_rgb(self._pixels[y : y + height, x : x + width])

    def close(self) -> None:
        self.__dict__.pop("_pixels", None)
