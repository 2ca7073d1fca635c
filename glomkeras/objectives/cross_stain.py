"""HR-CS-CO's first stage: predict the residual from haematoxylin, and the other way round."""

from typing import Any

import keras
import tensorflow as tf

from glomkeras.networks.catalogue import ARCHITECTURES
from glomkeras.objectives.objective import Batch, Logs, Objective, batch_mean


def cross_stain_error(logits: tf.Tensor, dyes: tf.Tensor, margin: int) -> tf.Tensor:
    """The sum of both channels' mean squared errors. `dyes` is 0 to 255, and has the margin."""
    inner = slice(margin, -margin or None)
    return 2 * batch_mean(tf.square(tf.sigmoid(logits) - dyes[:, inner, inner] / 255))


@keras.saving.register_keras_serializable("glomkeras")
class CrossStain(Objective):
    """Batches are uint8 images. The two models are those of `build_cross_stain`."""

    def __init__(self, encoders: keras.Model, decoders: keras.Model, **model_options: Any) -> None:
        super().__init__(**model_options)
        self.encoders, self.decoders = encoders, decoders
        self.built = True

    def call(self, images: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.encoders(images, training=training)[0]

    def train_step(self, batch: Batch) -> Logs:
        return self.descend(batch)

    def measure(self, batch: Batch, *, training: bool) -> Logs:
        _, dyes, *features = self.encoders(batch[0], training=training)
        logits = self.decoders([dyes, *features], training=training)
        return {"loss": cross_stain_error(logits, dyes, ARCHITECTURES[self.encoders.name].margin)}
