"""Run an objective's steps under a distribution strategy."""

from collections.abc import Callable, Sequence

import keras
import numpy as np
import tensorflow as tf

from glomkeras.errors import RecipeError
from glomkeras.machine import needs_pairs
from glomkeras.objectives.objective import Batch, Logs, Objective
from glomkeras.recipes.common import Optimizer
from glomkeras.training.lars import Lars


class Stepper:
    """Gives the objective its optimiser, and feeds each replica its share of a batch.

    `Model.fit` is not used: it cannot end on a clock, and it fails under a multi-worker strategy.
    The objective must have been made in the strategy's scope.
    """

    def __init__(
        self, objective: Objective, settings: Optimizer, strategy: tf.distribute.Strategy
    ) -> None:
        self.objective, self.settings, self._strategy = objective, settings, strategy
        with strategy.scope():
            optimizer = _optimizer(settings, objective.adam_momentum)
            optimizer.build(objective.learnt)
            objective.compile(optimizer, jit_compile=False)
        self.variables = [*objective.weights, *optimizer.variables]

        def train(batch: Batch, rate: tf.Tensor, progress: tf.Tensor) -> Logs:
            optimizer.learning_rate.assign(rate)
            objective.progress.assign(progress)
            return self._run(objective.train_step, batch)

        self._train = tf.function(train, autograph=False)
        self._test = tf.function(
            lambda batch: self._run(objective.test_step, batch), autograph=False
        )

    def train(
        self, batch: Sequence[np.ndarray], rate: float, progress: float = 0
    ) -> dict[str, float]:
        logs = self._train(
            self._tensors(batch), *(tf.constant(it, tf.float32) for it in (rate, progress))
        )
        return {name: float(value) for name, value in logs.items()}

    def test(self, batch: Sequence[np.ndarray]) -> dict[str, float]:
        return {name: float(value) for name, value in self._test(self._tensors(batch)).items()}

    def _tensors(self, batch: Sequence[np.ndarray]) -> Batch:
        replicas = self._strategy.num_replicas_in_sync
        if len(batch[0]) % replicas:
            raise RecipeError(
                f"patches.batch is {len(batch[0])}, which {replicas} devices cannot share evenly."
            )
        copies = 2 if len(batch[0]) == 1 and needs_pairs() else 1  # the losses are means
        return tuple(tf.constant(part.repeat(copies, 0)) for part in batch)

    def _run(self, step: Callable[[Batch], Logs], batch: Batch) -> Logs:
        shares = self._strategy.experimental_distribute_values_from_function(
            lambda replica: tuple(
                tf.split(part, replica.num_replicas_in_sync)[replica.replica_id_in_sync_group]
                for part in batch
            )
        )
        logs = self._strategy.run(step, (shares,))
        return {name: self._strategy.reduce("mean", it, axis=None) for name, it in logs.items()}


def _optimizer(settings: Optimizer, adam_momentum: float) -> keras.optimizers.Optimizer:
    if settings.name == "lars":
        return Lars(kernel_decay=settings.weight_decay)
    adam = keras.optimizers.Adam(beta_1=adam_momentum, weight_decay=settings.weight_decay or None)
    adam.exclude_from_weight_decay(var_names=["bias", "scale"])
    return adam
