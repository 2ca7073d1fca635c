"""What happens to a patch after it is cut out: bending, and changes of stain and camera."""

import albumentations as A
import cv2
import numpy as np

from glomkeras.data.stains import HAEMATOXYLIN, PAS, dye_basis, remix
from glomkeras.recipes.segmenter import Colour, SegmenterRecipe


class Restain(A.ImageOnlyTransform):
    """Vary the amount of each dye (Tellez et al. 2018), and sometimes its very colour.

    With `probability`, each amount is scaled by 1 ± `factor` and shifted by ± `bias`.
    """

    def __init__(
        self,
        basis: np.ndarray,
        factor: float,
        bias: float,
        probability: float = 1,
        random_dyes: float = 0,
    ) -> None:
        super().__init__(p=1)
        self._basis, self._to_amounts = basis, np.linalg.inv(basis)
        self._factor, self._bias = factor, bias
        self._probability, self._random_dyes = probability, random_dyes

    def get_params(self) -> dict[str, np.ndarray]:
        random = self.random_generator
        dyes, factors, biases = self._basis, np.ones(3), np.zeros(3)
        if random.random() < self._probability:
            factors += random.uniform(-self._factor, self._factor, 3)
            biases += random.uniform(-self._bias, self._bias, 3)
        if random.random() < self._random_dyes:
            invented = random.uniform(0.05, 1, (2, 3))
            dyes = np.vstack([invented / np.linalg.norm(invented, axis=1, keepdims=True), dyes[2]])
            factors *= np.exp(random.uniform(-0.7, 0.4, 3))
        return {"mixing": self._to_amounts * factors @ dyes, "offset": biases @ dyes}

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


def augmentation(recipe: SegmenterRecipe) -> A.Compose:
    """Call the result with `image` and `mask`. Rotation, zoom and flips are the sampler's."""
    bend = A.ElasticTransform(100, 10, border_mode=cv2.BORDER_REFLECT, p=recipe.geometry.elastic)
    return A.Compose([*[bend] * bool(bend.p), *colour_changes(recipe.colour)])


def colour_changes(colour: Colour) -> list[A.BasicTransform]:
    dyes, chance, noise = dye_basis(HAEMATOXYLIN, PAS), colour.probability, colour.noise / 255
    steps = [
        Restain(dyes, colour.stain_factor, colour.stain_bias, chance, colour.random_dyes),
        A.ColorJitter(
            colour.jitter, colour.jitter, colour.jitter, 0, p=chance * bool(colour.jitter)
        ),
        A.GaussianBlur(5, (0.1, max(colour.blur, 0.1)), p=chance * bool(colour.blur)),
        Sharpen(colour.sharpen, p=chance * bool(colour.sharpen)),
        A.GaussNoise((0, noise), p=chance * bool(noise)),
    ]
    return [step for step in steps if step.p]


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


def paste(
    source: tuple[np.ndarray, np.ndarray], ground: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Lay the glomeruli of one (image, labels) patch over another, with a soft edge."""
    glomeruli = np.minimum(source[1][..., 0], source[1][..., 1])
    weight = cv2.GaussianBlur(cv2.dilate(glomeruli, np.ones((5, 5), np.uint8)), (7, 7), 1.5)
    image = cv2.blendLinear(
        source[0], ground[0], weight / np.float32(255), (255 - weight) / np.float32(255)
    )
    return image, np.where(weight[..., None] > 127, source[1], ground[1])
