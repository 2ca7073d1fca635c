"""The two views of a patch that self-supervised methods compare."""

import albumentations as A
import cv2
import numpy as np

from glomkeras.data.augmentation import Restain
from glomkeras.data.dyes import Dyes
from glomkeras.data.tissue_patches import TissueSampler
from glomkeras.recipes.pretraining import ColourViews, DyeViews, SiameseRecipe


def view_transform(recipe: SiameseRecipe, dyes: Dyes | None) -> A.Compose:
    """The probabilities that are not settings are the paper's."""
    views, size = recipe.views, recipe.patches.size
    steps = [
        A.RandomResizedCrop((size, size), (views.least_crop, 1)),
        A.HorizontalFlip(),
        A.VerticalFlip(),
    ]
    if isinstance(views, ColourViews):
        steps += [A.ColorJitter(*views.jitter, p=0.8), A.ToGray(p=views.grey)]
    elif isinstance(views, DyeViews) and dyes:
        steps.append(Restain(dyes.basis, views.stain_factor, views.stain_bias))
    steps += [
        A.GaussianBlur(0, (0.1, max(views.blur, 0.1)), p=0.5 * bool(views.blur)),
        A.GridDistortion(9, (-0.3, 0.3), border_mode=cv2.BORDER_REFLECT, p=views.distortion),
        A.RandomGridShuffle((3, 3), p=views.shuffle),
    ]
    return A.Compose([step for step in steps if step.p])


class ViewBatches:
    """Batch number `n` depends only on the seed and `n`. With no transform it is plain patches."""

    def __init__(
        self,
        sampler: TissueSampler,
        transform: A.Compose | None,
        size: int,
        seed: int,
        *,
        held_back: bool,
    ) -> None:
        self._sampler, self._transform, self._size = sampler, transform, size
        self._seed, self._held_back = seed, held_back

    def __call__(self, number: int) -> tuple[np.ndarray, ...]:
        random = np.random.default_rng([self._seed, number])
        patches = self._sampler.patches(self._size, random, held_back=self._held_back)
        if not self._transform:
            return (patches,)
        self._transform.set_random_seed(int(random.integers(2**31)))
        return tuple(
            np.stack([self._transform(image=patch)["image"] for patch in patches]) for _ in range(2)
        )
