"""LARS (You et al. 2017), which Keras lacks."""

from typing import Any

import keras
import tensorflow as tf

MOMENTUM, TRUST = 0.9, 0.001


@keras.saving.register_keras_serializable("glomkeras")
class Lars(keras.optimizers.Optimizer):
    """Momentum SGD in which each kernel's step is in proportion to the kernel's norm.

    Biases and batch-norm scales get neither that scaling nor the `kernel_decay`.
    """

    def __init__(
        self, learning_rate: float = 0.1, kernel_decay: float = 0.0, **optimizer_options: Any
    ) -> None:
        super().__init__(learning_rate=learning_rate, **optimizer_options)
        self.kernel_decay = kernel_decay

    def build(self, variables: list[keras.Variable]) -> None:
        super().build(variables)
        self._velocities = [self.add_variable_from_reference(it, "velocity") for it in variables]

    def update_step(self, gradient: tf.Tensor, variable: Any, learning_rate: tf.Tensor) -> None:
        if len(variable.shape) > 1:
            gradient += self.kernel_decay * variable
            size, pull = tf.norm(variable), tf.norm(gradient)
            gradient *= tf.where((size > 0) & (pull > 0), TRUST * size / pull, 1.0)
        # Keras has no public way to find a variable's slot; its own optimisers use this one.
        velocity = self._velocities[self._get_variable_index(variable)]
        step = MOMENTUM * velocity + learning_rate * gradient
        self.assign(velocity, step)
        self.assign_sub(variable, step)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"kernel_decay": self.kernel_decay}
