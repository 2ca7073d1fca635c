"""Jigsaw (Noroozi & Favaro 2016): tell in which order a patch's nine tiles were put."""

from typing import Any

import keras
import tensorflow as tf

from glomkeras.objectives.classification import class_measures
from glomkeras.objectives.objective import Batch, Logs, Objective


@keras.saving.register_keras_serializable("glomkeras")
class Jigsaw(Objective):
    """Batches are uint8 tiles `[batch, 9, side, side, 3]`, and the numbers of their orders.

    The encoder sees each tile alone. The head sees their embeddings, joined in that order.
    """

    def __init__(self, encoder: keras.Model, head: keras.Model, **model_options: Any) -> None:
        super().__init__(**model_options)
        self.encoder, self.head = encoder, head
        self.built = True

    def call(self, tiles: tf.Tensor, training: bool = False) -> tf.Tensor:
        embeddings = self.encoder(tf.reshape(tiles, [-1, *tiles.shape[2:]]), training=training)
        return self.head(tf.reshape(embeddings, [tiles.shape[0], -1]), training=training)

    def train_step(self, batch: Batch) -> Logs:
        return self.descend(batch)

    def measure(self, batch: Batch, *, training: bool) -> Logs:
        tiles, orders = batch
        return class_measures(self(tiles, training=training), orders)
