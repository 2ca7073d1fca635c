"""Choose the devices, and the precision that is fastest on them."""

from contextlib import suppress
from functools import cache

import tensorflow as tf

from glomkeras.machine import cores, has_native_bfloat16, native_logs_hidden


@cache  # a second strategy in one process would reuse the keys of the first's collective operations
def choose_strategy() -> tf.distribute.Strategy:
    """Mirrored over all GPUs, or over all logical CPUs, whenever there are several."""
    with native_logs_hidden():
        devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    if len(devices) == 1:
        return tf.distribute.get_strategy()
    return tf.distribute.MirroredStrategy([device.name for device in devices])


def share_cores(batch_pixels: int) -> None:
    """Small batches make small operations, which run better side by side than split up."""
    if batch_pixels < 300_000:
        with suppress(RuntimeError):  # the caller has used TensorFlow already
            tf.config.threading.set_intra_op_parallelism_threads(max(cores() // 2, 1))


def choose_precision() -> str:
    """A Keras dtype policy."""
    on_cpu = not tf.config.list_logical_devices("GPU")
    return "mixed_bfloat16" if on_cpu and has_native_bfloat16() else "float32"
