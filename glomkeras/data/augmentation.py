"""What happens to a patch after it is cut out: bending, and changes of stain and camera."""

import albumentations as A
import cv2
import numpy as np

from glomkeras.data.stains import HAEMATOXYLIN, PAS, dye_basis, remix
from glomkeras.recipe import Colour, Recipe

_DYES = dye_basis(HAEMATOXYLIN, PAS)
_TO_AMOUNTS = np.linalg.inv(_DYES)


class Restain(A.ImageOnlyTransform):
    """Vary the amount of each dye (Tellez et al. 2018), and sometimes its very colour."""

    def __init__(self, colour: Colour) -> None:
        super().__init__(p=1)
        self._colour = colour

    def get_params(self) -> dict[str, np.ndarray]:
        random, colour = self.random_generator, self._colour
        dyes, factors, biases = _DYES, np.ones(3), np.zeros(3)
        if random.random() < colour.probability:
            factors += random.uniform(-colour.stain_factor, colour.stain_factor, 3)
            biases += random.uniform(-colour.stain_bias, colour.stain_bias, 3)
        if random.random() < colour.random_dyes:
            invented = random.uniform(0.05, 1, (2, 3))
            dyes = np.vstack([invented / np.linalg.norm(invented, axis=1, keepdims=True), dyes[2]])
            factors *= np.exp(random.uniform(-0.7, 0.4, 3))
        return {"mixing": _TO_AMOUNTS * factors @ dyes, "offset": biases @ dyes}

    def apply(
        self, img: np.ndarray, mixing: np.ndarray, offset: np.ndarray, **_: object
    ) -> np.ndarray:
        return remix(img, mixing, offset)


class Sharpen(A.ImageOnlyTransform):
    """An unsharp mask. Scanners differ in sharpness, and rotating a patch only ever blurs it."""

    def __init__(self, most: float, p: float) -> None:
        super().__init__(p=p)
        self._most = most

    def get_params(self) -> dict[str, float]:
        return {"amount": self.random_generator.uniform(0, self._most)}

    def apply(self, img: np.ndarray, amount: float, **_: object) -> np.ndarray:
        return cv2.addWeighted(img, 1 + amount, cv2.GaussianBlur(img, (5, 5), 1), -amount, 0)


def augmentation(recipe: Recipe) -> A.Compose:
    """Call the result with `image` and `mask`. Rotation, zoom and flips are the sampler's."""
    colour = recipe.colour
    chance, noise = colour.probability, colour.noise / 255
    steps = [
        A.ElasticTransform(100, 10, border_mode=cv2.BORDER_REFLECT, p=recipe.geometry.elastic),
        Restain(colour),
        A.ColorJitter(
            colour.jitter, colour.jitter, colour.jitter, 0, p=chance * bool(colour.jitter)
        ),
        A.GaussianBlur(5, (0.1, max(colour.blur, 0.1)), p=chance * bool(colour.blur)),
        Sharpen(colour.sharpen, p=chance * bool(colour.sharpen)),
        A.GaussNoise((0, noise), p=chance * bool(noise)),
    ]
    return A.Compose([step for step in steps if step.p])


def add_glass(
    image: np.ndarray, labels: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Cover part or all of a patch with glass, which partial labels would never show."""
    side = len(image)
    rows, columns = np.ogrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    angle = random.uniform(0, 2 * np.pi)
    covered = (rows * np.sin(angle) + columns * np.cos(angle) > random.uniform(-2, 0.7))[..., None]
    glass = np.minimum(random.uniform(195, 255) + random.uniform(-8, 8, 3), 255).astype(np.uint8)
    return np.where(covered, glass, image), np.where(covered, np.array([0, 255], np.uint8), labels)
