"""The geometry of each architecture, known without importing TensorFlow."""

from dataclasses import dataclass, replace
from typing import Any

STRIDE = 16  # of every encoder; tiles start at its multiples, so that they see the same grid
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
    """

    family: str
    margin: int
    normalised: bool
    by_dye: bool = False
    grey: bool = False

    def input_size(self, output: Any) -> Any:
        """The smallest input side that gives at least this output side (an int or a tensor)."""
        if not self.margin:
            return output
        # Unpadded convolutions and four poolings leave outputs of 4, 20, 36, ... px.
        return output + (4 - output) % STRIDE + 2 * self.margin


_COMPACT = Architecture(family="compact", margin=0, context=48, tile=1024, normalised=True)
_UNET = Architecture(family="unet", margin=92, context=96, tile=256, normalised=False)
ARCHITECTURES = {
    "compact": _COMPACT,
    "compact-grey": replace(_COMPACT, grey=True),
    "compact-hr": replace(_COMPACT, by_dye=True),
    "unet": _UNET,
    "unet-bn": replace(_UNET, normalised=True),
    "unet-hr": replace(_UNET, by_dye=True),
}
TRANSLATORS = {
    "compact-gan": GeneratorShape(context=32, tile=1024, glass_cell=4),
    "resnet-gan": GeneratorShape(context=96, tile=512, glass_cell=16),
}
