"""Supervised segmentation, where some pixels may be unknown."""

from typing import Any

import keras
import tensorflow as tf

from glomkeras.objectives.objective import Batch, Logs, Objective, batch_sums


def segmentation_losses(logits: tf.Tensor, target: tf.Tensor, known: tf.Tensor) -> Logs:
    """Cross-entropy and soft Dice, pooled over the batch's known pixels.

    All three tensors are float `[batch, height, width]`; `target` and `known` are 0 to 1.
    """
    probability = tf.sigmoid(logits)
    entropy, pixels, overlap, sizes = batch_sums(
        known * tf.nn.sigmoid_cross_entropy_with_logits(target, logits),
        known,
        known * probability * target,
        known * (probability + target),
    )
    return {
        "cross_entropy": entropy / tf.maximum(pixels, 1),
        "dice": (2 * overlap + 1) / (sizes + 1),
    }


@keras.saving.register_keras_serializable("glomkeras")
class Segmentation(Objective):
    """Batches are uint8 images, and uint8 `[batch, height, width, 2]` of (target, known)."""

    def __init__(self, network: keras.Model, dice_weight: float, **model_options: Any) -> None:
        super().__init__(**model_options)
        self.network, self.dice_weight = network, dice_weight
        self.built = True

    def call(self, images: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.network(images, training=training)[..., 0]

    def train_step(self, batch: Batch) -> Logs:
        return self.descend(batch)

    def measure(self, batch: Batch, *, training: bool) -> Logs:
        images, labels = batch
        target, known = tf.unstack(tf.cast(labels, tf.float32) / 255, 2, axis=-1)
        logs = segmentation_losses(self(images, training=training), target, known)
        return {"loss": logs["cross_entropy"] + self.dice_weight * (1 - logs["dice"]), **logs}
