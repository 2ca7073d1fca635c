"""Put the networks together by name. They take uint8 `[batch, height, width, 3]`."""

from collections.abc import Sequence

import keras
from keras import KerasTensor

from glomkeras.networks.catalogue import ARCHITECTURES, CLASS_LAYER, DYE_PREFIXES, Architecture
from glomkeras.networks.compact import compact_decoder
from glomkeras.networks.convolution import Convolution
from glomkeras.networks.layers import (
    Brightness,
    DyeSeparation,
    FixedStandardisation,
    LocalStandardisation,
)
from glomkeras.networks.resnet import resnet_features
from glomkeras.networks.unet import unet_decoder, unet_features

Features = list[KerasTensor]


def build_network(name: str, *, freeze_encoder: bool = False) -> keras.Model:
    """A segmenter, which gives logits `[batch, height, width, 1]`."""
    images, _, logits = _segment(ARCHITECTURES[name], freeze_encoder)
    return keras.Model(images, logits, name=name)


def build_encoder(name: str) -> keras.Model:
    """A segmenter's encoder, which gives the pooled bottleneck `[batch, channels]`."""
    images, _, branches = _encode(ARCHITECTURES[name])
    return keras.Model(images, _pooled(branches), name=name)


def build_classifier(encoder: keras.Model, classes: int) -> keras.Model:
    """The encoder's own layers and one more, which gives logits `[batch, classes]`."""
    head = keras.layers.Dense(
        classes, kernel_initializer="zeros", name=CLASS_LAYER, dtype="float32"
    )
    return keras.Model(encoder.input, head(encoder.output), name=encoder.name)


def build_probe(name: str) -> keras.Model:
    """A segmenter's layers, which give the means of the bottleneck and of the penultimate layer."""
    images, branches, logits = _segment(ARCHITECTURES[name], freeze_encoder=False)
    *_, last = (it for it in keras.Model(images, logits).layers if isinstance(it, Convolution))
    return keras.Model(images, [_pooled(branches), _pooled([[last.input]])], name=name)


def build_cross_stain(name: str) -> tuple[keras.Model, keras.Model]:
    """HR-CS-CO's two auto-encoders, as the encoders and the decoders.

    The encoders give `[embedding, dyes, *features]`. The decoders take all but the embedding, and
    give the logits of (haematoxylin, residual), each predicted from the other.
    """
    architecture = ARCHITECTURES[name]
    images, dyes, branches = _encode(architecture)
    like = keras.Input(dyes.shape[1:])
    inputs = [[keras.Input(it.shape[1:], dtype=it.dtype) for it in side] for side in branches]
    residual, haematoxylin = (
        _decode(architecture, features, like, prefix)
        for features, prefix in zip(inputs, DYE_PREFIXES, strict=True)
    )
    logits = keras.layers.Concatenate(dtype="float32")([haematoxylin, residual])
    return (
        keras.Model(images, [_pooled(branches), dyes, *branches[0], *branches[1]], name=name),
        keras.Model([like, *inputs[0], *inputs[1]], logits),
    )


def build_head(inputs: int, hidden: int, output: int, *, normalised: bool) -> keras.Model:
    """A perceptron with one hidden layer, from and to `[batch, channels]`."""
    # As 1 × 1 convolutions, whose batch norm spans the replicas.
    return keras.Sequential(
        [
            keras.Input((inputs,)),
            keras.layers.Reshape((1, 1, inputs)),
            Convolution(hidden, 1, normalised=normalised),
            Convolution(output, 1, normalised=False, activated=False, initializer="glorot_normal"),
            keras.layers.Reshape((output,), dtype="float32"),
        ]
    )


def _segment(
    architecture: Architecture, freeze_encoder: bool
) -> tuple[KerasTensor, list[Features], KerasTensor]:
    """The input, each encoder's features, and the logits."""
    images, _, branches = _encode(architecture)
    features = [_joined(level) for level in zip(*branches, strict=True)]
    if freeze_encoder:
        keras.Model(images, features).trainable = False
    return images, branches, _decode(architecture, features, images, "")


def _encode(architecture: Architecture) -> tuple[KerasTensor, KerasTensor, list[Features]]:
    """The input, the planes that the encoders look at, and each encoder's features."""
    planes = images = keras.Input((None, None, 3), dtype="uint8")
    if architecture.by_dye:
        planes = DyeSeparation(name="dyes", dtype="float32")(images)
    if architecture.grey:
        planes = Brightness(name="brightness", autocast=False)(images)
    standardisation = LocalStandardisation if architecture.local else FixedStandardisation
    x = standardisation(name="standardisation", autocast=False)(planes)
    inputs = {"": x}
    if architecture.by_dye:
        inputs = {prefix: x[..., i : i + 1] for i, prefix in enumerate(DYE_PREFIXES)}
    branches = [
        resnet_features(it, architecture.blocks, prefix, grey=architecture.grey)
        if architecture.blocks
        else unet_features(it, prefix, normalised=architecture.normalised)
        for prefix, it in inputs.items()
    ]
    return images, planes, branches


def _decode(
    architecture: Architecture, features: Features, like: KerasTensor, prefix: str
) -> KerasTensor:
    if architecture.blocks:
        return compact_decoder(features, like, prefix)
    return unet_decoder(features, prefix)


def _joined(tensors: Sequence[KerasTensor]) -> KerasTensor:
    return keras.layers.Concatenate()(tensors) if len(tensors) > 1 else tensors[0]


def _pooled(branches: list[Features]) -> KerasTensor:
    bottleneck = _joined([features[-1] for features in branches])
    return keras.layers.GlobalAveragePooling2D(dtype="float32")(bottleneck)
