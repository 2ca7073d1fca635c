import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import table
from scipy.stats import wasserstein_distance

import glomkeras
from glomkeras.data.synthetic import write_pyramid
from glomkeras.evaluation import shift
from glomkeras.evaluation.shift import domain_shift


@given(st.integers(0, 999), st.integers(1, 30))
def test_the_shift_is_the_mean_wasserstein_distance(seed, count):
    first, second = np.random.default_rng(seed).gamma(2, size=(2, count, 5))
    expected = np.mean([wasserstein_distance(first[:, i], second[:, i]) for i in range(5)])
    assert domain_shift(first, second) == pytest.approx(expected)
    assert domain_shift(first, first[::-1] + 3) == pytest.approx(3)


def test_another_look_is_further_away_than_another_split(dataset, tmp_path, monkeypatch):
    folder = shutil.copytree(dataset.parent, tmp_path / "slides")
    with glomkeras.Slide(folder / "synthetic-2.tiff") as slide:
        write_pyramid(folder / "dark.tiff", 255 - slide.read(slide.extent(2), 2), 2)
    with (folder / "dataset.csv").open("a") as file:
        file.write("dark.tiff,,,$dark^$,a,train\n")
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    monkeypatch.setattr(shift, "_PATCHES", 32)
    monkeypatch.setattr(shift, "_PLOTTED", 4)
    glomkeras.shift(folder / "dataset.csv", tmp_path / "out")
    rows = table(tmp_path / "out/shift.csv")
    apart = {it["second"]: float(it["shift"]) for it in rows if it["first"] == "synthetic train"}
    assert apart["$dark^$ train"] > 2 * max(apart["synthetic test"], apart["synthetic train"]) > 0
    assert (tmp_path / "out/embedding.png").exists()
