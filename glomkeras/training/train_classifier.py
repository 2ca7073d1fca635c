"""`train-classifier`: check what can be checked, claim the run folder, then start TensorFlow."""

import time
from collections.abc import Iterable
from pathlib import Path

from glomkeras.data.class_batches import ClassBatches
from glomkeras.data.class_folders import (
    Classes,
    draw_per_class,
    fingerprint_classes,
    read_classes,
    read_known_classes,
    split_folders,
)
from glomkeras.errors import DatasetError
from glomkeras.files import PathLike
from glomkeras.networks.catalogue import ARCHITECTURES
from glomkeras.recipes.loading import budget_of, load_classifier_recipe, require_seed
from glomkeras.serving.classifier import COLUMNS
from glomkeras.training.launch import launch
from glomkeras.training.run import Run, describe_request
from glomkeras.training.start import find_start


def train_classifier(
    folder: PathLike,
    out: PathLike,
    *,
    per_class: int | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    init: PathLike | None = None,
    freeze_encoder: bool = False,
    config: PathLike | None = None,
    settings: Iterable[str] = (),
    seed: int = 0,
) -> Path:
    """Train a classifier of patches, and return the run folder.

    Args:
        folder: holds one folder a class, directly or under `train`, `validation` and `test`.
        per_class: draw this many pictures of each class, and use no other label.
        init: `imagenet`, `random`, `shipped`, or a run or an export whose encoder it takes.
        config: a built-in recipe's name, or a YAML file. By default, `classifier`.

    The other arguments are those of `train`.
    """
    started = time.monotonic()
    recipe = load_classifier_recipe(
        config,
        settings,
        budget=budget_of(minutes, steps),
        init=init and str(init),
        per_class=per_class,
        freeze_encoder=freeze_encoder or None,
    )
    require_seed(seed)
    labelled = load_classes(Path(folder), recipe.per_class, seed)
    start = find_start(recipe, [], out)
    size = ARCHITECTURES[start.network].fitting_size(recipe.patches.size)
    patches = recipe.patches.model_copy(update={"size": size})
    recipe = recipe.model_copy(update={"network": start.network, "patches": patches})
    classes, held_out = labelled["training"], labelled["validation"]
    training = ClassBatches(classes, recipe, seed)
    validation = ClassBatches(held_out, recipe, 0) if any(held_out.values()) else None
    counts = {use: {"pictures": sum(map(len, it.values()))} for use, it in labelled.items()}
    news = (
        f"Training from {recipe.init} weights. Labels used: "
        + ", ".join(f"{len(pictures)} {name}" for name, pictures in classes.items())
        + f", and {counts['validation']['pictures']} more for validation."
    )
    request = describe_request(recipe, seed, fingerprint_classes(labelled), start)
    run = Run(Path(out), request, counts, started)
    if not run.finished:  # before the folder is made, so that a damaged picture leaves nothing
        for batches in filter(None, [training, validation]):
            batches.read_all()
    with run:
        if trainer := launch(run, recipe, seed, start, news):
            from glomkeras.training.classifier import fit_classifier

            fit_classifier(trainer, recipe, classes, training, validation)
    return Path(out)


def load_classes(folder: Path, per_class: int | None, seed: int) -> dict[str, Classes]:
    """Those for `training` and for `validation`. A draw counts every label, so it has none."""
    splits = split_folders(folder)
    classes = read_classes(own := splits.get("train", folder))
    if len(classes) < 2:
        raise DatasetError(
            f"{own} has {len(classes)} folder(s) of pictures: it needs one for each class, "
            "and at least two."
        )
    if taken := [it for it in COLUMNS if it in classes]:
        raise DatasetError(f"`classify` has a column {taken[0]!r}: rename that class's folder.")
    if per_class:
        return {"training": draw_per_class(classes, per_class, seed), "validation": {}}
    held_out = (
        read_known_classes(splits["validation"], [*classes]) if "validation" in splits else {}
    )
    return {"training": classes, "validation": held_out}
