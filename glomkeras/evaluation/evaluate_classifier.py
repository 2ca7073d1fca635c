"""`evaluate`, for a classifier: classify a folder of classes, and score the result."""

from pathlib import Path
from typing import Any

import numpy as np

from glomkeras.data.class_folders import Classes, read_known_classes, split_folders
from glomkeras.errors import DatasetError, SlideError
from glomkeras.evaluation.class_metrics import class_scores, confusion_matrix
from glomkeras.evaluation.gallery import draw_sheet, worst
from glomkeras.files import require_own_files, write_record, write_table
from glomkeras.inference.classify import classified
from glomkeras.reports.page import Report
from glomkeras.serving.classifier import Classifier
from glomkeras.slides.picture import read_patch


def scored_classes(folder: Path, split: str, known: list[str]) -> Classes:
    """Those of one split. A folder without splits is scored whole."""
    splits = split_folders(folder)
    if splits and split not in splits:
        raise DatasetError(f"{folder} has no {split} folder: choose another with --split.")
    classes = read_known_classes(splits.get(split, folder), known)
    if not any(classes.values()):
        raise DatasetError(f"{folder} has no folders of pictures named {' or '.join(known)}.")
    return classes


def evaluate_classifier(
    folder: Path, out: Path, classifier: Classifier, split: str
) -> list[dict[str, Any]]:
    names = ("scores.json", "scores.csv", "confusion.csv", "worst_errors.png")
    record, table, confusion, sheet = (out / it for it in names)
    require_own_files(record, table, confusion, sheet)
    report, known = Report(out, "evaluate"), classifier.classes
    classes = scored_classes(folder, split, known)
    paths = [path for pictures in classes.values() for path in pictures]
    labels = np.repeat(np.arange(len(known)), [len(it) for it in classes.values()])
    probabilities = np.empty((len(paths), len(known)), np.float32)
    for index, (_, result) in enumerate(classified(paths, classifier)):
        if isinstance(result, SlideError):
            raise result
        probabilities[index] = result
    rows = class_scores(labels, probabilities, known)
    matrix = confusion_matrix(labels, probabilities).tolist()
    scored = split_folders(folder).get(split, folder)
    about = {"dataset": str(scored), "model": classifier.fingerprint}
    write_record(record, about | {"scores": rows, "classes": known, "confusion": matrix})
    write_table(table, list(rows[0]), rows)
    heading = ["true class", *(f"called {name}" for name in known)]
    lines = [dict(zip(heading, [name, *matrix[n]], strict=True)) for n, name in enumerate(known)]
    write_table(confusion, heading, lines)
    called, sureness = probabilities.argmax(1), probabilities.max(1)
    errors = [
        (
            f"{paths[n].name[:32]}\n{known[labels[n]]}, called {known[called[n]]}",
            read_patch(paths[n], classifier.size),
        )
        for n in worst(np.flatnonzero(called != labels), sureness.__getitem__)
    ]
    draw_sheet("The surest errors.", errors, sheet)
    report.write(
        "Evaluation",
        {
            "What was scored": [about],
            "Scores": rows,
            "Confusion matrix": lines,
            "Surest errors": sheet,
        },
    )
    return rows
