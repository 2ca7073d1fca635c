"""`train-translator`: check what can be checked, claim the run folder, then start TensorFlow."""

import time
from collections.abc import Iterable
from pathlib import Path

from glomkeras.data.dataset import fingerprint, load_train_images
from glomkeras.data.tissue_patches import TissueSampler
from glomkeras.files import PathLike
from glomkeras.recipes.loading import budget_of, load_translator_recipe, require_seed
from glomkeras.training.launch import launch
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
    stains = [load_train_images(dataset, it) for it in (recipe.source, recipe.target)]
    samplers = [TissueSampler(own, recipe.mpp, recipe.patches.size, seed) for own in stains]
    cases, start = [*stains[0], *stains[1]], Start("random", recipe.network)
    news = f"Learning {recipe.source} ↔ {recipe.target} from {len(cases)} images."
    request = describe_request(recipe, seed, fingerprint(cases), start)
    with Run(Path(out), request, {}, started) as run:
        if trainer := launch(run, recipe, seed, start, news):
            from glomkeras.training.generators import train_generators

            train_generators(trainer, recipe, cases, samplers)
    return Path(out)
