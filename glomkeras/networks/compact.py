"""The default segmenter: a cut ResNet-18 and a thin top-down decoder that stops at stride 4."""

import keras

from glomkeras.networks.convolution import Convolution
from glomkeras.networks.layers import Enlarge, LocalStandardisation
from glomkeras.networks.resnet import resnet_features


def compact() -> keras.Model:
    """uint8 `[batch, height, width, 3]` to logits `[batch, height, width, 1]`, at any size."""
    images = keras.Input((None, None, 3), dtype="uint8")
    fine, middle, coarse = resnet_features(LocalStandardisation()(images))
    x = Convolution(64, 1, name="lateral16")(coarse)
    x = Convolution(64, 1, name="lateral8")(middle, Enlarge(2)([x, middle]))
    x = Convolution(32, 3, name="smooth8")(x)
    x = Convolution(32, 1, name="lateral4")(fine, Enlarge(2)([x, fine]))
    x = Convolution(32, 3, name="smooth4")(x)
    x = Convolution(1, 1, normalised=False, activated=False, initializer="zeros", name="logit")(x)
    # Without this gain and prior, a short run ends before its logits have grown confident.
    x = keras.layers.Rescaling(4, -2)(x)
    return keras.Model(images, Enlarge(4, dtype="float32")([x, images]), name="compact")
