"""Write a slide as a tiled JPEG TIFF with several levels, which OpenSlide and QuPath open too."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import tifffile

from glomkeras.files import staged
from glomkeras.slides.box import Box, scaled_extent

_CLASSIC_TIFF_PIXELS = 1e9  # up to which a JPEG pyramid is safely under TIFF's 4 GB


def write_tiled(
    path: Path,
    size: tuple[int, int],
    mpp: float,
    factors: Iterable[int],
    tile: int,
    read: Callable[[Box, int], np.ndarray],
) -> None:
    """`read` gives RGB for a box of the level that is smaller by a factor. Memory is bounded."""
    big = size[0] * size[1] > _CLASSIC_TIFF_PIXELS
    with staged(path) as stage, tifffile.TiffWriter(stage, bigtiff=big) as file:
        for factor in factors:
            level = scaled_extent(size, 1 / factor)
            file.write(
                (_filled(read(it.overlap(level), factor), tile) for it in level.cells(tile, tile)),
                shape=(level.height, level.width, 3),
                dtype=np.uint8,
                tile=(tile, tile),
                compression="jpeg",
                subfiletype=int(factor > 1),
                resolution=(1e4 / mpp / factor,) * 2,
                resolutionunit="CENTIMETER",
                metadata=None,
                buffersize=2**25,
            )


def _filled(pixels: np.ndarray, tile: int) -> np.ndarray:
    """Black padding would bleed into the image's last rows through JPEG's blocks."""
    return np.pad(pixels, [(0, tile - side) for side in pixels.shape[:2]] + [(0, 0)], "edge")
