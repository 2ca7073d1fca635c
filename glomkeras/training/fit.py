"""The one training loop: stages, schedule, validation, history, checkpoints and resuming."""

import math
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import count
from statistics import fmean

import numpy as np

from glomkeras.errors import TrainingError
from glomkeras.progress import log, progress_bar
from glomkeras.training.checkpoint import DIVERGED, State, restore_checkpoint, save_checkpoint
from glomkeras.training.devices import on_every_machine
from glomkeras.training.history import History
from glomkeras.training.run import Run
from glomkeras.training.schedule import Limit, has_stalled, learning_rate
from glomkeras.training.stepper import Stepper

Batch = Sequence[np.ndarray]
Batches = Callable[[int], Batch]  # gives the same batch whenever it is asked for the same number

CHECKPOINT_SECONDS = 30.0
_BATCHES_AHEAD = 4
_MOST_VALIDATION_BATCHES = 48


@dataclass(frozen=True)
class Stage:
    """A part of a run, with its own data and a whole learning-rate schedule.

    Attributes:
        end: the share of the run that is done when this stage is.
        begin: gives the stage's batches. It is told how many steps the run has taken before.
        checks: how often the stage is validated and gets a row of history.
        best_by: the measure whose lowest value picks the weights to keep; None keeps the last.
        watch: sees each step's logs, and may raise.
        show: is told the step at each check, to save a picture of it.
    """

    end: float
    stepper: Stepper
    begin: Callable[[int], Batches]
    validation: Batches | None
    checks: int
    best_by: str | None
    watch: Callable[[dict[str, float]], None] | None = None
    show: Callable[[int], object] | None = None


def fit(stages: Sequence[Stage], limit: Limit, run: Run) -> State:
    """Train from the run's checkpoint, if any, to the limit. The kept weights are left in place."""
    state = restore_checkpoint(run.checkpoint, [stage.stepper.variables for stage in stages])
    if state.step:
        log.info("Resuming at step %d (%.0f %%).", state.step, 100 * state.progress)
    with progress_bar("Training", 1) as bar, closing(History(run.folder, state.history)) as history:
        while True:
            stage = stages[state.stage]
            start = stages[state.stage - 1].end if state.stage else 0
            saved = time.monotonic()
            for row in _steps(stage, start, state, limit):
                if row:
                    history.add({"stage": state.stage + 1, "seconds": run.seconds} | row)
                    bar.set_postfix_str(f"loss {row['loss']:.3f}", refresh=False)
                    _judge(stage, state)
                    if stage.show:
                        stage.show(state.step)
                if time.monotonic() - saved >= CHECKPOINT_SECONDS:
                    save_checkpoint(run.checkpoint, state, stage.stepper.variables)
                    saved = time.monotonic()
                bar.update(state.progress - bar.n)
            if state.best:
                stage.stepper.objective.set_weights(state.best)
            if state.progress >= 1:
                save_checkpoint(run.checkpoint, state, stage.stepper.variables)
                return state
            state.next_stage()
            save_checkpoint(run.checkpoint, state, stages[state.stage].stepper.variables)


def _steps(
    stage: Stage, start: float, state: State, limit: Limit
) -> Generator[dict[str, float] | None]:
    """Take the stage's remaining steps. After each, yield the measures if a check is due."""
    if state.progress >= stage.end:
        return

    def done() -> float:
        return min((state.progress - start) / (stage.end - start), 1)

    recent: list[dict[str, float]] = []
    clock = None  # the first step builds the graph, and counting its time would skip the warm-up
    with closing(prefetched(stage.begin(state.step), state.step)) as stream:
        while state.progress < stage.end:
            before = done()
            rate = learning_rate(stage.stepper.settings, before, state.scores("loss"), stage.checks)
            recent.append(stage.stepper.train(next(stream), rate, before))
            state.step += 1
            if not math.isfinite(recent[-1]["loss"]):
                raise TrainingError(f"The loss is not finite at step {state.step}. {DIVERGED}")
            if stage.watch:
                stage.watch(recent[-1])
            now = time.monotonic()
            # Machines must take the same steps at the same rate, whatever their clocks say.
            progress, clock = limit.advance(state.progress, now - (clock or now)), now
            state.progress = max(on_every_machine(progress))
            if int(done() * stage.checks) == int(before * stage.checks):
                yield None
                continue
            row = {"step": state.step, "learning_rate": rate} | _mean(recent)
            yield row | _validate(stage, state, len(recent))
            recent = []


def _validate(stage: Stage, state: State, steps: int) -> dict[str, float]:
    if not stage.validation:
        return {}
    if state.validation_batches is None:
        # Settled at the first check, so that validating takes under a tenth of any run.
        state.validation_batches = min(max(steps // 4, 1), _MOST_VALIDATION_BATCHES)
    logs = [stage.stepper.test(stage.validation(n)) for n in range(state.validation_batches)]
    return {f"validation_{name}": value for name, value in _mean(logs).items()}


def _judge(stage: Stage, state: State) -> None:
    """After a check: remember the best weights, and end a stage that has stalled."""
    if stage.best_by and (scores := state.scores(stage.best_by))[-1] <= min(scores):
        state.best_step, state.best = state.step, stage.stepper.objective.get_weights()
    if has_stalled(stage.stepper.settings, state.scores("loss"), stage.checks):
        log.info("The loss has stopped falling, so stage %d ends early.", state.stage + 1)
        state.progress = max(state.progress, stage.end)


def _mean(logs: list[dict[str, float]]) -> dict[str, float]:
    return {name: fmean(it[name] for it in logs) for name in logs[0]}


def prefetched(batches: Batches, start: int) -> Generator[Batch]:
    """Cut and augment the next batches while the network works."""
    with ThreadPoolExecutor(1) as worker:
        ahead = [worker.submit(batches, start + offset) for offset in range(_BATCHES_AHEAD)]
        for number in count(start + _BATCHES_AHEAD):
            ahead.append(worker.submit(batches, number))
            yield ahead.pop(0).result()
