"""Keep a translator off the glass, where it would paint a tint or invent tissue."""

import tensorflow as tf

_FLAT = 16  # grey levels across a window of glass, at most
_PALE = 150  # its darkest grey, at least
_FADE = 20  # grey levels below the glass, over which a pixel goes from kept to translated
_NO_GLASS = 1000.0


def keep_glass(original: tf.Tensor, translated: tf.Tensor, cell: int) -> tf.Tensor:
    """Put the original's glass back."""
    return translated + glass_share(original, cell) * (original - translated)


def glass_share(original: tf.Tensor, cell: int) -> tf.Tensor:
    """How far each pixel is glass, 0 to 1. Images are float RGB, in whole cells of `cell` px.

    Glass is found as flat, pale windows of 3 × 3 cells. Pixels near one are kept if they are as
    pale as it is, so the glass is kept right up to the tissue. It looks six cells far.
    """

    def highest(plane: tf.Tensor, side: int, stride: int = 1) -> tf.Tensor:
        return tf.nn.max_pool2d(plane, side, stride, "SAME")

    grey = tf.add_n(tf.split(original, 3, axis=-1)) / 3
    palest, darkest = (sign * highest(highest(sign * grey, cell, cell), 3) for sign in (1, -1))
    is_glass = (palest - darkest <= _FLAT) & (darkest > _PALE)
    size = tf.shape(grey)[1:3]
    level = tf.image.resize(-highest(-tf.where(is_glass, darkest, _NO_GLASS), 11), size, "nearest")
    # Blurred, or the cells would show where glass runs into a narrow lumen.
    near = tf.nn.avg_pool2d(highest(tf.cast(is_glass, tf.float32), 7), 3, 1, "SAME")
    return tf.image.resize(near, size) * tf.clip_by_value((grey - level) / _FADE + 1, 0, 1)
