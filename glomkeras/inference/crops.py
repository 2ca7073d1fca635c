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


def encoded_crops(slide: Slide, outlines: Sequence[Area]) -> list[bytes]:
    """As PNG, so that a classifier learns from the very pixels that it will be given."""

    def encoded(outline: Area) -> bytes:
        pixels = cv2.cvtColor(cut_crop(slide, outline), cv2.COLOR_RGB2BGR)
        return cv2.imencode(".png", pixels)[1].tobytes()

    with ThreadPoolExecutor(cores()) as workers:
        return list(workers.map(encoded, outlines))


def classify_glomeruli(slide: Slide, outlines: Sequence[Area], classifier: Classifier) -> list[Row]:
    """Each one's `class`, and its `class_probability`."""

    def predict(batch: Sequence[Area]) -> np.ndarray:
        crops = [resized(cut_crop(slide, outline), classifier.size) for outline in batch]
        return classifier.predict(np.stack(crops))

    with ThreadPoolExecutor(cores()) as workers:
        batches = workers.map(predict, batched(outlines, classifier.batch, strict=False))
        return [
            {
                "class": classifier.classes[it.argmax()],
                "class_probability": round(it.max().item(), 3),
            }
            for batch in batches
            for it in batch
        ]
