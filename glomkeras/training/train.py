"""`train`: check everything that can be checked, claim the run folder, then start TensorFlow."""

import hashlib
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import shapely

from glomkeras.data.dataset import Case, count_labels, load_labelled
from glomkeras.errors import DatasetError, ModelError, RecipeError
from glomkeras.files import PathLike
from glomkeras.machine import start_tensorflow
from glomkeras.progress import log
from glomkeras.recipe import Recipe, load_recipe
from glomkeras.serving.model import Model, load_model
from glomkeras.training.run import Run


def train(
    dataset: PathLike,
    out: PathLike,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    init: PathLike | None = None,
    config: PathLike = "default",
    settings: Iterable[str] = (),
    seed: int = 0,
) -> Path:
    """Train a segmenter on a manifest's train rows, and return the run folder.

    Args:
        dataset: the manifest.
        out: the run folder. The same call resumes there; a different one is refused.
        minutes: bounds the whole call, summed over restarts.
        steps: instead of `minutes`. With neither, the recipe's budget holds.
        init: `shipped`, `imagenet`, `random`, a run or an export. By default, the recipe's.
        config: a built-in recipe's name, or a YAML file.
        settings: `key=value` texts that change the recipe.
        seed: of the random weights, the patches and their augmentation.
    """
    started = time.monotonic()
    if not 0 <= seed < 2**32:
        raise RecipeError(f"The seed must be 0 to {2**32 - 1}, not {seed}.")
    budget = {unit: n for unit, n in [("minutes", minutes), ("steps", steps)] if n is not None}
    overrides = {"budget": budget, "init": str(init or "")}
    recipe = load_recipe(config, settings, **{key: it for key, it in overrides.items() if it})
    cases = load_labelled(dataset, {*recipe.splits, "validation"})
    training = [case for case in cases if case.row.split in recipe.splits]
    validation = [case for case in cases if case.row.split not in recipe.splits]
    labels = {"training": count_labels(training), "validation": count_labels(validation)}
    _require_both_classes(labels["training"], dataset)
    parent = _parent_model(recipe)
    weights = {}
    if recipe.init == "imagenet":
        from glomkeras.networks.imagenet import imagenet_weights

        weights = imagenet_weights()
    request = {
        "config": recipe.as_dict(),
        "seed": seed,
        "dataset": _fingerprint(cases),
        "starting model": parent.fingerprint if parent else None,
    }
    with Run(Path(out), request, labels, started) as run:
        if run.finished:
            log.info("%s is finished already.", run.folder)
            return run.folder
        log.info(
            "Training on %d outlines in %d image(s), and validating on %d, from %s weights.",
            *(labels["training"][what] for what in ("outlines", "images")),
            labels["validation"]["outlines"],
            recipe.init,
        )
        start_tensorflow()
        from glomkeras.training.segmenter import train_segmenter

        train_segmenter(run, recipe, seed, training, validation, parent or weights)
    return run.folder


def _require_both_classes(counts: dict[str, int], dataset: PathLike) -> None:
    if not counts["outlines"]:
        raise DatasetError(f"{dataset} has no glomerulus outlines in its train rows.")
    if not counts["complete_images"] and not counts["regions"]:
        raise DatasetError(
            f"{dataset} marks nothing as background: its rows are partial and have no Region* "
            "shapes. Draw Region* shapes, and outline every glomerulus inside them."
        )


def _parent_model(recipe: Recipe) -> Model | None:
    if recipe.init in ("imagenet", "random"):
        return None
    parent = load_model(None if recipe.init == "shipped" else recipe.init)
    if parent.metadata["network"] != recipe.network:
        raise ModelError(
            f"--init {recipe.init} is a {parent.metadata['network']} network, "
            f"but the config asks for {recipe.network}."
        )
    return parent


def _fingerprint(cases: Sequence[Case]) -> str:
    """Changes with the images and labels, but not when their folder moves."""
    digest = hashlib.sha256()
    for case in cases:
        image = case.row.image
        digest.update(repr((image.name, image.stat().st_size, case.mpp, case.row.split)).encode())
        if case.labels:
            for areas in (case.labels.glomeruli, case.labels.regions):
                digest.update(
                    b"complete" if areas is None else shapely.GeometryCollection(areas).wkb
                )
    return digest.hexdigest()[:16]
