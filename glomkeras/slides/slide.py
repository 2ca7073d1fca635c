"""One reader for slides and pictures, at any scale."""

import math
from pathlib import Path
from typing import Self

import cv2
import numpy as np
import openslide
from PIL import Image

from glomkeras.errors import NoScaleError, SlideError
from glomkeras.files import PathLike
from glomkeras.progress import warn_once
from glomkeras.slides.box import Box, scaled_extent
from glomkeras.slides.picture import PictureSource
from glomkeras.slides.source import Source, faults_named
from glomkeras.slides.tiff import TiffSource
from glomkeras.slides.vendor import VendorSource

# Outside this range a file's value is a printing default, such as 72 dpi, and a user's is a slip.
FINEST_MPP, COARSEST_MPP = 0.05, 10.0
_MOST_PIXELS, _LARGEST_CM2 = 200e9, 400  # a double slide is 38 cm², or 150e9 px at 0.16 µm
_LEVEL_TOLERANCE = 1.03  # a level this much coarser than asked is near enough
_CHUNK = (8192, 512)  # source pixels decoded at once; wide, because files store rows


class Slide:
    """A whole-slide image or a plain picture. Reading is safe from several threads.

    Args:
        path: the image file.
        mpp: µm per level-0 pixel. Needed where the file does not say; it replaces what it says.
        grey: take a grey picture too. Among slides, that is more likely a mask.

    Attributes:
        width, height: in level-0 pixels.
        mpp: µm per level-0 pixel.
        origin: where pixel (0, 0) lies on the scanner's whole canvas.
        held_bytes: the most that it keeps of decoded pixels while it is open.
    """

    def __init__(self, path: PathLike, mpp: float | None = None, *, grey: bool = False) -> None:
        self.path = Path(path)
        if not self.path.is_file():
            raise SlideError(f"{self.path}: no such file.")
        with faults_named(self.path):
            self._source = _open_source(self.path, grey)
        self.width, self.height = self._source.levels[0].width, self._source.levels[0].height
        self.origin, self.held_bytes = self._source.origin, self._source.held_bytes
        try:
            self.mpp = self._settle_mpp(mpp)
            self._require_size()
        except SlideError:
            self.close()
            raise

    def extent(self, mpp: float) -> Box:
        """The whole image, in pixels of `mpp` µm."""
        return scaled_extent((self.width, self.height), self.mpp / mpp)

    def read(self, box: Box, mpp: float) -> np.ndarray:
        """RGB uint8 `[height, width, 3]` of a box inside `extent(mpp)`.

        A pixel's value does not depend on the box that it is read in, beyond rounding.
        """
        levels = self._source.levels
        wanted = mpp / self.mpp
        fine_enough = (
            i for i, it in enumerate(levels) if it.downsample <= wanted * _LEVEL_TOLERANCE
        )
        level = max(fine_enough, default=0)
        step = wanted / levels[level].downsample
        factor = max(int(step * _LEVEL_TOLERANCE), 1)
        rest = step / factor
        if math.isclose(rest, 1, rel_tol=1e-7):
            return self._read_shrunk(level, factor, box)
        left, top = math.floor(box.x * rest), math.floor(box.y * rest)
        around = Box(left, top, math.ceil(box.width * rest), math.ceil(box.height * rest)).grown(3)
        x, y = box.x * rest - around.x, box.y * rest - around.y
        exact = (x, y, x + box.width * rest, y + box.height * rest)
        picture = Image.fromarray(self._read_shrunk(level, factor, around))
        kind = Image.Resampling.HAMMING if rest > 1.2 else Image.Resampling.BICUBIC
        return np.asarray(picture.resize((box.width, box.height), kind, exact))

    def _read_shrunk(self, level: int, factor: int, box: Box) -> np.ndarray:
        """Means of `factor` × `factor` pixels, in chunks, so that a flat slide fits in memory."""
        shrunk = np.empty((box.height, box.width, 3), np.uint8)
        for cell in box.cells(*(max(side // factor, 1) for side in _CHUNK)):
            part = cell.overlap(box)
            pixels = self._read_padded(level, Box(*(side * factor for side in part)))
            shrunk[part.within(box)] = cv2.resize(pixels, part[2:], interpolation=cv2.INTER_AREA)
        return shrunk

    def _read_padded(self, level: int, box: Box) -> np.ndarray:
        """The level's own pixels, with its edge repeated where resampling reaches past it."""
        size = self._source.levels[level]
        rows = np.arange(box.y, box.y + box.height).clip(0, size.height - 1)
        columns = np.arange(box.x, box.x + box.width).clip(0, size.width - 1)
        x, y = int(columns[0]), int(rows[0])
        inside = Box(x, y, int(columns[-1]) - x + 1, int(rows[-1]) - y + 1)
        with faults_named(self.path):
            pixels = self._source.read(level, *inside)
        return pixels if inside == box else pixels.take(rows - y, 0).take(columns - x, 1)

    def _settle_mpp(self, given: float | None) -> float:
        x, y = self._source.mpp or (0.0, 0.0)
        stated = math.sqrt(abs(x * y))
        believable = FINEST_MPP <= stated <= COARSEST_MPP and math.isclose(x, y, rel_tol=0.1)
        if given is None:
            if believable:
                return stated
            says = f"states an implausible {x:.4g} × {y:.4g}" if stated else "does not state its"
            raise NoScaleError(
                f"{self.path} {says} µm per pixel: "
                "give it with --mpp, or in a manifest's mpp column."
            )
        if not FINEST_MPP <= given <= COARSEST_MPP:
            raise SlideError(
                f"{self.path}: mpp must be {FINEST_MPP:g} to {COARSEST_MPP:g} µm per pixel, "
                f"not {given:g}."
            )
        if believable and not math.isclose(given, stated, rel_tol=0.02):
            warn_once(f"{self.path} states {stated:.4g} µm/px; using the {given:.4g} given.")
        return given

    def _require_size(self) -> None:
        pixels = self.width * self.height
        if pixels > _MOST_PIXELS or pixels * self.mpp**2 > _LARGEST_CM2 * 1e8:
            raise SlideError(
                f"{self.path} is {self.width} × {self.height} px of {self.mpp:g} µm. The limits "
                f"are {_MOST_PIXELS / 1e9:g} gigapixels and {_LARGEST_CM2} cm²."
            )

    def close(self) -> None:
        self._source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_unscaled(path: PathLike) -> Slide:
    """For work in pixels alone: a file that states no scale gets 1 µm/px."""
    try:
        return Slide(path)
    except NoScaleError:
        return Slide(path, 1)


def _open_source(path: Path, grey: bool) -> Source:
    if openslide.OpenSlide.detect_format(path) not in (None, "generic-tiff"):
        return VendorSource(path)
    with path.open("rb") as file:
        is_tiff = file.read(2) in (b"II", b"MM")
    return TiffSource(path) if is_tiff else PictureSource(path, grey=grey)
