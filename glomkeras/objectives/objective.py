"""What every objective shares."""

import inspect
from typing import Any, Self

import keras
import tensorflow as tf

Batch = tuple[tf.Tensor, ...]
Logs = dict[str, tf.Tensor]


class Objective(keras.Model):
    """A model whose `train_step` and `test_step` run on each replica, on its share of a batch.

    Both return scalars that describe the whole batch, `loss` among them. A subclass keeps each
    argument of its constructor in an attribute of the same name.

    Attributes:
        progress: the share of the schedule that is done, which the fit path sets before each step.
    """

    adam_momentum = 0.9

    def __init__(self, **model_options: Any) -> None:
        super().__init__(**model_options)
        self.progress = self.add_weight((), "zeros", "float32", trainable=False, autocast=False)

    @property
    def learnt(self) -> list[keras.Variable]:
        """What the optimiser changes."""
        return self.trainable_variables

    def measure(self, batch: Batch, *, training: bool) -> Logs:
        raise NotImplementedError

    def test_step(self, batch: Batch) -> Logs:
        return self.measure(batch, training=False)

    def descend(self, batch: Batch, players: dict[str, list[keras.Variable]] | None = None) -> Logs:
        """One update against the batch's loss, or of each player's variables against its own."""
        players = players or {"loss": self.learnt}
        with tf.GradientTape(persistent=len(players) > 1) as tape:
            logs = self.measure(batch, training=True)
            # The optimiser sums gradients over replicas.
            replicas = tf.distribute.get_strategy().num_replicas_in_sync
            shares = {name: logs[name] / replicas for name in players}
        gradients = [it for name, own in players.items() for it in tape.gradient(shares[name], own)]
        # Wait for all of them. In an optimised graph, an update can overtake a read of its weight.
        self.optimizer.apply(tf.tuple(gradients), [it for own in players.values() for it in own])
        return logs

    def get_config(self) -> dict[str, Any]:
        names = inspect.getfullargspec(type(self).__init__).args[1:]
        arguments = {name: getattr(self, name) for name in names}
        return {"name": self.name} | keras.saving.serialize_keras_object(arguments)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{key: keras.saving.deserialize_keras_object(it) for key, it in config.items()})


def batch_sums(*tensors: tf.Tensor) -> list[tf.Tensor]:
    """Each tensor's sum over the whole batch, on all replicas. Differentiable."""
    sums = tf.stack([tf.reduce_sum(tensor) for tensor in tensors])
    return tf.unstack(tf.distribute.get_replica_context().all_reduce("sum", sums))


def batch_mean(tensor: tf.Tensor) -> tf.Tensor:
    """The mean over the whole batch, of which the replicas have equal shares. Differentiable."""
    return batch_sums(tf.reduce_mean(tensor))[0] / tf.distribute.get_strategy().num_replicas_in_sync
