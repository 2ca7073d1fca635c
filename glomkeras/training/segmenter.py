"""Fit a segmenter in a claimed run folder, and leave its SavedModel there."""

import math
import time
from collections.abc import Sequence

import keras
import numpy as np

from glomkeras.data.dataset import Case
from glomkeras.data.patches import PatchSampler
from glomkeras.networks.build import assign_weights, build_network
from glomkeras.networks.layers import FixedStandardisation
from glomkeras.objectives.segmentation import Segmentation
from glomkeras.progress import log
from glomkeras.recipe import Recipe
from glomkeras.serving.model import Model
from glomkeras.serving.saved_model import read_weights, write_saved_model
from glomkeras.training.devices import choose_precision, choose_strategy, share_cores
from glomkeras.training.fit import fit
from glomkeras.training.history import draw_curves
from glomkeras.training.run import Run
from glomkeras.training.schedule import StepLimit, TimeLimit
from glomkeras.training.stepper import Stepper

_STATISTICS_BATCHES = 16
_LAST_VALIDATION = 0.005  # its share of the time, at most


def train_segmenter(
    run: Run,
    recipe: Recipe,
    seed: int,
    training: Sequence[Case],
    validation: Sequence[Case],
    start: Model | dict[str, np.ndarray],
) -> None:
    """`start` is a model to go on from, or named weights; the others are drawn at random."""
    share_cores(recipe.patches.batch * recipe.patches.size**2)
    keras.utils.set_random_seed(seed)
    strategy, precision = choose_strategy(), choose_precision()
    building = time.process_time()
    with strategy.scope():
        network = build_network(recipe.network, precision)
        objective = Segmentation(network, recipe.loss.dice_weight)
    stepper = Stepper(objective, recipe.optimizer, strategy)
    # The end of a run is mostly Python building graphs, as this was: it gauges the machine.
    closing_seconds = 2 + 7 * (time.process_time() - building)
    assign_weights(network, read_weights(start.folder) if isinstance(start, Model) else start)
    if not isinstance(start, Model):
        _adapt_standardisation(network, PatchSampler(training, recipe, seed, augment=False))
    # One seed for every run, so that their validation losses compare.
    held_back = PatchSampler(validation, recipe, 0, augment=False).batch if validation else None
    limit = _limit(recipe, run.labels["training"]["outlines"], run, closing_seconds)
    batches = PatchSampler(training, recipe, seed, augment=True).batch
    state = fit(stepper, batches, held_back, recipe, limit, run)

    draw_curves(state.history, run.folder / "curves.png")
    result = {
        "steps": state.step,
        "kept_step": state.best_step or state.step,
        "precision": precision,
        "replicas": strategy.num_replicas_in_sync,
    }
    # A model gets passed around, so it names no path, file or patient.
    init = recipe.init
    if isinstance(start, Model) and init != "shipped":
        init = f"model {start.fingerprint}"
    story = {
        "config": recipe.as_dict() | {"init": init},
        "seed": seed,
        "labels": run.labels,
        "stains": sorted({case.row.stain for case in training} - {""}),
        "minutes": round(run.seconds / 60, 2),
        **result,
    }
    write_saved_model(network, recipe.mpp, story, run.model)
    run.finish(result)
    log.info("Trained for %d steps in %.1f min: %s", state.step, run.seconds / 60, run.folder)


def _adapt_standardisation(network: keras.Model, sampler: PatchSampler) -> None:
    for layer in network.layers:
        if isinstance(layer, FixedStandardisation):
            layer.adapt(np.concatenate([sampler.batch(n)[0] for n in range(_STATISTICS_BATCHES)]))


def _limit(
    recipe: Recipe, outlines: int, run: Run, closing_seconds: float
) -> StepLimit | TimeLimit:
    budget, patches = recipe.budget, recipe.patches
    if budget.minutes:
        usable = budget.minutes * 60 * (1 - _LAST_VALIDATION) - closing_seconds
        if usable < run.seconds:
            log.warning("The time is used up already. The run ends after one more step.")
        return TimeLimit(time.monotonic() + usable - run.seconds)
    # An epoch shows as many glomerulus patches as there are outlines.
    steps_an_epoch = outlines / patches.glomerulus_share / patches.batch
    return StepLimit(budget.steps or math.ceil((budget.epochs or 0) * steps_an_epoch))
