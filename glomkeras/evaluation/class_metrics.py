"""Scores of a classifier, from true class numbers and probabilities `[pictures, classes]`."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np
from scipy.stats import rankdata


def confusion_matrix(labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Counts, with a row for each true class and a column for each predicted one."""
    count = probabilities.shape[1]
    pairs = labels * count + probabilities.argmax(1)
    return np.bincount(pairs, minlength=count**2).reshape(count, count)


def auc(positive: np.ndarray, scores: np.ndarray) -> float | None:
    """The chance that a positive scores above a negative, where a tie counts half."""
    some, others = int(positive.sum()), int((~positive).sum())
    if not (some and others):
        return None
    return float(rankdata(scores)[positive].sum() - some * (some + 1) / 2) / (some * others)


def class_scores(
    labels: np.ndarray, probabilities: np.ndarray, classes: Sequence[str]
) -> list[dict[str, Any]]:
    """A row for all pictures, whose AUC is the classes' mean, and then one for each class.

    A class's accuracy is on its own pictures, which is its recall.
    """
    matrix = confusion_matrix(labels, probabilities).tolist()
    rows: list[dict[str, Any]] = [
        {
            "level": "class",
            "name": name,
            "images": sum(own),
            "accuracy": own[n] / sum(own) if sum(own) else None,
            "auc": auc(labels == n, probabilities[:, n]),
            "precision": own[n] / called if (called := sum(it[n] for it in matrix)) else None,
        }
        for n, (name, own) in enumerate(zip(classes, matrix, strict=True))
    ]
    aucs = [it["auc"] for it in rows if it["auc"] is not None]
    pooled = {"level": "all", "name": "all", "images": len(labels)}
    accuracy = float(np.mean(probabilities.argmax(1) == labels))
    scores = {"accuracy": accuracy, "auc": fmean(aucs) if aucs else None, "precision": None}
    return [pooled | scores, *rows]
