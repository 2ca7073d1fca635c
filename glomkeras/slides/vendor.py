"""Scanner formats (Aperio, Hamamatsu, MIRAX, DICOM and others), through OpenSlide."""

from pathlib import Path

import numpy as np
import openslide

from glomkeras.slides.source import Level, as_rgb, pyramid


class VendorSource:
    """Coordinates start at the scanned bounds, as QuPath's do."""

    held_bytes = 32 * 2**20  # OpenSlide's tile cache

    def __init__(self, path: Path) -> None:
        self._slide = openslide.OpenSlide(path)
        facts = self._slide.properties
        left, top = (int(facts.get(f"openslide.bounds-{axis}", 0)) for axis in "xy")
        self.origin = (left, top)
        width = int(facts.get("openslide.bounds-width", self._slide.dimensions[0]))
        height = int(facts.get("openslide.bounds-height", self._slide.dimensions[1]))
        self.levels = [
            Level(max(int(width / factor), 1), max(int(height / factor), 1), factor)
            for level in pyramid(list(self._slide.level_dimensions))
            for factor in [level.downsample]
        ]
        stated = [float(facts.get(f"openslide.mpp-{axis}", 0)) for axis in "xy"]
        self.mpp = (stated[0], stated[1]) if all(stated) else None
        self._background = tuple(bytes.fromhex(facts.get("openslide.background-color", "FFFFFF")))

    def read(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        # OpenSlide divides the location by its own, unsnapped factor.
        factor = self._slide.level_downsamples[level]
        left, top = (origin / self.levels[level].downsample for origin in self.origin)
        location = (round((left + x) * factor), round((top + y) * factor))
        rgba = np.asarray(self._slide.read_region(location, level, (width, height)))
        return as_rgb(rgba, self._background)

    def close(self) -> None:
        self._slide.close()
