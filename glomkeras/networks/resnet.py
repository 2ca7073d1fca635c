"""ResNet-18 cut after stride 16. Layers carry the names of timm's, whose weights they can take."""

import keras
from keras import KerasTensor

from glomkeras.networks.convolution import Convolution


def resnet_features(inputs: KerasTensor, prefix: str = "") -> list[KerasTensor]:
    """Features at strides 4, 8 and 16, with 64, 128 and 256 channels."""
    x = Convolution(64, 7, 2, name=f"{prefix}conv1")(inputs)
    x = keras.layers.MaxPooling2D(3, 2)(keras.layers.ZeroPadding2D(1)(x))
    features = []
    for stage, (filters, stride) in enumerate([(64, 1), (128, 2), (256, 2)], 1):
        x = _block(x, filters, stride, f"{prefix}layer{stage}.0")
        x = _block(x, filters, 1, f"{prefix}layer{stage}.1")
        features.append(x)
    return features


def _block(x: KerasTensor, filters: int, stride: int, name: str) -> KerasTensor:
    shortcut = x
    if stride > 1:
        shortcut = Convolution(filters, 1, stride, activated=False, name=f"{name}.downsample.0")(x)
    x = Convolution(filters, 3, stride, name=f"{name}.conv1")(x)
    return Convolution(filters, 3, name=f"{name}.conv2")(x, shortcut)
