"""`evaluate`: segment a manifest's labelled rows, and score the result."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from glomkeras.data.dataset import Case, load_labelled
from glomkeras.errors import DatasetError, OutputError
from glomkeras.evaluation.gallery import draw_worst
from glomkeras.evaluation.metrics import Tally, compare
from glomkeras.files import PathLike, write_record, write_table
from glomkeras.inference.segment import find_glomeruli
from glomkeras.progress import log
from glomkeras.serving.model import Model, load_model


def evaluate(
    dataset: PathLike, out: PathLike, *, model: PathLike | Model | None = None, split: str = "test"
) -> list[dict[str, Any]]:
    """Write scores and a sheet of the worst errors into `out`, and return the scores.

    The first row pools all images. The others are by stain, by patient and by slide.

    Args:
        dataset: the manifest.
        model: a run, an export or a loaded model. By default, the shipped one.
        split: which rows to score: `train`, `validation` or `test`.
    """
    model, out = load_model(model), Path(out)
    record, table, sheet = (out / it for it in ("scores.json", "scores.csv", "worst_errors.png"))
    if not record.exists() and (table.exists() or sheet.exists()):
        raise OutputError(f"{out} has files that `evaluate` would overwrite: choose another --out.")
    cases = load_labelled(dataset, [split])
    if not cases:
        raise DatasetError(f"{dataset} has no labelled {split} rows: choose others with --split.")
    tallies, errors = [], []
    for number, case in enumerate(cases, 1):
        assert case.labels
        with case.open() as slide:
            outlines = [it.outline for it in find_glomeruli(slide, model)]
        tally, disagreements = compare(outlines, case.labels, case.mpp)
        tallies.append((case, tally))
        errors += [(case, it) for it in disagreements]
        log.info("[%d/%d] %s", number, len(cases), case.row.image)
    rows = _pool(tallies, Path(dataset).parent)
    about = {"dataset": str(dataset), "split": split, "model": model.fingerprint}
    write_record(record, about | {"scores": rows})
    write_table(table, list(rows[0]), rows)
    draw_worst(errors, sheet)
    return rows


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
