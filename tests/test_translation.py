import json
import shutil

import numpy as np
import openslide
import pytest
from scenes import cli, interrupt_at, save, table, weights

import glomkeras
from glomkeras.data.synthetic import write_pyramid
from glomkeras.errors import DatasetError, ModelError, RecipeError, SlideError
from glomkeras.recipes.loading import load_recipe
from glomkeras.serving.translator import Translator, load_translated, load_translator
from glomkeras.training import segmenter
from glomkeras.training.stain_mixer import StainMixer

STAINS = {"source": "Synthetic", "target": "green"}
SMALL = ["patches.size=32", "patches.batch=4", "pool=6"]


def pixels(path, mpp=4, stated=None):
    with glomkeras.Slide(path, stated) as slide:
        return slide.read(slide.extent(mpp), mpp)


def difference(first, second):
    return np.abs(first.astype(int) - second).mean()


@pytest.fixture(scope="module")
def two_stains(dataset, tmp_path_factory):
    """The green stain has red and green changed round. Its labels are for testing only."""
    folder = shutil.copytree(dataset.parent, tmp_path_factory.mktemp("stains") / "slides")
    for n in (2, 3):
        image = pixels(folder / f"synthetic-{n}.tiff", 2)[..., [1, 0, 2]].copy()
        write_pyramid(folder / f"green-{n}.tiff", image, 2)
    with (folder / "dataset.csv").open("a") as file:
        file.write("green-2.tiff,,,green,a,train\n")
        file.write("green-3.tiff,synthetic-3.geojson,complete,green,b,test\n")
    return folder / "dataset.csv"


@pytest.fixture(scope="module")
def translator(two_stains):
    out = two_stains.parents[1] / "translator"
    return glomkeras.train_translator(two_stains, out, **STAINS, steps=40, settings=SMALL)


