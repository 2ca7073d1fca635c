"""What each earlier format version stored must open, whole. `stored/make.py` wrote these."""

import resource
import tarfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image
from scenes import table, weights

import glomkeras
from glomkeras.errors import ModelError, OutputError
from glomkeras.files import FORMAT_VERSION
from glomkeras.recipes.loading import load_recipe
from glomkeras.training.checkpoint import State, save_checkpoint


@pytest.fixture(params=range(1, FORMAT_VERSION + 1), autouse=True)
def stored(request, tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).parent / f"stored/format-{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)


def test_a_run_and_its_export_predict_as_they_did():
    assert load_recipe("run/config.yaml") == load_recipe("config.yaml")
    picture, then = np.asarray(Image.open("a.png"))[None], np.load("probability.npy")
    run = glomkeras.train("dataset.csv", "run", config="config.yaml")
    for model in ("export", glomkeras.export(run, "again")):
        # On some CPUs it runs in bfloat16.
        np.testing.assert_allclose(glomkeras.load_model(model).predict(picture), then, atol=0.06)


@contextmanager
def full_disk():
    """No file can grow past 5 MB, which a checkpoint and a model both do."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5_000_000, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_spoils_neither_a_checkpoint_nor_an_export():
    checkpoint = Path("unfinished/checkpoint.npz")
    before = checkpoint.read_bytes()
    with full_disk():
        with pytest.raises(OSError, match="too large"):
            save_checkpoint(checkpoint, State(), [tf.ones(2_000_000)])
        with pytest.raises(OutputError, match="cannot be written to: File too large$"):
            glomkeras.export("run", "export")
    assert checkpoint.read_bytes() == before
    assert not [*Path().rglob(".partial*"), *Path().glob("export/2")]


def test_an_unfinished_run_carries_on():
    before = table(Path("unfinished/history.csv"))
    run = glomkeras.train("dataset.csv", "unfinished", config="config.yaml")
    *earlier, last = table(run / "history.csv")
    assert earlier == before and last["step"] == "40"
    now, then = weights(run), weights("run")
    for name in (it for it in then if it.endswith("/kernel")):
        np.testing.assert_allclose(now[name], then[name], atol=1e-3)


def test_results_join_a_later_call_s():
    glomkeras.segment(Path("a.png").copy("b.png"), "results", model="export", mpp=4)
    rows = table(Path("results/summary.csv"))
    assert [(it["result"], it["glomeruli"]) for it in rows] == [
        ("a.geojson", "1"),
        ("b.geojson", "1"),
    ]


def test_a_model_that_would_write_a_file_is_not_run():
    module = tf.Module()

    @tf.function(input_signature=[], autograph=False)
    def write():
        tf.io.write_file("written", "")

    module.write = write
    tf.saved_model.save(module, "export/1")
    with pytest.raises(ModelError, match="operation 'WriteFile'"):
        glomkeras.segment("a.png", "out", model="export", mpp=4)
