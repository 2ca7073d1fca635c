"""Messages and progress bars. Both show when the `glomkeras` logger is at INFO, as in the CLI."""

import logging
import sys
from functools import cache

from tqdm import tqdm

log = logging.getLogger("glomkeras")
warn_once = cache(log.warning)


def progress_bar(description: str, total: float) -> tqdm:
    """A bar with the time left. It appears after a second, so quick work stays silent."""
    return tqdm(
        desc=description,
        total=total,
        bar_format="{desc}: {percentage:3.0f}% |{bar}| {remaining} left{postfix}",
        disable=not log.isEnabledFor(logging.INFO),
        delay=1,
        leave=False,
        smoothing=0.05,
        miniters=0,
        mininterval=0.2 if sys.stderr.isatty() else 10,
    )
