"""The default segmenter's decoder: thin, top-down, and stopping at stride 4."""

import keras
from keras import KerasTensor

from glomkeras.networks.convolution import Convolution
from glomkeras.networks.layers import Enlarge


def compact_decoder(features: list[KerasTensor], like: KerasTensor, prefix: str) -> KerasTensor:
    """Features at strides 4 to 16, or to 32, to one plane of logits, with the size of `like`."""
    fine, middle, coarse, *coarsest = features
    above = [
        Enlarge(2)([Convolution(64, 1, name=f"{prefix}lateral32")(it), coarse]) for it in coarsest
    ]
    x = Convolution(64, 1, name=f"{prefix}lateral16")(coarse, *above)
    x = Convolution(64, 1, name=f"{prefix}lateral8")(middle, Enlarge(2)([x, middle]))
    x = Convolution(32, 3, name=f"{prefix}smooth8")(x)
    x = Convolution(32, 1, name=f"{prefix}lateral4")(fine, Enlarge(2)([x, fine]))
    x = Convolution(32, 3, name=f"{prefix}smooth4")(x)
    x = Convolution(
        1, 1, normalised=False, activated=False, initializer="zeros", name=f"{prefix}logit"
    )(x)
    # Without this gain and prior, a short run ends before its logits have grown confident.
    x = keras.layers.Rescaling(4, -2)(x)
    return Enlarge(4, dtype="float32")([x, like])
