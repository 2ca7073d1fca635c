"""`train`: check everything that can be checked, claim the run folder, then start TensorFlow."""

import time
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from glomkeras.data.budget import draw_labels
from glomkeras.data.dataset import (
    Case,
    count_labels,
    fingerprint,
    label_files,
    load_cases,
    load_labelled,
)
from glomkeras.data.labels import write_labels
from glomkeras.data.manifest import read_manifest
from glomkeras.errors import DatasetError
from glomkeras.files import PathLike
from glomkeras.progress import log
from glomkeras.recipes.loading import budget_of, load_recipe, require_seed
from glomkeras.recipes.segmenter import SegmenterRecipe
from glomkeras.serving.translator import load_translators
from glomkeras.training.launch import launch
from glomkeras.training.run import Run, describe_request
from glomkeras.training.stain_mixer import StainMixer
from glomkeras.training.start import find_start

_COUNTED = ("outlines", "empty_regions")


def train(
    dataset: PathLike,
    out: PathLike,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    init: PathLike | None = None,
    labels: int | str | None = None,
    stain: str | None = None,
    freeze_encoder: bool = False,
    translators: PathLike | Iterable[PathLike] = (),
    config: PathLike | None = None,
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
        labels: use only this many outlines (30), or this share ("5%"), of the complete labels.
        stain: use this stain's rows only.
        freeze_encoder: train the decoder alone.
        translators: runs of `train_translator`, whose target stains it learns too (UDAGAN).
        config: a built-in recipe's name, or a YAML file. By default, `default`, or `all-stains` if
            some stains have no labels.
        settings: `key=value` texts that change the recipe.
        seed: of the random weights, the label draw, the patches and their augmentation.
    """
    started = time.monotonic()
    load = partial(
        load_recipe,
        settings=list(settings),
        budget=budget_of(minutes, steps),
        init=init and str(init),
        labels=labels,
        stain=stain,
        freeze_encoder=freeze_encoder or None,
    )
    recipe = load(config)
    require_seed(seed)
    training, validation = _cases(dataset, recipe, seed)
    start = find_start(recipe, training, out)
    others = [] if config or recipe.stain else _unlabelled_stains(dataset, training)
    if others and start.network in ("compact", "compact-grey"):
        # Only self-training can do without marked background. Otherwise it does not help here.
        needed = (
            {} if _marks_background(training) else {"self_training": dict(recipe.self_training)}
        )
        recipe = load("all-stains", **needed)
        training, validation = _cases(dataset, recipe, seed)
        start = find_start(recipe, training, out)
        log.info(
            "There are no labels in %s, so the config is all-stains: one model, which ignores hue, "
            "for every stain. `--config default` learns the labelled stains only.",
            ", ".join(others),
        )
    recipe = recipe.model_copy(update={"network": start.network})
    mixer = StainMixer(load_translators(translators), recipe, training)
    counts = {"training": count_labels(training), "validation": count_labels(validation)}
    request = describe_request(recipe, seed, fingerprint([*training, *validation]), start)
    request["translator"] = [it.fingerprint for it in mixer.translators] or None
    with Run(Path(out), request, counts, started) as run:
        if trainer := launch(run, recipe, seed, start, *_news(recipe, training, counts, mixer)):
            from glomkeras.training.segmenter import train_segmenter

            for case, file in label_files(run.folder / "drawn-labels", training).items():
                if recipe.labels and case.labels:
                    write_labels(file, case.labels)
            train_segmenter(trainer, recipe, training, validation, mixer)
    return Path(out)


def _news(
    recipe: SegmenterRecipe,
    training: list[Case],
    counts: dict[str, dict[str, int]],
    mixer: StainMixer,
) -> Iterator[str]:
    outlines, regions = (sum(it[what] for it in counts.values()) for what in _COUNTED)
    held_out = " and ".join(str(counts["validation"][what]) for what in _COUNTED)
    yield (
        f"Training from {recipe.init} weights on {len(training)} image(s). Labels used in all: "
        f"{outlines} outlines and {regions} empty regions, of which {held_out} for validation."
    )
    if targets := [it.target for it in mixer.translators]:
        yield f"Patches are also translated into {', '.join(targets)}."


def _unlabelled_stains(dataset: PathLike, training: list[Case]) -> list[str]:
    rows, _ = read_manifest(Path(dataset))
    stains = {row.stain.casefold(): row.stain for row in rows if row.split == "train"}
    labelled = {case.row.stain.casefold() for case in training if case.labels}
    return [stains[it] for it in sorted(stains.keys() - labelled - {""})]


def _cases(dataset: PathLike, recipe: SegmenterRecipe, seed: int) -> tuple[list[Case], list[Case]]:
    """Those to learn from, with the unlabelled ones that self-training can use, and to validate."""
    training = load_labelled(dataset, recipe.splits, recipe.stain)
    if recipe.labels:
        training = draw_labels(training, recipe.labels, seed)
    if not count_labels(training)["outlines"]:
        raise DatasetError(f"{dataset} has no glomerulus outlines in its train rows.")
    if recipe.self_trains:
        # The network cannot be trusted to label a stain that it has seen no label in.
        stains = {case.row.stain.casefold() for case in training if case.labels}
        images = {case.row.image for case in training}
        training += load_cases(
            dataset,
            lambda row: (
                row.split in recipe.splits
                and row.stain.casefold() in stains
                and row.image not in images
            ),
        )
    elif _marks_background(training):
        training = [case for case in training if case.labels]
    else:
        raise DatasetError(
            f"{dataset} marks nothing as background: its rows are partial and have no Region* "
            "shapes. Draw some, or use the default config, which needs none."
        )
    held_out = {"validation"} - {*recipe.splits} if recipe.validates else set()
    return training, load_labelled(dataset, held_out, recipe.stain)


def _marks_background(cases: list[Case]) -> bool:
    counts = count_labels(cases)
    return bool(counts["complete_images"] or counts["regions"])
