"""`pretrain`: check everything that can be checked, claim the run folder, then start TensorFlow."""

import time
from collections.abc import Iterable
from pathlib import Path

from glomkeras.data.dataset import Case, fingerprint, load_pictures, load_train_images
from glomkeras.data.tissue_patches import TissueSampler
from glomkeras.errors import RecipeError
from glomkeras.files import PathLike
from glomkeras.recipes.loading import budget_of, load_pretraining_recipe, require_seed, validated
from glomkeras.recipes.pretraining import PretrainingRecipe, PuzzleRecipe, SiameseRecipe
from glomkeras.training.launch import launch
from glomkeras.training.run import Run, describe_request
from glomkeras.training.start import find_start


def pretrain(
    source: PathLike,
    out: PathLike,
    *,
    method: str,
    minutes: float | None = None,
    steps: int | None = None,
    init: PathLike | None = None,
    stain: str | None = None,
    mpp: float | None = None,
    config: PathLike | None = None,
    settings: Iterable[str] = (),
    seed: int = 0,
) -> Path:
    """Pre-train an encoder without labels, and return the run folder, which `train` can start from.

    Args:
        source: a manifest, of which the train rows' images are used, or a folder of images.
        method: `simclr`, `byol`, `hr-cs-co`, `rotation` or `jigsaw`.
        stain: use this stain's rows only. For a folder, it names the stain.
        mpp: µm per pixel of a folder's images. Without it, those that do not say are not rescaled.
        config: a built-in recipe's name, or a YAML file. By default, the method's own.

    The other arguments are those of `train`.
    """
    started = time.monotonic()
    options = {"budget": budget_of(minutes, steps), "init": init and str(init), "stain": stain}
    recipe = load_pretraining_recipe(method, config, settings, **options)
    require_seed(seed)
    cases = _cases(Path(source), recipe, mpp)
    start = find_start(recipe, cases, out)
    recipe = validated(type(recipe), recipe.as_dict() | {"network": start.network}, config)
    sampler = TissueSampler(cases, recipe.mpp, recipe.patches.size, seed)
    request = describe_request(recipe, seed, fingerprint(cases), start)
    news = f"Pre-training by {method} on {len(cases)} image(s), from {recipe.init} weights."
    with Run(Path(out), request, {}, started) as run:
        if trainer := launch(run, recipe, seed, start, news):
            from glomkeras.training.encoder import train_encoder
            from glomkeras.training.puzzle_solver import train_solver

            if isinstance(recipe, SiameseRecipe):
                train_encoder(trainer, recipe, cases, sampler)
            elif isinstance(recipe, PuzzleRecipe):
                train_solver(trainer, recipe, cases, sampler)
    return Path(out)


def _cases(source: Path, recipe: PretrainingRecipe, mpp: float | None) -> list[Case]:
    if source.is_dir():
        # Mirroring a small picture to fill a patch would give a puzzle's answer away.
        least_side = recipe.patches.size if isinstance(recipe, PuzzleRecipe) else 0
        return load_pictures(source, recipe.stain or "", mpp, recipe.mpp, least_side)
    if mpp is not None:
        raise RecipeError("--mpp is for a folder. A manifest gives the scale in its mpp column.")
    return load_train_images(source, recipe.stain)
