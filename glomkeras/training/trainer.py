"""What every kind of run does around the fit path: devices, the budget, and the stored model."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import keras
import numpy as np

from glomkeras.data.dataset import Case
from glomkeras.data.dyes import Dyes, draw_dyes, find_dyes
from glomkeras.errors import RecipeError
from glomkeras.networks.catalogue import ARCHITECTURES, CLASS_LAYER
from glomkeras.networks.weights import adapt_input, assign_weights, filled
from glomkeras.objectives.objective import Objective
from glomkeras.progress import log
from glomkeras.recipes.common import RunRecipe
from glomkeras.serving.saved_model import read_weights, write_trained
from glomkeras.training.checkpoint import State
from glomkeras.training.cluster import in_cluster, leads
from glomkeras.training.devices import (
    choose_precision,
    choose_strategy,
    on_every_machine,
    share_cores,
)
from glomkeras.training.fit import Stage, fit
from glomkeras.training.history import draw_curves
from glomkeras.training.report import report_run
from glomkeras.training.run import Run
from glomkeras.training.schedule import Limit, StepLimit, TimeLimit
from glomkeras.training.start import Start
from glomkeras.training.stepper import Stepper

_LAST_VALIDATION = 0.005  # its share of the time, at most
_SAMPLE_PATCHES = 128
_LARS_BATCH = 256  # the batch that a LARS rate is stated for
_CHECKS = 20  # in a run whose budget is not in epochs


class Trainer:
    """Build inside `building`, then call `initialise`, `stepper`, `fit` and `finish` in turn."""

    def __init__(self, run: Run, recipe: RunRecipe, seed: int, start: Start) -> None:
        self.run, self.seed, self.start, self._recipe = run, seed, start, recipe
        share_cores(recipe.patches.batch_pixels)
        keras.utils.set_random_seed(seed)
        self._strategy = choose_strategy()
        if in_cluster() and len({*on_every_machine(run.checksum)}) > 1:
            raise RecipeError(
                "The machines of TF_CONFIG differ: each needs the same command and data, "
                "and must see the same --out folder."
            )
        self._precision = recipe.precision or choose_precision()
        self._closing_seconds = 2.0

    @contextmanager
    def building(self) -> Iterator[None]:
        """Layers made here get the run's devices and precision."""
        began, policy = time.process_time(), keras.config.dtype_policy()
        keras.config.set_dtype_policy(self._precision)
        try:
            with self._strategy.scope():
                yield
        finally:
            keras.config.set_dtype_policy(policy)
        # The end of a run is mostly Python building graphs, as this was: it gauges the machine.
        self.reserve(10 * (time.process_time() - began))

    def initialise(
        self,
        network: keras.Model,
        patches: Callable[[int], np.ndarray],
        stain: str,
        *,
        encoder: bool = False,
    ) -> Dyes | None:
        """Load the starting weights, and fit the input layers to some batches of plain patches.

        Returns the dyes, if the network separates them.
        """
        batches = math.ceil(_SAMPLE_PATCHES / self._recipe.patches.batch)
        sample = cache(lambda: np.concatenate(list(map(patches, range(batches)))))
        dyes = find_dyes(stain, sample()) if ARCHITECTURES[network.name].by_dye else None
        if parent := self.start.model:
            weights = read_weights(parent.folder)
            if encoder:  # of a segmenter, it takes all but the decoder
                filled(network, weights)
            else:
                own = {name: it for name, it in weights.items() if not name.startswith(CLASS_LAYER)}
                assign_weights(network, own)
        else:
            assign_weights(network, self.start.weights)
            adapt_input(network, sample, dyes.unmixing if dyes else None)
        if dyes:
            shown = sample()[:8]
            planes = network.get_layer("dyes")(shown).numpy()
            draw_dyes(shown, planes, self.run.folder / "dyes.png")
        return dyes

    def stepper(self, objective: Objective) -> Stepper:
        settings = self._recipe.optimizer
        if settings.name == "lars":
            rate = settings.learning_rate * self._recipe.patches.batch / _LARS_BATCH
            settings = settings.model_copy(update={"learning_rate": rate})
        return Stepper(objective, settings, self._strategy)

    def checks(self, share: float) -> int:
        """How many checks a stage gets that has this share of the budget: one an epoch."""
        return max(round(share * max(self._recipe.budget.epochs or 0, _CHECKS)), 1)

    def reserve(self, seconds: float) -> None:
        """Keep this much more of a budget in minutes for what follows `fit`."""
        self._closing_seconds += seconds

    def fit(self, stages: Sequence[Stage], steps_an_epoch: float) -> State:
        state = fit(stages, self._limit(steps_an_epoch), self.run)
        draw_curves(state.history, self.run.folder / "curves.png")
        return state

    def finish(
        self,
        state: State,
        cases: Sequence[Case],
        kind: str,
        networks: Sequence[keras.Model],
        facts: dict[str, Any] | None = None,
        **told: Any,
    ) -> None:
        """Store the model with its `facts` and its story, which names no path, file or patient."""
        run = self.run
        kept = next(row for row in state.history if row["step"] == (state.best_step or state.step))
        result = {
            "steps": state.step,
            "kept_step": kept["step"],
            "kept_loss": kept.get("validation_loss", kept["loss"]),
            "precision": self._precision,
            "replicas": self._strategy.num_replicas_in_sync,
        }
        story = {
            "config": self._recipe.as_dict() | {"init": self.start.name},
            "seed": self.seed,
            "labels": run.labels,
            "stains": sorted({case.row.stain for case in cases} - {""}),
            "minutes": round(run.seconds / 60, 2),
            **result,
            **told,
        }
        metadata = self._recipe.model_dump(include={"mpp"}) | (facts or {}) | {"training": story}
        write_trained(kind, networks, metadata, run.model)
        report_run(run, story)
        run.finish(result)
        on_every_machine(0)  # none returns before the leader has stored the model
        where = run.folder if leads() else "the leading machine has the run"
        log.info("Trained for %d steps in %.1f min: %s", state.step, run.seconds / 60, where)

    def _limit(self, steps_an_epoch: float) -> Limit:
        budget = self._recipe.budget
        if not budget.minutes:
            return StepLimit(budget.steps or math.ceil((budget.epochs or 0) * steps_an_epoch))
        usable = budget.minutes * 60 * (1 - _LAST_VALIDATION) - self._closing_seconds
        if usable < self.run.seconds:
            log.warning("The time is used up already. The run ends after one more step.")
        return TimeLimit(time.monotonic() + usable - self.run.seconds)
