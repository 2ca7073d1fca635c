"""Supervised classification of patches."""

from typing import Any

import keras
import tensorflow as tf

from glomkeras.objectives.objective import Batch, Logs, Objective, batch_mean


def class_measures(logits: tf.Tensor, labels: tf.Tensor, smoothing: float = 0) -> Logs:
    """Cross-entropy and accuracy. `smoothing` is the part of a label that all classes share."""
    classes = logits.shape[1]
    wanted = tf.one_hot(labels, classes) * (1 - smoothing) + smoothing / classes
    return {
        "loss": batch_mean(tf.nn.softmax_cross_entropy_with_logits(wanted, logits)),
        "accuracy": batch_mean(tf.cast(tf.argmax(logits, 1) == labels, tf.float32)),
    }


@keras.saving.register_keras_serializable("glomkeras")
class Classification(Objective):
    """Batches are uint8 images, and their int64 class numbers."""

    def __init__(self, network: keras.Model, smoothing: float, **model_options: Any) -> None:
        super().__init__(**model_options)
        self.network, self.smoothing = network, smoothing
        self.built = True

    def call(self, images: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.network(images, training=training)

    def train_step(self, batch: Batch) -> Logs:
        return self.descend(batch)

    def measure(self, batch: Batch, *, training: bool) -> Logs:
        images, labels = batch
        return class_measures(self(images, training=training), labels, self.smoothing)
