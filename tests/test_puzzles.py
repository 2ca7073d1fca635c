"""Rotation and jigsaw."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scenes import table

import glomkeras
from glomkeras.data.puzzles import jigsaws, rotations, tile_orders
from glomkeras.errors import RecipeError
from glomkeras.networks.build import build_encoder, build_head
from glomkeras.objectives.jigsaw import Jigsaw
from glomkeras.recipes.loading import load_classifier_recipe, load_pretraining_recipe


def noise(seed, *shape):
    return np.random.default_rng(seed).integers(60, 200, (*shape, 3), np.uint8)


@given(st.integers(0, 999))
def test_turning_back_by_the_answer_gives_the_patch_or_its_mirror_image(seed):
    patches = noise(seed, 64, 5, 5)
    turned, answers = rotations(patches, np.random.default_rng(seed))
    assert set(answers) == {0, 1, 2, 3}
    for patch, it, answer in zip(patches, turned, answers, strict=True):
        assert np.rot90(it, -answer).tolist() in (patch.tolist(), patch[:, ::-1].tolist())


def test_each_order_is_the_farthest_from_those_before_it():
    orders, every = tile_orders(100), np.array(list(permutations(range(9))))
    assert (np.sort(orders) == range(9)).all()
    for count in (1, 5, 12, 99):
        distances = sum((every != it).sum(1) for it in orders[:count])
        assert (orders[:count] != orders[count]).sum() == distances.max()
    apart = (orders[:, None] != orders).sum(2)[~np.eye(100, dtype=bool)]
    assert apart.min() > 3 and apart.mean() > 8


def test_tiles_are_jittered_in_their_cells_and_hide_their_colour():
    patches, orders, shifts = noise(0, 4, 30, 30), tile_orders(100), set()
    patches[:, :10, :, 0] += 50
    tiles, answers = jigsaws(patches, np.random.default_rng(0), orders, 0.8)
    np.testing.assert_allclose(tiles.mean((2, 3)), 128, atol=0.5)
    np.testing.assert_allclose(tiles.std((2, 3)), 40, atol=0.5)
    for patch, own, answer in zip(patches, tiles, answers, strict=True):
        windows = np.lib.stride_tricks.sliding_window_view(patch[..., 1], (8, 8)).reshape(-1, 64)
        for tile, cell in zip(own, orders[answer], strict=True):
            likeness = np.corrcoef(tile[..., 1].ravel(), windows)[0, 1:]
            y, x = divmod(likeness.argmax(), 23)
            assert likeness.max() > 0.999 and (y // 10, x // 10) == divmod(cell, 3)
            shifts.add((y % 10, x % 10))
    assert shifts == set(np.ndindex(3, 3))


def test_jigsaw_joins_the_embeddings_of_lone_tiles_in_order():
    encoder, head = build_encoder("compact"), build_head(9 * 256, 8, 5, normalised=True)
    tiles = noise(0, 2, 9, 10, 10)
    joined = np.hstack([encoder(tiles[:, place]) for place in range(9)])
    np.testing.assert_allclose(Jigsaw(encoder, head)(tiles), head(joined), rtol=1e-3, atol=1e-3)


def test_rotation_learns_which_way_is_up_in_small_grey_pictures(tmp_path):
    (tmp_path / "sky").mkdir()
    for number in range(20):
        pixels = noise(number, 24, 24)[..., 0] // 4 + np.uint8(np.arange(24) * 8)[:, None]
        Image.fromarray(pixels).save(tmp_path / f"sky/{number}.png")
    settings = ["patches.size=32", "patches.batch=16", "hidden=32"]
    options = {"method": "rotation", "steps": 30, "settings": settings, "init": "random"}
    run = glomkeras.pretrain(tmp_path / "sky", tmp_path / "run", **options)
    assert float(table(run / "history.csv")[-1]["validation_accuracy"]) > 0.9
    assert "pretext accuracy" in (run / "report.html").read_text()


def test_the_paper_s_values():
    rotation, jigsaw = (load_pretraining_recipe(it, f"paper-{it}") for it in ("rotation", "jigsaw"))
    for it, batch in [
        (rotation, 256),
        (jigsaw, 256),
        (load_classifier_recipe("paper-classifier"), 64),
    ]:
        assert (it.network, it.budget.epochs, it.patches.batch) == ("resnet34", 100, batch)
        assert (it.optimizer.learning_rate, it.optimizer.weight_decay) == (1e-3, 1e-3)
    assert (jigsaw.permutations, jigsaw.patches.per_stain) == (100, 4000)
    with pytest.raises(RecipeError, match="tiles do not fit"):
        load_pretraining_recipe("jigsaw", None, ["network=unet", "init=random", "patches.size=188"])
