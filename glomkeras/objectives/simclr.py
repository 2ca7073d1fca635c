"""SimCLR (Chen et al. 2020): tell each view's partner from the views of other patches."""

from typing import Any

import keras
import tensorflow as tf

from glomkeras.objectives.objective import Batch, Logs, Objective
from glomkeras.objectives.siamese import health, nt_xent


@keras.saving.register_keras_serializable("glomkeras")
class SimClr(Objective):
    """Batches are two uint8 views of each patch."""

    def __init__(
        self, encoder: keras.Model, projector: keras.Model, temperature: float, **model_options: Any
    ) -> None:
        super().__init__(**model_options)
        self.encoder, self.projector, self.temperature = encoder, projector, temperature
        self.built = True

    def call(self, images: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.projector(self.encoder(images, training=training), training=training)

    def train_step(self, batch: Batch) -> Logs:
        return self.descend(batch)

    def measure(self, batch: Batch, *, training: bool) -> Logs:
        projections = self(tf.concat(batch, 0), training=training)
        return {"loss": nt_xent(projections, self.temperature), **health(projections)}
