import json
import statistics

import pytest
import yaml
from scenes import python, table

import glomkeras
from glomkeras.errors import GlomkerasError
from glomkeras.studies.summary import SEGMENTING, write_summary

TINY = {"steps": 2, "settings": ["patches.size=32", "patches.batch=2"]}
COMMAND_AND_THREADS = """
from glomkeras.cli.main import main
main(standalone_mode=False)
import tensorflow as tf
print(tf.config.threading.get_intra_op_parallelism_threads())
"""


def plan(dataset, folder, **changes):
    content = {
        "dataset": str(dataset),
        "methods": {
            "simclr": {
                "pretrain": {"method": "simclr", "init": "random", **TINY},
                "train": {"config": "supervised", **TINY},
            }
        },
        "grids": [
            {"labels": [3], "frozen": [True]},
            {"labels": ["100%"], "search": {"learning_rates": [1e-9, 0.01], "weight_decays": [0]}},
        ],
    }
    (folder / "plan.yaml").write_text(yaml.safe_dump(content | changes))
    return folder / "plan.yaml"


def test_a_study_shares_pretraining_searches_and_resumes(dataset, tmp_path):
    config, out = plan(dataset, tmp_path), tmp_path / "out"
    frozen, searched = glomkeras.study(config, out)
    assert (frozen["variant"], frozen["outlines"]) == ("simclr, frozen", 3)
    assert len(list(out.glob("pretraining/*"))) == 1
    records = {path: path.read_bytes() for path in out.glob("runs/simclr/*/run.json")}
    losses = {
        path.parent: json.loads(text)["result"]["kept_loss"]
        for path, text in records.items()
        if "rate" in path.parent.name
    }
    assert len(set(losses.values())) == 2 and out / searched["run"] == min(losses, key=losses.get)

    (out / "results.csv").unlink()
    printed = python(COMMAND_AND_THREADS, "study", config, "--out", out)
    assert "| simclr, searched |" in printed
    assert int(printed.split()[-1]), "a scoring chose the threads, and later runs would differ"
    assert records == {path: path.read_bytes() for path in records}
    assert [row["run"] for row in table(out / "results.csv")] == [frozen["run"], searched["run"]]


def test_the_table_gives_the_mean_and_sd(tmp_path):
    scores = [0.5, 0.6, 0.85]
    rows = [{"variant": "a", "outlines": 6, "pixel_f1": it} for it in scores]
    write_summary([*rows, {"variant": "a", "outlines": 30, "pixel_f1": 0.9}], SEGMENTING, tmp_path)
    expected = f"| a | 0.650 ({statistics.stdev(scores):.3f}), n = 3 | 0.900, n = 1 |\n"
    assert (tmp_path / "table.md").read_text().endswith(expected)
    assert (tmp_path / "label_efficiency.png").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"grids": [{"labels": [3], "methods": ["other"]}]}, "names other"),
        ({"grids": [{"labels": [3], "validated": [True]}]}, "needs labelled validation rows"),
        ({"grids": [{"labels": ["many"]}]}, "a number of outlines"),
        ({"methods": {"a": {"train": {"settings": ["speed=1"]}}}}, "'speed' is unknown"),
        ({"grids": [{"labels": [3], "mds1": [True]}]}, "`translators` go with"),
        ({"methods": {"a": {"dataset": "absent.csv"}}}, "absent.csv cannot be read"),
        ({"methods": {"../a": {}}}, "should match pattern"),
    ],
)
def test_a_fault_shows_before_any_work(dataset, tmp_path, changes, message):
    with pytest.raises(GlomkerasError, match=message):
        glomkeras.study(plan(dataset, tmp_path, **changes), tmp_path / "out")
    assert not (tmp_path / "out").exists()
