"""Run a model over a slide's tissue, tile by tile, keeping only what it finds."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np

from glomkeras.machine import needs_pairs
from glomkeras.networks.catalogue import STRIDE
from glomkeras.progress import progress_bar
from glomkeras.serving.model import Model
from glomkeras.serving.rules import in_halves
from glomkeras.slides.box import Box
from glomkeras.slides.slide import Slide
from glomkeras.slides.tissue import Tissue

THRESHOLD = 127.5  # probability 0.5, in the uint8 that fragments hold
_RIM = 2  # pixels kept around a find, for the outline to be placed between pixels
_TILES_AT_ONCE = 3  # so that reading and tracing overlap with the network


@dataclass(frozen=True)
class Fragment:
    """A glomerulus, or the part of one in a tile: uint8 probabilities in a box of model pixels."""

    box: Box
    probability: np.ndarray


def find_fragments(
    slide: Slide, tissue: Tissue, model: Model, tile: int | None = None, least: float = THRESHOLD
) -> list[Fragment]:
    """The patches whose probability, of 255, is above `least`.

    `tile` is the side of a tile in model pixels; by default, what suits the network.
    """
    if tile is not None and (tile <= 0 or tile % STRIDE):
        raise ValueError(f"tile must be a positive multiple of {STRIDE}, not {tile}.")
    extent = slide.extent(model.mpp)

    def work(core: Box) -> list[Fragment]:
        _, probability = predict_tile(slide, model, core)
        scaled = cv2.convertScaleAbs(probability, alpha=255) * tissue.reach_in(core, model.mpp)
        return _cut_out(scaled, core, least)

    cores = list(_tissue_tiles(extent, tissue, model.mpp, tile or model.tiling.tile))
    return [it for found in over_tiles(work, cores, slide.path.name) for it in found]


def over_tiles[Result](
    work: Callable[[Box], Result], tiles: Sequence[Box], name: str
) -> Generator[Result]:
    """Each tile's result in turn, under a progress bar of this name."""
    workers = ThreadPoolExecutor(_TILES_AT_ONCE)
    try:
        with progress_bar(name, len(tiles)) as bar:
            for result in workers.map(work, tiles, buffersize=4 * _TILES_AT_ONCE):
                bar.update()
                yield result
    finally:
        workers.shutdown(cancel_futures=True)


def predict_tile(slide: Slide, model: Model, core: Box) -> tuple[np.ndarray, np.ndarray]:
    """The pixels of a box that starts at multiples of `STRIDE`, and the model's output there."""
    context = model.tiling.context
    seen = core.grown(context).overlap(slide.extent(model.mpp))
    pixels = slide.read(seen, model.mpp)
    if needs_pairs():
        output = in_halves(model.predict, pixels, len(pixels), context)
    else:
        output = model.predict(pixels[None])[0]
    return pixels[core.within(seen)], output[core.within(seen)]


def _tissue_tiles(extent: Box, tissue: Tissue, mpp: float, tile: int) -> Iterator[Box]:
    """The grid's tiles that hold tissue, each shrunk to its tissue."""
    for cell in extent.cells(tile, tile):
        cell = cell.overlap(extent)
        x, y, width, height = cv2.boundingRect(tissue.reach_in(cell, mpp).view(np.uint8))
        if width:
            left, top = x - x % STRIDE, y - y % STRIDE
            right, bottom = (end + -end % STRIDE for end in (x + width, y + height))
            yield Box(cell.x + left, cell.y + top, right - left, bottom - top).overlap(cell)


def blob_contours(probability: np.ndarray, threshold: float = THRESHOLD) -> Sequence[np.ndarray]:
    """The outer contour of each connected area above the threshold."""
    above = (probability > threshold).view(np.uint8)
    return cv2.findContours(above, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]


def _cut_out(probability: np.ndarray, core: Box, least: float) -> list[Fragment]:
    found = (
        Box(*cv2.boundingRect(it + np.array(core[:2], np.int32)))
        for it in blob_contours(probability, least)
    )
    boxes = (box.grown(_RIM).overlap(core) for box in found)
    return [Fragment(box, probability[box.within(core)].copy()) for box in boxes]
