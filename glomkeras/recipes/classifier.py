"""The settings of `train-classifier`. docs/classifying.md explains each."""

from typing import Annotated, Literal

from pydantic import Field

from glomkeras.recipes.common import EncoderRecipe, Section
from glomkeras.recipes.segmenter import Colour


class Placement(Section):
    turns: bool
    shift: Annotated[float, Field(ge=0, le=0.5)]


class ClassLoss(Section):
    smoothing: Annotated[float, Field(ge=0, lt=1)]


class ClassifierRecipe(EncoderRecipe):
    method: Literal["classifier"]
    per_class: Annotated[int, Field(ge=1)] | None = None
    freeze_encoder: bool
    geometry: Placement
    colour: Colour
    loss: ClassLoss

    def takes(self, network: str) -> bool:
        """There is no decoder to fit, so the default network gives way to any other."""
        return self.network == "compact-fixed" or super().takes(network)
