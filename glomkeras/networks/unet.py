"""The UNet of Ronneberger et al. (2015), as Nisar & Lampert (2024) use it."""

from functools import partial

import keras
from keras import KerasTensor

from glomkeras.networks.convolution import Convolution

_FILTERS = (64, 128, 256, 512)
_SKIP_CROPS = (88, 40, 16, 4)  # what the unpadded convolutions below each skip take from a side

_unpadded = partial(Convolution, padded=False, initializer="glorot_normal")


def unet_features(x: KerasTensor, prefix: str, *, normalised: bool) -> list[KerasTensor]:
    """The four skips and the bottleneck."""
    skips = []
    for filters in _FILTERS:
        skips.append(_two_convolutions(x, filters, f"{prefix}down{filters}", normalised))
        x = keras.layers.MaxPooling2D()(skips[-1])
    return [*skips, _two_convolutions(x, 2 * _FILTERS[-1], f"{prefix}bottleneck", normalised)]


def unet_decoder(features: list[KerasTensor], prefix: str) -> KerasTensor:
    """One plane of logits: 324 px a side for an input of 508, or both larger by 16s."""
    *skips, x = features
    for filters, skip, crop in reversed(list(zip(_FILTERS, skips, _SKIP_CROPS, strict=True))):
        name = f"{prefix}up{filters}"
        x = keras.layers.Conv2DTranspose(
            filters, 2, 2, kernel_initializer="glorot_normal", name=f"{name}.transposed"
        )(x)
        x = keras.layers.Concatenate()([keras.layers.Cropping2D(crop)(skip), x])
        x = _two_convolutions(x, filters, name, normalised=False)
    scores = _unpadded(2, 1, normalised=False, activated=False, name=f"{prefix}classes")(x)
    # A softmax over two classes is the sigmoid of their difference.
    return keras.layers.Subtract(dtype="float32")([scores[..., 1:], scores[..., :1]])


def _two_convolutions(x: KerasTensor, filters: int, name: str, normalised: bool) -> KerasTensor:
    for layer in ("conv1", "conv2"):
        x = _unpadded(filters, 3, normalised=normalised, name=f"{name}.{layer}")(x)
    return x
