"""The geometry of each architecture, known without importing TensorFlow."""

from dataclasses import dataclass, replace
from typing import Any

STRIDE = 16  # tiles start at its multiples, so that an encoder of this stride sees the same grid
CLASS_LAYER = "class_logits"  # the one layer that a classifier adds to its encoder
DYE_PREFIXES = ("h2r.", "r2h.")  # of the layer names, where there are two encoders
DIRECTION_PREFIXES = ("forward.", "backward.")  # of a translator's: to its target, and back


@dataclass(frozen=True)
class Tiling:
    """How a network goes over a slide, in pixels.

    Attributes:
        context: how far around itself a tile is read, so that its border does not show.
        tile: the side of a tile, without its context.
    """

    context: int
    tile: int


@dataclass(frozen=True)
class GeneratorShape(Tiling):
    glass_cell: int  # pixels, in which it looks for glass


@dataclass(frozen=True, kw_only=True)
class Architecture(Tiling):
    """A segmenter's. Sizes are in pixels.

    Attributes:
        family: the architecture that this one is a variant of.
        margin: what the output lacks on each side of the input.
        normalised: the encoder has batch norm.
        by_dye: there are two encoders, for haematoxylin and for the residual (HR-CS-CO).
        grey: it sees brightness alone. Its weights have the shapes of its family's.
        local: its input is standardised in a window, not by the training set's mean and spread.
        blocks: of each ResNet stage. A UNet has none.
        imagenet: the repository of its ImageNet weights, if there are any.
    """

    family: str
    margin: int
    normalised: bool
    by_dye: bool = False
    grey: bool = False
    local: bool = False
    blocks: tuple[int, ...] = ()
    imagenet: str | None = None

    def input_size(self, output: Any) -> Any:
        """The smallest input side that gives at least this output side (an int or a tensor)."""
        if not self.margin:
            return output
        # Unpadded convolutions and four poolings leave outputs of 4, 20, 36, ... px.
        return output + (4 - output) % STRIDE + 2 * self.margin

    def fitting_size(self, size: int) -> int:
        """The smallest input side that it takes, from this one up."""
        return self.input_size(max(size - 2 * self.margin, 1))


_COMPACT = Architecture(
    family="compact",
    margin=0,
    context=48,
    tile=1024,
    normalised=True,
    local=True,
    blocks=(2, 2, 2),
    imagenet="timm/resnet18.a1_in1k",
)
_UNET = Architecture(family="unet", margin=92, context=96, tile=256, normalised=False)
ARCHITECTURES = {
    "compact": _COMPACT,
    "compact-grey": replace(_COMPACT, grey=True),
    "compact-fixed": replace(_COMPACT, local=False),
    "compact-hr": replace(_COMPACT, by_dye=True),
    "resnet34": replace(
        _COMPACT, context=128, local=False, blocks=(3, 4, 6, 3), imagenet="timm/resnet34.tv_in1k"
    ),
    "unet": _UNET,
    "unet-bn": replace(_UNET, normalised=True),
    "unet-hr": replace(_UNET, by_dye=True),
}
TRANSLATORS = {
    "compact-gan": GeneratorShape(context=32, tile=1024, glass_cell=4),
    "resnet-gan": GeneratorShape(context=96, tile=512, glass_cell=16),
}
