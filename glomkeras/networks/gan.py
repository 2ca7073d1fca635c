"""CycleGAN's generators and discriminators. They take float32 RGB, from -1 to 1."""

import keras
import tensorflow as tf
from keras import KerasTensor

from glomkeras.networks.catalogue import STRIDE, TRANSLATORS
from glomkeras.networks.glass import keep_glass
from glomkeras.networks.instance_norm import InstanceNorm
from glomkeras.networks.layers import Enlarge, mirror_pad

_RESIDUAL_BLOCKS = 9


def build_generator(name: str, prefix: str) -> keras.Model:
    """From images to images of the same size, which must be a multiple of 4."""
    images = keras.Input((None, None, 3))
    generate = _recolouring if name == "compact-gan" else _resnet
    return keras.Model(images, generate(images, prefix), name=name)


def colour_maps(generator: keras.Model) -> list[keras.Layer]:
    """Its linear map of each pixel's colour, if it has one."""
    return [layer for layer in generator.layers if layer.name.endswith(".linear")]


def build_discriminator(name: str) -> keras.Model:
    """A PatchGAN, which scores how real each part of an image looks."""
    paper = name == "resnet-gan"
    layers = [(64, 2), (128, 2), (256, 2), (512, 1)] if paper else [(32, 2), (64, 2), (128, 2)]
    x = images = keras.Input((None, None, 3))
    for depth, (filters, stride) in enumerate(layers):
        x = keras.layers.Conv2D(filters, 4, stride, "same", kernel_initializer=_small())(x)
        x = keras.layers.LeakyReLU(0.2)(InstanceNorm()(x) if paper and depth else x)
    scores = keras.layers.Conv2D(1, 4, padding="same", kernel_initializer=_small())(x)
    return keras.Model(images, scores)


def signed(images: tf.Tensor) -> tf.Tensor:
    """uint8 pixels, as these networks take them."""
    return tf.cast(images, tf.float32) / 127.5 - 1


def translate_pixels(generator: keras.Model, images: tf.Tensor) -> tf.Tensor:
    """What a stored translator does: from uint8 to uint8, at any size, leaving glass alone."""
    size = tf.shape(images)[1:3]
    padded = tf.cast(mirror_pad(images, 0, -size % STRIDE), tf.float32)
    generated = (generator(signed(padded), training=False) + 1) * 127.5
    kept = keep_glass(padded, generated, TRANSLATORS[generator.name].glass_cell)
    return tf.saturate_cast(kept[:, : size[0], : size[1]] + 0.5, tf.uint8)


def _recolouring(images: KerasTensor, prefix: str) -> KerasTensor:
    """A linear map of each pixel's colour, and a correction that its surroundings tune smoothly.

    It has no bottleneck to redraw the tissue from, so structures stay where they are.
    """
    around = images
    for depth, (filters, size, stride) in enumerate([(16, 5, 2), (32, 3, 2), (32, 3, 1)]):
        around = _convolve(around, filters, size, f"{prefix}around{depth}", stride, "he_normal")
        around = keras.layers.ReLU()(around)
    around = Enlarge(4)([_convolve(around, 12, 1, f"{prefix}tuning"), images])
    own = _convolve(images, 12, 3, f"{prefix}pixel", initializer="he_normal")
    hidden = keras.layers.ReLU()(own + around)
    correction = _convolve(hidden, 3, 1, f"{prefix}correction", initializer="zeros")
    return _convolve(images, 3, 1, f"{prefix}linear") + correction


def _resnet(images: KerasTensor, prefix: str) -> KerasTensor:
    """The generator of Zhu et al. (2017), with the 32 base filters of Nisar & Lampert."""

    def normalised(x: KerasTensor, name: str, *, activated: bool = True) -> KerasTensor:
        x = InstanceNorm(name=f"{prefix}{name}.norm")(x)
        return keras.layers.ReLU()(x) if activated else x

    x = images
    for name, filters, size, stride in [
        ("stem", 32, 7, 1),
        ("down1", 64, 3, 2),
        ("down2", 128, 3, 2),
    ]:
        x = normalised(_convolve(x, filters, size, prefix + name, stride), name)
    for block in range(_RESIDUAL_BLOCKS):
        first, second = f"block{block}.1", f"block{block}.2"
        change = normalised(_convolve(x, 128, 3, prefix + first), first)
        x = x + normalised(_convolve(change, 128, 3, prefix + second), second, activated=False)
    for name, filters in [("up1", 64), ("up2", 32)]:
        enlarge = keras.layers.Conv2DTranspose(
            filters, 3, 2, "same", kernel_initializer=_small(), name=prefix + name
        )
        x = normalised(enlarge(x), name)
    return keras.layers.Activation("tanh")(_convolve(x, 3, 7, f"{prefix}colour"))


def _convolve(
    x: KerasTensor, filters: int, size: int, name: str, stride: int = 1, initializer: str = ""
) -> KerasTensor:
    """With reflected borders, where zeros would draw a frame around the image."""
    if pad := size // 2:
        x = keras.ops.pad(x, [(0, 0), (pad, pad), (pad, pad), (0, 0)], "reflect")
    return keras.layers.Conv2D(
        filters, size, stride, kernel_initializer=initializer or _small(), name=name
    )(x)


def _small() -> keras.Initializer:
    return keras.initializers.RandomNormal(stddev=0.02)
