"""`evaluate`: segment a manifest's labelled rows, and score the result."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from glomkeras.data.dataset import Case, load_labelled
from glomkeras.errors import DatasetError, ModelError
from glomkeras.evaluation.gallery import draw_worst
from glomkeras.evaluation.metrics import Tally, compare
from glomkeras.files import PathLike, as_paths, require_own_files, write_record, write_table
from glomkeras.inference.segment import find_glomeruli
from glomkeras.progress import log
from glomkeras.reports.page import Report
from glomkeras.serving.classifier import load_classifier
from glomkeras.serving.model import Model, find_model, load_model
from glomkeras.serving.translator import TranslatedModel, load_translators


def evaluate(
    dataset: PathLike,
    out: PathLike,
    *,
    model: PathLike | Model | None = None,
    translators: PathLike | Iterable[PathLike] = (),
    split: str = "test",
) -> list[dict[str, Any]]:
    """Write scores and a sheet of the worst errors into `out`, and return the scores.

    The first row pools all images. The others are by stain, by patient and by slide or, for a
    classifier, by class.

    Args:
        dataset: the manifest or, for a classifier, a folder as `train_classifier` takes it.
        model: a run, an export or a loaded model. By default, the shipped one.
        translators: runs of `train_translator`. Each serves the rows of its target stain (MDS1).
        split: which rows to score: `train`, `validation` or `test`.
    """
    out, found = Path(out), model if isinstance(model, Model) else find_model(model)
    if "classes" in found.metadata:
        if as_paths(translators):
            raise ModelError("A translator works with a segmenter, not with a classifier.")
        from glomkeras.evaluation.evaluate_classifier import evaluate_classifier  # slow to import

        return evaluate_classifier(Path(dataset), out, load_classifier(found), split)
    model = load_model(model)
    record, table, sheet = (out / it for it in ("scores.json", "scores.csv", "worst_errors.png"))
    require_own_files(record, table, sheet)
    report = Report(out, "evaluate")
    cases = load_labelled(dataset, [split])
    if not cases:
        raise DatasetError(f"{dataset} has no labelled {split} rows: choose others with --split.")
    by_stain = _translated_models(model, translators, cases)
    tallies, errors = [], []
    for number, case in enumerate(cases, 1):
        assert case.labels
        own = by_stain.get(case.row.stain.casefold(), model)
        with case.open() as slide:
            outlines = [it.outline for it in find_glomeruli(slide, own)]
        tally, disagreements = compare(outlines, case.labels, case.mpp)
        tallies.append((case, tally))
        errors += [(case, it) for it in disagreements]
        log.info("[%d/%d] %s", number, len(cases), case.row.image)
    rows = _pool(tallies, Path(dataset).parent)
    about = {"dataset": str(dataset), "split": split, "model": model.fingerprint}
    about_translators = {"translators": [it.translator.summary for it in by_stain.values()]}
    write_record(record, about | about_translators | {"scores": rows})
    write_table(table, list(rows[0]), rows)
    draw_worst(errors, sheet)
    pooled = [it for it in rows if it["level"] in ("all", "stain")]
    report.write(
        "Evaluation",
        {
            "What was scored": [about],
            "Scores": pooled,
            "Largest errors": sheet,
            "By patient and slide": rows[len(pooled) :],
        },
    )
    return rows


def _translated_models(
    model: Model, translators: PathLike | Iterable[PathLike], cases: list[Case]
) -> dict[str, TranslatedModel]:
    stains, models = {case.row.stain.casefold() for case in cases}, {}
    for translator in load_translators(translators):
        target = translator.target.casefold()
        if target not in stains:
            raise DatasetError(f"A translator is for {translator.target}, and no scored row is.")
        if target in models:
            raise ModelError(f"Two translators are for {translator.target}: give one a stain.")
        models[target] = TranslatedModel(model, translator)
    return models


def _pool(tallies: list[tuple[Case, Tally]], root: Path) -> list[dict[str, Any]]:
    rows = []
    for level in ("all", "stain", "patient", "slide"):
        groups = defaultdict(list)
        for case, tally in tallies:
            row = case.row
            image = row.image.relative_to(root) if row.image.is_relative_to(root) else row.image
            names = {"all": "all", "stain": row.stain, "patient": row.patient, "slide": str(image)}
            if name := names[level]:
                groups[name if level == "slide" else name.casefold()].append((name, tally))
        for group in groups.values():
            pooled = sum((tally for _, tally in group), Tally())
            rows.append(
                {"level": level, "name": group[0][0], "images": len(group)} | pooled.scores()
            )
    return rows
