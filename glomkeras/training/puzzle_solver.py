"""Pre-train an encoder by rotation or jigsaw, in a claimed run folder."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from statistics import fmean
from timeit import timeit

import numpy as np

from glomkeras.data.dataset import Case, count_stains
from glomkeras.data.puzzles import SIDE, Task, jigsaws, rotations, tile_orders
from glomkeras.data.tissue_patches import TissueSampler
from glomkeras.networks.build import build_encoder, build_head
from glomkeras.objectives.jigsaw import Jigsaw
from glomkeras.objectives.rotation import Rotation
from glomkeras.progress import log
from glomkeras.recipes.pretraining import JigsawRecipe, PuzzleRecipe
from glomkeras.training.fit import Stage
from glomkeras.training.trainer import Trainer

_SCORED_PATCHES = 512


def train_solver(
    trainer: Trainer, recipe: PuzzleRecipe, cases: Sequence[Case], sampler: TissueSampler
) -> None:
    pose: Callable[[np.ndarray, np.random.Generator], Task]
    if isinstance(recipe, JigsawRecipe):
        orders = tile_orders(recipe.permutations)
        pose = partial(jigsaws, orders=orders, tile_share=recipe.tile_share)
        kind, parts, answers = Jigsaw, SIDE**2, len(orders)
    else:
        pose, kind, parts, answers = rotations, Rotation, 1, 4
    with trainer.building():
        encoder = build_encoder(recipe.network)
        head = build_head(parts * encoder.output.shape[1], recipe.hidden, answers, normalised=True)
        objective = kind(encoder, head)
    size = recipe.patches.batch

    def batch(number: int, *, held_back: bool = False) -> Task:
        random = np.random.default_rng([0 if held_back else trainer.seed, number])
        return pose(sampler.patches(size, random, held_back=held_back), random)

    def seen(number: int) -> np.ndarray:
        inputs = batch(number)[0]
        return inputs.reshape(-1, *inputs.shape[-3:])

    trainer.initialise(encoder, seen, cases[0].row.stain, encoder=True)
    stepper, held_back = trainer.stepper(objective), cache(partial(batch, held_back=True))
    stage = Stage(1, stepper, lambda _: batch, held_back, trainer.checks(1), recipe.kept_by)
    scored = range(math.ceil(_SCORED_PATCHES / size))
    if recipe.budget.minutes:
        stepper.test(held_back(0))  # builds the graph
        trainer.reserve(len(scored) * timeit(lambda: stepper.test(held_back(1)), number=1))
    state = trainer.fit([stage], recipe.patches.per_stain * count_stains(cases) / size)
    accuracy = fmean(stepper.test(held_back(number))["accuracy"] for number in scored)
    chance = 1 / answers
    log.info("Pretext accuracy on held-back patches: %.3f, where chance is %.3f.", accuracy, chance)
    trainer.finish(state, cases, "encoder", [encoder], pretext_accuracy=accuracy, chance=chance)
