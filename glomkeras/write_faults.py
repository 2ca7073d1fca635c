"""TensorFlow has its own kinds of error for a full disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import tensorflow as tf

from glomkeras.errors import OutputError


@contextmanager
def write_faults_named(folder: Path) -> Iterator[None]:
    try:
        yield
    except tf.errors.OpError as error:
        reason = error.message.rpartition("; ")[2].partition("[[")[0].partition("[Op:")[0]
        raise OutputError(f"{folder} cannot be written to: {reason.strip()}") from error
