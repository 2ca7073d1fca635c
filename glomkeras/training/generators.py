"""Fit a CycleGAN in a claimed run folder, and leave its generators' SavedModel there."""

import math
from collections.abc import Sequence
from functools import cache, lru_cache, partial

import keras
import numpy as np
from PIL import Image

from glomkeras.data.dataset import Case
from glomkeras.data.tissue_patches import TissueSampler
from glomkeras.files import staged
from glomkeras.networks.catalogue import DIRECTION_PREFIXES
from glomkeras.networks.colour_match import match_colours
from glomkeras.networks.gan import (
    build_discriminator,
    build_generator,
    colour_maps,
    signed,
    translate_pixels,
)
from glomkeras.networks.instance_norm import fix_statistics
from glomkeras.objectives.cyclegan import CycleGan, structure
from glomkeras.progress import log
from glomkeras.recipes.translator import TranslatorRecipe
from glomkeras.training.fit import Batch, Stage
from glomkeras.training.trainer import Trainer

_TYPICAL_PATCHES = 32  # that the fixed statistics come from
_MATCHED_PIXELS = 500_000  # of each stain
_SHEET_WIDTH = 1200  # pixels, about
_LEAST_STRUCTURE = 0.5


def train_generators(
    trainer: Trainer,
    recipe: TranslatorRecipe,
    cases: Sequence[Case],
    samplers: Sequence[TissueSampler],
) -> None:
    """`samplers` give the source stain's patches, and the target's."""
    patches = recipe.patches
    with trainer.building():
        objective = build_cyclegan(recipe)
    generators = (objective.forward, objective.backward)

    def batch(number: int, count: int = patches.batch, *, held_back: bool = False) -> Batch:
        random = np.random.default_rng([0 if held_back else trainer.seed, number])
        return [it.patches(count, random, held_back=held_back) for it in samplers]

    if maps := [layer for it in generators for layer in colour_maps(it)]:
        source, target = batch(0, math.ceil(_MATCHED_PIXELS / patches.size**2))
        match_colours(maps[0], source, target)
        match_colours(maps[1], target, source)
    typical = [np.split(signed(it), _TYPICAL_PATCHES // 4) for it in batch(0, _TYPICAL_PATCHES)]
    shown = batch(0, max(_SHEET_WIDTH // patches.size, 2), held_back=True)

    @lru_cache(1)  # the last check has drawn the last step, unless the run was resumed after it
    def translated(step: int) -> list[np.ndarray]:
        """The held-back patches as a stored translator gives them now, also saved as a sheet."""
        for generator, own in zip(generators, typical, strict=True):
            fix_statistics(generator, own)
        rows = [
            *_there_and_back(shown[0], *generators),
            *_there_and_back(shown[1], *generators[::-1]),
        ]
        with staged(trainer.run.folder / "samples" / f"step-{step:06}.png") as stage:
            Image.fromarray(np.vstack([np.hstack(list(row)) for row in rows])).save(stage)
        return [rows[1], rows[4]]

    held_back = cache(partial(batch, held_back=True))
    stepper = trainer.stepper(objective)
    stage = Stage(1, stepper, lambda _: batch, held_back, trainer.checks(1), None, show=translated)
    state = trainer.fit([stage], patches.per_stain / patches.batch)
    pairs = zip(shown, translated(state.step), strict=True)
    kept = round(min(float(structure(signed(a), signed(b))) for a, b in pairs), 3)
    log.info("Structure kept on held-back patches: %.2f, where 1 is all of it.", kept)
    if kept < _LEAST_STRUCTURE:
        log.warning("It moves or inverts structures. Train longer, or raise loss.structure_weight.")
    facts = {"source": recipe.source, "target": recipe.target, "structure": kept}
    trainer.finish(state, cases, "translator", generators, facts)


def build_cyclegan(recipe: TranslatorRecipe) -> CycleGan:
    forward, backward = (build_generator(recipe.network, it) for it in DIRECTION_PREFIXES)
    return CycleGan(
        forward,
        backward,
        build_discriminator(recipe.network),
        build_discriminator(recipe.network),
        **recipe.loss.model_dump(),
        pool=recipe.pool,
        side=recipe.patches.size,
    )


def _there_and_back(images: np.ndarray, there: keras.Model, back: keras.Model) -> list[np.ndarray]:
    translated = translate_pixels(there, images).numpy()
    return [images, translated, translate_pixels(back, translated).numpy()]
