"""Find a model, and run it on pixels."""

import threading
from collections.abc import Callable
from functools import cached_property
from importlib.resources import files
from pathlib import Path

import numpy as np

from glomkeras.errors import ModelError
from glomkeras.files import PathLike, read_record
from glomkeras.machine import has_cuda, has_native_bfloat16, needs_pairs
from glomkeras.networks.catalogue import ARCHITECTURES, TRANSLATORS, Tiling
from glomkeras.serving.session import open_signature

METADATA = Path("assets.extra", "glomkeras.json")
SIGNATURES = {"float32": "serving_default", "mixed_bfloat16": "serving_bfloat16"}
WINOGRAD_SIGNATURE = "serving_winograd"
DIRECTIONS = ("serving_default", "serving_backward")  # a translator's signatures
METADATA_SIGNATURE = "metadata"
_KINDS = {
    "probability": "segmenter",
    "embedding": "encoder",
    "translated": "translator",
    "class_probability": "classifier",
}
_USES = {
    "encoder": "a pre-trained encoder, which cannot segment: give it to `train --init`",
    "translator": "a translator, which cannot segment: give it to --translator",
    "classifier": "a classifier, which cannot segment: give it to `classify` or --classifier",
}


class Model:
    """A SavedModel. TensorFlow starts at the first `predict`, which is safe from several threads.

    Attributes:
        folder: where `saved_model.pb` is.
        metadata: the content of `assets.extra/glomkeras.json`.
        fingerprint: a hash of the weights.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.metadata = read_record(folder / METADATA)
        self.fingerprint: str = self.metadata["fingerprint"]
        self._signature: Callable[[np.ndarray], np.ndarray] | None = None
        self._opening = threading.Lock()

    @cached_property
    def mpp(self) -> float:
        """The µm per pixel that `predict` expects. A classifier has none."""
        return self.metadata["mpp"]

    @property
    def kind(self) -> str:
        """`segmenter`, `encoder` (from `pretrain`), `translator` or `classifier`."""
        tensors = self.metadata["tensors"]["serving_default"]
        return next(kind for output, kind in _KINDS.items() if output in tensors)

    @property
    def tiling(self) -> Tiling:
        own = ARCHITECTURES[self.metadata["network"]]
        if "translator" not in self.metadata:
            return own
        first = TRANSLATORS[self.metadata["translator"]["network"]]
        return Tiling(first.context + own.context, min(first.tile, own.tile))

    def predict(self, images: np.ndarray) -> np.ndarray:
        """uint8 `[batch, height, width, 3]` to float32 probabilities `[batch, height, width]`."""
        if images.dtype != np.uint8 or images.ndim != 4 or images.shape[3] != 3 or not images.size:
            raise ValueError(
                "images must be uint8 [batch, height, width, 3], "
                f"not {images.dtype} {list(images.shape)}."
            )
        with self._opening:
            if self._signature is None:
                name = self._signature_name()
                self._signature = open_signature(self.folder, name, self.metadata["tensors"][name])
        given = images.repeat(2, 0) if len(images) == 1 and needs_pairs() else images
        output = self._signature(given)
        if self.kind == "segmenter" and output.shape != given.shape[:3]:
            raise ModelError(f"The model {self.folder} does not give one value for each pixel.")
        return output[: len(images)]

    def _signature_name(self) -> str:
        if has_native_bfloat16():
            return SIGNATURES["mixed_bfloat16"]
        if WINOGRAD_SIGNATURE in self.metadata["tensors"] and not has_cuda():
            return WINOGRAD_SIGNATURE
        return SIGNATURES["float32"]


def load_model(model: PathLike | Model | None = None) -> Model:
    """A run folder, an export (its newest version) or one version. By default, the shipped one."""
    if isinstance(model, Model):
        return model
    found = find_model(model)
    if found.kind in _USES:
        raise ModelError(f"{model} is {_USES[found.kind]}.")
    return found


def find_model(model: PathLike | None) -> Model:
    """As `load_model`, but it may be of any kind."""
    folder = Path(str(files("glomkeras.saved_models") / "glomeruli") if model is None else model)
    if not folder.is_dir():
        raise ModelError(f"The model {folder} is not a folder.")
    newest = [versions[max(versions)]] if (versions := version_folders(folder)) else []
    for candidate in [folder, folder / "model", *newest]:
        if (candidate / METADATA).is_file():
            return Model(candidate)
    if (folder / "run.json").exists():
        raise ModelError(f"The run {folder} is not finished: repeat its command to resume.")
    raise ModelError(f"{folder} is neither a glomkeras run nor an export.")


def version_folders(export: Path) -> dict[int, Path]:
    """An export's versions, as TF Serving finds them."""
    return {int(it.name): it for it in export.glob("*") if it.name.isdecimal() and it.is_dir()}
