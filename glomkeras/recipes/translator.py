"""The settings of `train-translator`. docs/stains.md explains each."""

from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from glomkeras.recipes.common import NotNegative, Patches, RunRecipe, Scale, Section, Share

Stain = Annotated[
    str, Field(coerce_numbers_to_str=True), StringConstraints(strip_whitespace=True, min_length=1)
]


class UnpairedPatches(Patches):
    size: Annotated[int, Field(ge=32, le=1024, multiple_of=4)]
    per_stain: Annotated[int, Field(ge=1)]


class CycleLoss(Section):
    cycle_weight: NotNegative
    identity_weight: NotNegative
    structure_weight: NotNegative
    late_factor: Share


class TranslatorRecipe(RunRecipe):
    precision = "float32"  # its output is pixels, which need more than bfloat16's eight bits

    method: Literal["cyclegan"]
    network: Literal["compact-gan", "resnet-gan"]
    mpp: Scale
    source: Stain
    target: Stain
    patches: UnpairedPatches
    loss: CycleLoss
    pool: Annotated[int, Field(ge=1, le=200)]

    @model_validator(mode="after")
    def _two_stains(self) -> Self:
        if self.source.casefold() == self.target.casefold():
            raise ValueError(f"the source and the target are both {self.source}")
        return self
