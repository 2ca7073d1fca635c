import pytest
from scenes import cli, discs, python, save, table


def test_help_imports_no_heavy_library():
    code = (
        "import sys; from glomkeras.cli.main import main;"
        "main(['train', '--help'], standalone_mode=False);"
        "print({'tensorflow', 'numpy', 'cv2'} & sys.modules.keys())"
    )
    assert python(code).endswith("set()\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["segment", "{}/absent.svs"], "no such file"),
        (["segment", "{}/picture.png"], "--mpp"),
        (["segment", "{}/short.tiff"], "cut short"),
        (["segment", "{}/picture.png", "--model", "{}"], "neither a glomkeras run nor an export"),
        (["train", "{}/absent.csv"], "absent.csv cannot be read"),
        (["train", "{}/absent.csv", "--set", "speed=11"], "'speed' is unknown"),
        (["train", "{}/absent.csv", "--minutes", "0"], "budget.minutes"),
        (["evaluate", "{}/picture.png"], "not UTF-8"),
        (["export", "{}/absent"], "not a folder"),
    ],
)
def test_a_fault_is_one_line_and_leaves_nothing(tmp_path, dataset, arguments, message):
    save(tmp_path / "picture.png", discs(64, 64))
    (tmp_path / "short.tiff").write_bytes(
        dataset.with_name("synthetic-1.tiff").read_bytes()[:90_000]
    )
    done = cli(*(it.format(tmp_path) for it in arguments), "--out", tmp_path / "out")
    assert done.returncode == 1
    assert message in done.stderr and done.stderr.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_check_exits_by_its_findings(dataset, tmp_path):
    assert cli("check", dataset).stdout.endswith("No faults.\n")
    (tmp_path / "d.csv").write_text("image\na.png\nb.png\n")
    done = cli("check", tmp_path / "d.csv")
    assert (done.returncode, done.stderr.count("Error:")) == (1, 2)


def test_the_demo_trains_exports_and_segments(tmp_path):
    code = (
        "from glomkeras import tour;"
        "tour.train = lambda *paths, minutes, train=tour.train: train(*paths, steps=40);"
        "from glomkeras.cli.main import main; main()"
    )
    assert "synthetic" in python(code, "demo", "--out", tmp_path)
    assert (tmp_path / "saved_models/demo/1/saved_model.pb").exists()
    assert int(table(tmp_path / "results/summary.csv")[0]["glomeruli"]) > 10
    assert float(table(tmp_path / "evaluation/scores.csv")[0]["pixel_f1"]) > 0.85
