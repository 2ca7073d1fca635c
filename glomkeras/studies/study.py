"""`study`: train and score every cell of a grid."""

import gc
import hashlib
from pathlib import Path
from typing import Any

from glomkeras.data.dataset import load_labelled
from glomkeras.errors import DatasetError, OutputError, TrainingError
from glomkeras.evaluation.evaluate import evaluate
from glomkeras.files import PathLike, read_record, write_record
from glomkeras.progress import log
from glomkeras.recipes.loading import (
    budget_of,
    load_pretraining_recipe,
    load_recipe,
    read_config,
    validated,
)
from glomkeras.studies.plan import Cell, Method, Plan, Pretraining, Training
from glomkeras.studies.summary import write_summary
from glomkeras.training.pretrain import pretrain
from glomkeras.training.train import train

_SCORES = ("pixel_f1", "precision", "recall", "object_f1")


def study(
    config: PathLike, out: PathLike, *, dataset: PathLike | None = None
) -> list[dict[str, Any]]:
    """Run a study in `out`, and return the rows of its `results.csv`. The same call resumes.

    Args:
        config: a YAML file, as docs/studies.md describes.
        dataset: a manifest to use instead of the config's.

    Raises:
        TrainingError: with a line for each cell that gave no model, once all the others are done.
    """
    plan, out, home = validated(Plan, read_config(config), config), Path(out), Path(config).parent
    dataset, cells = Path(dataset or home / plan.dataset), plan.cells()
    _check(plan, cells, dataset, home)
    record = out / "study.json"
    if not record.exists() and any(out.glob("[!.]*")):
        raise OutputError(f"{out} holds other files: choose a new or empty folder for the study.")
    write_record(record, {"config": plan.model_dump(mode="json", exclude_none=True)})
    rows, failures = [], []
    for number, cell in enumerate(cells, 1):
        about = f"{cell.variant}; {cell.labels} labels; seed {cell.seed}"
        log.info("Cell %d of %d: %s", number, len(cells), about)
        try:
            run = _best_run(cell, plan.methods[cell.method], dataset, out, home)
        except TrainingError as error:
            failures.append(f"{about}: {error}")
            continue
        scores = evaluate(dataset, run / "evaluation", model=run, split=plan.split)[0]
        facts = _facts(run) | {"run": run.relative_to(out).as_posix()}
        row = {key: it for key, it in cell._asdict().items() if key != "search"}
        rows.append({"variant": cell.variant} | row | {it: scores[it] for it in _SCORES} | facts)
        write_summary(rows, out)
    if failures:
        raise TrainingError("\n".join(failures))
    return rows


def _check(plan: Plan, cells: list[Cell], dataset: Path, home: Path) -> None:
    """Find the faults that would otherwise show hours in."""
    for method in plan.methods.values():
        for asked in filter(None, (method.pretrain, method.train)):
            options = _options(asked, home)
            config, budget = options["config"], budget_of(asked.minutes, asked.steps)
            if isinstance(asked, Pretraining):
                load_pretraining_recipe(asked.method, config, asked.settings, budget=budget)
            else:
                load_recipe(config, asked.settings, budget=budget)
    for split in {plan.split, *("validation" for cell in cells if cell.validated)}:
        if not load_labelled(dataset, [split]):
            raise DatasetError(f"The study needs labelled {split} rows, and {dataset} has none.")


def _options(asked: Training, home: Path) -> dict[str, Any]:
    """Paths are relative to the study's config."""
    options = asked.model_dump()
    if asked.config and (home / asked.config).is_file():
        options["config"] = home / asked.config
    if asked.init and asked.init not in ("shipped", "imagenet", "random"):
        options["init"] = home / asked.init
    return options


def _best_run(cell: Cell, method: Method, dataset: Path, out: Path, home: Path) -> Path:
    """A search is decided by the kept loss: on the validation rows, else on the training ones."""
    options = _options(method.train, home)
    if asked := method.pretrain:
        digest = hashlib.sha256(asked.model_dump_json().encode()).hexdigest()[:6]
        folder = out / "pretraining" / f"{asked.method}-{digest}"
        options["init"] = pretrain(dataset, folder, **_options(asked, home))
    options |= {"labels": cell.labels, "freeze_encoder": cell.frozen, "seed": cell.seed}
    runs, failure = [], None
    for name, settings in cell.candidates().items():
        gc.collect()  # the last run's graphs and caches are held in cycles
        options["settings"] = [*method.train.settings, *settings]
        try:
            runs.append(train(dataset, out / "runs" / cell.method / name, **options))
        except TrainingError as error:  # a search includes rates that diverge
            log.warning("%s: %s", name, error)
            failure = error
    if failure and not runs:
        raise failure
    return min(runs, key=lambda run: read_record(run / "run.json")["result"]["kept_loss"])


def _facts(run: Path) -> dict[str, Any]:
    record = read_record(run / "run.json")
    optimizer, labels = record["request"]["config"]["optimizer"], record["labels"]
    return {
        "outlines": labels["training"]["outlines"],
        "validation_outlines": labels["validation"]["outlines"],
        "learning_rate": optimizer["learning_rate"],
        "weight_decay": optimizer["weight_decay"],
        "steps": record["result"]["steps"],
        "minutes": record["seconds"] / 60,
    }
