"""Model-made labels and pasting: what the default recipe adds to plain supervision."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import shapely
from scenes import DarkFinder, discs, interrupt_at, save, weights

import glomkeras
from glomkeras.annotations.qupath import as_geojson
from glomkeras.annotations.reading import read_shapes
from glomkeras.annotations.shapes import GLOMERULUS, Shape
from glomkeras.data.augmentation import paste
from glomkeras.data.dataset import Case
from glomkeras.data.labels import Labels
from glomkeras.data.manifest import Row
from glomkeras.recipes.loading import load_recipe
from glomkeras.training import rounds
from glomkeras.training.model_labels import label_by_model

DRAWN, SURE, IN_REGION, FAINT = (60, 60), (200, 60), (60, 200), (200, 200)
OUTLINE, EMPTY_REGION = shapely.Point(DRAWN).buffer(20), shapely.box(20, 160, 100, 240)


def scene(tmp_path, labels):
    """Three discs that `DarkFinder` is sure of, and one that it doubts."""
    image = discs(320, 320, *((*centre, 20) for centre in (DRAWN, SURE, IN_REGION)))
    image[185:215, 185:215, 1] = 80
    row = Row("", save(tmp_path / "a.png", image), None, "", "", "", "train", 4.0)
    return Case(row, 4.0, (320, 320), labels)


def labelled(case, folder, confidence=0.9, model=None):
    random = np.random.default_rng(0)
    model = model or DarkFinder()
    cases = label_by_model([case], model, confidence, 0, 1e6, random, folder / "round")
    return cases[0].labels if cases else None


def test_the_model_labels_only_what_it_is_sure_of_and_the_user_left_open(tmp_path):
    case = scene(tmp_path, Labels([OUTLINE], [EMPTY_REGION], {}))
    labels = labelled(case, tmp_path)
    places = shapely.points([DRAWN, SURE, IN_REGION, FAINT, (290, 290)])
    glomeruli, known = map(shapely.union_all, (labels.glomeruli, labels.regions))
    assert glomeruli.intersects(places).tolist() == [True, True, False, False, False]
    assert known.intersects(places).tolist() == [True, True, True, False, True]
    assert labels.glomeruli[0].symmetric_difference(OUTLINE).area < 1
    after_a_restart = DarkFinder()
    assert labelled(case, tmp_path, model=after_a_restart) == labels
    assert not after_a_restart.pixels_seen


def test_an_image_with_no_sure_find_is_not_called_background(tmp_path):
    assert labelled(scene(tmp_path, None), tmp_path, confidence=1.1) is None


def test_only_the_first_finds_are_grown(tmp_path, monkeypatch):
    monkeypatch.setattr(rounds, "_LiveModel", lambda *_: DarkFinder())
    trainer = SimpleNamespace(seed=0, run=SimpleNamespace(model_labels=tmp_path / "model-labelled"))
    case = scene(tmp_path, Labels([OUTLINE], [EMPTY_REGION], {}))
    training, radii = rounds.Rounds(trainer, load_recipe(), [case], None), []
    for number in (1, 2):
        training.begin(number, steps_taken=100)
        (file,) = tmp_path.glob(f"model-labelled/round-{number + 1}/*")
        find = [it.area for it in read_shapes(file)[0]][1]
        radii.append(np.sqrt(find.area / np.pi))
    assert radii == pytest.approx([21, 20], abs=0.4)


def test_pasting_moves_the_outline_and_nothing_far_from_it():
    source, ground = discs(64, 64, (32, 32, 12)), np.full((64, 64, 3), 200, np.uint8)
    disc = np.uint8(source[..., 1] < 90) * 255
    known = np.full_like(disc, 255)
    image, labels = paste((source, np.dstack([disc, known])), (ground, np.dstack([0 * disc] * 2)))
    assert (labels[..., 0] == disc).all() and labels[disc > 0, 1].all()
    assert np.abs(image[disc > 0].astype(int) - source[disc > 0]).mean() < 3
    assert (image[:12] == 200).all() and not labels[:12].any()


@pytest.fixture(scope="module")
def three_outlines(dataset):
    """No `Region*`, an unlabelled slide, and one in another stain that must be left alone."""
    shapes, _ = read_shapes(dataset.with_name("synthetic-1.geojson"))
    dataset.with_name("three.geojson").write_bytes(
        as_geojson(Shape(it.area, GLOMERULUS) for it in shapes[:3])
    )
    manifest = dataset.with_name("three.csv")
    manifest.write_text(
        "image,annotations,coverage,stain,split\n"
        "synthetic-1.tiff,three.geojson,partial,PAS,\n"
        "synthetic-2.tiff,,,pas,\n"
        "absent.tiff,,,Masson,\n"
        "synthetic-3.tiff,synthetic-3.geojson,complete,PAS,test\n"
    )
    return manifest


def test_outlines_alone_train_a_model_and_a_resumed_run_ends_alike(
    three_outlines, tmp_path, monkeypatch
):
    options = {"steps": 120, "settings": ["rounds=[0.5]", "patches.batch=4", "patches.size=64"]}
    whole = glomkeras.train(three_outlines, tmp_path / "whole", **options)
    assert (
        glomkeras.evaluate(three_outlines, tmp_path / "scores", model=whole)[0]["pixel_f1"] > 0.85
    )
    assert json.loads((whole / "run.json").read_text())["labels"]["training"]["outlines"] == 3
    assert list((whole / "model-labelled/round-2").glob("*.geojson"))

    interrupt_at(62, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        glomkeras.train(three_outlines, tmp_path / "broken", **options)
    monkeypatch.undo()
    resumed = weights(glomkeras.train(three_outlines, tmp_path / "broken", **options))
    for name, value in weights(whole).items():
        np.testing.assert_allclose(resumed[name], value, atol=1e-4)
