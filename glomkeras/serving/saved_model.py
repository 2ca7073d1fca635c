"""Write a network as a SavedModel that TensorFlow alone can load, and read its weights back."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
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
from glomkeras.networks.catalogue import ARCHITECTURES, DIRECTION_PREFIXES
from glomkeras.networks.gan import build_generator, translate_pixels
from glomkeras.networks.layers import DyeSeparation, mirror_pad
from glomkeras.networks.weights import filled, named_weights
from glomkeras.serving.model import DIRECTIONS, METADATA, SIGNATURES
from glomkeras.serving.translator import TranslatedModel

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
    # A new network is free of any distribution strategy, so it can be stored.
    network = filled((build_encoder if encoder else build_network)(trained.name), _values(trained))
    endpoints = {name: endpoint(network, precision) for precision, name in SIGNATURES.items()}
    _write(folder, [network], endpoints, {"mpp": mpp, "training": training})


def write_translator(
    trained: Sequence[keras.Model],
    mpp: float,
    facts: dict[str, Any],
    training: dict[str, Any],
    folder: Path,
) -> None:
    """As `write_saved_model`, for the generators to the target stain and back."""

    def direction(generator: keras.Model) -> Callable[..., Any]:
        return _traced(lambda image: {"translated": translate_pixels(generator, image)})

    generators = [
        filled(build_generator(it.name, prefix), _values(it))
        for it, prefix in zip(trained, DIRECTION_PREFIXES, strict=True)
    ]
    endpoints = dict(zip(DIRECTIONS, map(direction, generators), strict=True))
    _write(folder, generators, endpoints, {"mpp": mpp, **facts, "training": training})


def write_translated(model: TranslatedModel, folder: Path) -> None:
    """One SavedModel, with a segmenter's signatures, that translates each image first."""
    network = filled(build_network(model.metadata["network"]), read_weights(model.folder))
    generator = build_generator(model.translator.metadata["network"], DIRECTION_PREFIXES[1])
    filled(generator, read_weights(model.translator.folder))
    endpoints = {
        name: endpoint(network, precision, partial(translate_pixels, generator))
        for precision, name in SIGNATURES.items()
    }
    _write(folder, [network], endpoints, model.metadata)


def _values(network: keras.Model) -> dict[str, np.ndarray]:
    return {name: variable.numpy() for name, variable in named_weights(network).items()}


def _write(
    folder: Path,
    networks: Sequence[keras.Model],
    endpoints: Mapping[str, Callable[..., Any]],
    facts: dict[str, Any],
) -> None:
    """`read_weights` gives back the weights of `networks`."""
    variables = {name: it for network in networks for name, it in named_weights(network).items()}
    archive = keras.export.ExportArchive()
    for signature, function in endpoints.items():
        archive.add_endpoint(signature, function)
    archive.add_variable_collection("weights_in_order", list(variables.values()))
    digest = hashlib.sha256(b"".join(bytes(it.numpy()) for it in variables.values()))
    metadata = {"network": networks[0].name, "fingerprint": digest.hexdigest()[:16], **facts}
    metadata |= {"glomkeras": version("glomkeras"), "weights": list(variables)}
    with staged(folder) as stage:
        archive.write_out(str(stage), verbose=False)
        write_record(stage / METADATA, metadata | {"tensors": _tensor_names(stage, endpoints)})


def _tensor_names(folder: Path, signatures: Iterable[str]) -> dict[str, dict[str, str]]:
    """The C API feeds and fetches tensors by name. This saves its users from parsing protobuf."""
    (graph,) = SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs
    return {
        name: {key: it.name for key, it in [*signature.inputs.items(), *signature.outputs.items()]}
        for name in signatures
        for signature in [graph.signature_def[name]]
    }


def endpoint(
    network: keras.Model,
    precision: str | None = None,
    prepare: Callable[[tf.Tensor], tf.Tensor] = tf.identity,
) -> Callable[..., Any]:
    """Trace a segmenter or an encoder for images of any size, in its own precision or another."""
    architecture = ARCHITECTURES[network.name]
    margin = architecture.margin

    def predict(image: tf.Tensor) -> dict[str, tf.Tensor]:
        size, image = tf.shape(image)[1:3], prepare(image)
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
    return _traced(predict)


def _traced(compute: Callable[[tf.Tensor], dict[str, tf.Tensor]]) -> Callable[..., Any]:
    function = tf.function(compute, input_signature=[_IMAGE], autograph=False)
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
