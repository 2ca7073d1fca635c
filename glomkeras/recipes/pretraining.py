"""The settings of `pretrain`. docs/pretraining.md explains each."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from glomkeras.networks.catalogue import ARCHITECTURES
from glomkeras.recipes.common import (
    NotNegative,
    Part,
    Patches,
    Positive,
    Recipe,
    Section,
    Share,
    Sigma,
)

Width = Annotated[int, Field(ge=2, le=16384)]
Batch = Annotated[int, Field(ge=2, le=4096)]


class UnlabelledPatches(Patches):
    batch: Batch
    per_stain: Annotated[int, Field(ge=1)]


class Views(Section):
    least_crop: Annotated[float, Field(gt=0, le=1)]
    blur: Sigma
    distortion: Share
    shuffle: Share


class ColourViews(Views):
    jitter: tuple[Share, Share, Share, Annotated[float, Field(ge=0, le=0.5)]]
    grey: Share


class DyeViews(Views):
    stain_factor: Share
    stain_bias: Share


class Head(Section):
    hidden: Width
    output: Width


class PretrainingRecipe(Recipe):
    method: str
    patches: UnlabelledPatches

    @model_validator(mode="after")
    def _fits_the_method(self) -> Self:
        by_dye = self.method == "hr-cs-co"
        fitting = [name for name, it in ARCHITECTURES.items() if it.by_dye == by_dye]
        if self.network not in fitting:
            raise ValueError(f"{self.method} needs the network {' or '.join(fitting)}")
        return self


class SiameseRecipe(PretrainingRecipe):
    views: Views
    head: Head


class SimClrRecipe(SiameseRecipe):
    views: ColourViews
    temperature: Positive


class ByolRecipe(SiameseRecipe):
    views: ColourViews
    target_decay: Share
    best_by: Literal["loss", "matching"]

    @property
    def kept_by(self) -> str | None:
        return super().kept_by and self.best_by


class CrossStain(Section):
    share: Part
    batch: Batch


class HrCsCoRecipe(SiameseRecipe):
    views: DyeViews
    cross_stain: CrossStain
    contrastive_weight: NotNegative


class PuzzleRecipe(PretrainingRecipe):
    hidden: Width


class JigsawRecipe(PuzzleRecipe):
    permutations: Annotated[int, Field(ge=2, le=1000)]
    tile_share: Annotated[float, Field(ge=0.5, le=1)]

    @model_validator(mode="after")
    def _takes_small_tiles(self) -> Self:
        if ARCHITECTURES[self.network].margin:
            raise ValueError(f"jigsaw's tiles do not fit the unpadded {self.network} network")
        return self


METHODS: dict[str, type[PretrainingRecipe]] = {
    "simclr": SimClrRecipe,
    "byol": ByolRecipe,
    "hr-cs-co": HrCsCoRecipe,
    "rotation": PuzzleRecipe,
    "jigsaw": JigsawRecipe,
}
