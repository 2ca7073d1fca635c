"""The step from a claimed run folder to TensorFlow, which every training command takes."""

from typing import TYPE_CHECKING

from glomkeras.machine import start_tensorflow
from glomkeras.progress import log
from glomkeras.recipes.common import RunRecipe
from glomkeras.training.run import Run
from glomkeras.training.start import Start

if TYPE_CHECKING:
    from glomkeras.training.trainer import Trainer


def launch(run: Run, recipe: RunRecipe, seed: int, start: Start, *news: str) -> Trainer | None:
    """Tell the user the `news` and start TensorFlow, unless the run is finished."""
    if run.finished:
        log.info("%s is finished already.", run.folder)
        return None
    for line in news:
        log.info("%s", line)
    start_tensorflow()
    from glomkeras.training.trainer import Trainer

    return Trainer(run, recipe, seed, start)
