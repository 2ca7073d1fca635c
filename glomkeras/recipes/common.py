"""The settings that every kind of run has."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from glomkeras.networks.catalogue import ARCHITECTURES
from glomkeras.slides.slide import COARSEST_MPP, FINEST_MPP

Share = Annotated[float, Field(ge=0, le=1)]
Part = Annotated[float, Field(gt=0, lt=1)]
Positive = Annotated[float, Field(gt=0)]
NotNegative = Annotated[float, Field(ge=0)]
Scale = Annotated[float, Field(ge=FINEST_MPP, le=COARSEST_MPP)]
Sigma = Annotated[float, Field(ge=0, le=10)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Budget(Section):
    minutes: Positive | None = None
    steps: Annotated[int, Field(gt=0)] | None = None
    epochs: Positive | None = None

    @model_validator(mode="after")
    def _one_unit(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError("give one of minutes, steps and epochs")
        return self


class Patches(Section):
    size: Annotated[int, Field(ge=32, le=2048)]
    batch: Annotated[int, Field(ge=1, le=4096)]

    @property
    def batch_pixels(self) -> int:
        return self.batch * self.size**2


class Optimizer(Section):
    name: Literal["adam", "lars"]
    learning_rate: Positive
    weight_decay: NotNegative
    warmup: Share
    decay: Literal["linear", "late-linear", "cosine", "step", "plateau", "constant"]


class RunRecipe(Section):
    precision: ClassVar[str | None] = None  # None leaves it to the machine

    format_version: int
    network: str
    budget: Budget
    patches: Patches
    optimizer: Optimizer

    def as_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)


class EncoderRecipe(RunRecipe):
    """Of any run that trains an encoder, alone or under a decoder or a classifier."""

    init: str
    keep: Literal["best", "last"]

    @property
    def kept_by(self) -> str | None:
        """The measure whose lowest value picks the weights to keep. None keeps the last."""
        return "loss" if self.keep == "best" else None

    def takes(self, network: str) -> bool:
        """Whether a run can start from a model with this network."""
        return self.network in (network, ARCHITECTURES[network].family)

    @model_validator(mode="after")
    def _fits_the_network(self) -> Self:
        if self.network not in ARCHITECTURES:
            raise ValueError(f"network is {self.network!r}; use {', '.join(ARCHITECTURES)}")
        architecture = ARCHITECTURES[self.network]
        if (fitting := architecture.fitting_size(self.patches.size)) != self.patches.size:
            raise ValueError(
                f"the {self.network} network cannot take patches.size {self.patches.size}; "
                f"the next size that fits is {fitting}"
            )
        if self.init == "imagenet" and not architecture.imagenet:
            raise ValueError(f"the {self.network} network has no ImageNet weights")
        return self


class Recipe(EncoderRecipe):
    """Of a run that cuts its patches from slides."""

    mpp: Scale
    stain: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None
