"""Take a stained image apart into its dyes, and put it together differently (Beer-Lambert)."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

HAEMATOXYLIN = (0.641, 0.712, 0.285)
PAS = (0.175, 0.972, 0.155)

_DENSITY = -np.log((np.arange(256, dtype=np.float32) + 1) / 256)


def density(image: np.ndarray) -> np.ndarray:
    """The optical density of uint8 pixels."""
    return cv2.LUT(image.reshape(1, -1), _DENSITY).reshape(image.shape)


def dye_basis(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """Rows of unit optical density: two dyes, and the residual at right angles to both."""
    dyes = np.array([first, second])
    basis = np.vstack([dyes, np.cross(*dyes)])
    return basis / np.linalg.norm(basis, axis=1, keepdims=True)


def remix(image: np.ndarray, mixing: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """uint8 RGB whose optical density is `density(image) @ mixing + offset`."""
    negated = cv2.transform(density(image), -np.column_stack([mixing.T, offset]))
    return _transmitted(negated)


def deepened(image: np.ndarray, growth: np.ndarray) -> np.ndarray:
    """uint8 RGB with each pixel's density multiplied by e to the power of its `growth`."""
    return _transmitted(-density(image) * np.exp(growth)[..., None])


def _transmitted(negated_density: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(cv2.exp(negated_density), alpha=256, beta=-1)
