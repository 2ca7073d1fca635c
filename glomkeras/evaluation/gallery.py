"""A sheet of the worst errors."""

import heapq
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely
from matplotlib.figure import Figure

from glomkeras.data.dataset import Case
from glomkeras.evaluation.metrics import Disagreement
from glomkeras.files import staged
from glomkeras.inference.drawing import GREEN, YELLOW, draw, field_around

_COLUMNS, _MOST, _SIDE = 6, 24, 256


def draw_worst(errors: Sequence[tuple[Case, Disagreement]], path: Path) -> None:
    """The disagreements with the most wrong area, largest first."""
    worst = heapq.nlargest(_MOST, errors, key=lambda error: error[1].wrong_um2)
    rows = max(math.ceil(len(worst) / _COLUMNS), 1)
    figure = Figure((2.6 * _COLUMNS, 2.9 * rows + 0.4), layout="constrained")
    figure.suptitle("Largest errors. Yellow: label. Green: prediction." if worst else "No errors.")
    for number, (case, error) in enumerate(worst, 1):
        centre = shapely.GeometryCollection(error.true + error.predicted).envelope.centroid
        kind = "missed" if not error.predicted else "false" if not error.true else "outline differs"
        title = f"{case.row.image.name[:32]}\n{kind} at {centre.x:.0f}, {centre.y:.0f} px"
        panel = figure.add_subplot(rows, _COLUMNS, number)
        panel.imshow(_close_up(case, error))
        panel.set_title(title, fontsize=9, parse_math=False)
        panel.set_axis_off()
    with staged(path) as stage:
        figure.savefig(stage)


def _close_up(case: Case, error: Disagreement) -> np.ndarray:
    with case.open() as slide:
        field = field_around(slide, error.true + error.predicted, _SIDE)
        return draw(slide, *field, {YELLOW: error.true, GREEN: error.predicted})
