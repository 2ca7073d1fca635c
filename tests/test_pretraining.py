import json
from collections import Counter

import numpy as np
import pytest
from scenes import cli, discs, interrupt_at, save, table, weights

import glomkeras
from glomkeras.data.dataset import Case
from glomkeras.data.dyes import find_dyes
from glomkeras.data.manifest import Row
from glomkeras.data.stains import HAEMATOXYLIN, density, dye_basis
from glomkeras.data.tissue_patches import TissueSampler
from glomkeras.errors import DatasetError, ModelError, RecipeError, TrainingError
from glomkeras.networks import unet
from glomkeras.recipes.loading import load_pretraining_recipe

SMALL = ["patches.size=32", "patches.batch=4", "head.hidden=16", "head.output=8"]


def case(path, image, stain="", patient=""):
    row = Row("", save(path, image), None, "", stain, patient, "train", 4.0)
    return Case(row, 4.0, image.shape[1::-1], None)


def test_stains_weigh_alike_and_so_do_their_patients(tmp_path):
    keys = ["PAS a", "pas a", "PAS a", "PAS b", "Jones a"]
    cases = [
        case(tmp_path / f"{n}.png", np.full((40, 200, 3), (n, 99, 99), np.uint8), *key.split())
        for n, key in enumerate(keys)
    ]
    patches = TissueSampler(cases, 4, 32, 0).patches(
        3000, np.random.default_rng(0), held_back=False
    )
    counts = Counter(patches[:, 0, 0, 0].tolist())
    shares = [counts[n] / 3000 for n in range(5)]
    assert shares == pytest.approx([1 / 12, 1 / 12, 1 / 12, 1 / 4, 1 / 2], abs=0.025)


@pytest.mark.parametrize("sizes", [[(250, 60)], [(20, 200)], [(40, 40)] * 2, [(24, 50)] * 21])
def test_no_pixel_is_both_trained_on_and_held_back(tmp_path, sizes):
    cases = [
        case(tmp_path / f"{n}.png", np.uint8(np.dstack([*np.indices(size), np.full(size, n)])))
        for n, size in enumerate(sizes)
    ]
    sampler, random = TissueSampler(cases, 4, 32, 0), np.random.default_rng(0)
    training, held = (
        {*(sampler.patches(200, random, held_back=it) @ [1, 2**8, 2**16]).flat} for it in (0, 1)
    )
    assert len(training) >= len(held) and not training & held


def stained(basis, amounts):
    return np.uint8(np.rint(256 * np.exp(-amounts @ basis[:2]) - 1))


@pytest.mark.parametrize(
    ("name", "second"), [("CD 68", (0.268, 0.570, 0.776)), ("unlisted", (0.1, 0.6, 0.8))]
)
def test_dyes_come_from_the_table_or_the_images(name, second):
    random, basis = np.random.default_rng(0), dye_basis(HAEMATOXYLIN, second)
    amounts = random.uniform(0.3, 1, (4, 32, 32, 2)) * (random.random((4, 32, 32, 2)) < 0.7)
    images = stained(basis, amounts)
    dyes = find_dyes(name, images)
    np.testing.assert_allclose(dyes.basis[:2], basis[:2], atol=0.02)
    np.testing.assert_allclose(density(images) @ dyes.unmixing, amounts, atol=0.06)


def test_grey_images_have_no_dyes():
    with pytest.raises(DatasetError, match="cannot be separated"):
        find_dyes("", np.arange(200, dtype=np.uint8).repeat(3).reshape(1, 10, 20, 3))


@pytest.fixture(scope="module")
def two_encoders(dataset, tmp_path_factory):
    """Its manifest names labels and a test slide that do not exist."""
    manifest = dataset.with_name("unlabelled.csv")
    manifest.write_text(
        "image,annotations,stain,split\nsynthetic-1.tiff,absent.geojson,PAS,train\n"
        "synthetic-2.tiff,,Jones,train\nabsent.tiff,,PAS,test\n"
    )
    options = {"method": "hr-cs-co", "steps": 10, "init": "random", "settings": SMALL}
    out = tmp_path_factory.mktemp("hr")
    with pytest.raises(DatasetError, match="PAS, Jones: choose one with --stain"):
        glomkeras.pretrain(manifest, out, **options)
    return manifest, options, glomkeras.pretrain(manifest, out, stain="pas", **options)


