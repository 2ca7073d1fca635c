"""`study`: train and score every cell of a grid."""

from pathlib import Path
from typing import Any

from glomkeras.errors import OutputError, RecipeError, TrainingError
from glomkeras.evaluation.evaluate import evaluate
from glomkeras.files import PathLike, read_record, write_record
from glomkeras.progress import log
from glomkeras.recipes.loading import read_config, validated
from glomkeras.studies.plan import Plan
from glomkeras.studies.runs import ClassifierRuns, SegmenterRuns
from glomkeras.studies.summary import write_summary
from glomkeras.training.cluster import in_cluster


def study(
    config: PathLike, out: PathLike, *, dataset: PathLike | None = None
) -> list[dict[str, Any]]:
    """Run a study in `out`, and return the rows of its `results.csv`. The same call resumes.

    Args:
        config: a YAML file, as docs/studies.md describes.
        dataset: a manifest, or a folder of classes, to use instead of the config's.

    Raises:
        TrainingError: with a line for each cell that gave no model, once all the others are done.
    """
    if in_cluster():
        raise RecipeError("A study runs on one machine: unset TF_CONFIG.")
    plan, out = validated(Plan, read_config(config), config), Path(out)
    home = Path(config).parent
    dataset = Path(dataset or home / plan.dataset)
    runs = (ClassifierRuns if dataset.is_dir() else SegmenterRuns)(plan, home, dataset, out)
    runs.check()
    record = out / "study.json"
    if not record.exists() and any(out.glob("[!.]*")):
        raise OutputError(f"{out} holds other files: choose a new or empty folder for the study.")
    write_record(record, {"config": plan.model_dump(mode="json", exclude_none=True)})
    runs.start()
    rows, failures, cells = [], [], plan.cells()
    for number, cell in enumerate(cells, 1):
        about = f"{cell.variant}; {cell.labels} labels; seed {cell.seed}"
        log.info("Cell %d of %d: %s", number, len(cells), about)
        try:
            run = runs.model(cell)
            translators = runs.translators() if cell.mds1 else []
        except TrainingError as error:
            failures.append(f"{about}: {error}")
            continue
        folder = run / ("evaluation-mds1" if cell.mds1 else "evaluation")
        scores = evaluate(dataset, folder, model=run, translators=translators, split=plan.split)
        row = {key: it for key, it in cell._asdict().items() if key != "search"}
        row |= {it: scores[0][it] for it in runs.measures.scores} | _facts(run)
        row |= {"run": run.relative_to(out).as_posix()} | _by_stain(scores)
        rows.append({"variant": cell.variant} | row)
        write_summary(rows, runs.measures, out)
    if failures:
        raise TrainingError("\n".join(failures))
    return rows


def _by_stain(scores: list[dict[str, Any]]) -> dict[str, float | None]:
    stains = [it for it in scores if it["level"] == "stain"]
    return {f"pixel_f1 {it['name']}": it["pixel_f1"] for it in stains if len(stains) > 1}


def _facts(run: Path) -> dict[str, Any]:
    record = read_record(run / "run.json")
    config, labels = record["request"]["config"], record["labels"]
    optimizer = config["optimizer"]
    if "per_class" in config:
        counts = {"per_class": config["per_class"]}
    else:
        counts = {"outlines": labels["training"]["outlines"]}
        counts["validation_outlines"] = labels["validation"]["outlines"]
    return counts | {
        "learning_rate": optimizer["learning_rate"],
        "weight_decay": optimizer["weight_decay"],
        "steps": record["result"]["steps"],
        "minutes": record["seconds"] / 60,
    }
