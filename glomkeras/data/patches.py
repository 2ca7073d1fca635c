"""Batches of labelled patches, cut straight from the slides."""

import math
from collections.abc import Callable, Sequence
from functools import cache

import cv2
import numpy as np
import shapely

from glomkeras.data.augmentation import add_glass, augmentation, paste, scar
from glomkeras.data.canvas import Canvas
from glomkeras.data.dataset import Case
from glomkeras.networks.catalogue import ARCHITECTURES
from glomkeras.recipes.segmenter import SegmenterRecipe
from glomkeras.slides.box import Box
from glomkeras.slides.tissue import MOST_PLACES, tissue_places

Translate = Callable[[np.ndarray, Sequence[str], np.random.Generator], np.ndarray]


class PatchSampler:
    """Batch number `n` depends only on the seed and `n`, so a resumed run sees the same data.

    A share of the patches is centred near a glomerulus, and the rest anywhere on known tissue.
    Use a sampler from one thread at a time.

    Args:
        translate: is given a batch and its patches' stains, before their colours are augmented.
    """

    def __init__(
        self,
        cases: Sequence[Case],
        canvas: Canvas,
        recipe: SegmenterRecipe,
        seed: int,
        *,
        augment: bool,
        translate: Translate | None = None,
    ) -> None:
        self._cases, self._recipe, self._seed = cases, recipe, seed
        self._canvas, self._labels = canvas, canvas.labels(cases)
        self._augment = augmentation(recipe) if augment else None
        self._translate = translate
        self._places = cache(self._find_places)
        labels = [case.labels for case in cases if case.labels]
        self._glomeruli = [(it, area) for it in cases if it.labels for area in it.labels.glomeruli]
        known_um2 = [
            case.mpp**2
            * (math.prod(case.size) if it.regions is None else sum(shapely.area(it.regions)))
            for case, it in zip(cases, labels, strict=True)
        ]
        # The root keeps one large slide from drowning out the small ones.
        weights = np.sqrt(known_um2) + 1e-9
        self._tissue_odds = weights / weights.sum()

    def batch(self, number: int, count: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """uint8 images `[count, size, size, 3]`, and (target, known) at the network's output."""
        settings = self._recipe.patches
        count = count or settings.batch
        random = np.random.default_rng([self._seed, number])
        if self._augment:
            self._augment.set_random_seed(int(random.integers(2**31)))
        on_glomeruli = int(count * settings.glomerulus_share + random.random())
        patches = [self._patch(i < on_glomeruli, random) for i in range(count)]
        stains, *planes = zip(*patches, strict=True)
        images, labels = map(np.stack, planes)
        if self._translate:
            images = self._translate(images, stains, random)
        if self._augment:
            for image, known in zip(images, labels, strict=True):
                changed = self._augment(image=image, mask=known)
                image[:], known[:] = changed["image"], changed["mask"]
        margin = ARCHITECTURES[self._recipe.network].margin
        inner = slice(margin, settings.size - margin)
        return images, labels[:, inner, inner]

    def _patch(
        self, on_glomerulus: bool, random: np.random.Generator
    ) -> tuple[str, np.ndarray, np.ndarray]:
        """Its stain, pixels and labels."""
        case, centre = self._place(on_glomerulus, random)
        image, labels = self._cut(case, centre, random)
        if not self._augment:
            return case.row.stain, image, labels
        if on_glomerulus and random.random() < self._recipe.patches.paste_share:
            image, labels = paste((image, labels), self._cut(*self._place(False, random), random))
        if (share := self._recipe.patches.scar_share) and random.random() < share:
            image = scar(image, labels, random)
        if random.random() < self._recipe.patches.glass_share:
            image, labels = add_glass(image, labels, random)
        return case.row.stain, image, labels

    def _place(self, on_glomerulus: bool, random: np.random.Generator) -> tuple[Case, np.ndarray]:
        """A case, and a point on it in the network's pixels."""
        if on_glomerulus and self._glomeruli:
            case, area = self._glomeruli[random.integers(len(self._glomeruli))]
            centre_um = shapely.get_coordinates(area.centroid)[0] * case.mpp
        else:
            index = random.choice(len(self._cases), p=self._tissue_odds)
            case, places = self._cases[index], self._places(index)
            centre_um = places[random.integers(len(places))]
        return case, centre_um.clip(0, np.multiply(case.size, case.mpp)) / self._recipe.mpp

    def _cut(
        self, case: Case, centre: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Shift, rotate, zoom and flip in one resampling, which blurs least."""
        size, geometry = self._recipe.patches.size, self._recipe.geometry
        chance = geometry.probability if self._augment else 0
        shifted, rotated, zoomed = random.random(3) < chance
        shift = random.uniform(-geometry.shift, geometry.shift, 2) * size * shifted
        angle = random.uniform(0, 2 * math.pi) * rotated
        zoom = math.exp(random.uniform(*np.log(sorted(geometry.zoom))) * zoomed)
        flips = random.choice([-1, 1], 2) if chance else np.ones(2)
        cos, sin = math.cos(angle), math.sin(angle)
        to_slide = np.array([[cos, -sin], [sin, cos]]) * flips / zoom
        reach = math.ceil((abs(cos) + abs(sin)) / zoom * (size / 2 + np.abs(shift).max())) + 3
        x, y = np.floor(centre).astype(int).tolist()
        box = Box(x, y, 0, 0).grown(reach).overlap(case.extent(self._recipe.mpp))
        image, labels = self._canvas.pixels(case, box), self._labels(case, box)
        origin = np.array([x - box.x, y - box.y]) + to_slide @ (np.rint(shift) - size // 2)
        warp = np.column_stack([to_slide, origin])

        def resample(planes: np.ndarray, kind: int) -> np.ndarray:
            flags = kind | cv2.WARP_INVERSE_MAP
            return cv2.warpAffine(planes, warp, (size, size), None, flags, cv2.BORDER_REFLECT)

        return resample(image, cv2.INTER_CUBIC), resample(labels, cv2.INTER_LINEAR)

    def _find_places(self, index: int) -> np.ndarray:
        """Points `[n, 2]` in µm where the labels are known: on the tissue, or in the regions."""
        case = self._cases[index]
        random = np.random.default_rng([self._seed, index])
        if not case.labels or case.labels.regions is None:
            return tissue_places(self._canvas.slide(case), random)
        areas = np.array(case.labels.regions + case.labels.glomeruli, object)
        bounds, odds = shapely.bounds(areas), shapely.area(areas)
        chosen = random.choice(len(areas), MOST_PLACES, p=odds / odds.sum())
        points = random.uniform(bounds[chosen, :2], bounds[chosen, 2:])
        on_image = ((points >= 0) & (points < case.size)).all(1)
        points = points[shapely.contains_xy(areas[chosen], *points.T) & on_image]
        return (points if len(points) else np.array([case.size]) / 2) * case.mpp
