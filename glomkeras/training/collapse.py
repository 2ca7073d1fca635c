"""Notice when self-supervised training has died."""

from collections import deque

from glomkeras.errors import TrainingError

_LEAST_SPREAD = 0.01
_PATIENCE = 50  # steps


class CollapseMonitor:
    """Call it with each step's logs. A collapsed network may have a fine loss."""

    def __init__(self) -> None:
        self._spreads: deque[float] = deque(maxlen=_PATIENCE)

    def __call__(self, logs: dict[str, float]) -> None:
        self._spreads.append(logs["spread"])
        if len(self._spreads) == _PATIENCE and max(self._spreads) < _LEAST_SPREAD:
            raise TrainingError(
                f"The run has collapsed: for {_PATIENCE} steps, every patch got the same embedding "
                f"(their spread is {logs['spread']:.1g}, of at most 1). Check that the images "
                "differ, or try a lower optimizer.learning_rate or a network with batch norm."
            )