def test_hr_cs_co_has_two_stages_and_resumes_in_the_second(two_encoders, tmp_path, monkeypatch):
    manifest, options, whole = two_encoders
    history = table(whole / "history.csv")
    assert [row["stage"] for row in history] == ["1"] * 3 + ["2"] * 7
    assert float(history[-1]["validation_contrastive"]) > 0
    assert (whole / "dyes.png").exists()
    interrupt_at(6, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        glomkeras.pretrain(manifest, tmp_path, stain="pas", **options)
    resumed = weights(glomkeras.pretrain(manifest, tmp_path, stain="pas", **options))
    for name, value in weights(whole).items():
        np.testing.assert_allclose(resumed[name], value, atol=1e-5)


def test_a_frozen_encoder_keeps_every_pretrained_weight(two_encoders, dataset, tmp_path):
    *_, encoder = two_encoders
    manifest = dataset.with_name("named.csv")
    rows = "image,annotations,coverage,stain\nsynthetic-1.tiff,synthetic-1.geojson,complete,{}\n"
    manifest.write_text(rows.format("CD68"))
    with pytest.raises(ModelError, match="dyes of PAS"):
        glomkeras.train(manifest, tmp_path, init=encoder)
    manifest.write_text(rows.format("PAS"))
    run = glomkeras.train(manifest, tmp_path, init=encoder, freeze_encoder=True, steps=3)
    before, after = weights(encoder), weights(run)
    assert all((after[name] == value).all() for name, value in before.items())
    assert {"h2r.conv1/mean", "r2h.conv1/kernel", "dyes/unmixing"} < before.keys()
    assert after["logit/kernel"].any()
    assert glomkeras.load_model(run).predict(discs(40, 30)[None]).shape == (1, 30, 40)
    with pytest.raises(ModelError, match="cannot segment"):
        glomkeras.load_model(encoder)


def test_simclr_learns_from_a_folder_of_pictures(tmp_path):
    random = np.random.default_rng(0)
    for number in range(12):
        circles = random.uniform([0, 0, 2], [48, 48, 3 + number], (6, 3))
        save(tmp_path / f"pictures/{number}.png", discs(48, 48, *circles))
    settings = [f"--set={it}" for it in (*SMALL, "patches.batch=8")]
    arguments = ["--method", "simclr", "--init", "shipped", "--steps", "60", *settings]
    done = cli("pretrain", tmp_path / "pictures", "--out", tmp_path / "run", *arguments)
    assert done.returncode == 0, done.stderr
    assert "12 image(s) state no scale" in done.stderr
    history = table(tmp_path / "run/history.csv")
    assert float(history[-1]["loss"]) < 0.85 * float(history[0]["loss"])
    best = min(history, key=lambda row: float(row["validation_loss"]))
    result = json.loads((tmp_path / "run/run.json").read_text())["result"]
    assert result["kept_step"] == int(best["step"])


def test_a_collapsed_run_stops_without_a_model(tmp_path):
    for name in "ab":
        save(tmp_path / f"blank/{name}.png", discs(40, 40))
    options = {"method": "byol", "init": "random", "steps": 200, "settings": SMALL}
    with pytest.raises(TrainingError, match="collapsed"):
        glomkeras.pretrain(tmp_path / "blank", tmp_path / "run", **options)
    assert not (tmp_path / "run/model").exists()


@pytest.mark.parametrize(
    ("method", "network"), [("simclr", "unet"), ("byol", "unet-bn"), ("hr-cs-co", "unet-hr")]
)
def test_the_paper_s_recipes_pretrain_and_fine_tune(
    dataset, tmp_path, monkeypatch, method, network
):
    monkeypatch.setattr(unet, "_FILTERS", (8, 16, 32, 64))  # test_training has the full width
    small = ["mpp=4", "patches.size=188", "patches.batch=2"]
    stages = ["cross_stain.batch=2", "cross_stain.share=0.5"] * (method == "hr-cs-co")
    options = {"config": f"paper-{method}", "settings": small + stages, "steps": 2}
    encoder = glomkeras.pretrain(dataset, tmp_path / "encoder", method=method, **options)
    options |= {"config": "paper-unet", "settings": small}
    run = glomkeras.train(dataset, tmp_path / "run", init=encoder, **options)
    assert glomkeras.load_model(run).metadata["network"] == network
    before, after = weights(encoder), weights(run)
    for name in (it for it in before if it.endswith("/kernel")):
        assert 0 < np.abs(after[name] - before[name]).max() < 1e-3, name


def test_the_paper_s_values():
    simclr, byol, hr = (
        load_pretraining_recipe(it, f"paper-{it}") for it in ("simclr", "byol", "hr-cs-co")
    )
    assert (simclr.temperature, simclr.optimizer.learning_rate) == (0.1, 0.6)
    assert (byol.target_decay, byol.patches.batch, byol.budget.epochs) == (0.99, 256, 200)
    assert round(hr.budget.epochs * hr.cross_stain.share) == 100
    assert (hr.cross_stain.batch, hr.patches.batch, hr.contrastive_weight) == (32, 128, 0.05)


@pytest.mark.parametrize(
    ("config", "setting", "message"),
    [
        ("paper-byol", "mpp=4", "one for byol"),
        (None, "target_decay=0.9", "'target_decay' is unknown"),
        (None, "network=compact-hr", "needs the network compact or compact-grey or compact-fixed"),
    ],
)
def test_a_setting_of_another_method_is_refused(config, setting, message):
    with pytest.raises(RecipeError, match=message):
        load_pretraining_recipe("simclr", config, [setting])
