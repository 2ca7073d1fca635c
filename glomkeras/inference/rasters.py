"""A slide's mask and its probabilities, as pyramidal TIFFs of the slide's own size."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from glomkeras.annotations.shapes import Area, rasterise
from glomkeras.inference.tiling import Fragment
from glomkeras.slides.box import Box
from glomkeras.slides.pyramid import write_plane
from glomkeras.slides.slide import Slide


def write_mask(path: Path, slide: Slide, outlines: Sequence[Area]) -> None:
    """255 inside the outlines, and 0 elsewhere."""
    tree = shapely.STRtree(outlines)

    def read(box: Box, factor: int) -> np.ndarray | None:
        near = tree.geometries[tree.query(shapely.box(*np.multiply(box.bounds, factor)))]
        return (rasterise(near, box, factor) > 127) * np.uint8(255) if len(near) else None

    write_plane(path, (slide.width, slide.height), slide.mpp, read)


def write_probability(path: Path, slide: Slide, fragments: Sequence[Fragment], mpp: float) -> None:
    """255 is a probability of 1. `fragments` hold all that is above 0, in pixels of `mpp` µm."""
    extent = slide.extent(mpp)
    whole = np.zeros((extent.height, extent.width), np.uint8)
    for fragment in fragments:
        whole[fragment.box.within(extent)] = fragment.probability

    def read(box: Box, factor: int) -> np.ndarray | None:
        exact = np.minimum(np.multiply(box.bounds, factor * slide.mpp / mpp), extent[2:] * 2)
        left, top, right, bottom = exact.astype(int).tolist()
        around = Box(left, top, right - left, bottom - top).grown(2).overlap(extent)
        if not (pixels := whole[around.within(extent)]).any():
            return None
        within = tuple(exact - around[:2] * 2)
        picture = Image.fromarray(pixels).resize(box[2:], Image.Resampling.BILINEAR, within)
        return np.asarray(picture)

    write_plane(path, (slide.width, slide.height), slide.mpp, read)
