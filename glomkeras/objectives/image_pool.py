"""The history of generated images that a discriminator learns from (Shrivastava et al. 2017)."""

import keras
import tensorflow as tf


class ImagePool(keras.layers.Layer):
    """Gives back each image or, once the pool is full, half of the time an older one in its place.

    Its content and its random draws are weights, so a resumed run goes on as it would have. Each
    replica has a pool of its own.
    """

    def __init__(self, capacity: int, side: int) -> None:
        super().__init__()
        options = {"trainable": False, "autocast": False}
        self.images = self.add_weight((capacity, side, side, 3), "zeros", "float16", **options)
        self.seen = self.add_weight((), "zeros", "int64", **options)
        self.built = True

    def call(self, fresh: tf.Tensor) -> tf.Tensor:
        count, capacity = fresh.shape[0], self.images.shape[0]
        pool, seen = tf.convert_to_tensor(self.images), tf.convert_to_tensor(self.seen)
        draws = tf.random.stateless_uniform((count + capacity,), tf.stack([seen, 0]))
        place = tf.range(count, dtype=tf.int64)
        turn = seen + place
        # No two images get one slot, because their writes would race.
        shuffled = tf.cast(tf.argsort(draws[count:]), tf.int64)
        slot = tf.where(turn < capacity, turn, tf.gather(shuffled, place % capacity))
        swapped = (seen >= capacity) & (place < capacity) & (draws[:count] < 0.5)
        older = tf.cast(tf.gather(pool, slot), fresh.dtype)
        stored = (turn < capacity) | swapped
        self.images.assign(
            tf.tensor_scatter_nd_update(
                pool, slot[stored][:, None], tf.cast(fresh[stored], pool.dtype)
            )
        )
        self.seen.assign(seen + count)
        return tf.where(swapped[:, None, None, None], older, fresh)
