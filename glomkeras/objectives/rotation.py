"""Rotation (Gidaris et al. 2018): tell how far a patch was turned."""

from typing import Any

import keras
import tensorflow as tf

from glomkeras.objectives.classification import class_measures
from glomkeras.objectives.objective import Batch, Logs, Objective


@keras.saving.register_keras_serializable("glomkeras")
class Rotation(Objective):
    """Batches are turned uint8 patches, and their quarter turns."""

    def __init__(self, encoder: keras.Model, head: keras.Model, **model_options: Any) -> None:
        super().__init__(**model_options)
        self.encoder, self.head = encoder, head
        self.built = True

    def call(self, images: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.head(self.encoder(images, training=training), training=training)

    def train_step(self, batch: Batch) -> Logs:
        return self.descend(batch)

    def measure(self, batch: Batch, *, training: bool) -> Logs:
        images, turns = batch
        return class_measures(self(images, training=training), turns)
