"""Measures of two views' embeddings.

Each takes `[2 × batch, channels]`: this replica's first views, then its second ones.
"""

import tensorflow as tf

from glomkeras.objectives.objective import Logs, batch_mean

_MATCHING_TEMPERATURE = 0.1


def nt_xent(embeddings: tf.Tensor, temperature: float) -> tf.Tensor:
    """The cross-entropy of picking each view's partner from all other views, on all replicas."""
    replica = tf.distribute.get_replica_context()
    here = tf.math.l2_normalize(embeddings, 1)
    everywhere = replica.all_gather(here, 0) if replica.num_replicas_in_sync > 1 else here
    count = here.shape[0]
    own = tf.range(count) + count * tf.cast(replica.replica_id_in_sync_group, tf.int32)
    similarity = tf.matmul(here, everywhere, transpose_b=True) / temperature
    logits = similarity - 1e9 * tf.one_hot(own, count * replica.num_replicas_in_sync)
    return batch_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(_partners(own), logits))


def prediction_error(predictions: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    """The mean squared distance, at unit length, from each prediction to its partner's target."""
    targets = tf.stop_gradient(tf.math.l2_normalize(_partners(targets), 1))
    return batch_mean(tf.reduce_sum(tf.square(tf.math.l2_normalize(predictions, 1) - targets), 1))


def health(embeddings: tf.Tensor) -> Logs:
    """Measures that compare across methods and over time, which a moving target's loss does not.

    `spread` is the distance of the unit embeddings from their mean: 1 at most, and 0 if every
    view gets the same one. `matching` is `nt_xent`.
    """
    unit = tf.math.l2_normalize(tf.stop_gradient(embeddings), 1)
    mean = tf.distribute.get_replica_context().all_reduce("mean", tf.reduce_mean(unit, 0))
    return {
        "matching": nt_xent(unit, _MATCHING_TEMPERATURE),
        "spread": tf.sqrt(batch_mean(tf.reduce_sum(tf.square(unit - mean), 1))),
    }


def _partners(views: tf.Tensor) -> tf.Tensor:
    return tf.concat(tf.split(views, 2)[::-1], 0)
