"""Batches for a classifier, in which every class is equally likely."""

from functools import lru_cache, partial

import albumentations as A
import cv2
import numpy as np

from glomkeras.data.augmentation import colour_changes
from glomkeras.data.class_folders import Classes
from glomkeras.recipes.classifier import ClassifierRecipe
from glomkeras.slides.picture import read_patch

_CACHED_BYTES = 600_000_000


class ClassBatches:
    """Batch number `n` depends only on the seed and `n`. It is images and their class numbers."""

    def __init__(self, classes: Classes, recipe: ClassifierRecipe, seed: int) -> None:
        self._pictures, self._count, self._seed = [*classes.values()], recipe.patches.batch, seed
        self._present = np.flatnonzero([len(it) for it in self._pictures])
        size = recipe.patches.size
        self._read = lru_cache(_CACHED_BYTES // (3 * size**2))(partial(read_patch, size=size))
        shift = round(recipe.geometry.shift * size)
        steps = [
            A.D4(p=float(recipe.geometry.turns)),
            A.Pad(shift, border_mode=cv2.BORDER_REFLECT),
            A.RandomCrop(size, size),
            *colour_changes(recipe.colour),
        ]
        self._augment = A.Compose([step for step in steps if step.p])

    def read_all(self) -> None:
        """So that a damaged picture is found before training."""
        for pictures in self._pictures:
            for path in pictures:
                self._read(path)

    def plain(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        random = np.random.default_rng([self._seed, number])
        labels = random.choice(self._present, self._count)
        paths = [own[random.integers(len(own))] for own in (self._pictures[it] for it in labels)]
        return np.stack([self._read(path) for path in paths]), labels

    def augmented(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        images, labels = self.plain(number)
        random = np.random.default_rng([self._seed, number, 1])
        self._augment.set_random_seed(int(random.integers(2**31)))
        return np.stack([self._augment(image=it)["image"] for it in images]), labels
