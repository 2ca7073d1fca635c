import json
import subprocess
import time

import numpy as np
import pytest
from scenes import COMMAND, annotate, cli, interrupt_at, table, weights

import glomkeras
from glomkeras.errors import DatasetError, ModelError, OutputError, TrainingError
from glomkeras.files import write_record
from glomkeras.recipes.loading import load_pretraining_recipe, load_recipe
from glomkeras.training import schedule
from glomkeras.training.run import Run
from glomkeras.training.start import find_start
from glomkeras.training.stepper import Stepper

TINY = {"init": "random", "settings": ["patches.size=48", "patches.batch=2"]}


def test_a_run_learns_and_documents_itself(run, dataset, tmp_path):
    assert glomkeras.evaluate(dataset, tmp_path, model=run)[0]["pixel_f1"] > 0.9
    record = json.loads((run / "run.json").read_text())
    assert (
        record["labels"]["training"]["outlines"] == glomkeras.check(dataset).contents[0]["outlines"]
    )
    assert {"tensorflow", "keras", "glomkeras"} <= record["versions"].keys()
    assert load_recipe(run / "config.yaml") == load_recipe(
        budget={"steps": 80}, network="compact-grey"
    )
    assert table(run / "history.csv")[-1]["step"] == "80"
    assert (run / "curves.png").exists()
    assert list((run / "tensorboard").glob("events.*"))


def test_only_the_same_command_may_use_a_run(run, dataset, tmp_path):
    before = {path: path.read_bytes() for path in run.rglob("*.*") if path.is_file()}
    assert glomkeras.train(dataset, run, steps=80) == run
    for change, named in [({"seed": 1}, "seed"), ({"steps": 81}, "config")]:
        with pytest.raises(OutputError, match=f"another {named}"):
            glomkeras.train(dataset, run, **{"steps": 80} | change)
    fewer = dataset.with_name("fewer.csv")
    fewer.write_text("\n".join(dataset.read_text().splitlines()[:2]))
    with pytest.raises(OutputError, match="another dataset"):
        glomkeras.train(fewer, run, steps=80)
    assert before == {path: path.read_bytes() for path in before}
    with pytest.raises(OutputError, match="is not a run"):
        glomkeras.train(dataset, dataset.parent, steps=1)


def test_one_command_at_a_time(tmp_path):
    first, second = (Run(tmp_path, {"config": {}}, {}, time.monotonic()) for _ in range(2))
    with first, pytest.raises(OutputError, match="Another command"), second:
        pass


