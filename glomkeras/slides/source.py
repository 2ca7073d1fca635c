"""What a slide library must give for `Slide` to read through it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from glomkeras.errors import SlideError

WHITE = (255, 255, 255)


@dataclass(frozen=True)
class Level:
    """One level of a pyramid. `downsample` is level-0 pixels per pixel of this level."""

    width: int
    height: int
    downsample: float


class Source(Protocol):
    levels: list[Level]
    mpp: tuple[float, float] | None  # as the file states it, along x and y
    origin: tuple[int, int]  # of the scanned area, on the whole canvas
    held_bytes: int  # the most that it keeps of decoded pixels

    def read(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        """RGB uint8 `[height, width, 3]` of a box inside the level, in that level's pixels."""

    def close(self) -> None: ...


@contextmanager
def faults_named(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each codec raises its own kinds on damaged data
        raise SlideError(f"{path} cannot be read: {error}.") from error


def pyramid(sizes: list[tuple[int, int]]) -> list[Level]:
    """Levels from their (width, height), largest first.

    Scanners round a level's size, so a factor of 4 shows as 4.0003. It is snapped back.
    """
    full_width, full_height = sizes[0]
    levels = []
    for width, height in sizes:
        factor = (full_width + full_height) / (width + height)
        whole = round(factor)
        rounded = max(abs(full_width / whole - width), abs(full_height / whole - height)) <= 1
        levels.append(Level(width, height, whole if rounded else factor))
    return levels


def as_rgb(pixels: np.ndarray, background: tuple[int, ...] = WHITE) -> np.ndarray:
    """uint8 RGB or RGBA as RGB, with transparent pixels on the background colour."""
    if pixels.shape[2] == 3:
        return pixels
    rgb, alpha = pixels[..., :3], pixels[..., 3:]
    if alpha.min() == 255:
        return cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)
    opacity = alpha / np.float32(255)
    return np.rint(rgb * opacity + np.array(background, np.float32) * (1 - opacity)).astype(
        np.uint8
    )
