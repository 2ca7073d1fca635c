"""A study's results as a CSV, a table of means and a label-efficiency plot."""

import statistics
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from glomkeras.files import staged, write_bytes, write_table
from glomkeras.reports.page import Report

Scores = dict[str, dict[int, list[float]]]  # each seed's score, by variant and label count


class Measures(NamedTuple):
    """The columns of `scores` and of the label count, and what tables call the first and it."""

    scores: tuple[str, ...]
    title: str
    labels: str
    unit: str


SEGMENTING = Measures(
    ("pixel_f1", "precision", "recall", "object_f1"), "pixel F1", "outlines", "outlines"
)
CLASSIFYING = Measures(("accuracy", "auc"), "accuracy", "per_class", "labels a class")


def write_summary(rows: list[dict[str, Any]], measures: Measures, out: Path) -> None:
    """The table is the pooled one, and then one a stain, if several were scored."""
    budgets = sorted({row[measures.labels] for row in rows})
    score = measures.scores[0]
    tables = {
        title: _table(title, _scores(rows, column, measures.labels), budgets, measures.unit)
        for column in rows[0]
        if (title := column.replace(score, measures.title, 1)).startswith(measures.title)
    }
    write_table(out / "results.csv", list(rows[0]), rows)
    write_bytes(out / "table.md", "\n".join(map(_markdown, tables.values())).encode())
    with staged(plot := out / "label_efficiency.png") as stage:
        _plot(_scores(rows, score, measures.labels), budgets, measures).savefig(stage, dpi=130)
    Report(out, "study").write("Study", {**tables, "Label efficiency": plot, "Each cell": rows})


def _scores(rows: list[dict[str, Any]], column: str, labels: str) -> Scores:
    scores: Scores = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if row[column] is not None:
            scores[row["variant"]][row[labels]].append(row[column])
    return scores


def _table(title: str, scores: Scores, budgets: list[int], unit: str) -> list[dict[str, str]]:
    def entry(values: list[float] | None) -> str:
        if not values:
            return ""
        spread = f" ({statistics.stdev(values):.3f})" if values[1:] else ""
        return f"{statistics.fmean(values):.3f}{spread}, n = {len(values)}"

    return [
        {f"{title}, mean (sd)": name} | {f"{it} {unit}": entry(own.get(it)) for it in budgets}
        for name, own in scores.items()
    ]


def _markdown(rows: list[dict[str, str]]) -> str:
    if not rows:
        return ""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(it.values()) for it in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _plot(scores: Scores, budgets: list[int], measures: Measures) -> Figure:
    figure = Figure((8, 4.5), layout="constrained")
    panel = figure.subplots()
    for number, (name, own) in enumerate(scores.items()):
        counts = sorted(own)
        means = [statistics.fmean(own[count]) for count in counts]
        # Matplotlib has ten colours, so the marker tells further lines apart.
        (line,) = panel.plot(counts, means, "-", marker="osD^v"[number // 10 % 5], label=name)
        lows, highs = ([pick(own[count]) for count in counts] for pick in (min, max))
        panel.vlines(counts, lows, highs, line.get_color(), alpha=0.5)
    panel.set(
        xscale="log", xlabel=f"training {measures.unit}", ylabel=f"{measures.title}: mean and range"
    )
    panel.set_xticks(budgets, map(str, budgets))
    panel.minorticks_off()
    figure.legend(loc="outside right upper")
    return figure
