"""The batches of each round of a segmenter's training. See docs/training.md."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import keras
import numpy as np

from glomkeras.data.canvas import Canvas
from glomkeras.data.dataset import Case, count_labels
from glomkeras.data.labels import with_rims
from glomkeras.data.patches import PatchSampler, Translate
from glomkeras.progress import log
from glomkeras.recipes.segmenter import SegmenterRecipe
from glomkeras.serving.model import Model
from glomkeras.serving.saved_model import endpoint
from glomkeras.training.fit import Batch, Batches
from glomkeras.training.model_labels import label_by_model
from glomkeras.training.trainer import Trainer

_SURVEYED = 1.5  # pixels for each one trained on so far; one takes a sixth of the time
_MOST_SURVEYED = 150e6  # pixels a round, which is about what the patch cache holds
_FIRST_GUESS_SHARE = 0.25  # of a batch
# A network that knows few outlines leaves out the rims that it doubts. Once it has learnt from
# grown finds it no longer does, and growing them again would make every outline too large.
_FIRST_GROWTH_UM = 4


class Rounds:
    """Part of a batch comes from the user's labels, and part from the network's own.

    Attributes:
        starts: the shares of the run at which the second and later rounds begin.
        labelled: the cases with the user's labels.
    """

    def __init__(
        self,
        trainer: Trainer,
        recipe: SegmenterRecipe,
        cases: Sequence[Case],
        network: keras.Model,
        translate: Translate | None = None,
    ) -> None:
        self._trainer, self._recipe, self._translate = trainer, recipe, translate
        self._model = cache(partial(_LiveModel, network, recipe.mpp))
        self._open = [it for it in cases if not it.is_complete and recipe.self_trains]
        self.starts = recipe.rounds if self._open else []
        self.canvas = Canvas(recipe.mpp)
        self.labelled = [
            replace(it, labels=with_rims(it.labels, it.mpp)) if it in self._open else it
            for it in cases
            if it.labels
        ]

    def begin(self, number: int, steps_taken: int) -> Batches:
        """Round `number`, from 0. It depends only on the weights as they are when it begins."""
        user = self._sampler(self.labelled, 0)
        if number and (guessed := self._model_labelled(number, steps_taken)):
            ours, theirs = (count_labels(it)["outlines"] for it in (guessed, self.labelled))
            log.info("Round %d has %d outlines, with the model-labelled ones.", number + 1, ours)
            share = min(self._recipe.self_training.share, ours / (ours + theirs))
        elif guessed := self._first_guess():
            share = _FIRST_GUESS_SHARE
        else:
            return user.batch
        model = self._sampler(guessed, number + 1)
        return partial(_mixed, user, model, share, self._recipe.patches.batch)

    def _first_guess(self) -> list[Case]:
        """With no background marked, all other tissue stands in: few hundredths are glomeruli."""
        counts = count_labels(self.labelled)
        if counts["empty_regions"] or counts["complete_images"]:
            return []
        return [
            replace(it, labels=replace(it.labels, regions=None)) for it in self._open if it.labels
        ]

    def _model_labelled(self, number: int, steps_taken: int) -> list[Case]:
        return label_by_model(
            self._open,
            self._model(),
            self._recipe.self_training.confidence,
            _FIRST_GROWTH_UM if number == 1 else 0,
            min(_SURVEYED * steps_taken * self._recipe.patches.batch_pixels, _MOST_SURVEYED),
            np.random.default_rng([self._trainer.seed, number]),
            self._trainer.run.model_labels / f"round-{number + 1}",
        )

    def _sampler(self, cases: Sequence[Case], offset: int) -> PatchSampler:
        seed = self._trainer.seed + (offset << 32)
        return PatchSampler(
            cases, self.canvas, self._recipe, seed, augment=True, translate=self._translate
        )


def _mixed(user: PatchSampler, model: PatchSampler, share: float, size: int, number: int) -> Batch:
    """`share` of the batch comes from `model`, on average."""
    count = int(share * size * (number + 1)) - int(share * size * number)
    parts = [it.batch(number, n) for it, n in [(user, size - count), (model, count)] if n]
    return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]


class _LiveModel(Model):
    """The network in training, as `inference` takes one."""

    def __init__(self, network: keras.Model, mpp: float) -> None:
        self.metadata, self.mpp = {"network": network.name}, mpp
        self._endpoint = endpoint(network)

    def predict(self, images: np.ndarray) -> np.ndarray:
        return self._endpoint(images)["probability"].numpy()
