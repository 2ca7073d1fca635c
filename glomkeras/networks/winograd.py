"""A 3 × 3 convolution in a quarter of the multiplications: F(4 × 4, 3 × 3) of Lavin & Gray 2016."""

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

LEAST_CHANNELS = 128  # with fewer, moving the data costs what the arithmetic saves
_CELL, _WINDOW = 4, 6  # a side of the outputs that are made at once, and of their inputs
_OF_WINDOW = [
    [4, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
]
_OF_KERNEL = np.divide(
    [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]], 24
)
_TO_CELL = [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]


@tf.function(autograph=False)  # so that layers of one shape are traced once
def winograd_conv2d(inputs: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """As `tf.nn.conv2d(inputs, kernel, 1, "SAME")`.

    It magnifies rounding errors some hundred times, so it needs true float32, and no GPU's TF32.
    """
    channels, filters = kernel.shape[2:]
    batch, height, width = tf.unstack(tf.shape(inputs)[:3])
    rows, columns = -(-height // _CELL), -(-width // _CELL)
    tall, wide = rows * _CELL + 2, columns * _CELL + 2
    padded = tf.pad(inputs, [[0, 0], [1, tall - height - 1], [1, wide - width - 1], [0, 0]])
    images = tf.range(batch)[:, None, None]

    # Gathering whole pixels is TensorFlow's quickest way to [place in a window, cell, channel].
    corners = (images * tall + tf.range(rows)[:, None] * _CELL) * wide + tf.range(columns) * _CELL
    places = tf.range(_WINDOW)[:, None] * wide + tf.range(_WINDOW)
    pixels = tf.reshape(places, [-1, 1]) + tf.reshape(corners, [-1])
    windows = tf.gather(tf.reshape(padded, [-1, channels]), pixels)

    products = _mixed(_OF_WINDOW, windows, channels) @ _mixed(_OF_KERNEL, kernel, filters)
    cells = tf.reshape(_mixed(_TO_CELL, products, filters), [-1, filters])

    y, x = tf.range(height)[:, None], tf.range(width)
    place = y % _CELL * _CELL + x % _CELL
    return tf.gather(cells, ((place * batch + images) * rows + y // _CELL) * columns + x // _CELL)


def _mixed(matrix: ArrayLike, squares: tf.Tensor, channels: int) -> tf.Tensor:
    """`matrix` along both sides of squares whose places come first: `[places, any, channels]`."""
    both = np.kron(np.asarray(matrix), np.asarray(matrix)).astype(np.float32)
    mixed = tf.matmul(both, tf.reshape(squares, [both.shape[1], -1]))
    return tf.reshape(mixed, [len(both), -1, channels])
