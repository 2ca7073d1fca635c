"""CycleGAN (Zhu et al. 2017): translate between two stains, from unpaired patches."""

from typing import Any

import keras
import tensorflow as tf

from glomkeras.networks.gan import signed
from glomkeras.objectives.image_pool import ImagePool
from glomkeras.objectives.objective import Batch, Logs, Objective

_WINDOW = 8  # pixels
_NOISE = (4 / 127.5) ** 2  # a variance, below which a window counts as flat


def structure(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """The mean correlation of two batches' brightness, in small windows. Pixels are -1 to 1.

    It is 1 if only colours differ, near 0 if structures have moved, and negative if light and dark
    have changed places.
    """

    def local(plane: tf.Tensor) -> tf.Tensor:
        return tf.nn.avg_pool2d(plane, _WINDOW, _WINDOW // 2, "VALID")

    def covariance(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
        return local(a * b) - local(a) * local(b) + _NOISE

    a, b = (tf.reduce_mean(it, -1, keepdims=True) for it in (first, second))
    return tf.reduce_mean(covariance(a, b) * tf.math.rsqrt(covariance(a, a) * covariance(b, b)))


@keras.saving.register_keras_serializable("glomkeras")
class CycleGan(Objective):
    """Batches are uint8 patches of the source stain, and as many of the target stain.

    The losses are sums over both directions.

    Args:
        forward, backward: the generators to the target stain and to the source stain.
        late_factor: scales the cycle and identity weights in the second half of the run.
        pool, side: how many generated patches each discriminator remembers, and their size.
    """

    adam_momentum = 0.5

    def __init__(
        self,
        forward: keras.Model,
        backward: keras.Model,
        source_discriminator: keras.Model,
        target_discriminator: keras.Model,
        cycle_weight: float,
        identity_weight: float,
        structure_weight: float,
        late_factor: float,
        pool: int,
        side: int,
        **model_options: Any,
    ) -> None:
        super().__init__(**model_options)
        self.forward, self.backward = forward, backward
        self.source_discriminator = source_discriminator
        self.target_discriminator = target_discriminator
        self.cycle_weight, self.identity_weight = cycle_weight, identity_weight
        self.structure_weight, self.late_factor = structure_weight, late_factor
        self.pool, self.side = pool, side
        self.pools = [ImagePool(pool, side) for _ in range(2)]
        self.built = True

    def call(self, images: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.forward(images, training=training)

    def train_step(self, batch: Batch) -> Logs:
        source, target = self.source_discriminator, self.target_discriminator
        players = {
            "loss": self.forward.trainable_variables + self.backward.trainable_variables,
            "discriminator_loss": source.trainable_variables + target.trainable_variables,
        }
        return self.descend(batch, players)

    def measure(self, batch: Batch, *, training: bool) -> Logs:
        source, target = map(signed, batch)
        pools = self.pools if training else [tf.identity] * 2
        there = _one_way(
            source, target, self.forward, self.backward, self.target_discriminator, pools[0]
        )
        back = _one_way(
            target, source, self.backward, self.forward, self.source_discriminator, pools[1]
        )
        logs = {name: there[name] + back[name] for name in there}
        consistency = self.cycle_weight * logs["cycle"] + self.identity_weight * logs["identity"]
        loss = (
            logs["adversarial"]
            + tf.where(self.progress < 0.5, 1.0, self.late_factor) * consistency
            + self.structure_weight * logs["lost_structure"]
        )
        return {"loss": loss, **logs}


def _one_way(
    real: tf.Tensor,
    wanted: tf.Tensor,
    generator: keras.Model,
    inverse: keras.Model,
    discriminator: keras.Model,
    pool: Any,
) -> Logs:
    """The losses of making `real` look like `wanted`."""

    def on_both(network: keras.Model, images: tf.Tensor) -> list[tf.Tensor]:
        # Always as in training, since fixed statistics are only set when they are needed.
        return tf.split(network(tf.concat([images, wanted], 0), training=True), 2)

    fake, unchanged = on_both(generator, real)
    fake_scores, real_scores = on_both(discriminator, pool(tf.stop_gradient(fake)))
    return {
        "adversarial": tf.reduce_mean(tf.square(discriminator(fake, training=True) - 1)),
        "cycle": tf.reduce_mean(tf.abs(inverse(fake, training=True) - real)),
        "identity": tf.reduce_mean(tf.abs(unchanged - wanted)),
        "lost_structure": 1 - structure(real, fake),
        "discriminator_loss": tf.reduce_mean(tf.square(real_scores - 1) + tf.square(fake_scores))
        / 2,
    }
