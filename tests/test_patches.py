import numpy as np
import pytest
import shapely
from scenes import discs, save

from glomkeras.data.augmentation import Reweigh, scar
from glomkeras.data.canvas import Canvas
from glomkeras.data.dataset import Case
from glomkeras.data.labels import Labels
from glomkeras.data.manifest import Row
from glomkeras.data.patches import PatchSampler
from glomkeras.data.stains import density, remix
from glomkeras.recipes.loading import load_recipe

CIRCLES = [(150, 160, 45), (600, 420, 50), (20, 500, 40)]
OUTLINES = [shapely.Point(x, y).buffer(radius) for x, y, radius in CIRCLES]
GEOMETRY_ONLY = ["colour.probability=0", "colour.random_dyes=0", "patches.glass_share=0"]


def sampler(tmp_path, labels, settings, config="default", seed=0):
    image = save(tmp_path / "a.png", discs(800, 600, *CIRCLES))
    case = Case(Row("", image, None, "", "", "", "train", 2.0), 2.0, (800, 600), labels)
    recipe = load_recipe(config, settings)
    return PatchSampler([case], Canvas(recipe.mpp), recipe, seed, augment=True)


def draw(source, count):
    images, labels = map(np.concatenate, zip(*map(source.batch, range(count)), strict=True))
    return images[..., 1] < 90, labels[..., 0] > 127, labels[..., 1] > 127


@pytest.mark.parametrize(
    ("config", "settings", "margin"),
    [("default", [], 0), ("paper-unet", ["mpp=2", "patches.size=300"], 92)],
)
def test_labels_stay_on_their_pixels(tmp_path, config, settings, margin):
    source = sampler(tmp_path, Labels(OUTLINES, None, {}), GEOMETRY_ONLY + settings, config)
    dark, target, known = draw(source, 12)
    dark = dark[:, margin : dark.shape[1] - margin, margin : dark.shape[1] - margin]
    assert known.all()
    assert (dark & target).sum() / (dark | target).sum() > 0.97


def test_unlabelled_glomeruli_are_never_background(tmp_path):
    regions = [shapely.box(90, 90, 220, 230), shapely.box(420, 300, 540, 480)]
    source = sampler(tmp_path, Labels(OUTLINES[:1], regions, {}), GEOMETRY_ONLY)
    dark, target, known = draw(source, 20)
    assert (dark & ~known).sum() > 1000
    assert (dark & known & ~target).sum() < 0.01 * target.sum()
    assert known.any(axis=(1, 2)).all()


def test_a_batch_depends_only_on_the_seed_and_its_number(tmp_path):
    first, again, other = (
        sampler(tmp_path, Labels(OUTLINES, None, {}), [], seed=s) for s in (1, 1, 2)
    )
    again.batch(0)
    assert (first.batch(5)[0] == again.batch(5)[0]).all()
    assert (first.batch(5)[0] != other.batch(5)[0]).any()


def test_remix_follows_beer_lambert():
    random = np.random.default_rng(0)
    image = random.integers(0, 256, (9, 9, 3), np.uint8)
    mixing, offset = np.eye(3) + random.uniform(-0.2, 0.2, (3, 3)), random.uniform(-0.1, 0.1, 3)
    density = -np.log((image + 1.0) / 256) @ mixing + offset
    assert (
        np.abs(remix(image, mixing, offset) - (256 * np.exp(-density) - 1).clip(0, 255)).max() <= 1
    )


def test_reweighing_changes_each_colour_by_its_own_factor_and_leaves_glass():
    image = discs(64, 64, (20, 32, 12))
    image[:, 48:] = 255
    reweigh = Reweigh(p=1)
    reweigh.set_random_seed(0)
    changed = np.stack([reweigh(image=image)["image"] for _ in range(20)])
    dark, pink = (np.log(density(changed[:, y, 20]) / density(image)[y, 20]) for y in (32, 2))
    assert (changed[:, :, 48:] == 255).all()
    assert np.median(np.ptp(dark, axis=1)) < 0.03 < 0.2 < np.std(dark - pink)


def test_a_scar_fills_the_lumina_of_glomeruli_only():
    image = discs(64, 64, (32, 32, 16))
    labels = np.dstack([image[..., 1] < 90, np.ones((64, 64))]).astype(np.uint8) * 255
    image[32, 32] = image[3, 3] = 250
    scarred = scar(image, labels, np.random.default_rng(0))
    assert (scarred[:8] == image[:8]).all() and scarred[32, 32, 1] < 220
