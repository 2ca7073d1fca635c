"""A run's history, as a CSV, TensorBoard logs and a picture."""

import math
import shutil
from pathlib import Path

import tensorflow as tf
from matplotlib.figure import Figure

from glomkeras.files import staged, write_table
from glomkeras.write_faults import write_faults_named

_AXES = ("stage", "step", "seconds")


class History:
    """Appends to `rows`. What a killed run logged after its checkpoint is dropped."""

    def __init__(self, folder: Path, rows: list[dict[str, float]]) -> None:
        self._folder, self._rows = folder, rows
        shutil.rmtree(folder / "tensorboard", ignore_errors=True)
        with write_faults_named(folder):
            self._writer = tf.summary.create_file_writer(str(folder / "tensorboard"))
        for row in rows:
            self._log(row)

    def add(self, row: dict[str, float]) -> None:
        self._rows.append(row)
        self._log(row)
        write_table(self._folder / "history.csv", _columns(self._rows), self._rows)

    def _log(self, row: dict[str, float]) -> None:
        with write_faults_named(self._folder), self._writer.as_default(int(row["step"])):
            for name in row.keys() - _AXES:
                tf.summary.scalar(name, row[name])
            self._writer.flush()

    def close(self) -> None:
        with write_faults_named(self._folder):
            self._writer.close()


def _columns(rows: list[dict[str, float]]) -> list[str]:
    return list(dict.fromkeys([*_AXES, *(name for row in rows for name in row)]))


def draw_curves(rows: list[dict[str, float]], path: Path) -> None:
    """One panel a quantity, with its validation curve where there is one."""
    columns = _columns(rows)
    names = [name for name in columns if name not in _AXES and not name.startswith("validation_")]
    figure = Figure((3.4 * len(names), 3), layout="constrained")
    steps = [row["step"] for row in rows]
    stage_ends = {row["stage"]: row["step"] for row in rows}
    for name, panel in zip(names, figure.subplots(1, len(names)), strict=True):
        for column, label in [(name, "training"), (f"validation_{name}", "validation")]:
            if column in columns:
                panel.plot(steps, [row.get(column, math.nan) for row in rows], ".-", label=label)
        for step in list(stage_ends.values())[:-1]:
            panel.axvline(step, color="0.85", zorder=0)
        if f"validation_{name}" in columns:
            panel.legend()
        panel.set(title=name.replace("_", " "), xlabel="step")
    with staged(path) as stage:
        figure.savefig(stage)
