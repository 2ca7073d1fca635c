"""Write a network as a SavedModel that TensorFlow alone can load, and read its weights back."""

import hashlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from glomkeras.errors import ModelError
from glomkeras.files import read_record, staged, write_record
from glomkeras.networks.build import build_classifier, build_encoder, build_network
from glomkeras.networks.catalogue import ARCHITECTURES, DIRECTION_PREFIXES
from glomkeras.networks.convolution import Convolution
from glomkeras.networks.gan import build_generator, translate_pixels
from glomkeras.networks.layers import DyeSeparation, mirror_pad
from glomkeras.networks.weights import filled, named_weights
from glomkeras.serving.model import DIRECTIONS, METADATA, SIGNATURES, WINOGRAD_SIGNATURE, Model
from glomkeras.serving.rest import bytes_endpoint, metadata_endpoints, traced
from glomkeras.serving.translator import TranslatedModel
from glomkeras.serving.warm_up import write_warm_up
from glomkeras.write_faults import write_faults_named

_IMAGE = tf.TensorSpec([None, None, None, 3], tf.uint8, name="image")


class Contents(NamedTuple):
    """Of a SavedModel. `read_weights` gives back the weights of its networks."""

    networks: Sequence[keras.Model]
    endpoints: dict[str, Callable[..., Any]]


def write_trained(
    kind: str, trained: Sequence[keras.Model], facts: dict[str, Any], folder: Path
) -> None:
    """Write `folder` whole or not at all. `facts` go into its metadata."""
    weights = {name: it.numpy() for own in trained for name, it in named_weights(own).items()}
    facts = {"network": trained[0].name, **facts}
    contents = _contents(kind, facts, weights)
    digest = hashlib.sha256(b"".join(map(bytes, weights.values()))).hexdigest()[:16]
    with staged(folder) as stage, write_faults_named(folder.parent):
        _write(stage, contents, {"fingerprint": digest, **facts})


def write_export(model: Model, folder: Path) -> None:
    """The model again, with what a server needs: more signatures, and warm-up requests."""
    prepare = tf.identity
    if isinstance(model, TranslatedModel):
        generator = build_generator(model.translator.metadata["network"], DIRECTION_PREFIXES[1])
        prepare = partial(
            translate_pixels, filled(generator, read_weights(model.translator.folder))
        )
    contents = _contents(model.kind, model.metadata, read_weights(model.folder), prepare)
    facts = {key: it for key, it in model.metadata.items() if key not in ("weights", "tensors")}
    contents.endpoints.update(metadata_endpoints(facts))
    images = np.full((2, 128, 128, 3), 200, np.uint8)
    requests: dict[str, dict[str, Any]] = {"serving_default": {"image": images}}
    if model.kind == "segmenter":
        predict = contents.endpoints["serving_default"]
        contents.endpoints["serving_bytes"] = bytes_endpoint(predict, model.mpp, model.tiling)
        picture = tf.io.encode_png(images[0]).numpy()
        requests["serving_bytes"] = {"image_bytes": [picture], "mpp": [model.mpp]}
    with staged(folder) as stage, write_faults_named(folder.parent):
        _write(stage, contents, facts)
        write_warm_up(stage, requests)


def _contents(
    kind: str,
    facts: Mapping[str, Any],
    weights: Mapping[str, np.ndarray],
    prepare: Callable[[tf.Tensor], tf.Tensor] = tf.identity,
) -> Contents:
    """The networks are new ones, which are free of any distribution strategy."""

    def direction(generator: keras.Model) -> Callable[..., Any]:
        return traced(lambda image: {"translated": translate_pixels(generator, image)}, _IMAGE)

    name = facts["network"]
    if kind == "translator":
        generators = [filled(build_generator(name, it), weights) for it in DIRECTION_PREFIXES]
        return Contents(generators, dict(zip(DIRECTIONS, map(direction, generators), strict=True)))
    if kind == "classifier":
        network = build_classifier(build_encoder(name), len(facts["classes"]))
        trace = partial(_class_endpoint, network, facts["classes"], facts["size"])
    else:
        network = (build_encoder if kind == "encoder" else build_network)(name)
        trace = partial(endpoint, network, prepare=prepare)
    filled(network, weights)
    endpoints = {it: trace(dtype) for dtype, it in SIGNATURES.items()}
    wide = [it for it in network.layers if isinstance(it, Convolution) and it.suits_winograd]
    if kind == "segmenter" and wide:
        for layer in wide:
            layer.winograd = True
        endpoints[WINOGRAD_SIGNATURE] = trace("float32")
    return Contents([network], endpoints)


def _write(folder: Path, contents: Contents, facts: dict[str, Any]) -> None:
    variables = {name: it for own in contents.networks for name, it in named_weights(own).items()}
    archive = keras.export.ExportArchive()
    for signature, function in contents.endpoints.items():
        archive.add_endpoint(signature, function)
    archive.add_variable_collection("weights_in_order", list(variables.values()))
    archive.write_out(str(folder), verbose=False)
    layout = {"weights": list(variables), "tensors": _tensor_names(folder, contents.endpoints)}
    write_record(folder / METADATA, facts | {"glomkeras": version("glomkeras")} | layout)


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

    return _traced_in(precision, network, predict)


def _class_endpoint(
    network: keras.Model, classes: list[str], size: int, precision: str
) -> Callable[..., Any]:
    def classify(image: tf.Tensor) -> dict[str, tf.Tensor]:
        def resized() -> tf.Tensor:
            pixels = tf.image.resize(image, (size, size), antialias=True)
            return tf.saturate_cast(pixels + 0.5, tf.uint8)

        fits = tf.reduce_all(tf.shape(image)[1:3] == size)
        logits = network(tf.cond(fits, lambda: image, resized), training=False)
        label = tf.gather(list(map(os.fsencode, classes)), tf.argmax(logits, 1))
        return {"class_probability": tf.nn.softmax(logits), "label": label}

    return _traced_in(precision, network, classify)


def _traced_in(
    precision: str | None, network: keras.Model, compute: Callable[..., Any]
) -> Callable[..., Any]:
    # Every endpoint reads the same float32 weights. The dyes and the output stay in float32.
    for layer in network.layers[:-1] if precision else []:
        if not isinstance(layer, DyeSeparation):
            layer.dtype_policy = precision
    return traced(compute, _IMAGE)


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
