"""Stored stain translators: alone, and in front of a segmenter (MDS1)."""

import hashlib
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np

from glomkeras.errors import ModelError
from glomkeras.files import PathLike, as_paths
from glomkeras.networks.catalogue import TRANSLATORS, Tiling
from glomkeras.serving.model import DIRECTIONS, Model, find_model, load_model


class Translator(Model):
    """One direction of a translator. `predict` gives uint8 `[batch, height, width, 3]`.

    Attributes:
        source, target: the stains that it was trained as, whichever way it goes.
        backward: it goes from the target to the source.
    """

    def __init__(self, folder: Path, *, backward: bool = False) -> None:
        super().__init__(folder)
        self.source: str = self.metadata["source"]
        self.target: str = self.metadata["target"]
        self.backward = backward

    @property
    def tiling(self) -> Tiling:
        return TRANSLATORS[self.metadata["network"]]

    @property
    def summary(self) -> dict[str, str]:
        """What a model or a result records of it."""
        return {key: self.metadata[key] for key in ("source", "target", "network", "fingerprint")}

    def is_source(self, stain: str) -> bool:
        """An unnamed stain is taken to be."""
        return stain.casefold() in ("", self.source.casefold())

    def require_fit(self, stains: Collection[str], mpp: float) -> None:
        """Refuse to work with a segmenter of these labelled stains and this scale."""
        name = f"The translator from {self.source} to {self.target}"
        if stains and not any(map(self.is_source, stains)):
            raise ModelError(
                f"{name} does not fit labels in {', '.join(sorted(stains))}: "
                "train one whose --source is the labelled stain."
            )
        if self.mpp != mpp:
            raise ModelError(
                f"{name} works at {self.mpp:g} µm/px, and the segmenter at {mpp:g}: "
                f"train one with --set mpp={mpp:g}."
            )

    def _signature_name(self) -> str:
        return DIRECTIONS[self.backward]


class TranslatedModel(Model):
    """A segmenter that gets each image translated into the stain that it knows."""

    def __init__(self, segmenter: Model, translator: Translator) -> None:
        if "translator" in segmenter.metadata:
            raise ModelError(f"The model {segmenter.folder} holds a translator already.")
        translator.require_fit(segmenter.metadata["training"]["stains"], segmenter.mpp)
        self.segmenter, self.translator = segmenter, Translator(translator.folder, backward=True)
        both = (segmenter.fingerprint + translator.fingerprint).encode()
        self.folder, self.mpp = segmenter.folder, segmenter.mpp
        self.fingerprint = hashlib.sha256(both).hexdigest()[:16]
        self.metadata = segmenter.metadata | {
            "fingerprint": self.fingerprint,
            "translator": translator.summary,
        }

    def predict(self, images: np.ndarray) -> np.ndarray:
        return self.segmenter.predict(self.translator.predict(images))


def load_translator(translator: PathLike, to: str | None = None) -> Translator:
    """A `train-translator` run or its export, going `to` either stain: by default, the target."""
    found = find_model(translator)
    if found.kind != "translator":
        raise ModelError(f"{translator} is no translator: make one with `train-translator`.")
    stains = [found.metadata[it].casefold() for it in ("target", "source")]
    wanted = stains[0] if to is None else to.strip().casefold()
    if wanted not in stains:
        raise ModelError(
            f"{translator} knows {found.metadata['source']} and {found.metadata['target']}, "
            f"not {to!r}."
        )
    return Translator(found.folder, backward=wanted != stains[0])


def load_translators(translators: PathLike | Iterable[PathLike]) -> list[Translator]:
    return [load_translator(it) for it in as_paths(translators)]


def load_translated(model: PathLike | Model | None, translator: PathLike | None) -> Model:
    """As `load_model`, behind a translator if there is one."""
    model = load_model(model)
    return model if translator is None else TranslatedModel(model, load_translator(translator))