def test_slides_and_pictures_are_translated_both_ways(translator, two_stains, tmp_path):
    assert load_translator(translator).metadata["structure"] > 0.8
    assert len(list(translator.glob("samples/*.png"))) == 20
    pink, green = (two_stains.with_name(f"{it}-3.tiff") for it in ("synthetic", "green"))
    apart = difference(pixels(pink), pixels(green))

    done = cli("translate", pink, "--translator", translator, "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    with openslide.OpenSlide(tmp_path / pink.name) as slide:
        assert slide.level_dimensions == ((1024, 1024), (256, 256))
        assert float(slide.properties["openslide.mpp-x"]) == pytest.approx(2)
    for mpp in (2, 8):
        result = pixels(tmp_path / pink.name, mpp)
        assert difference(result, pixels(green, mpp)) < apart / 2
        assert difference(result[:15, :15], pixels(pink, mpp)[:15, :15]) < 1.5  # glass

    picture = save(tmp_path / "in" / "a.png", pixels(green)[:301, :333])
    options = {"translator": translator, "to": "SYNTHETIC", "mpp": 4}
    (file,) = glomkeras.translate(picture, tmp_path, **options)
    assert difference(pixels(file, 4, 4), pixels(pink)[:301, :333]) < apart / 2

    before = picture.read_bytes()
    with pytest.raises(SlideError, match="exists"):
        glomkeras.translate(picture, picture.parent, **options)
    assert picture.read_bytes() == before
    assert list(tmp_path.rglob(".*")) == [tmp_path / ".translated"]
    records = {it.name for it in (tmp_path / ".translated").iterdir()}
    assert records == {f"{pink.name}.json", "a.png.json"}

    made = file.stat().st_mtime_ns
    assert glomkeras.translate(picture, tmp_path, **options) == [file]
    assert file.stat().st_mtime_ns == made
    with pytest.raises(SlideError, match="exists"):
        glomkeras.translate(picture, tmp_path, **options | {"mpp": 3})


def test_mds1_scores_its_stain_and_exports_as_one_model(translator, run, two_stains, tmp_path):
    plain, translated = (
        {row["name"]: row for row in glomkeras.evaluate(two_stains, tmp_path, model=run, **it)}
        for it in ({}, {"translators": translator})
    )
    assert translated["synthetic"] == plain["synthetic"]
    assert translated["green"] != plain["green"] and translated["green"]["pixel_f1"] > 0.85

    version = glomkeras.export(run, tmp_path / "model", translator=translator)
    exported, composed = glomkeras.load_model(version), load_translated(run, translator)
    images = pixels(slide := two_stains.with_name("green-3.tiff"))[None, 100:311, 100:350]
    np.testing.assert_allclose(exported.predict(images), composed.predict(images), atol=0.05)
    pink = pixels(two_stains.with_name("synthetic-3.tiff"))[None, 100:311, 100:350]
    assert difference(composed.translator.predict(images), pink) < difference(images, pink) / 2
    assert exported.tiling == composed.tiling and exported.tiling.context == 80

    out = tmp_path / "results"
    done = cli("segment", slide, "--model", run, "--translator", translator, "--out", out)
    assert done.returncode == 0, done.stderr
    assert table(out / "summary.csv")[0]["model"] == exported.fingerprint
    with pytest.raises(ModelError, match="holds a translator already"):
        glomkeras.segment(slide, out, model=version, translator=translator)


def test_a_study_trains_udagan_and_scores_mds1(translator, two_stains, tmp_path, monkeypatch):
    seen, predict = set(), Translator.predict
    monkeypatch.setattr(
        Translator, "predict", lambda it, images: seen.add(it.backward) or predict(it, images)
    )
    small = ["network=compact", "mpp=4", "patches.size=32"]
    training = {"steps": 2, "config": "paper-udagan", "settings": small}
    plan = {
        "dataset": str(two_stains),
        "translators": {"green": STAINS | {"steps": 40, "settings": SMALL}},
        "methods": {"udagan": {"udagan": True, "train": training}},
        "grids": [{"labels": [3]}],
    }
    config, out = tmp_path / "plan.yaml", tmp_path / "out"
    shutil.copytree(translator, out / "translators/green")
    (out / "study.json").touch()
    config.write_text(json.dumps(plan))
    (row,) = glomkeras.study(config, out)
    assert seen == {False}
    told = glomkeras.load_model(run := out / row["run"]).metadata["training"]
    assert [it["target"] for it in told["translators"]] == ["green"]
    assert str(tmp_path.parent) not in json.dumps(told)

    config.write_text(json.dumps(plan | {"grids": [{"labels": [3], "mds1": [True]}]}))
    (translated,) = glomkeras.study(config, out)
    assert True in seen and (translated["variant"], translated["run"]) == (
        "udagan, MDS1",
        row["run"],
    )
    assert "| pixel F1 green, mean (sd) |" in (out / "table.md").read_text()

    training["settings"].append("validation=ignore")
    with pytest.raises(glomkeras.GlomkerasError, match="another translator"):
        glomkeras.train(two_stains, run, labels=3, translators=[translator] * 2, **training)


@pytest.mark.parametrize("options", [{}, {"config": "default"}, {"stain": "synthetic"}])
def test_an_unlabelled_stain_chooses_the_config_unless_the_user_does(
    two_stains, tmp_path, monkeypatch, caplog, options
):
    asked = []
    caplog.set_level("INFO", "glomkeras")
    monkeypatch.setattr(segmenter, "train_segmenter", lambda *it: asked.extend(it))
    glomkeras.train(two_stains, tmp_path, init="random", **options)
    expected = load_recipe("default" if options else "all-stains", init="random")
    assert asked[1] == expected.model_copy(update={"stain": options.get("stain")})
    assert ("no labels in green, so the config is all-stains" in caplog.text) == (not options)


class Painter(Translator):
    def __init__(self, value):
        self.source, self.target, self.mpp, self.value = "PAS", str(value), 4.0, value

    def predict(self, images):
        return np.full_like(images, self.value)


@pytest.mark.parametrize(("share", "expected"), [("even", [1 / 3] * 3), (0.2, [0.8, 0.1, 0.1])])
def test_each_stain_gets_its_share_of_the_patches(share, expected):
    mixer = StainMixer([Painter(1), Painter(2)], load_recipe(translated_share=share), [])
    stains = ["pas"] * 3000 + ["Jones"] * 100
    mixed = mixer(np.zeros(3100, np.uint8), stains, np.random.default_rng(0))
    assert np.bincount(mixed[:3000]) / 3000 == pytest.approx(expected, abs=0.025)
    assert not mixed[3000:].any()


def test_what_does_not_fit_is_refused_before_any_work(translator, run, two_stains, tmp_path):
    def train(**options):
        glomkeras.train(two_stains, tmp_path / "a", **{"translators": translator} | options)

    def segment(**options):
        glomkeras.segment(two_stains.parent, tmp_path / "a", **options)

    def learn(**options):
        glomkeras.train_translator(two_stains, tmp_path / "a", **STAINS | options)

    for command, options, error, message in [
        (train, {"settings": ["mpp=2"]}, ModelError, "works at 4 µm/px, and the segmenter at 2"),
        (train, {"settings": ["network=compact-hr"], "init": "random"}, ModelError, "HR-CS-CO"),
        (train, {"init": translator}, ModelError, "is a translator"),
        (train, {"translators": run}, ModelError, "is no translator"),
        (train, {"translators": (), "config": "paper-udagan"}, RecipeError, "give a --translator"),
        (train, {"config": "cyclegan"}, RecipeError, "one for `train-translator`"),
        (segment, {"translator": translator}, ModelError, "does not fit labels in PAS"),
        (segment, {"model": translator}, ModelError, "cannot segment"),
        (learn, {"target": "synthetic"}, RecipeError, "are both"),
        (learn, {"target": "Jones"}, DatasetError, "no rows of stain 'Jones'"),
    ]:
        with pytest.raises(error, match=message):
            command(**options)
    with pytest.raises(ModelError, match="knows Synthetic and green, not 'Jones'"):
        load_translator(translator, "Jones")
    assert not list(tmp_path.iterdir())


def test_a_resumed_translator_equals_an_unbroken_one(two_stains, tmp_path, monkeypatch):
    def learn(name):
        return glomkeras.train_translator(
            two_stains, tmp_path / name, **STAINS, steps=5, settings=SMALL
        )

    unbroken = weights(learn("a"))
    taken = interrupt_at(4, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        learn("b")
    resumed = weights(learn("b"))
    assert len(taken) == 6
    for name, value in unbroken.items():
        np.testing.assert_allclose(resumed[name], value, atol=1e-5)


def test_the_paper_s_cyclegan_trains_and_translates(two_stains, tmp_path):
    small = ["patches.size=32", "mpp=4"]
    run = glomkeras.train_translator(
        two_stains, tmp_path, **STAINS, steps=1, config="paper-cyclegan", settings=small
    )
    assert weights(run)["backward.block8.2.norm/mean"].any()
    images = np.full((1, 50, 67, 3), 235, np.uint8)
    assert (load_translator(run).predict(images) == images).all()
