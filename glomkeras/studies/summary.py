"""A study's results as a CSV, a table of means and a label-efficiency plot."""

import statistics
from collections import defaultdict
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from glomkeras.files import staged, write_bytes, write_table

Scores = dict[str, dict[int, list[float]]]  # each seed's pixel F1, by variant and outline count


def write_summary(rows: list[dict[str, Any]], out: Path) -> None:
    """The table is the pooled one, and then one a stain, if several were scored."""
    budgets = sorted({row["outlines"] for row in rows})
    tables = [
        _table(column.replace("pixel_f1", "pixel F1", 1), _scores(rows, column), budgets)
        for column in rows[0]
        if column.startswith("pixel_f1")
    ]
    write_table(out / "results.csv", list(rows[0]), rows)
    write_bytes(out / "table.md", "\n".join(tables).encode())
    with staged(out / "label_efficiency.png") as stage:
        _plot(_scores(rows, "pixel_f1"), budgets).savefig(stage, dpi=130)


def _scores(rows: list[dict[str, Any]], column: str) -> Scores:
    scores: Scores = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if row[column] is not None:
            scores[row["variant"]][row["outlines"]].append(row[column])
    return scores


def _table(title: str, scores: Scores, budgets: list[int]) -> str:
    def entry(values: list[float] | None) -> str:
        if not values:
            return ""
        spread = f" ({statistics.stdev(values):.3f})" if values[1:] else ""
        return f"{statistics.fmean(values):.3f}{spread}, n = {len(values)}"

    lines = [
        [f"{title}, mean (sd)", *(f"{count} outlines" for count in budgets)],
        ["---"] * (len(budgets) + 1),
        *([name, *(entry(own.get(count)) for count in budgets)] for name, own in scores.items()),
    ]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _plot(scores: Scores, budgets: list[int]) -> Figure:
    figure = Figure((8, 4.5), layout="constrained")
    panel = figure.subplots()
    for number, (name, own) in enumerate(scores.items()):
        counts = sorted(own)
        means = [statistics.fmean(own[count]) for count in counts]
        # Matplotlib has ten colours, so the marker tells further lines apart.
        (line,) = panel.plot(counts, means, "-", marker="osD^v"[number // 10 % 5], label=name)
        lows, highs = ([pick(own[count]) for count in counts] for pick in (min, max))
        panel.vlines(counts, lows, highs, line.get_color(), alpha=0.5)
    panel.set(xscale="log", xlabel="training outlines", ylabel="pixel F1: mean and range")
    panel.set_xticks(budgets, map(str, budgets))
    panel.minorticks_off()
    figure.legend(loc="outside right upper")
    return figure
