"""Write a network as a SavedModel that TensorFlow alone can load, and read its weights back."""

import hashlib
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from glomkeras.errors import ModelError
from glomkeras.files import read_record, staged, write_record
from glomkeras.networks.build import build_encoder, build_network
from glomkeras.networks.catalogue import ARCHITECTURES
from glomkeras.networks.layers import DyeSeparation, mirror_pad
from glomkeras.networks.weights import assign_weights, named_weights
from glomkeras.serving.model import METADATA, SIGNATURES

_IMAGE = tf.TensorSpec([None, None, None, 3], tf.uint8, name="image")


def write_saved_model(
    trained: keras.Model,
    mpp: float,
    training: dict[str, Any],
    folder: Path,
    *,
    encoder: bool = False,
) -> None:
    """Write `folder` whole or not at all. `training` says how the network was trained."""
    weights = {name: variable.numpy() for name, variable in named_weights(trained).items()}
    # A copy, free of any distribution strategy.
    network = (build_encoder if encoder else build_network)(trained.name)
    assign_weights(network, weights)
    archive = keras.export.ExportArchive()
    for precision, signature in SIGNATURES.items():
        archive.add_endpoint(signature, endpoint(network, precision))
    archive.add_variable_collection("weights_in_order", list(named_weights(network).values()))
    metadata = {
        "mpp": mpp,
        "network": trained.name,
        "fingerprint": hashlib.sha256(b"".join(map(bytes, weights.values()))).hexdigest()[:16],
        "glomkeras": version("glomkeras"),
        "training": training,
        "weights": list(weights),
    }
    with staged(folder) as stage:
        archive.write_out(str(stage), verbose=False)
        write_record(stage / METADATA, metadata | {"tensors": _tensor_names(stage)})


def _tensor_names(folder: Path) -> dict[str, dict[str, str]]:
    """The C API feeds and fetches tensors by name. This saves its users from parsing protobuf."""
    (graph,) = SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs
    return {
        name: {key: it.name for key, it in [*signature.inputs.items(), *signature.outputs.items()]}
        for name in SIGNATURES.values()
        for signature in [graph.signature_def[name]]
    }


def endpoint(network: keras.Model, precision: str | None = None) -> Callable[..., Any]:
    """Trace a segmenter or an encoder for images of any size, in its own precision or another."""
    architecture = ARCHITECTURES[network.name]
    margin = architecture.margin

    def predict(image: tf.Tensor) -> dict[str, tf.Tensor]:
        size = tf.shape(image)[1:3]
        if margin:
            image = mirror_pad(image, margin, architecture.input_size(size) - size - margin)
        output = network(image, training=False)
        if output.shape.rank == 2:
            return {"embedding": output}
        return {"probability": tf.sigmoid(tf.squeeze(output, -1)[:, : size[0], : size[1]])}

    # Every endpoint reads the same float32 weights. The dyes and the output stay in float32.
    for layer in network.layers[:-1] if precision else []:
        if not isinstance(layer, DyeSeparation):
            layer.dtype_policy = precision
    function = tf.function(predict, input_signature=[_IMAGE], autograph=False)
    function.get_concrete_function()
    return function


def read_weights(folder: Path) -> dict[str, np.ndarray]:
    """A SavedModel's weights by name. Its graph is not loaded."""
    names = read_record(folder / METADATA)["weights"]
    try:
        reader = tf.train.load_checkpoint(str(folder / "variables" / "variables"))
        return {
            name: reader.get_tensor(f"weights_in_order/{index}/.ATTRIBUTES/VARIABLE_VALUE")
            for index, name in enumerate(names)
        }
    except (tf.errors.OpError, ValueError, IndexError, RuntimeError) as error:
        raise ModelError(f"The weights of {folder} are damaged.") from error
