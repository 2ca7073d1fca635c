"""Move weights in and out of a network, and fit its input layers to the data."""

from collections.abc import Callable, Mapping

import keras
import numpy as np

from glomkeras.errors import ModelError
from glomkeras.networks.layers import DyeSeparation, FixedStandardisation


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


def filled(network: keras.Model, weights: Mapping[str, np.ndarray]) -> keras.Model:
    """The network, with every one of its weights taken from `weights`, which may hold more."""
    assign_weights(network, {name: weights[name] for name in named_weights(network)})
    return network


def adapt_input(
    network: keras.Model, sample: Callable[[], np.ndarray], unmixing: np.ndarray | None
) -> None:
    """Set the layers that come before any learnt one. `sample` gives unaugmented uint8 patches."""
    layers = {type(layer): layer for layer in network.layers}
    separation = layers.get(DyeSeparation)
    if separation:
        separation.unmixing.assign(unmixing)
    if FixedStandardisation in layers:
        layers[FixedStandardisation].adapt(separation(sample()) if separation else sample())
