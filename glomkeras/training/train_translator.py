"""`train-translator`: check what can be checked, claim the run folder, then start TensorFlow."""

import time
from collections.abc import Iterable
from pathlib import Path

from glomkeras.data.dataset import load_cases
from glomkeras.data.tissue_patches import TissueSampler
from glomkeras.errors import DatasetError
from glomkeras.files import PathLike
from glomkeras.machine import start_tensorflow
from glomkeras.progress import log
from glomkeras.recipes.loading import budget_of, load_translator_recipe, require_seed
from glomkeras.training.run import Run, describe_request
from glomkeras.training.start import Start


def train_translator(
    dataset: PathLike,
    out: PathLike,
    *,
    source: str,
    target: str,
    minutes: float | None = None,
    steps: int | None = None,
    config: PathLike | None = None,
    settings: Iterable[str] = (),
    seed: int = 0,
) -> Path:
    """Learn to translate between two stains, both ways, and return the run folder.

    Args:
        dataset: a manifest with train rows of both stains. No label is read.
        source: the stain that you have labels in.
        target: the other stain.
        config: a built-in recipe's name, or a YAML file. By default, `cyclegan`.

    The other arguments are those of `train`.
    """
    started = time.monotonic()
    budget = budget_of(minutes, steps)
    recipe = load_translator_recipe(config, settings, budget=budget, source=source, target=target)
    require_seed(seed)
    cases, samplers = [], []
    for stain in (recipe.source, recipe.target):
        own = load_cases(dataset, lambda row: row.split == "train", stain, labels=False)
        if not own:
            raise DatasetError(f"{dataset} has no train rows of stain {stain!r}.")
        cases += own
        samplers.append(TissueSampler(own, recipe.mpp, recipe.patches.size, seed))
    start = Start("random", recipe.network)
    with Run(Path(out), describe_request(recipe, seed, cases, start), {}, started) as run:
        if run.finished:
            log.info("%s is finished already.", run.folder)
            return run.folder
        log.info("Learning %s ↔ %s from %d images.", recipe.source, recipe.target, len(cases))
        start_tensorflow()
        from glomkeras.training.generators import train_generators
        from glomkeras.training.trainer import Trainer

        train_generators(Trainer(run, recipe, seed, start), recipe, cases, samplers)
    return run.folder
