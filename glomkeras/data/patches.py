"""Batches of labelled patches, cut straight from the slides."""

import math
from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
import shapely

from glomkeras.data.augmentation import add_glass, augmentation
from glomkeras.data.canvas import Canvas
from glomkeras.data.dataset import Case
from glomkeras.networks.catalogue import ARCHITECTURES
from glomkeras.recipe import Recipe
from glomkeras.slides.box import Box
from glomkeras.slides.tissue import MASK_MPP, find_tissue

_MOST_PLACES = 20_000  # remembered for each image


class PatchSampler:
    """Batch number `n` depends only on the seed and `n`, so a resumed run sees the same data.

    A share of the patches is centred near a glomerulus, and the rest anywhere on known tissue.
    Use a sampler from one thread at a time.
    """

    def __init__(self, cases: Sequence[Case], recipe: Recipe, seed: int, *, augment: bool) -> None:
        self._cases, self._recipe, self._seed = cases, recipe, seed
        self._canvas = Canvas(cases, recipe.mpp)
        self._augment = augmentation(recipe) if augment else None
        self._places = cache(self._find_places)
        labels = [case.labels for case in cases if case.labels]
        self._glomeruli = [
            (index, shapely.get_coordinates(outline.centroid)[0] * cases[index].mpp)
            for index, it in enumerate(labels)
            for outline in it.glomeruli
        ]
        known_um2 = [
            case.mpp**2
            * (math.prod(case.size) if it.regions is None else sum(shapely.area(it.regions)))
            for case, it in zip(cases, labels, strict=True)
        ]
        # The root keeps one large slide from drowning out the small ones.
        weights = np.sqrt(known_um2) + 1e-9
        self._tissue_odds = weights / weights.sum()

    def batch(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """uint8 images `[batch, size, size, 3]`, and (target, known) at the network's output."""
        settings = self._recipe.patches
        random = np.random.default_rng([self._seed, number])
        if self._augment:
            self._augment.set_random_seed(int(random.integers(2**31)))
        on_glomeruli = int(settings.batch * settings.glomerulus_share + random.random())
        patches = [self._patch(i < on_glomeruli, random) for i in range(settings.batch)]
        images, labels = (np.stack(part) for part in zip(*patches, strict=True))
        margin = ARCHITECTURES[self._recipe.network].margin
        inner = slice(margin, settings.size - margin)
        return images, labels[:, inner, inner]

    def _patch(self, on_glomerulus: bool, random: np.random.Generator) -> tuple[np.ndarray, ...]:
        if on_glomerulus and self._glomeruli:
            index, centre_um = self._glomeruli[random.integers(len(self._glomeruli))]
        else:
            index = random.choice(len(self._cases), p=self._tissue_odds)
            places = self._places(index)
            centre_um = places[random.integers(len(places))]
        case = self._cases[index]
        centre_um = centre_um.clip(0, np.multiply(case.size, case.mpp))
        image, labels = self._cut(index, centre_um / self._recipe.mpp, random)
        if not self._augment:
            return image, labels
        if random.random() < self._recipe.patches.glass_share:
            image, labels = add_glass(image, labels, random)
        changed = self._augment(image=image, mask=labels)
        return changed["image"], changed["mask"]

    def _cut(
        self, index: int, centre: np.ndarray, random: np.random.Generator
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
        box, image, labels = self._canvas.read(index, Box(x, y, 0, 0).grown(reach))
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
        if case.labels and case.labels.regions is not None:
            areas = np.array(case.labels.regions + case.labels.glomeruli, object)
            bounds = shapely.bounds(areas)
            odds = shapely.area(areas)
            chosen = random.choice(len(areas), _MOST_PLACES, p=odds / odds.sum())
            points = random.uniform(bounds[chosen, :2], bounds[chosen, 2:])
            on_image = ((points >= 0) & (points < case.size)).all(1)
            points = points[shapely.contains_xy(areas[chosen], *points.T) & on_image] * case.mpp
        else:
            cells = np.argwhere(find_tissue(self._canvas.slide(index)).reach)[:, ::-1]
            points = (random.permutation(cells)[:_MOST_PLACES] + 0.5) * MASK_MPP
        return points if len(points) else np.array([case.size]) * case.mpp / 2
