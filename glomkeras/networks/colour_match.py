"""The linear map from one stain's colours to another's, which a compact translator starts from."""

import keras
import numpy as np

from glomkeras.networks.catalogue import TRANSLATORS
from glomkeras.networks.gan import signed
from glomkeras.networks.glass import glass_share

_NOISE = (3 / 127.5) ** 2  # a variance, so that a colour which hardly varies is not blown up


def match_colours(layer: keras.layers.Conv2D, patches: np.ndarray, wanted: np.ndarray) -> None:
    """Make a 1 × 1 convolution give the tissue of `patches` the mean and covariance of `wanted`.

    Of all such maps, this one moves colours least (Pitié & Kokaram 2007). Its matrix is positive
    definite, so it cannot turn light into dark, and the map back is its exact inverse.
    """
    (mean, covariance), (wanted_mean, wanted_covariance) = map(_tissue_moments, (patches, wanted))
    root, inverse_root = _power(covariance, 0.5), _power(covariance, -0.5)
    matrix = inverse_root @ _power(root @ wanted_covariance @ root, 0.5) @ inverse_root
    layer.set_weights([matrix[None, None], wanted_mean - mean @ matrix])


def _tissue_moments(patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    cell = TRANSLATORS["compact-gan"].glass_cell
    is_glass = glass_share(patches.astype(np.float32), cell).numpy().ravel() > 0
    colours, weights = signed(patches).numpy().reshape(-1, 3), np.where(is_glass, 1e-9, 1)
    covariance = np.cov(colours.T, aweights=weights) + _NOISE * np.eye(3)
    return np.average(colours, 0, weights), covariance


def _power(symmetric: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(symmetric)
    return vectors * values**exponent @ vectors.T
