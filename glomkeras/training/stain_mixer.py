"""UDAGAN: a segmenter learns other stains from its labelled patches, translated into them."""

from collections.abc import Sequence

import numpy as np

from glomkeras.data.dataset import Case
from glomkeras.errors import ModelError, RecipeError
from glomkeras.networks.catalogue import ARCHITECTURES
from glomkeras.recipes.segmenter import SegmenterRecipe
from glomkeras.serving.translator import Translator


class StainMixer:
    """Translates a share of the patches, each by a random one of its stain's translators."""

    def __init__(
        self, translators: Sequence[Translator], recipe: SegmenterRecipe, cases: Sequence[Case]
    ) -> None:
        if recipe.translated_share and not translators:
            raise RecipeError("This config trains on translated patches: give a --translator.")
        if translators and ARCHITECTURES[recipe.network].by_dye:
            raise ModelError(
                "HR-CS-CO separates the dyes of one stain, so it cannot train with a --translator. "
                "Give the translator to `segment` instead."
            )
        for translator in translators:
            translator.require_fit({case.row.stain for case in cases if case.labels}, recipe.mpp)
        self.translators, self._share = translators, recipe.translated_share

    def __call__(
        self, images: np.ndarray, stains: Sequence[str], random: np.random.Generator
    ) -> np.ndarray:
        chosen = [self._choose(stain, random) for stain in stains]
        images = images.copy()
        for translator in self.translators:
            if own := [index for index, it in enumerate(chosen) if it is translator]:
                images[own] = translator.predict(images[own])
        return images

    def _choose(self, stain: str, random: np.random.Generator) -> Translator | None:
        offered = [it for it in self.translators if it.is_source(stain)]
        even = len(offered) / (len(offered) + 1)  # every stain is then seen equally often
        if offered and random.random() < (self._share if isinstance(self._share, float) else even):
            return offered[random.integers(len(offered))]
        return None
