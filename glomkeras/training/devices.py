"""Choose the devices, and the precision that is fastest on them."""

from contextlib import suppress
from functools import cache

import tensorflow as tf

from glomkeras.machine import cores, has_native_bfloat16, native_logs_hidden
from glomkeras.training.cluster import in_cluster

_BFLOAT16_GPU = (8, 0)  # the compute capability from which it is native


@cache  # a second strategy in one process would reuse the keys of the first's collective operations
def choose_strategy() -> tf.distribute.Strategy:
    """Mirrored over all machines, GPUs or logical CPUs, whenever there are several."""
    with native_logs_hidden():
        if in_cluster():
            return tf.distribute.MultiWorkerMirroredStrategy()
        devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    if len(devices) == 1:
        return tf.distribute.get_strategy()
    return tf.distribute.MirroredStrategy([device.name for device in devices])


def on_every_machine(value: float) -> list[float]:
    """The value that each one gives here. It waits for them all."""
    if not isinstance(choose_strategy(), tf.distribute.MultiWorkerMirroredStrategy):
        return [value]
    return _gather(tf.constant([value], tf.float64)).numpy().tolist()


@tf.function(autograph=False)
def _gather(value: tf.Tensor) -> tf.Tensor:
    strategy = choose_strategy()
    return strategy.gather(strategy.run(tf.identity, (value,)), 0)


def share_cores(batch_pixels: int) -> None:
    """Small batches make small operations, which run better side by side than split up."""
    if batch_pixels < 300_000:
        with suppress(RuntimeError):  # the caller has used TensorFlow already
            tf.config.threading.set_intra_op_parallelism_threads(max(cores() // 2, 1))


def choose_precision() -> str:
    """A Keras dtype policy."""
    if gpus := tf.config.get_visible_devices("GPU"):
        details = map(tf.config.experimental.get_device_details, gpus)
        fast = all(it.get("compute_capability", (0, 0)) >= _BFLOAT16_GPU for it in details)
    else:
        fast = has_native_bfloat16()
    return "mixed_bfloat16" if fast else "float32"
