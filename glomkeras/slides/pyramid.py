"""Write tiled TIFFs with several levels, which OpenSlide and QuPath open too."""

import math
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from glomkeras.files import staged
from glomkeras.slides.box import Box, scaled_extent

TILE = 512
_CLASSIC_TIFF_PIXELS = 1e9  # up to which a pyramid is safely under TIFF's 4 GB


def level_factors(size: tuple[int, int]) -> list[int]:
    """1, 4, 16, ..., until an image of this size fits in a tile."""
    return [4**n for n in range(math.ceil(math.log(max(*size, TILE) / TILE, 4)) + 1)]


def write_tiled(
    path: Path,
    size: tuple[int, int],
    mpp: float,
    factors: Iterable[int],
    tile: int,
    read: Callable[[Box, int], np.ndarray],
) -> None:
    """JPEG. `read` gives RGB for a box of the level that is smaller by a factor."""

    def padded(box: Box, factor: int) -> np.ndarray:
        return _filled(read(box, factor), tile)

    _write(path, size, mpp, factors, tile, (3,), "jpeg", padded)


def write_plane(
    path: Path, size: tuple[int, int], mpp: float, read: Callable[[Box, int], np.ndarray | None]
) -> None:
    """Lossless uint8. `read` may give None for zeros, which then take no time."""
    zeros = zlib.compress(bytes(TILE**2))

    def packed(box: Box, factor: int) -> bytes:
        plane = read(box, factor)
        return zeros if plane is None else zlib.compress(_filled(plane, TILE).tobytes(), 1)

    _write(path, size, mpp, level_factors(size), TILE, (), "zlib", packed)


def _write(
    path: Path,
    size: tuple[int, int],
    mpp: float,
    factors: Iterable[int],
    tile: int,
    samples: tuple[int, ...],
    compression: str,
    read: Callable[[Box, int], Any],
) -> None:
    """Tile by tile, so memory is bounded."""
    big = size[0] * size[1] > _CLASSIC_TIFF_PIXELS
    with staged(path) as stage, tifffile.TiffWriter(stage, bigtiff=big) as file:
        for factor in factors:
            level = scaled_extent(size, 1 / factor)
            file.write(
                (read(it.overlap(level), factor) for it in level.cells(tile, tile)),
                shape=(level.height, level.width, *samples),
                dtype=np.uint8,
                tile=(tile, tile),
                compression=compression,
                subfiletype=int(factor > 1),
                resolution=(1e4 / mpp / factor,) * 2,
                resolutionunit="CENTIMETER",
                metadata=None,
                buffersize=2**25,
            )


def _filled(pixels: np.ndarray, tile: int) -> np.ndarray:
    """Black padding would bleed into the image's last rows through JPEG's blocks."""
    lacking = [(0, tile - side) for side in pixels.shape[:2]]
    return np.pad(pixels, lacking + [(0, 0)] * (pixels.ndim - 2), "edge")
