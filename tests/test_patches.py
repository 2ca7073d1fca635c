import numpy as np
import pytest
import shapely
from scenes import discs, save

from glomkeras.data.canvas import Canvas
from glomkeras.data.dataset import Case
from glomkeras.data.labels import Labels
from glomkeras.data.manifest import Row
from glomkeras.data.patches import PatchSampler
from glomkeras.data.stains import remix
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
