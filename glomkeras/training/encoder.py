"""Pre-train an encoder on pairs of views, in a claimed run folder."""

from collections.abc import Sequence
from functools import lru_cache

import keras

from glomkeras.data.dataset import Case, count_stains
from glomkeras.data.tissue_patches import TissueSampler
from glomkeras.data.views import ViewBatches, view_transform
from glomkeras.networks.build import build_cross_stain, build_encoder, build_head
from glomkeras.objectives.byol import Byol
from glomkeras.objectives.cross_stain import CrossStain
from glomkeras.objectives.hr_cs_co import HrCsCo
from glomkeras.objectives.objective import Objective
from glomkeras.objectives.simclr import SimClr
from glomkeras.recipes.pretraining import ByolRecipe, HrCsCoRecipe, SiameseRecipe, SimClrRecipe
from glomkeras.training.collapse import CollapseMonitor
from glomkeras.training.fit import Stage
from glomkeras.training.trainer import Trainer

_KEPT_BYTES = 300_000_000  # of held-back views, so that they are not augmented again each time


def train_encoder(
    trainer: Trainer,
    recipe: SiameseRecipe,
    cases: Sequence[Case],
    sampler: TissueSampler,
) -> None:
    with trainer.building():
        encoder, objective = build_objective(recipe)
        first = CrossStain(encoder, objective.decoders) if isinstance(objective, HrCsCo) else None
    plain = ViewBatches(sampler, None, recipe.patches.batch, trainer.seed, held_back=False)
    dyes = trainer.initialise(encoder, lambda n: plain(n)[0], cases[0].row.stain, encoder=True)
    if isinstance(objective, Byol):
        objective.target.set_weights(objective.online.get_weights())

    def stage(objective: Objective, batch: int, end: float, epochs: float, *, views: bool) -> Stage:
        def batches(seed: int, *, held_back: bool) -> ViewBatches:
            transform = view_transform(recipe, dyes) if views else None
            return ViewBatches(sampler, transform, batch, seed, held_back=held_back)

        return Stage(
            end=end,
            stepper=trainer.stepper(objective),
            begin=lambda _: batches(trainer.seed, held_back=False),
            validation=lru_cache(_KEPT_BYTES // (6 * batch * recipe.patches.size**2))(
                batches(0, held_back=True)
            ),
            checks=trainer.checks(epochs),
            best_by=recipe.kept_by,
            watch=CollapseMonitor() if views else None,
        )

    batch = recipe.patches.batch
    patches = recipe.patches.per_stain * count_stains(cases)
    if first and isinstance(recipe, HrCsCoRecipe):
        share, first_batch = recipe.cross_stain.share, recipe.cross_stain.batch
        steps = [patches * share / first_batch, patches * (1 - share) / batch]
        end = steps[0] / sum(steps) if recipe.budget.epochs else share
        stages = [
            stage(first, first_batch, end, share, views=False),
            stage(objective, batch, 1, 1 - share, views=True),
        ]
    else:
        steps, stages = [patches / batch], [stage(objective, batch, 1, 1, views=True)]
    trainer.finish(trainer.fit(stages, sum(steps)), cases, "encoder", [encoder])


def build_objective(recipe: SiameseRecipe) -> tuple[keras.Model, Objective]:
    """The model that holds the encoder's layers, and the objective around it."""

    def head(inputs: int, *, normalised: bool = True) -> keras.Model:
        return build_head(inputs, recipe.head.hidden, recipe.head.output, normalised=normalised)

    if isinstance(recipe, HrCsCoRecipe):
        encoder, decoders = build_cross_stain(recipe.network)
        heads = head(encoder.outputs[0].shape[1]), head(recipe.head.output)
        return encoder, HrCsCo(encoder, decoders, *heads, recipe.contrastive_weight)
    encoder = build_encoder(recipe.network)
    width = encoder.output.shape[1]
    if isinstance(recipe, ByolRecipe):
        twins = (encoder, build_encoder(recipe.network))
        online, target = (keras.Sequential([it, head(width)]) for it in twins)
        return encoder, Byol(online, target, head(recipe.head.output), recipe.target_decay)
    assert isinstance(recipe, SimClrRecipe)
    return encoder, SimClr(encoder, head(width, normalised=False), recipe.temperature)
