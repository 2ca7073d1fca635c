"""Small layers that let the networks take pixels of any height and width."""

from typing import Any

import keras
import tensorflow as tf


def _enlarge(coarse: tf.Tensor, factor: int, like: tf.Tensor, *, pooled: bool = True) -> tf.Tensor:
    """Bilinear, by an exact factor, then cut to the height and width of `like`.

    A pooled value lies at the middle of its cell. A strided convolution's lies on its first pixel.
    """
    size = tf.shape(coarse)[1:3] * factor
    fine = tf.compat.v1.image.resize_bilinear(coarse, size, half_pixel_centers=pooled)
    return fine[:, : tf.shape(like)[1], : tf.shape(like)[2]]


@keras.saving.register_keras_serializable("glomkeras")
class LocalStandardisation(keras.layers.Layer):
    """Each channel less its local mean, over its local spread: stain depth and tint drop out.

    The window is finite, so a pixel's value does not depend on the size of its tile.
    """

    CELL, WINDOW = 16, 5  # pixels a cell, and cells a window, a side
    FLOOR = 8.0  # grey levels of spread, so that the noise of glass is not blown up

    def call(self, images: tf.Tensor) -> tf.Tensor:
        pixels = tf.cast(images, tf.float32)
        mean, mean_square = (
            tf.nn.avg_pool2d(
                tf.nn.avg_pool2d(it, self.CELL, self.CELL, "VALID"), self.WINDOW, 1, "SAME"
            )
            for whole in [self._whole_cells(pixels)]
            for it in (whole, tf.square(whole))
        )
        gain = tf.math.rsqrt(tf.nn.relu(mean_square - tf.square(mean)) + self.FLOOR**2)
        centred = pixels - _enlarge(mean, self.CELL, pixels)
        return tf.cast(centred * _enlarge(gain, self.CELL, pixels), self.compute_dtype)

    def _whole_cells(self, pixels: tf.Tensor) -> tf.Tensor:
        lacking = -tf.shape(pixels)[1:3] % self.CELL
        return mirror_pad(pixels, 0, lacking)

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape


def mirror_pad(images: tf.Tensor, before: int, after: tf.Tensor) -> tf.Tensor:
    """Mirror `before` pixels at the top and left, and `after` (rows, columns) opposite.

    Unlike `tf.pad`, the padding may be wider than the image.
    """

    def padded() -> tf.Tensor:
        result = images
        for axis in (2, 1):
            size = tf.shape(images)[axis]
            place = tf.range(-before, size + after[axis - 1]) % (2 * size)
            result = tf.gather(result, tf.minimum(place, 2 * size - 1 - place), axis=axis)
        return result

    return padded() if before else tf.cond(tf.reduce_any(after > 0), padded, lambda: images)


@keras.saving.register_keras_serializable("glomkeras")
class FixedStandardisation(keras.layers.Layer):
    """Each channel less the training set's mean, over its standard deviation."""

    def build(self, shape: tuple[int, ...]) -> None:
        options = {"trainable": False, "autocast": False}
        self.mean = self.add_weight(shape[-1:], "zeros", name="mean", **options)
        self.deviation = self.add_weight(shape[-1:], "ones", name="deviation", **options)

    def adapt(self, images: Any) -> None:
        mean, variance = tf.nn.moments(tf.cast(images, tf.float32), [0, 1, 2])
        self.mean.assign(mean)
        self.deviation.assign(tf.maximum(tf.sqrt(variance), 1))

    def call(self, images: tf.Tensor) -> tf.Tensor:
        return tf.cast(
            (tf.cast(images, tf.float32) - self.mean) / self.deviation, self.compute_dtype
        )

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape


@keras.saving.register_keras_serializable("glomkeras")
class Brightness(keras.layers.Layer):
    """RGB to one grey plane, 0 to 255. Stains differ far more in hue than in this."""

    def call(self, images: tf.Tensor) -> tf.Tensor:
        return tf.image.rgb_to_grayscale(tf.cast(images, tf.float32))

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (*shape[:3], 1)


@keras.saving.register_keras_serializable("glomkeras")
class DyeSeparation(keras.layers.Layer):
    """RGB to two grey images, 0 to 255: the light that haematoxylin and the residual let through.

    Its weight takes optical densities to dye amounts. It is set from the stain, not learnt.
    """

    def build(self, shape: tuple[int, ...]) -> None:
        self.unmixing = self.add_weight((3, 2), "zeros", name="unmixing", trainable=False)

    def call(self, images: tf.Tensor) -> tf.Tensor:
        density = -tf.math.log((tf.cast(images, tf.float32) + 1) / 256)
        return 255 * tf.exp(-tf.nn.relu(tf.tensordot(density, self.unmixing, 1)))

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (*shape[:3], 2)


@keras.saving.register_keras_serializable("glomkeras")
class Enlarge(keras.layers.Layer):
    """Bilinear upsampling of the first input to the height and width of the second."""

    def __init__(self, factor: int, **layer_options: Any) -> None:
        super().__init__(**layer_options)
        self.factor = factor

    def call(self, inputs: list[tf.Tensor]) -> tf.Tensor:
        coarse, like = inputs
        return tf.cast(_enlarge(coarse, self.factor, like, pooled=False), self.compute_dtype)

    def compute_output_shape(self, shapes: list[tuple[int, ...]]) -> tuple[int, ...]:
        return (*shapes[1][:3], shapes[0][3])

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"factor": self.factor}
