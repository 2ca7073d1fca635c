"""Unlabelled patches for pre-training: even over stains and patients, with some held back."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np

from glomkeras.data.canvas import Canvas
from glomkeras.data.dataset import Case
from glomkeras.errors import DatasetError
from glomkeras.slides.tissue import tissue_places

_HELD_BACK = 0.1
_LARGE = 6  # patches along an image, from which a strip of it can be held back


class TissueSampler:
    """No pixel is in both a training patch and a held-back one.

    A large image holds back a strip at one end. Of the small ones, every tenth is held back whole.
    """

    def __init__(self, cases: Sequence[Case], mpp: float, size: int, seed: int) -> None:
        self._canvas, self._size, self._seed = Canvas(mpp), size, seed
        self._places = cache(self._find_places)
        large = [case for case in cases if self._is_large(case)]
        small = [case for case in cases if not self._is_large(case)]
        every = round(1 / _HELD_BACK)
        whole = small[every - 1 :: every] or ([] if large else small[-1:])
        held = set(whole)
        training = [case for case in cases if case not in held]
        if not training:
            raise DatasetError(
                "One small picture is too little to pre-train on and to hold patches back from."
            )
        self._pools = {False: evenly(training), True: evenly(large + whole)}

    def patches(self, count: int, random: np.random.Generator, *, held_back: bool) -> np.ndarray:
        """uint8 `[count, size, size, 3]`. An image smaller than a patch is mirrored."""
        cases, odds = self._pools[held_back]
        chosen = random.choice(len(cases), count, p=odds)
        return np.stack([self._patch(cases[index], held_back, random) for index in chosen])

    def _patch(self, case: Case, held_back: bool, random: np.random.Generator) -> np.ndarray:
        corners = self._places(case)[held_back]
        return self._canvas.square(case, corners[random.integers(len(corners))], self._size)

    def _is_large(self, case: Case) -> bool:
        return max(case.extent(self._canvas.mpp)) >= _LARGE * self._size

    def _find_places(self, case: Case) -> tuple[np.ndarray, np.ndarray]:
        """The top left corners of the training patches, and of the held-back ones."""
        size, sides = self._size, np.array(case.extent(self._canvas.mpp)[2:])
        centres = tissue_places(self._canvas.slide(case), np.random.default_rng(self._seed))
        corners = self._canvas.corners(case, centres, size)
        if not self._is_large(case):
            return corners, corners
        axis = sides.argmax()
        along = corners[:, axis]
        border = max(math.floor(np.quantile(along, 1 - _HELD_BACK)), along.min() + size)
        border = min(border, sides[axis] - size)
        # Where the tissue is too narrow for both, one side's patches are pushed off it.
        sides_of = [(along <= border - size, border - size), (along >= border, border)]
        training, held = (
            corners[side] if side.any() else np.where(np.arange(2) == axis, edge, corners[:1])
            for side, edge in sides_of
        )
        return training, held


def evenly(cases: list[Case]) -> tuple[list[Case], np.ndarray]:
    """Odds that are equal for each stain, for each patient in it, and for each of their images."""
    keys = [(it.row.stain.casefold(), it.row.patient.casefold() or it.row.image) for it in cases]
    images = Counter(keys)
    patients = Counter(stain for stain, _ in images)
    return cases, np.array([1 / (len(patients) * patients[key[0]] * images[key]) for key in keys])
