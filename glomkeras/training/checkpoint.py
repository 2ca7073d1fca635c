"""A run's whole state, in one file that is replaced atomically and holds no code."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from glomkeras.errors import ModelError, TrainingError
from glomkeras.files import FORMAT_VERSION, require_known_format, staged

DIVERGED = "Try a lower optimizer.learning_rate."


@dataclass
class State:
    """Where a run stands. The best step is the one with the lowest validation loss so far."""

    step: int = 0
    progress: float = 0.0
    history: list[dict[str, float]] = field(default_factory=list)
    validation_batches: int | None = None
    best_step: int | None = None


def save_checkpoint(
    path: Path, state: State, variables: Sequence[Any], best: Sequence[np.ndarray]
) -> None:
    arrays = {f"now{i}": variable.numpy() for i, variable in enumerate(variables)}
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise TrainingError(f"The weights are not finite at step {state.step}. {DIVERGED}")
    arrays |= {f"best{i}": array for i, array in enumerate(best)}
    arrays["state"] = np.array(json.dumps({"format_version": FORMAT_VERSION, **asdict(state)}))
    with staged(path) as stage:
        np.savez(stage, allow_pickle=False, **arrays)


def restore_checkpoint(path: Path, variables: Sequence[Any]) -> tuple[State, list[np.ndarray]]:
    """Assign the variables, and return the state and best weights. No file means a new run."""
    if not path.exists():
        return State(), []
    try:
        with np.load(path, allow_pickle=False) as file:
            arrays = dict(file)
        record = json.loads(str(arrays["state"]))
    except Exception as error:  # zipfile, NumPy and json each have their own kinds
        raise ModelError(
            f"{path} is damaged ({error}). Delete it to start the run again."
        ) from error
    require_known_format(record.pop("format_version"), path)
    for index, variable in enumerate(variables):
        variable.assign(arrays[f"now{index}"])
    return State(**record), [array for name, array in arrays.items() if name.startswith("best")]
