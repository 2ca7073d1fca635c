"""The weights that a run starts from, found without importing TensorFlow."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from glomkeras.data.dataset import Case
from glomkeras.errors import DatasetError, ModelError
from glomkeras.files import PathLike, read_record
from glomkeras.networks.catalogue import ARCHITECTURES
from glomkeras.recipes.common import EncoderRecipe
from glomkeras.serving.model import Model, find_model, version_folders


@dataclass(frozen=True)
class Start:
    """An earlier model, or some named weights, or neither. The other weights are drawn at random.

    Attributes:
        name: what a model says of its start. It holds no path.
        network: the recipe's, or the variant of it that the earlier model has.
    """

    name: str
    network: str
    model: Model | None = None
    weights: dict[str, np.ndarray] = field(default_factory=dict)


def find_start(recipe: EncoderRecipe, cases: Sequence[Case], out: PathLike) -> Start:
    """The recipe's `init` for a run in `out`, if it fits the recipe and the cases' stains."""
    start = _find(recipe, Path(out))
    if ARCHITECTURES[start.network].by_dye:
        stains = {case.row.stain.casefold(): case.row.stain or "unnamed" for case in cases}
        if len(stains) > 1:
            raise DatasetError(
                f"HR-CS-CO is one model a stain, and the rows have {', '.join(stains.values())}: "
                "choose one with --stain."
            )
        known = start.model.metadata["training"]["stains"] if start.model else []
        if known and not stains.keys() <= {"", known[0].casefold()}:
            raise ModelError(
                f"--init {recipe.init} separates the dyes of {known[0]}, "
                f"and the rows are {cases[0].row.stain}."
            )
    return start


def _find(recipe: EncoderRecipe, out: Path) -> Start:
    init, network = recipe.init, recipe.network
    if init == "random":
        return Start(init, network)
    if init == "imagenet":
        from glomkeras.networks.imagenet import imagenet_weights  # slow to import

        return Start(init, network, weights=imagenet_weights(ARCHITECTURES[network]))
    model = _shipped(out) if init == "shipped" else find_model(init)
    if model.kind == "translator":
        raise ModelError(f"--init {init} is a translator: give it to `train --translator`.")
    its = model.metadata["network"]
    if ARCHITECTURES[network].grey and its == ARCHITECTURES[network].family:
        its = network
    if not recipe.takes(its):
        raise ModelError(
            f"--init {init} is a {its} network, but the config asks for {network}: "
            "choose another --config or --init."
        )
    return Start(init if init == "shipped" else f"model {model.fingerprint}", its, model)


def _shipped(out: Path) -> Model:
    """The newest version, unless the run in `out` began from an earlier one."""
    newest, record = find_model(None), out / "run.json"
    began = read_record(record)["request"].get("starting model") if record.exists() else None
    versions = map(Model, version_folders(newest.folder.parent).values())
    return next((it for it in versions if it.fingerprint == began), newest)
