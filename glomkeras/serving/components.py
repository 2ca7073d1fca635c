"""Fill holes and drop small or faint objects, as `segment` does, inside a TensorFlow graph.

TensorFlow has no connected components. They are found here among the runs of equal pixels in each
row, which are few.
"""

import tensorflow as tf

from glomkeras.serving.rules import LEAST_CONFIDENCE


def tidied(probability: tf.Tensor, smallest: float) -> tf.Tensor:
    """`[height, width]`, with 1 in the holes and 0 in the objects that are dropped.

    `smallest` is an area in pixels.
    """
    width = tf.shape(probability)[1] + 2
    flat = tf.reshape(tf.pad(probability, [[1, 1], [1, 1]]), [-1])  # all the outside is connected
    above, size = flat > 0.5, tf.size(flat)
    changes = tf.cast(tf.where(above[1:] != above[:-1])[:, 0], tf.int32) + 1
    starts = tf.sort(tf.concat([tf.range(0, size, width), changes], 0))
    runs, count = tf.range(tf.size(starts)), tf.size(starts)
    is_object = tf.gather(above, starts)
    lengths = tf.concat([starts[1:], [size]], 0) - starts

    # Of two runs that lie over each other, one has its start beside the other.
    own = tf.tile(runs, [2])
    beside = tf.concat([starts - width, starts + width], 0)
    other = tf.searchsorted(starts, tf.clip_by_value(beside, 0, size - 1), "right") - 1
    own, other = tf.concat([own, runs[1:]], 0), tf.concat([other, runs[:-1]], 0)

    def joined_by(kinds: tf.Tensor, groups: tf.Tensor) -> tf.Tensor:
        alike = tf.gather(kinds, own) == tf.gather(kinds, other)
        return _joined(groups, own, tf.where(alike, other, own))

    groups = joined_by(is_object, runs)
    is_hole = ~is_object & (groups != 0)
    groups = joined_by(is_object | is_hole, groups)

    def summed(values: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.math.unsorted_segment_sum(values, groups, count), groups)

    def pixels_of(chosen: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The run and the place of each pixel in the chosen runs."""
        chosen_lengths = tf.where(chosen, lengths, 0)
        ends = tf.cumsum(chosen_lengths)
        numbers = tf.range(ends[-1])
        run = tf.searchsorted(ends, numbers, "right")
        return run, numbers + tf.gather(starts + chosen_lengths - ends, run)

    run, place = pixels_of(is_object)
    weight = summed(tf.math.unsorted_segment_sum(tf.gather(flat, place), run, count))
    areas = tf.cast(lengths, tf.float32)
    is_sure = weight >= LEAST_CONFIDENCE * summed(tf.where(is_object, areas, 0))
    is_kept = is_sure & (summed(areas) >= smallest)
    run, place = pixels_of(is_hole | (is_object & ~is_kept))
    values = tf.cast(tf.gather(is_kept, run), tf.float32)
    mended = tf.tensor_scatter_nd_update(flat, place[:, None], values)
    return tf.reshape(mended, [-1, width])[1:-1, 1:-1]


def _joined(groups: tf.Tensor, first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """Merge the groups of each pair of runs. A group is named by its lowest run."""

    def apart(groups: tf.Tensor) -> tf.Tensor:
        return tf.reduce_any(tf.gather(groups, first) != tf.gather(groups, second))

    def merged(groups: tf.Tensor) -> list[tf.Tensor]:
        ones, others = tf.gather(groups, first), tf.gather(groups, second)
        higher, lower = tf.maximum(ones, others), tf.minimum(ones, others)
        return tf.while_loop(
            lambda it: tf.reduce_any(tf.gather(it, it) != it),
            lambda it: [tf.gather(it, it)],
            [tf.tensor_scatter_nd_min(groups, higher[:, None], lower)],
        )

    return tf.while_loop(apart, merged, [groups])[0]
