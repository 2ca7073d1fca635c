"""How far a run has come, in steps or in time, and the learning rate there."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

from glomkeras.recipes.common import Optimizer

_PLATEAU = 0.1  # the share of a stage's checks without a new lowest loss that makes one


@dataclass(frozen=True)
class StepLimit:
    steps: int

    def advance(self, progress: float, seconds: float) -> float:
        """The share of the run that is done after one more step, which took `seconds`."""
        return min((round(progress * self.steps) + 1) / self.steps, 1)


@dataclass(frozen=True)
class TimeLimit:
    """Spreads what is left of the schedule over the time left, which a restart shortens."""

    deadline: float  # on `time.monotonic`

    def advance(self, progress: float, seconds: float) -> float:
        left = self.deadline - time.monotonic()
        if left <= 1.5 * seconds:  # another step and its validation would run over
            return 1.0
        return progress + (1 - progress) * seconds / (seconds + left)


Limit = StepLimit | TimeLimit


def learning_rate(
    settings: Optimizer, progress: float, losses: Sequence[float] = (), checks: int = 1
) -> float:
    """`progress` is the share of the stage that is done; `losses` are from its checks so far."""
    # Starting at a tenth lets the shortest runs learn from their first step.
    rising = 0.1 + 0.9 * progress / settings.warmup if progress < settings.warmup else 1
    match settings.decay:
        case "linear":
            falling = 1 - progress
        case "late-linear":
            falling = min(2 * (1 - progress), 1)
        case "cosine":
            past = (progress - settings.warmup) / (1 - settings.warmup) if rising == 1 else 0
            falling = (1 + math.cos(math.pi * past)) / 2
        case "step":
            falling = 1 if progress < 0.9 else 0.1
        case "constant":
            falling = 1
        case "plateau":
            falling = 0.1 ** sum(_plateaus(losses, checks))
    return settings.learning_rate * rising * falling


def has_stalled(settings: Optimizer, losses: Sequence[float], checks: int) -> bool:
    """Early stopping: cutting the rate on a plateau has led to another."""
    return settings.decay == "plateau" and _plateaus(losses, checks)[-1] >= 2


def _plateaus(losses: Sequence[float], checks: int) -> list[int]:
    """How many plateaus in a row followed each lowest loss so far."""
    lowest, flat = math.inf, [0]
    for loss in losses:
        if loss < lowest:
            lowest = loss
            flat.append(0)
        else:
            flat[-1] += 1
    return [count // max(round(_PLATEAU * checks), 2) for count in flat]
