"""BYOL (Grill et al. 2020): predict what a moving average of oneself makes of the other view."""

import math
from typing import Any

import keras
import tensorflow as tf

from glomkeras.objectives.objective import Batch, Logs, Objective
from glomkeras.objectives.siamese import health, prediction_error


@keras.saving.register_keras_serializable("glomkeras")
class Byol(Objective):
    """Batches are two uint8 views of each patch.

    Args:
        online, target: an encoder followed by a projector, twice, with equal weights.
        target_decay: what the target keeps of itself at the first step. It rises to 1 by a cosine.
    """

    def __init__(
        self,
        online: keras.Model,
        target: keras.Model,
        predictor: keras.Model,
        target_decay: float,
        **model_options: Any,
    ) -> None:
        super().__init__(**model_options)
        self.online, self.target, self.predictor = online, target, predictor
        self.target_decay = target_decay
        self.built = True

    @property
    def learnt(self) -> list[keras.Variable]:
        # The target is not frozen, because its batch norm must use each batch's statistics.
        return self.online.trainable_variables + self.predictor.trainable_variables

    def call(self, images: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.online(images, training=training)

    def train_step(self, batch: Batch) -> Logs:
        logs = self.descend(batch)
        taken = (1 - self.target_decay) * (tf.cos(math.pi * self.progress) + 1) / 2
        pairs = zip(self.target.trainable_variables, self.online.trainable_variables, strict=True)
        for average, current in pairs:
            average.assign(average + taken * (current - average))
        return logs

    def measure(self, batch: Batch, *, training: bool) -> Logs:
        views = tf.concat(batch, 0)
        projections = self(views, training=training)
        predictions = self.predictor(projections, training=training)
        # The paper's loss is the sum of both directions.
        loss = 2 * prediction_error(predictions, self.target(views, training=training))
        return {"loss": loss, **health(projections)}
