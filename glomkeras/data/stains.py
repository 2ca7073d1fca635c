"""Take a stained image apart into its dyes, and put it together differently (Beer-Lambert)."""

import cv2
import numpy as np

HAEMATOXYLIN = (0.641, 0.712, 0.285)
PAS = (0.175, 0.972, 0.155)

_DENSITY = -np.log((np.arange(256, dtype=np.float32) + 1) / 256)


def dye_basis(first: tuple[float, ...], second: tuple[float, ...]) -> np.ndarray:
    """Rows of unit optical density: two dyes, and the residual at right angles to both."""
    basis = np.array([first, second, np.cross(first, second)])
    return basis / np.linalg.norm(basis, axis=1, keepdims=True)


def remix(image: np.ndarray, mixing: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """uint8 RGB whose optical density is `density(image) @ mixing + offset`."""
    density = cv2.transform(cv2.LUT(image, _DENSITY), -np.column_stack([mixing.T, offset]))
    return cv2.convertScaleAbs(cv2.exp(density), alpha=256, beta=-1)
