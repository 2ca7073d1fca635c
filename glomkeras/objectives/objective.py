"""What every objective shares."""

from collections.abc import Callable

import keras
import tensorflow as tf

Batch = tuple[tf.Tensor, ...]
Logs = dict[str, tf.Tensor]


class Objective(keras.Model):
    """A model whose `train_step` and `test_step` run on each replica, on its share of a batch.

    Both return scalars that describe the whole batch, `loss` among them.
    """

    def descend(self, measure: Callable[[], Logs]) -> Logs:
        """One update against `measure()["loss"]`."""
        with tf.GradientTape() as tape:
            logs = measure()
            # The optimiser sums gradients over replicas.
            share = logs["loss"] / tf.distribute.get_strategy().num_replicas_in_sync
        variables = self.trainable_variables
        self.optimizer.apply(tape.gradient(share, variables), variables)
        return logs


def batch_sums(*tensors: tf.Tensor) -> list[tf.Tensor]:
    """Each tensor's sum over the whole batch, on all replicas. Differentiable."""
    sums = tf.stack([tf.reduce_sum(tensor) for tensor in tensors])
    return tf.unstack(tf.distribute.get_replica_context().all_reduce("sum", sums))
