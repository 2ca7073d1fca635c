"""Fit a classifier in a claimed run folder, and leave its SavedModel there."""

from functools import cache

from glomkeras.data.class_batches import ClassBatches
from glomkeras.data.class_folders import Classes
from glomkeras.networks.build import build_classifier, build_encoder
from glomkeras.objectives.classification import Classification
from glomkeras.recipes.classifier import ClassifierRecipe
from glomkeras.training.fit import Stage
from glomkeras.training.trainer import Trainer


def fit_classifier(
    trainer: Trainer,
    recipe: ClassifierRecipe,
    classes: Classes,
    training: ClassBatches,
    validation: ClassBatches | None,
) -> None:
    with trainer.building():
        encoder = build_encoder(recipe.network)
        encoder.trainable = not recipe.freeze_encoder
        network = build_classifier(encoder, len(classes))
        objective = Classification(network, recipe.loss.smoothing)
    trainer.initialise(encoder, lambda number: training.plain(number)[0], "", encoder=True)
    stage = Stage(
        end=1,
        stepper=trainer.stepper(objective),
        begin=lambda _: training.augmented,
        validation=cache(validation.plain) if validation else None,
        checks=trainer.checks(1),
        best_by=recipe.kept_by,
    )
    state = trainer.fit([stage], sum(map(len, classes.values())) / recipe.patches.batch)
    facts = {"classes": list(classes), "size": recipe.patches.size}
    trainer.finish(state, [], "classifier", [network], facts)
