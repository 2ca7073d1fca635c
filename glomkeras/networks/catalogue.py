"""The geometry of each architecture, known without importing TensorFlow."""

from dataclasses import dataclass
from typing import Any

STRIDE = 16  # of every encoder; tiles start at its multiples, so that they see the same grid


@dataclass(frozen=True)
class Architecture:
    """Sizes in pixels.

    Attributes:
        margin: what the output lacks on each side of the input.
        context: how far around itself a tile is read, so that its border does not show.
        tile: the side of a tile, without its context.
    """

    margin: int
    context: int
    tile: int

    def input_size(self, output: Any) -> Any:
        """The smallest input side that gives at least this output side (an int or a tensor)."""
        if not self.margin:
            return output
        # Unpadded convolutions and four poolings leave outputs of 4, 20, 36, ... px.
        return output + (4 - output) % STRIDE + 2 * self.margin


ARCHITECTURES = {
    "compact": Architecture(margin=0, context=48, tile=1024),
    "unet": Architecture(margin=92, context=96, tile=256),
}
