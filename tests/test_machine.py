import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import DarkFinder, python

from glomkeras import machine
from glomkeras.serving.rules import in_halves


@pytest.mark.parametrize(
    ("flags", "setting", "in_python", "in_a_command"),
    [
        ("", None, False, False),
        ("avx2", None, False, True),
        ("avx2", "0", False, False),
        ("avx2 avx_vnni", None, True, True),
        ("avx2 avx_vnni", "false", False, False),
        ("avx2 avx512f avx512_bf16", None, False, False),
    ],
)
def test_which_cpus_need_pairs(monkeypatch, flags, setting, in_python, in_a_command):
    monkeypatch.setattr(machine, "cpu_facts", lambda: {"flags": flags})
    monkeypatch.setattr(os, "environ", {"TF_ENABLE_ONEDNN_OPTS": setting} if setting else {})
    assert machine.needs_pairs() == in_python
    machine.prefer_onednn()
    assert machine.needs_pairs() == in_a_command


@given(st.integers(1, 400), st.sampled_from([48, 96]))
def test_a_tile_s_halves_join_up(height, context):
    pixels = np.random.default_rng(height).integers(0, 256, (height, 3, 3), np.uint8)
    model = DarkFinder()
    joined = in_halves(model.predict, pixels, height, context)
    assert model.pixels_seen < 3 * (height + 2 * context + 32)
    assert np.array_equal(joined, model.predict(pixels[None])[0])


LONE_IMAGES = """
import os, sys
os.environ.update(TF_ENABLE_ONEDNN_OPTS="1", ONEDNN_VERBOSE="1")
import numpy as np, glomkeras
from glomkeras import machine
machine.cpu_facts = lambda: {"flags": "avx2 avx_vnni"}
assert glomkeras.load_model().predict(np.zeros((1, 32, 32, 3), np.uint8)).shape == (1, 32, 32)
settings = ["patches.batch=1", "patches.size=32"]
glomkeras.train(sys.argv[1], sys.argv[2], steps=1, settings=settings)
"""


def test_onednn_never_convolves_one_image_where_that_is_slow(dataset, tmp_path):
    if "avx2" not in machine.cpu_facts().get("flags", ""):
        pytest.skip("needs a CPU with AVX2, for oneDNN")
    lines = python(LONE_IMAGES, dataset, tmp_path / "run").splitlines()
    convolutions = [line for line in lines if ",exec,cpu,convolution," in line]
    assert any("backward" in line for line in convolutions)
    assert all(",mb2_" in line for line in convolutions)
