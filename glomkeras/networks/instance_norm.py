"""Instance normalisation, with fixed statistics once it is trained."""

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

_EPSILON = 1e-5


@keras.saving.register_keras_serializable("glomkeras")
class InstanceNorm(keras.layers.Layer):
    """In training, each image's channels are scaled by their own mean and variance.

    That would make a pixel's colour depend on the rest of its tile. So inference uses those of an
    average image, which `fix_statistics` sets.
    """

    def build(self, shape: tuple[int, ...]) -> None:
        self.scale = self.add_weight(shape[-1:], "ones", name="scale")
        self.bias = self.add_weight(shape[-1:], "zeros", name="bias")
        self.mean = self.add_weight(shape[-1:], "zeros", name="mean", trainable=False)
        self.variance = self.add_weight(shape[-1:], "ones", name="variance", trainable=False)

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        moments = (
            tf.nn.moments(inputs, [1, 2], keepdims=True) if training else (self.mean, self.variance)
        )
        return tf.nn.batch_normalization(inputs, *moments, self.bias, self.scale, _EPSILON)

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape


def fix_statistics(network: keras.Model, batches: Sequence[tf.Tensor]) -> None:
    """Give each instance norm the average of the statistics that it finds in these inputs."""
    norms = [layer for layer in network.layers if isinstance(layer, InstanceNorm)]
    if not norms:
        return
    probe = keras.Model(network.input, {norm.name: norm.input for norm in norms})
    moments = [
        {name: tf.nn.moments(it, [1, 2]) for name, it in probe(batch, training=True).items()}
        for batch in batches
    ]
    for norm in norms:
        mean, variance = np.concatenate([it[norm.name] for it in moments], axis=1).mean(axis=1)
        norm.mean.assign(mean)
        norm.variance.assign(variance)
