"""The UNet of Ronneberger et al. (2015), as Nisar & Lampert (2024) use it."""

import keras
from keras import KerasTensor

from glomkeras.networks.convolution import Convolution
from glomkeras.networks.layers import FixedStandardisation

_FILTERS = (64, 128, 256, 512)
_SKIP_CROPS = (88, 40, 16, 4)  # what the unpadded convolutions below each skip take from a side


def unet() -> keras.Model:
    """uint8 `[batch, 508, 508, 3]` to logits `[batch, 324, 324, 1]`, or larger by 16s."""
    images = keras.Input((None, None, 3), dtype="uint8")
    x = FixedStandardisation(name="standardisation")(images)
    skips = []
    for filters in _FILTERS:
        skips.append(_two_convolutions(x, filters, f"down{filters}"))
        x = keras.layers.MaxPooling2D()(skips[-1])
    x = _two_convolutions(x, 1024, "bottleneck")
    for filters, skip, crop in reversed(list(zip(_FILTERS, skips, _SKIP_CROPS, strict=True))):
        x = keras.layers.Conv2DTranspose(
            filters, 2, 2, kernel_initializer="glorot_normal", name=f"up{filters}.transposed"
        )(x)
        x = keras.layers.Concatenate()([keras.layers.Cropping2D(crop)(skip), x])
        x = _two_convolutions(x, filters, f"up{filters}")
    scores = _plain(2, 1, "classes", activated=False)(x)
    # A softmax over two classes is the sigmoid of their difference.
    logits = keras.layers.Subtract(dtype="float32")([scores[..., 1:], scores[..., :1]])
    return keras.Model(images, logits, name="unet")


def _two_convolutions(x: KerasTensor, filters: int, name: str) -> KerasTensor:
    return _plain(filters, 3, f"{name}.conv2")(_plain(filters, 3, f"{name}.conv1")(x))


def _plain(filters: int, size: int, name: str, *, activated: bool = True) -> Convolution:
    return Convolution(
        filters,
        size,
        padded=False,
        normalised=False,
        activated=activated,
        initializer="glorot_normal",
        name=name,
    )
