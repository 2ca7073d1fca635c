"""Make a network by name, and move weights in and out of it."""

from collections.abc import Mapping

import keras
import numpy as np

from glomkeras.errors import ModelError
from glomkeras.networks.compact import compact
from glomkeras.networks.unet import unet

_BUILDERS = {"compact": compact, "unet": unet}


def build_network(name: str, precision: str = "float32") -> keras.Model:
    """A network with random weights. `precision` is a Keras dtype policy."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(precision)
    try:
        return _BUILDERS[name]()
    finally:
        keras.config.set_dtype_policy(before)


def named_weights(network: keras.Model) -> dict[str, keras.Variable]:
    """Weights by `layer/weight`. Stored models rely on these names."""
    return {f"{layer.name}/{it.name}": it for layer in network.layers for it in layer.weights}


def assign_weights(network: keras.Model, weights: Mapping[str, np.ndarray]) -> None:
    """Load every one of `weights`, or fail. The network's other weights stay as they are."""
    variables = named_weights(network)
    for name, value in weights.items():
        if name not in variables or tuple(variables[name].shape) != value.shape:
            raise ModelError(f"The weight {name} does not fit the {network.name} network.")
        variables[name].assign(value)
