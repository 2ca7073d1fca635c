"""Inputs of a real cohort's size, made from one slide of 2 µm/px and its outlines."""

import math
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import shapely
import tifffile

from glomkeras.annotations.qupath import as_geojson
from glomkeras.annotations.shapes import GLOMERULUS, Area, Shape
from glomkeras.data.dataset import Case

MPP = 0.5
SCALE = {"resolution": (1e4 / MPP,) * 2, "resolutionunit": "CENTIMETER", "metadata": None}
_TILE, _FACTORS = 256, (1, 4, 16)


class Enlarged:
    """The slide at 0.5 µm/px, on glass up to a whole number of tiles at each level."""

    def __init__(self, case: Case) -> None:
        with case.open() as slide:
            pixels = slide.read(slide.extent(slide.mpp), slide.mpp)
        growth, unit = round(case.mpp / MPP), _TILE * _FACTORS[-1]
        self.shape = [math.ceil(it * growth / unit) * unit for it in pixels.shape[:2]]
        self._padded = np.empty((*(it // growth for it in self.shape), 3), np.uint8)
        self._padded[:] = np.median(pixels[[0, -1]], (0, 1))
        self._padded[: pixels.shape[0], : pixels.shape[1]] = pixels
        assert case.labels
        self.outlines = shapely.transform(case.labels.glomeruli, lambda it: it * growth)
        self._tiles = {factor: self._encoded(factor) for factor in _FACTORS}

    def level(self, factor: int) -> np.ndarray:
        kind = cv2.INTER_CUBIC if factor == 1 else cv2.INTER_AREA
        return cv2.resize(self._padded, [it // factor for it in self.shape[::-1]], None, 0, 0, kind)

    def _encoded(self, factor: int) -> list[list[bytes]]:
        pixels = self.level(factor)
        return [
            [imagecodecs.jpeg8_encode(it, 90) for it in np.hsplit(row, row.shape[1] // _TILE)]
            for row in np.vsplit(pixels, len(pixels) // _TILE)
        ]

    def write(self, path: Path, down: int, across: int, factors: Sequence[int] = _FACTORS) -> Path:
        """Repeated on a grid. Each repeat has the same bytes."""
        with tifffile.TiffWriter(path, bigtiff=True) as file:
            for factor in factors:
                file.write(
                    (it for row in self._tiles[factor] * down for it in row * across),
                    shape=(self.shape[0] * down // factor, self.shape[1] * across // factor, 3),
                    dtype=np.uint8,
                    tile=(_TILE, _TILE),
                    compression="jpeg",
                    subfiletype=int(factor > 1),
                    **SCALE,
                )
        return path

    def scattered(self, count: int, down: int, across: int) -> list[Area]:
        """Copies of the outlines, evenly over such a grid."""
        side = math.ceil(count**0.5)
        step = np.multiply(self.shape[::-1], (across, down)) / (side + 1)
        places = np.array([*product(range(1, side + 1), repeat=2)][:count]) * step
        return [
            shapely.transform(it, (place - it.centroid.coords[0]).__add__)
            for it, place in zip(np.resize(self.outlines, count), places, strict=True)
        ]


def write_manifest(path: Path, slide: Path, outlines: Sequence[Area], copies: int) -> Path:
    """Each copy is a hard link, with its own patient."""
    labels = path.with_suffix(".geojson")
    labels.write_bytes(as_geojson(Shape(it, GLOMERULUS) for it in outlines))
    lines = ["image,annotations,coverage,patient"]
    for number in range(copies):
        (link := path.with_name(f"{path.stem}-{number}.tiff")).hardlink_to(slide)
        lines.append(f"{link.name},{labels.name},complete,{number}")
    path.write_text("\n".join(lines))
    return path
