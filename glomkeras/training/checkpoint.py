"""A run's whole state, in one file that is replaced atomically and holds no code."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from glomkeras.errors import ModelError, TrainingError
from glomkeras.files import FORMAT_VERSION, require_known_format, staged

DIVERGED = "Try a lower optimizer.learning_rate."


@dataclass
class State:
    """Where a run stands. The fields from `validation_batches` on belong to the current stage."""

    step: int = 0
    progress: float = 0.0
    history: list[dict[str, float]] = field(default_factory=list)
    stage: int = 0
    validation_batches: int | None = None
    best_step: int | None = None
    best: list[np.ndarray] = field(default_factory=list)

    def scores(self, measure: str) -> list[float]:
        """At each of this stage's checks: on the validation patches, if there are any."""
        rows = (row for row in self.history if row["stage"] == self.stage + 1)
        return [row.get(f"validation_{measure}", row[measure]) for row in rows]

    def next_stage(self) -> None:
        self.stage += 1
        self.validation_batches, self.best_step, self.best = None, None, []


def save_checkpoint(path: Path, state: State, variables: Sequence[Any]) -> None:
    arrays = {f"now{i}": variable.numpy() for i, variable in enumerate(variables)}
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise TrainingError(f"The weights are not finite at step {state.step}. {DIVERGED}")
    arrays |= {f"best{i}": array for i, array in enumerate(state.best)}
    record = {"format_version": FORMAT_VERSION, **vars(state), "best": len(state.best)}
    with staged(path) as stage:
        np.savez(stage, allow_pickle=False, state=json.dumps(record), **arrays)


def restore_checkpoint(path: Path, variables_by_stage: Sequence[Sequence[Any]]) -> State:
    """Assign the current stage's variables, and return the state. No file means a new run."""
    if not path.exists():
        return State()
    try:
        with np.load(path, allow_pickle=False) as file:
            arrays = dict(file)
        record = json.loads(str(arrays["state"]))
    except Exception as error:  # zipfile, NumPy and json each have their own kinds
        raise ModelError(
            f"{path} is damaged ({error}). Delete it to start the run again."
        ) from error
    require_known_format(record.pop("format_version"), path)
    state = State(**record | {"best": [arrays[f"best{i}"] for i in range(record["best"])]})
    for index, variable in enumerate(variables_by_stage[state.stage]):
        variable.assign(arrays[f"now{index}"])
    return state
