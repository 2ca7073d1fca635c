"""The settings of `train`. docs/training.md explains each."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from glomkeras.recipes.common import NotNegative, Part, Patches, Recipe, Section, Share, Sigma

Zoom = Annotated[float, Field(ge=0.2, le=5)]


def _label_budget(text: str) -> str:
    text = text.replace(" ", "")
    share = re.fullmatch(r"(\d*\.?\d+)%", text)
    if not (0 < float(share[1]) <= 100 if share else text.isdecimal() and int(text)):
        raise ValueError("give a number of outlines, such as 30, or a share, such as 5%")
    return text


LabelBudget = Annotated[str, Field(coerce_numbers_to_str=True), AfterValidator(_label_budget)]


class LabelledPatches(Patches):
    glomerulus_share: Annotated[float, Field(gt=0, le=1)]
    glass_share: Share
    paste_share: Share
    scar_share: Share | None = None


class Geometry(Section):
    probability: Share
    shift: Annotated[float, Field(ge=0, le=0.5)]
    zoom: tuple[Zoom, Zoom]
    elastic: Share


class Colour(Section):
    probability: Share
    stain_factor: Share
    stain_bias: Share
    jitter: Share
    blur: Sigma
    sharpen: Sigma
    noise: Annotated[float, Field(ge=0, le=255)]
    random_dyes: Share
    reweighing: Share | None = None
    exposure: Share | None = None


class Loss(Section):
    dice_weight: NotNegative


class SelfTraining(Section):
    share: Annotated[float, Field(ge=0, lt=1)]
    confidence: Share


class SegmenterRecipe(Recipe):
    splits: Annotated[list[Literal["train", "validation"]], Field(min_length=1)]
    labels: LabelBudget | None = None
    validation: Literal["auto", "use", "ignore"]
    freeze_encoder: bool
    rounds: Annotated[list[Part], AfterValidator(lambda points: sorted(set(points)))]
    translated_share: Literal["even"] | Annotated[float, Field(gt=0, le=1)] | None = None
    patches: LabelledPatches
    geometry: Geometry
    colour: Colour
    loss: Loss
    self_training: SelfTraining

    @property
    def self_trains(self) -> bool:
        return bool(self.rounds and self.self_training.share)

    @property
    def validates(self) -> bool:
        """A label budget counts every label, so by default it leaves the validation rows alone."""
        return self.validation == "use" or (self.validation == "auto" and self.labels is None)
