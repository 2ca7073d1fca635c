"""Rectangles of pixels."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple


class Box(NamedTuple):
    """A rectangle of whole pixels. Whoever holds it says at which scale."""

    x: int
    y: int
    width: int
    height: int

    @property
    def bounds(self) -> tuple[int, int, int, int]:
        """Left, top, right and bottom."""
        return self.x, self.y, self.x + self.width, self.y + self.height

    def grown(self, margin: int) -> Box:
        x, y, width, height = self
        return Box(x - margin, y - margin, width + 2 * margin, height + 2 * margin)

    def overlap(self, other: Box) -> Box:
        x, y = max(self.x, other.x), max(self.y, other.y)
        right = min(self.x + self.width, other.x + other.width)
        bottom = min(self.y + self.height, other.y + other.height)
        return Box(x, y, max(right - x, 0), max(bottom - y, 0))

    def within(self, outer: Box) -> tuple[slice, slice]:
        """The rows and columns of this box in an array that holds `outer`."""
        x, y = self.x - outer.x, self.y - outer.y
        return slice(y, y + self.height), slice(x, x + self.width)

    def cells(self, width: int, height: int) -> Iterator[Box]:
        """The cells that meet this box, row by row, of a grid that starts at (0, 0)."""
        rows = range(self.y // height * height, self.y + self.height, height)
        columns = range(self.x // width * width, self.x + self.width, width)
        return (Box(x, y, width, height) for y, x in product(rows, columns))


def scaled_extent(size: tuple[int, int], factor: float) -> Box:
    """An image of this (width, height), with `factor` times as many pixels a side."""
    return Box(0, 0, *(max(round(side * factor), 1) for side in size))
