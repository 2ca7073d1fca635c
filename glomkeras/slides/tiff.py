"""TIFF and OME-TIFF, tiled or in strips, through tifffile: it is far quicker than OpenSlide."""

from collections.abc import Callable
from functools import lru_cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from glomkeras.slides.source import as_rgb, pyramid

_MICROMETRES_IN = {"nm": 1e-3, "µm": 1.0, "um": 1.0, "micron": 1.0, "mm": 1e3, "cm": 1e4}
_MICROMETRES_IN_TAG_UNIT = {2: 25_400.0, 3: 1e4, 4: 1e3, 5: 1.0}
_STRIP_CACHE_BYTES = 200e6
_MOST_SEGMENT_PIXELS = 1e9  # a tile or strip is decoded whole


class TiffSource:
    origin = (0, 0)

    def __init__(self, path: Path) -> None:
        self._file = tifffile.TiffFile(path)
        try:
            self._file.filehandle.set_lock(True)
            series = max(self._file.series, key=lambda series: series.size)
            self._pages = [_Pages(list(level.pages)) for level in series.levels]
            self.levels = pyramid([(pages.width, pages.height) for pages in self._pages])
            self.held_bytes = sum(pages.held_bytes for pages in self._pages)
            self.mpp = _stated_mpp(self._file, series)
        except Exception:
            self.close()
            raise

    def read(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        return as_rgb(self._pages[level].read(x, y, width, height))

    def close(self) -> None:
        self._file.close()
        self._pages = []


class _Pages:
    """One level: a page of RGB(A) samples, or a page for each of red, green and blue."""

    def __init__(self, pages: list[Any]) -> None:
        self._pages, self._first = pages, pages[0].keyframe
        first = self._first
        self.width, self.height = first.imagewidth, first.imagelength
        self._channels = len(pages) * first.samplesperpixel
        rgb_page = len(pages) == 1 and first.photometric in (2, 6) and self._channels in (3, 4)
        decodes_to_rgb = first.photometric != 6 or first.compression in (6, 7, 33007, 34892)
        if first.dtype != np.uint8 or not decodes_to_rgb or not (rgb_page or self._channels == 3):
            raise ValueError(
                f"it has {self._channels} channel(s) of {first.dtype}; 8-bit RGB is needed"
            )
        # Such a file is often one strip, and any part of it can be read as it lies.
        self._raw = all(page.keyframe.is_final and page.is_contiguous for page in pages)
        decode = first.decode
        self._places = [_take_places(page) for page in pages]
        if max(it.sum(1).max() for it in self._places) > first.parent.filehandle.size:
            raise ValueError("the file is cut short")
        self._tile_height = first.tilelength or min(first.rowsperstrip, self.height)
        self._tile_width = first.tilewidth or self.width
        segment_pixels = self._tile_height * self._tile_width
        if segment_pixels > _MOST_SEGMENT_PIXELS and not self._raw:
            raise ValueError("it has a strip or tile of over a gigapixel; save it in small tiles")
        # A strip spans the image, so neighbouring reads would each decode it again.
        strip_bytes = segment_pixels * first.shaped[-1]
        kept = max(int(_STRIP_CACHE_BYTES / strip_bytes), self._channels)
        kept = 0 if first.is_tiled or self._raw else min(kept, sum(map(len, self._places)))
        self.held_bytes = kept * strip_bytes
        self._segment = lru_cache(kept)(partial(_read_segment, pages, self._places, decode))

    def read(self, x: int, y: int, width: int, height: int) -> np.ndarray:
        if self._raw:
            return self._read_raw(slice(y, y + height), slice(x, x + width))
        region = np.full((height, width, self._channels), 255, np.uint8)
        tall, wide = self._tile_height, self._tile_width
        down, across = -(-self.height // tall), -(-self.width // wide)
        planes, _, _, _, samples = self._first.shaped
        for page, plane, row, column in product(
            range(len(self._pages)),
            range(planes),
            range(y // tall, (y + height - 1) // tall + 1),
            range(x // wide, (x + width - 1) // wide + 1),
        ):
            segment = self._segment(page, (plane * down + row) * across + column)
            if segment is None:  # a sparse file leaves glass out
                continue
            top, left = row * tall - y, column * wide - x
            part = segment[0, max(-top, 0) : height - top, max(-left, 0) : width - left]
            target = region[max(top, 0) :, max(left, 0) :, page + plane :]
            target[: part.shape[0], : part.shape[1], :samples] = part
        return region

    def _read_raw(self, rows: slice, columns: slice) -> np.ndarray:
        """Mapped anew each time, so that what was read does not stay in this process's memory."""
        path, shape = self._first.parent.filehandle.path, self._first.shaped
        mapped = (np.memmap(path, np.uint8, "r", int(it[0, 0]), shape) for it in self._places)
        return np.dstack([plane[0, rows, columns] for page in mapped for plane in page])


def _take_places(page: Any) -> np.ndarray:
    """Each segment's (offset, size).

    The page loses its own, which take megabytes, and would wait for the garbage collector.
    """
    places = np.array([page.dataoffsets, page.databytecounts], np.int64).T
    page.dataoffsets = page.databytecounts = ()
    for name in ("TileOffsets", "TileByteCounts", "StripOffsets", "StripByteCounts"):
        if tag := page.keyframe.tags.get(name):
            tag.value = ()
    return places


def _read_segment(
    pages: list[Any], places: list[np.ndarray], decode: Callable[..., Any], number: int, index: int
) -> np.ndarray | None:
    page, (offset, size) = pages[number], places[number][index].tolist()
    if not size:
        return None
    file = page.parent.filehandle
    with file.lock:
        file.seek(offset)
        data = file.read(size)
    return decode(data, index, jpegtables=page.jpegtables)[0]


def _stated_mpp(file: tifffile.TiffFile, series: Any) -> tuple[float, float] | None:
    """OME's or ImageJ's own value where there is one, else the resolution tags'."""
    if file.ome_metadata and series.kind == "ome":
        images = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]
        pixels = (images[file.series.index(series)] if isinstance(images, list) else images)[
            "Pixels"
        ]
        x, y = (
            pixels.get(f"PhysicalSize{axis}", 0)
            * _MICROMETRES_IN.get(pixels.get(f"PhysicalSize{axis}Unit", "µm"), 0)
            for axis in "XY"
        )
        if x and y:
            return x, y
    page = series.keyframe
    imagej_unit = (file.imagej_metadata or {}).get("unit", "").replace("\\u00B5", "µ")
    unit = _MICROMETRES_IN.get(imagej_unit) or _MICROMETRES_IN_TAG_UNIT.get(page.resolutionunit)
    if not unit or "XResolution" not in page.tags or not all(page.resolution):
        return None
    return unit / page.resolution[0], unit / page.resolution[1]
