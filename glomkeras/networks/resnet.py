"""ResNet-18 and -34. Layers carry the names of timm's, whose weights they can take."""

from collections.abc import Sequence

import keras
from keras import KerasTensor

from glomkeras.networks.convolution import Convolution


def resnet_features(
    inputs: KerasTensor, blocks: Sequence[int], prefix: str = "", *, grey: bool = False
) -> list[KerasTensor]:
    """Each stage's features: at strides 4, 8, 16, ..., with 64, 128, 256, ... channels.

    With `grey`, the input is one plane, and the weights are still those for three.
    """
    x = Convolution(64, 7, 2, copies=3 if grey else 1, name=f"{prefix}conv1")(inputs)
    x = keras.layers.MaxPooling2D(3, 2)(keras.layers.ZeroPadding2D(1)(x))
    features = []
    for stage, count in enumerate(blocks):
        for block in range(count):
            stride = 2 if stage and not block else 1
            x = _block(x, 64 << stage, stride, f"{prefix}layer{stage + 1}.{block}")
        features.append(x)
    return features


def _block(x: KerasTensor, filters: int, stride: int, name: str) -> KerasTensor:
    shortcut = x
    if stride > 1:
        shortcut = Convolution(filters, 1, stride, activated=False, name=f"{name}.downsample.0")(x)
    x = Convolution(filters, 3, stride, name=f"{name}.conv1")(x)
    return Convolution(filters, 3, name=f"{name}.conv2")(x, shortcut)
