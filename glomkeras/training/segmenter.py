"""Fit a segmenter in a claimed run folder, and leave its SavedModel there."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise

import keras
import numpy as np

from glomkeras.data.canvas import Canvas
from glomkeras.data.dataset import Case, count_labels
from glomkeras.data.labels import with_rims
from glomkeras.data.patches import PatchSampler
from glomkeras.networks.build import build_network
from glomkeras.objectives.segmentation import Segmentation
from glomkeras.progress import log
from glomkeras.recipes.segmenter import SegmenterRecipe
from glomkeras.serving.model import Model
from glomkeras.serving.saved_model import endpoint
from glomkeras.training.fit import Batch, Batches, Stage
from glomkeras.training.self_training import model_labelled
from glomkeras.training.trainer import Trainer

# Pixels labelled for each one trained on so far. Labelling one takes a sixth of the time.
_LABELLING = float(os.environ.get("X_LAB", 2))


def train_segmenter(
    trainer: Trainer,
    recipe: SegmenterRecipe,
    training: Sequence[Case],
    validation: Sequence[Case],
) -> None:
    """`training` may hold unlabelled cases, which self-training labels."""
    with trainer.building():
        network = build_network(recipe.network, freeze_encoder=recipe.freeze_encoder)
        objective = Segmentation(network, recipe.loss.dice_weight)
    stepper = trainer.stepper(objective)
    rounds = _Rounds(trainer, recipe, training, network)
    plain = PatchSampler(rounds.labelled, rounds.canvas, recipe, trainer.seed, augment=False)
    trainer.initialise(network, lambda number: plain.batch(number)[0], training[0].row.stain)
    held_back = None
    if validation:  # one seed for every run, so that their validation losses compare
        held_back = cache(PatchSampler(validation, rounds.canvas, recipe, 0, augment=False).batch)
    best_by = "loss" if recipe.keep == "best" else None
    stages = [
        Stage(end, stepper, partial(rounds.begin, n), held_back, trainer.checks(end - at), best_by)
        for n, (at, end) in enumerate(pairwise([0, *rounds.starts, 1]))
    ]
    # An epoch shows as many glomerulus patches as there are outlines.
    patches_an_epoch = count_labels(training)["outlines"] / recipe.patches.glomerulus_share
    state = trainer.fit(stages, patches_an_epoch / recipe.patches.batch)
    trainer.finish(network, state, training)


class _Rounds:
    """The batches of each round: part from the user's labels, and part from the model's."""

    def __init__(
        self, trainer: Trainer, recipe: SegmenterRecipe, cases: Sequence[Case], network: keras.Model
    ) -> None:
        self._trainer, self._recipe = trainer, recipe
        self._model = cache(lambda: _LiveModel(network, recipe.mpp))
        self._open = [case for case in cases if not case.is_complete]
        self.starts = recipe.self_training.rounds if self._open else []
        self.canvas = Canvas(recipe.mpp)
        self.labelled = [
            replace(case, labels=with_rims(case.labels, case.mpp)) if self.starts else case
            for case in cases
            if case.labels
        ]
        self._user = self._sampler(self.labelled, 0)
        # Glomeruli are a few hundredths of a kidney: until more is known, tissue is background.
        counts = count_labels(cases)
        guess = self.starts and (
            os.environ.get("X_PU") or not counts["empty_regions"] + counts["complete_images"]
        )
        self._first_guess = [
            replace(case, labels=replace(case.labels, regions=None))
            for case in self._open
            if guess and case.labels
        ]

    def begin(self, number: int, steps_taken: int) -> Batches:
        settings, patches = self._recipe.self_training, self._recipe.patches
        cases, share = self._first_guess, settings.share
        if number:
            pixels = _LABELLING * steps_taken * patches.batch * patches.size**2
            folder = self._trainer.run.folder / "model-labelled" / f"round-{number + 1}"
            seed = [self._trainer.seed, number]
            if found := model_labelled(
                self._open, self._model, settings.confidence, pixels, seed, folder
            ):
                cases = found
                ours, theirs = (count_labels(it)["outlines"] for it in (found, self.labelled))
                log.info(
                    "Round %d has %d outlines, model-labelled ones included.", number + 1, ours
                )
                share = min(share, ours / (ours + theirs))
        if not cases:
            return self._user.batch
        return partial(_mixed, self._user, self._sampler(cases, number + 1), share, patches.batch)

    def _sampler(self, cases: Sequence[Case], offset: int) -> PatchSampler:
        seed = self._trainer.seed + (offset << 32)
        return PatchSampler(cases, self.canvas, self._recipe, seed, augment=True)


def _mixed(user: PatchSampler, model: PatchSampler, share: float, size: int, number: int) -> Batch:
    """`share` of the batch comes from `model`, on average."""
    count = int(share * size * (number + 1)) - int(share * size * number)
    parts = [it.batch(number, n) for it, n in [(user, size - count), (model, count)] if n]
    return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]


class _LiveModel(Model):
    """The network that is being trained, as `inference` takes one."""

    def __init__(self, network: keras.Model, mpp: float) -> None:
        self.metadata, self.mpp = {"network": network.name}, mpp
        self._endpoint = endpoint(network)

    def predict(self, images: np.ndarray) -> np.ndarray:
        return self._endpoint(images)["probability"].numpy()
