"""A study's results as a CSV, a table of means and a label-efficiency plot."""

import statistics
from collections import defaultdict
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from glomkeras.files import staged, write_bytes, write_table
from glomkeras.reports.page import Report

Scores = dict[str, dict[int, list[float]]]  # each seed's pixel F1, by variant and outline count


def write_summary(rows: list[dict[str, Any]], out: Path) -> None:
    """The table is the pooled one, and then one a stain, if several were scored."""
    budgets = sorted({row["outlines"] for row in rows})
    tables = {
        title: _table(title, _scores(rows, column), budgets)
        for column in rows[0]
        if (title := column.replace("pixel_f1", "pixel F1", 1)).startswith("pixel F1")
    }
    write_table(out / "results.csv", list(rows[0]), rows)
    write_bytes(out / "table.md", "\n".join(map(_markdown, tables.values())).encode())
    with staged(plot := out / "label_efficiency.png") as stage:
        _plot(_scores(rows, "pixel_f1"), budgets).savefig(stage, dpi=130)
    Report(out, "study").write("Study", {**tables, "Label efficiency": plot, "Each cell": rows})


def _scores(rows: list[dict[str, Any]], column: str) -> Scores:
    scores: Scores = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if row[column] is not None:
            scores[row["variant"]][row["outlines"]].append(row[column])
    return scores


def _table(title: str, scores: Scores, budgets: list[int]) -> list[dict[str, str]]:
    def entry(values: list[float] | None) -> str:
        if not values:
            return ""
        spread = f" ({statistics.stdev(values):.3f})" if values[1:] else ""
        return f"{statistics.fmean(values):.3f}{spread}, n = {len(values)}"

    return [
        {f"{title}, mean (sd)": name} | {f"{it} outlines": entry(own.get(it)) for it in budgets}
        for name, own in scores.items()
    ]


def _markdown(rows: list[dict[str, str]]) -> str:
    if not rows:
        return ""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(it.values()) for it in rows)]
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
