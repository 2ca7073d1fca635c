"""A sheet of the worst errors."""

import heapq
import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import shapely
from matplotlib.figure import Figure

from glomkeras.data.dataset import Case
from glomkeras.evaluation.metrics import Disagreement
from glomkeras.files import staged
from glomkeras.inference.drawing import GREEN, YELLOW, draw, field_around

_COLUMNS, _MOST, _SIDE = 6, 24, 256


def worst[Error](errors: Iterable[Error], size: Callable[[Error], float]) -> list[Error]:
    """As many as a sheet holds, largest first."""
    return heapq.nlargest(_MOST, errors, key=size)


def draw_sheet(title: str, errors: Sequence[tuple[str, np.ndarray]], path: Path) -> None:
    """`errors` are captions and their pictures."""
    rows = max(math.ceil(len(errors) / _COLUMNS), 1)
    figure = Figure((2.6 * _COLUMNS, 2.9 * rows + 0.4), layout="constrained")
    figure.suptitle(title if errors else "No errors.")
    for number, (caption, picture) in enumerate(errors, 1):
        panel = figure.add_subplot(rows, _COLUMNS, number)
        panel.imshow(picture)
        panel.set_title(caption, fontsize=9, parse_math=False)
        panel.set_axis_off()
    with staged(path) as stage:
        figure.savefig(stage)


def draw_worst(errors: Sequence[tuple[Case, Disagreement]], path: Path) -> None:
    """The disagreements with the most wrong area, largest first."""
    shown = [(_caption(*it), _close_up(*it)) for it in worst(errors, lambda it: it[1].wrong_um2)]
    draw_sheet("Largest errors. Yellow: label. Green: prediction.", shown, path)


def _caption(case: Case, error: Disagreement) -> str:
    centre = shapely.GeometryCollection(error.true + error.predicted).envelope.centroid
    kind = "missed" if not error.predicted else "false" if not error.true else "outline differs"
    return f"{case.row.image.name[:32]}\n{kind} at {centre.x:.0f}, {centre.y:.0f} px"


def _close_up(case: Case, error: Disagreement) -> np.ndarray:
    with case.open() as slide:
        field = field_around(slide, error.true + error.predicted, _SIDE)
        return draw(slide, *field, {YELLOW: error.true, GREEN: error.predicted})
