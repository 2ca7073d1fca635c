import json
from pathlib import Path

import numpy as np
import pytest
from scenes import cli, python

import glomkeras
from glomkeras.networks.build import build_network
from glomkeras.networks.weights import assign_weights
from glomkeras.recipes.loading import load_recipe
from glomkeras.serving import model as serving
from glomkeras.serving.saved_model import read_weights

PROLOGUE = "import sys, numpy as np; folder, file = sys.argv[1:]; images = np.load(file)\n"
LOADERS = {
    "saved_model.load": """
import tensorflow as tf
model = tf.saved_model.load(folder)
probability = model.signatures["serving_default"](image=images)["probability"]
np.save(file, probability)
# Keras's TFSMLayer calls the function of that name, which was once traced in bfloat16.
np.testing.assert_allclose(model.serving_default(images)["probability"], probability, atol=1e-5)
quicker = model.signatures["serving_winograd"](image=images)["probability"]
np.testing.assert_allclose(quicker, probability, atol=1e-4)
assert not np.array_equal(quicker, probability)
assert "glomkeras" not in sys.modules
""",
    "session loader": """
import tensorflow as tf
with tf.compat.v1.Session(graph=tf.Graph()) as session:
    graph = tf.compat.v1.saved_model.loader.load(session, ["serve"], folder)
    signature = graph.signature_def["serving_default"]
    feed = {signature.inputs["image"].name: images}
    np.save(file, session.run(signature.outputs["probability"].name, feed))
assert "glomkeras" not in sys.modules
""",
    "C API": """
import glomkeras
np.save(file, glomkeras.load_model(folder).predict(images))
assert "tensorflow" not in sys.modules or sys.platform != "linux"
""",
}


@pytest.mark.parametrize("loader", LOADERS)
def test_an_export_gives_the_network_s_answer(exported, dataset, tmp_path, loader):
    slide = glomkeras.Slide(dataset.with_name("synthetic-3.tiff"))
    image = slide.read(slide.extent(4), 4)
    images = np.stack([image[100:311, 100:350], image[200:411, 150:400]])
    np.save(tmp_path / "a.npy", images)
    python(PROLOGUE + LOADERS[loader], exported, tmp_path / "a.npy")
    network = build_network(glomkeras.load_model(exported).metadata["network"])
    assign_weights(network, read_weights(exported))
    expected = 1 / (1 + np.exp(-network(images).numpy()[..., 0]))
    probability = np.load(tmp_path / "a.npy")
    assert probability.dtype == np.float32 and expected.min() < 0.1 < 0.9 < expected.max()
    # Our own loader may choose bfloat16.
    np.testing.assert_allclose(probability, expected, atol=0.05 if loader == "C API" else 1e-4)


@pytest.mark.parametrize(("height", "width"), [(1, 1), (1, 40), (15, 17), (64, 48), (131, 3)])
def test_any_height_and_width(run, height, width):
    images = np.random.default_rng(0).integers(0, 256, (2, height, width, 3), np.uint8)
    probability = glomkeras.load_model(run).predict(images)
    assert probability.shape == (2, height, width)
    assert ((probability >= 0) & (probability <= 1)).all()


@pytest.mark.parametrize(
    ("version", "bfloat16", "cuda", "signature"),
    [
        ("2", True, False, "serving_bfloat16"),
        ("2", False, False, "serving_winograd"),
        ("2", False, True, "serving_default"),
        ("1", False, False, "serving_default"),
    ],
)
def test_the_signature_suits_the_machine(monkeypatch, version, bfloat16, cuda, signature):
    opened = []
    monkeypatch.setattr(serving, "has_native_bfloat16", lambda: bfloat16)
    monkeypatch.setattr(serving, "has_cuda", lambda: cuda)
    monkeypatch.setattr(
        serving,
        "open_signature",
        lambda _, name, __: opened.append(name) or (lambda it: it[..., 0]),
    )
    model = glomkeras.load_model(glomkeras.load_model().folder.with_name(version))
    model.predict(np.zeros((2, 16, 16, 3), np.uint8))
    assert opened == [signature]


def test_versions_count_up_and_the_newest_is_used(exported, tmp_path):
    (tmp_path / "9").mkdir()
    assert [glomkeras.export(exported, tmp_path).name for _ in range(2)] == ["10", "11"]
    assert {it.name for it in tmp_path.iterdir()} == {"9", "10", "11", "models.config"}
    assert glomkeras.load_model(tmp_path).folder == tmp_path / "11"
    metadata = json.loads((tmp_path / "11/assets.extra/glomkeras.json").read_text())
    assert (metadata["format_version"], metadata["mpp"], metadata["training"]["steps"]) == (
        1,
        4,
        80,
    )


def test_a_failed_export_leaves_no_version(exported, tmp_path, monkeypatch):
    def disk_full(source, target):
        target.mkdir()
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "copy", disk_full)
    with pytest.raises(OSError, match="No space"):
        glomkeras.export(exported, tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("part", ["saved_model.pb", "variables/variables.data-00000-of-00001"])
def test_a_damaged_model_is_one_line(exported, dataset, tmp_path, part):
    file = glomkeras.export(exported, tmp_path / "model") / part
    file.write_bytes(file.read_bytes()[:1000])
    done = cli("segment", dataset.parent, "--out", tmp_path / "out", "--model", tmp_path / "model")
    assert done.returncode == 1
    assert done.stderr.startswith("Error: The model") and done.stderr.count("\n") == 1


@pytest.mark.parametrize("version", "12")
def test_each_shipped_version_is_small_and_runs(version):
    model = glomkeras.load_model(glomkeras.load_model().folder.with_name(version))
    assert sum(it.stat().st_size for it in model.folder.rglob("*")) < 20e6
    assert model.predict(np.full((2, 64, 64, 3), 240, np.uint8)).max() < 0.5
    if version == "1":
        told = model.metadata["training"]["config"]
        assert load_recipe("shipped", **told) == load_recipe("shipped")
