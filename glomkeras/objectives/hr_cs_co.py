"""HR-CS-CO's second stage (Nisar & Lampert 2024): Siamese learning, held by frozen decoders."""

from typing import Any

import keras
import tensorflow as tf

from glomkeras.networks.catalogue import ARCHITECTURES
from glomkeras.objectives.cross_stain import cross_stain_error
from glomkeras.objectives.objective import Batch, Logs, Objective
from glomkeras.objectives.siamese import health, prediction_error


@keras.saving.register_keras_serializable("glomkeras")
class HrCsCo(Objective):
    """Batches are two uint8 views of each patch. Both go through the same weights."""

    def __init__(
        self,
        encoders: keras.Model,
        decoders: keras.Model,
        projector: keras.Model,
        predictor: keras.Model,
        contrastive_weight: float,
        **model_options: Any,
    ) -> None:
        super().__init__(**model_options)
        self.encoders, self.decoders = encoders, decoders
        self.projector, self.predictor = projector, predictor
        self.contrastive_weight = contrastive_weight
        self.built = True

    @property
    def learnt(self) -> list[keras.Variable]:
        parts = (self.encoders, self.projector, self.predictor)
        return [variable for part in parts for variable in part.trainable_variables]

    def call(self, images: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.encoders(images, training=training)[0]

    def train_step(self, batch: Batch) -> Logs:
        return self.descend(batch)

    def measure(self, batch: Batch, *, training: bool) -> Logs:
        embeddings, *planes = self.encoders(tf.concat(batch, 0), training=training)
        projections = self.projector(embeddings, training=training)
        contrastive = prediction_error(self.predictor(projections, training=training), projections)
        # The decoders stay in one branch only: the first views.
        dyes, *features = (it[: batch[0].shape[0]] for it in planes)
        logits = self.decoders([dyes, *features], training=False)
        cross_stain = cross_stain_error(logits, dyes, ARCHITECTURES[self.encoders.name].margin)
        return {
            "loss": cross_stain + self.contrastive_weight * contrastive,
            "cross_stain": cross_stain,
            "contrastive": contrastive,
            **health(projections),
        }