def test_a_resumed_run_ends_where_an_unbroken_one_does(dataset, tmp_path, monkeypatch):
    whole = glomkeras.train(dataset, tmp_path / "whole", steps=6, **TINY)
    taken = interrupt_at(4, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        glomkeras.train(dataset, tmp_path / "broken", steps=6, **TINY)
    with pytest.raises(ModelError, match="not finished"):
        glomkeras.load_model(tmp_path / "broken")
    resumed = weights(glomkeras.train(dataset, tmp_path / "broken", steps=6, **TINY))
    assert len(taken) == 7
    for name, value in weights(whole).items():
        np.testing.assert_allclose(resumed[name], value, atol=1e-5)


def test_a_killed_command_carries_on_and_keeps_its_clock(dataset, tmp_path):
    arguments = ["train", dataset, "--out", tmp_path, "--steps", "60", "--set", "patches.batch=2"]
    with subprocess.Popen([COMMAND, *arguments]) as process:
        while process.poll() is None and not (tmp_path / "history.csv").exists():
            time.sleep(0.02)
        process.kill()
    used = json.loads((tmp_path / "run.json").read_text())["seconds"]
    done = cli(*arguments)
    assert done.returncode == 0, done.stderr
    assert "tensorflow" not in done.stderr.lower() and "absl" not in done.stderr
    assert 0 < used < float(table(tmp_path / "history.csv")[-1]["seconds"])


@pytest.mark.parametrize("progress", [0, 0.4])
def test_the_schedule_fits_the_time_left(monkeypatch, progress):
    limit, seen = schedule.TimeLimit(deadline=50), [progress]
    while seen[-1] < 1:
        monkeypatch.setattr(schedule.time, "monotonic", lambda: len(seen) * 0.5)
        seen.append(limit.advance(seen[-1], 0.5))
    assert len(seen) == 100
    assert seen[:-1] == pytest.approx(np.linspace(progress, 1, 101)[:99])


def test_learning_rates():
    paper, default = (load_recipe(name).optimizer for name in ("paper-unet", "default"))
    assert [schedule.learning_rate(paper, at) for at in (0, 0.89, 0.9)] == pytest.approx(
        [1e-4, 1e-4, 1e-5]
    )
    rates = [schedule.learning_rate(default, at) / default.learning_rate for at in (0, 0.5, 1)]
    assert rates == pytest.approx([0.1, 0.5, 0])


def test_cosine_warms_up_and_ends_at_zero():
    settings = load_pretraining_recipe("simclr", "paper-simclr").optimizer
    rates = [schedule.learning_rate(settings, at) for at in (0, 0.025, 0.05, 0.525, 1)]
    assert rates == pytest.approx([0.06, 0.33, 0.6, 0.3, 0])


def test_a_plateau_cuts_the_rate_and_a_second_one_stops():
    settings = load_pretraining_recipe("hr-cs-co", "paper-hr-cs-co").optimizer
    cases = {
        (3, 2, *[2] * 9): (1e-3, False),
        (3, 2, *[2] * 10): (1e-4, False),
        (3, 2, *[2] * 10, 1, *[2] * 10): (1e-5, False),
        (3, 2, *[2] * 20): (1e-5, True),
    }
    for losses, (rate, stalled) in cases.items():
        assert schedule.learning_rate(settings, 0.5, losses, 100) == pytest.approx(rate)
        assert schedule.has_stalled(settings, losses, 100) == stalled


def test_keep_best_returns_to_the_lowest_validation_loss(dataset, tmp_path, monkeypatch):
    manifest = dataset.with_name("validated.csv")
    manifest.write_text(dataset.read_text().replace("test", "validation"))
    kernels = {}

    def scripted(stepper, batch):
        step = int(stepper.objective.optimizer.iterations)
        kernels[step] = stepper.objective.network.get_layer("conv1").kernel.numpy()
        return {"loss": abs(step - 3.0)}

    monkeypatch.setattr(Stepper, "test", scripted)
    run = glomkeras.train(manifest, tmp_path, steps=5, settings=["keep=best", "patches.size=48"])
    assert (weights(run)["conv1/kernel"] == kernels[3]).all()
    assert (kernels[3] != kernels[5]).any()


def test_init_takes_a_run_s_weights(run, dataset, tmp_path):
    child = glomkeras.train(
        dataset, tmp_path, steps=1, init=run, settings=["optimizer.learning_rate=1e-9"]
    )
    np.testing.assert_allclose(
        weights(child)["smooth4/kernel"], weights(run)["smooth4/kernel"], atol=1e-6
    )
    assert str(run) not in json.dumps(glomkeras.load_model(child).metadata)
    with pytest.raises(ModelError, match="is a compact-grey network"):
        glomkeras.train(dataset, tmp_path / "other", init=run, config="paper-unet")


def test_the_paper_s_recipe_trains_and_takes_any_size(dataset, tmp_path):
    small = ["mpp=4", "patches.size=204", "patches.batch=2", "budget.epochs=0.02"]
    model = glomkeras.load_model(
        glomkeras.train(dataset, tmp_path, config="paper-unet", settings=small)
    )
    assert model.predict(np.zeros((2, 21, 3, 3), np.uint8)).shape == (2, 21, 3)
    assert (weights(tmp_path)["standardisation/mean"] > 100).all()


def test_a_diverging_run_stops_without_a_model(dataset, tmp_path):
    with pytest.raises(TrainingError, match="not finite"):
        glomkeras.train(dataset, tmp_path, steps=20, settings=["optimizer.learning_rate=1e30"])
    assert not (tmp_path / "model").exists()


def test_labels_without_background_are_refused(dataset, tmp_path):
    annotate(tmp_path / "a.geojson", Glomerulus=[(300, 300, 400, 400)])
    slide = dataset.with_name("synthetic-1.tiff")
    (tmp_path / "d.csv").write_text(f"image,annotations,coverage\n{slide},a.geojson,partial\n")
    with pytest.raises(DatasetError, match="Region"):
        glomkeras.train(tmp_path / "d.csv", tmp_path / "run", config="supervised")
    assert not (tmp_path / "run").exists()


def test_a_run_goes_on_from_the_shipped_version_that_it_began_from(tmp_path):
    first = glomkeras.load_model(glomkeras.load_model().folder.with_name("1"))
    assert find_start(load_recipe(), [], tmp_path).model.fingerprint != first.fingerprint
    write_record(tmp_path / "run.json", {"request": {"starting model": first.fingerprint}})
    start = find_start(load_recipe(), [], tmp_path)
    assert (start.model.fingerprint, start.network) == (first.fingerprint, "compact")
