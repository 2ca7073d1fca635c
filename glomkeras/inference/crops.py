"""Each glomerulus as a picture of its own: to sort into classes, and to be classified."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched

import cv2
import numpy as np

from glomkeras.annotations.shapes import Area
from glomkeras.inference.census import Row
from glomkeras.inference.drawing import square_around
from glomkeras.machine import cores
from glomkeras.serving.classifier import Classifier
from glomkeras.slides.picture import resized
from glomkeras.slides.slide import Slide

_SIDE = 256  # pixels


def cut_crop(slide: Slide, outline: Area) -> np.ndarray:
    """RGB with the glomerulus in the middle. What lies off the image is white."""
    square, mpp = square_around(slide, [outline], _SIDE)
    crop, part = np.full((_SIDE, _SIDE, 3), 255, np.uint8), square.overlap(slide.extent(mpp))
    crop[part.within(square)] = slide.read(part, mpp)
    return crop


def examine_crops(
    slide: Slide, outlines: Sequence[Area], classifier: Classifier | None, *, keep: bool
) -> tuple[list[Row], list[bytes]]:
    """Each one's `class` and `class_probability`, given a classifier, and its file, if kept."""

    def examine(batch: Sequence[Area]) -> tuple[list[Row], list[bytes]]:
        crops = [cut_crop(slide, outline) for outline in batch]
        return _classes(crops, classifier) if classifier else [], [_png(it) for it in crops if keep]

    rows, files = [], []
    if classifier or keep:
        batches = batched(outlines, classifier.batch if classifier else 1, strict=False)
        with ThreadPoolExecutor(cores()) as workers:
            for classes, pictures in workers.map(examine, batches):
                rows += classes
                files += pictures
    return rows, files


def _png(crop: np.ndarray) -> bytes:
    """Lossless, so that a classifier learns from the very pixels that it will be given."""
    return cv2.imencode(".png", cv2.cvtColor(crop, cv2.COLOR_RGB2BGR))[1].tobytes()


def _classes(crops: Sequence[np.ndarray], classifier: Classifier) -> list[Row]:
    return [
        {"class": classifier.classes[it.argmax()], "class_probability": round(it.max().item(), 3)}
        for it in classifier.predict(np.stack([resized(it, classifier.size) for it in crops]))
    ]
