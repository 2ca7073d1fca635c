"""Fit a segmenter in a claimed run folder, and leave its SavedModel there."""

from collections.abc import Sequence
from functools import cache, partial
from itertools import pairwise

from glomkeras.data.dataset import Case, count_labels
from glomkeras.data.patches import PatchSampler
from glomkeras.networks.build import build_network
from glomkeras.objectives.segmentation import Segmentation
from glomkeras.recipes.segmenter import SegmenterRecipe
from glomkeras.training.fit import Stage
from glomkeras.training.rounds import Rounds
from glomkeras.training.stain_mixer import StainMixer
from glomkeras.training.trainer import Trainer


def train_segmenter(
    trainer: Trainer,
    recipe: SegmenterRecipe,
    training: Sequence[Case],
    validation: Sequence[Case],
    mixer: StainMixer,
) -> None:
    """`training` may hold unlabelled cases, which self-training labels."""
    with trainer.building():
        network = build_network(recipe.network, freeze_encoder=recipe.freeze_encoder)
        objective = Segmentation(network, recipe.loss.dice_weight)
    stepper = trainer.stepper(objective)
    rounds = Rounds(trainer, recipe, training, network, mixer)
    plain = PatchSampler(rounds.labelled, rounds.canvas, recipe, trainer.seed, augment=False)
    trainer.initialise(network, lambda number: plain.batch(number)[0], training[0].row.stain)
    held_back = None
    if validation:  # one seed for every run, so that their validation losses compare
        held_back = cache(PatchSampler(validation, rounds.canvas, recipe, 0, augment=False).batch)
    stages = [
        Stage(
            end,
            stepper,
            partial(rounds.begin, n),
            held_back,
            trainer.checks(end - at),
            recipe.kept_by,
        )
        for n, (at, end) in enumerate(pairwise([0, *rounds.starts, 1]))
    ]
    # An epoch shows as many glomerulus patches as there are outlines.
    patches_an_epoch = count_labels(training)["outlines"] / recipe.patches.glomerulus_share
    state = trainer.fit(stages, patches_an_epoch / recipe.patches.batch)
    translators = [it.summary for it in mixer.translators]
    trainer.finish(state, training, "segmenter", [network], translators=translators)
