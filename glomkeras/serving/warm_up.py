"""The requests that TF Serving runs before it takes a model's first real one.

They are `PredictionLog` messages. Their few fields are written here, which spares users the
package that defines them; the tests read them back with it.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf.wrappers_pb2 import BytesValue

WARM_UP = Path("assets.extra", "tf_serving_warmup_requests")


def write_warm_up(folder: Path, requests: Mapping[str, Mapping[str, Any]]) -> None:
    """`requests` are the inputs of each signature."""
    with tf.io.TFRecordWriter(str(folder / WARM_UP)) as writer:
        for signature, inputs in requests.items():
            request = _field(1, _field(3, signature.encode()))  # model_spec.signature_name
            for name, value in inputs.items():
                tensor = tf.make_tensor_proto(value).SerializeToString()
                request += _field(2, _field(1, name.encode()) + _field(2, tensor))  # inputs
            writer.write(_field(6, _field(1, request)))  # predict_log.request


def _field(number: int, content: bytes) -> bytes:
    """A message or a string in a numbered field: protobuf's field 1, with its tag changed."""
    return bytes([number << 3 | 2]) + BytesValue(value=content).SerializeToString()[1:]
