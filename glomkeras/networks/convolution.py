"""The one building block: convolution, batch normalisation, shortcut and ReLU."""

from typing import Any

import keras
import tensorflow as tf

from glomkeras.networks.winograd import LEAST_CHANNELS, winograd_conv2d

_EPSILON = 1e-5  # PyTorch's, which the ImageNet weights were trained with
_MOMENTUM = 0.9  # runs are short, so the moving statistics must follow quickly


@keras.saving.register_keras_serializable("glomkeras")
class Convolution(keras.layers.Layer):
    """Keras's separate layers, as one, because that is much quicker on a CPU.

    Training uses TensorFlow's fused batch norm. Inference folds the norm into the kernel, and
    TensorFlow then runs the whole block as one operation.

    Args:
        filters, size, stride: of the square kernel.
        padded: pad by `size // 2` on every side, as PyTorch does, whatever the stride.
        normalised: batch norm (over all replicas) instead of a bias.
        activated: end with a ReLU.
        initializer: of the kernel.
        copies: work as if on this many copies of a one-plane input, at the cost of one.

    Attributes:
        winograd: compute by `winograd_conv2d`. Set it only if the layer `suits_winograd`.
    """

    def __init__(
        self,
        filters: int,
        size: int,
        stride: int = 1,
        *,
        padded: bool = True,
        normalised: bool = True,
        activated: bool = True,
        initializer: str = "he_normal",
        copies: int = 1,
        **layer_options: Any,
    ) -> None:
        super().__init__(**layer_options)
        self.filters, self.size, self.stride = filters, size, stride
        self.padded, self.normalised, self.activated = padded, normalised, activated
        self.initializer, self.copies, self.winograd = initializer, copies, False

    def build(self, inputs_shape: tuple[int, ...]) -> None:
        def weight(name: str, initializer: str, *shape: int, trainable: bool = True) -> Any:
            shape = (*shape, self.filters)
            return self.add_weight(
                shape, initializer, name=name, trainable=trainable, autocast=False
            )

        planes = inputs_shape[-1] * self.copies
        self.kernel = weight("kernel", self.initializer, self.size, self.size, planes)
        self.bias = weight("bias", "zeros")
        if self.normalised:
            self.scale = weight("scale", "ones")
            self.mean = weight("mean", "zeros", trainable=False)
            self.variance = weight("variance", "ones", trainable=False)

    @property
    def suits_winograd(self) -> bool:
        plain = self.padded and (self.size, self.stride) == (3, 1)
        return plain and min(self.kernel.shape[2:]) >= LEAST_CHANNELS

    def call(
        self, inputs: tf.Tensor, shortcut: tf.Tensor | None = None, training: bool = False
    ) -> tf.Tensor:
        if self.normalised and training and self.trainable:
            outputs = self._normalise(self._convolve(inputs, self.kernel))
        else:
            kernel, bias = self.kernel, self.bias
            if self.normalised:
                gain = self.scale * tf.math.rsqrt(self.variance + _EPSILON)
                kernel, bias = kernel * gain, bias - self.mean * gain
            outputs = tf.nn.bias_add(self._convolve(inputs, kernel), tf.cast(bias, inputs.dtype))
        if shortcut is not None:
            outputs += shortcut
        return tf.nn.relu(outputs) if self.activated else outputs

    def _convolve(self, inputs: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        if self.copies > 1:
            kernel = tf.reduce_sum(kernel, 2, keepdims=True)
        if self.winograd:
            return winograd_conv2d(inputs, kernel)
        # Without AVX-512, oneDNN is 30 times slower at padding a map narrower than the kernel.
        tiny = any(side and side < self.size for side in inputs.shape[1:3])
        padding = "SAME" if self.padded and self.stride == 1 and not tiny else "VALID"
        if self.padded and padding == "VALID" and (pad := self.size // 2):
            inputs = tf.pad(inputs, [[0, 0], [pad, pad], [pad, pad], [0, 0]])
        return tf.nn.conv2d(inputs, tf.cast(kernel, inputs.dtype), self.stride, padding)

    def _normalise(self, inputs: tf.Tensor) -> tf.Tensor:
        replica = tf.distribute.get_replica_context()
        if replica.num_replicas_in_sync == 1:
            outputs, mean, variance = tf.compat.v1.nn.fused_batch_norm(
                inputs, self.scale, self.bias, epsilon=_EPSILON
            )
        else:  # the fused operation cannot see the other replicas
            exact = tf.cast(inputs, tf.float32)
            mean = replica.all_reduce("mean", tf.reduce_mean(exact, [0, 1, 2]))
            spread = replica.all_reduce("mean", tf.reduce_mean(tf.square(exact - mean), [0, 1, 2]))
            outputs = tf.nn.batch_normalization(
                exact, mean, spread, self.bias, self.scale, _EPSILON
            )
            outputs = tf.cast(outputs, inputs.dtype)
            count = tf.cast(
                tf.size(exact) // self.filters * replica.num_replicas_in_sync, tf.float32
            )
            variance = spread * count / tf.maximum(count - 1, 1)  # unbiased, as the fused one is
        self.mean.assign(self.mean * _MOMENTUM + mean * (1 - _MOMENTUM))
        self.variance.assign(self.variance * _MOMENTUM + variance * (1 - _MOMENTUM))
        return outputs

    def compute_output_shape(self, inputs_shape: tuple[int, ...]) -> tuple[int | None, ...]:
        return (inputs_shape[0], None, None, self.filters)

    def get_config(self) -> dict[str, Any]:
        names = (
            "filters",
            "size",
            "stride",
            "padded",
            "normalised",
            "activated",
            "initializer",
            "copies",
        )
        return super().get_config() | {name: getattr(self, name) for name in names}
