"""What happens to a patch after it is cut out: bending, and changes of stain and camera."""

import albumentations as A
import cv2
import numpy as np

from glomkeras.data.stains import HAEMATOXYLIN, PAS, deepened, density, dye_basis, remix
from glomkeras.recipes.segmenter import Colour, SegmenterRecipe

_COLOUR_NOISE = 4e-4  # a variance of density, so that a flat patch is not blown up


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


class Reweigh(A.ImageOnlyTransform):
    """Make each kind of tissue darker or paler by its colour, as a stain does that marks others.

    The factor on a pixel's density is a random, smooth function of its colour. Glass has no
    density, so it stays.
    """

    def get_params(self) -> dict[str, np.ndarray]:
        normal = self.random_generator.normal
        return {"inner": normal(0, [0.6] * 3 + [0.5], (3, 4)), "outer": normal(0, 0.35, (1, 3))}

    def apply(
        self, img: np.ndarray, inner: np.ndarray, outer: np.ndarray, **_: object
    ) -> np.ndarray:
        colours = cv2.GaussianBlur(density(img), (3, 3), 0.7)
        centred = colours - colours.mean((0, 1))
        variances, axes = np.linalg.eigh(np.cov(centred.reshape(-1, 3).T))
        whitened = cv2.transform(centred, (axes / np.sqrt(variances + _COLOUR_NOISE)).T)
        return deepened(img, cv2.transform(np.tanh(cv2.transform(whitened, inner)), outer))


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
    steps: list[A.BasicTransform] = [
        Reweigh(p=colour.reweighing or 0),
        Restain(dyes, colour.stain_factor, colour.stain_bias, chance, colour.random_dyes),
        A.ColorJitter(
            colour.jitter, colour.jitter, colour.jitter, 0, p=chance * bool(colour.jitter)
        ),
        A.GaussianBlur(5, (0.1, max(colour.blur, 0.1)), p=chance * bool(colour.blur)),
        Sharpen(colour.sharpen, p=chance * bool(colour.sharpen)),
        A.GaussNoise((0, noise), p=chance * bool(noise)),
        A.RandomGamma((60, 220), p=colour.exposure or 0),
        A.MultiplicativeNoise((0.3, 1), p=colour.exposure or 0),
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


def scar(image: np.ndarray, labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Make a patch's glomeruli look diseased: with their lumina filled, and darker or paler."""
    inside = cv2.GaussianBlur(np.minimum(labels[..., 0], labels[..., 1]), (0, 0), 1.5)
    weight = inside / np.float32(255)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (int(random.choice([3, 5, 7])),) * 2)
    filled, share = cv2.morphologyEx(image, cv2.MORPH_OPEN, disc), weight * random.uniform(0.2, 1)
    blended = cv2.blendLinear(filled, image, share, 1 - share)
    return deepened(blended, weight * random.uniform(-0.4, 0.6))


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
