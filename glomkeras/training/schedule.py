"""How far a run has come, in steps or in time, and the learning rate there."""

import time
from dataclasses import dataclass

from glomkeras.recipe import Optimizer


@dataclass(frozen=True)
class StepLimit:
    steps: int

    def advance(self, step: int, progress: float, seconds: float) -> float:
        """The share of the run that is done after step number `step`, which took `seconds`."""
        return step / self.steps


@dataclass(frozen=True)
class TimeLimit:
    """Spreads what is left of the schedule over the time left, which a restart shortens."""

    deadline: float  # on `time.monotonic`

    def advance(self, step: int, progress: float, seconds: float) -> float:
        left = self.deadline - time.monotonic()
        if left <= 1.5 * seconds:  # another step and its validation would run over
            return 1.0
        return progress + (1 - progress) * seconds / (seconds + left)


def learning_rate(settings: Optimizer, progress: float) -> float:
    """`progress` is the share of the run that is done."""
    # Starting at a tenth lets the shortest runs learn from their first step.
    rising = 0.1 + 0.9 * progress / settings.warmup if progress < settings.warmup else 1
    falling = {"linear": 1 - progress, "step": 1 if progress < 0.9 else 0.1}[settings.decay]
    return settings.learning_rate * rising * falling
