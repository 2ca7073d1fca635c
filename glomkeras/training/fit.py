"""The one training loop: schedule, validation, history, checkpoints and resuming."""

import math
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache
from itertools import count
from statistics import fmean

import numpy as np

from glomkeras.errors import TrainingError
from glomkeras.progress import log, progress_bar
from glomkeras.recipe import Recipe
from glomkeras.training.checkpoint import DIVERGED, State, restore_checkpoint, save_checkpoint
from glomkeras.training.history import History
from glomkeras.training.run import Run
from glomkeras.training.schedule import StepLimit, TimeLimit, learning_rate
from glomkeras.training.stepper import Stepper

Batch = Sequence[np.ndarray]

CHECKPOINT_SECONDS = 30.0
_HISTORY_ROWS = 20
_BATCHES_AHEAD = 4
_MOST_VALIDATION_BATCHES = 48


def fit(
    stepper: Stepper,
    batches: Callable[[int], Batch],
    validation: Callable[[int], Batch] | None,
    recipe: Recipe,
    limit: StepLimit | TimeLimit,
    run: Run,
) -> State:
    """Train from the run's checkpoint, if any, to the limit. The kept weights are left in place.

    `batches` and `validation` give the same batch whenever they are asked for the same number.
    """
    state, best = restore_checkpoint(run.checkpoint, stepper.variables)
    if state.step:
        log.info("Resuming at step %d (%.0f %%).", state.step, 100 * state.progress)
    validation = cache(validation) if validation else None
    saved = clock = time.monotonic()
    first_step = state.step + 1
    recent: list[dict[str, float]] = []
    with (
        progress_bar("Training", 1) as bar,
        closing(History(run.folder, state.history)) as history,
        closing(_prefetched(batches, state.step)) as stream,
    ):
        while state.progress < 1:
            rate = learning_rate(recipe.optimizer, state.progress)
            recent.append(stepper.train(next(stream), rate))
            state.step += 1
            if not math.isfinite(recent[-1]["loss"]):
                raise TrainingError(f"The loss is not finite at step {state.step}. {DIVERGED}")
            # The first step builds the graph. Counting its time would skip the warm-up.
            seconds = 0 if state.step == first_step else time.monotonic() - clock
            clock, before = time.monotonic(), state.progress
            state.progress = limit.advance(state.step, before, seconds)
            if int(state.progress * _HISTORY_ROWS) > int(before * _HISTORY_ROWS):
                row = {"step": state.step, "seconds": run.seconds, "learning_rate": rate}
                row |= _mean(recent) | (_validate(stepper, validation, state) if validation else {})
                history.add(row)
                bar.set_postfix_str(f"loss {row['loss']:.3f}", refresh=False)
                recent = []
                if recipe.keep == "best" and validation and _is_lowest(row, state.history):
                    state.best_step = state.step
                    best = stepper.objective.get_weights()
            if state.progress >= 1 or clock - saved >= CHECKPOINT_SECONDS:
                save_checkpoint(run.checkpoint, state, stepper.variables, best)
                saved = time.monotonic()
            bar.update(state.progress - bar.n)
    if best:
        stepper.objective.set_weights(best)
    return state


def _validate(
    stepper: Stepper, validation: Callable[[int], Batch], state: State
) -> dict[str, float]:
    if state.validation_batches is None:
        # Settled at the first history row, so that validating takes under a tenth of any run.
        state.validation_batches = min(max(state.step // 4, 1), _MOST_VALIDATION_BATCHES)
    logs = [stepper.test(validation(number)) for number in range(state.validation_batches)]
    return {f"validation_{name}": value for name, value in _mean(logs).items()}


def _is_lowest(row: dict[str, float], history: list[dict[str, float]]) -> bool:
    return row is min(history, key=lambda it: it["validation_loss"])


def _mean(logs: list[dict[str, float]]) -> dict[str, float]:
    return {name: fmean(it[name] for it in logs) for name in logs[0]}


def _prefetched(batches: Callable[[int], Batch], start: int) -> Generator[Batch, None, None]:
    """Cut and augment the next batches while the network works."""
    with ThreadPoolExecutor(1) as worker:
        ahead = [worker.submit(batches, start + offset) for offset in range(_BATCHES_AHEAD)]
        for number in count(start + _BATCHES_AHEAD):
            ahead.append(worker.submit(batches, number))
            yield ahead.pop(0).result()
