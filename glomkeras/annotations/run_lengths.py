"""HuBMAP's run-length CSV: a row an image, whose runs count from 1, down each column in turn."""

from collections.abc import Iterator
from pathlib import PurePath

import numpy as np
import shapely
from shapely import affinity

from glomkeras.annotations.masks import MOST_PIXELS, trace_objects
from glomkeras.annotations.shapes import GLOMERULUS, Frame, Shape, require_frame, touching_groups

COLUMNS = ("encoding", "rle", "predicted")


def read_run_lengths(rows: list[dict[str, str]], frame: Frame | None) -> Iterator[Shape]:
    frame = require_frame(frame)
    names = (frame.name.casefold(), PurePath(frame.name).stem.casefold())
    own = [row for row in rows if row.get("id", "").casefold() in names] if rows[1:] else rows
    if not own:
        raise ValueError(f"no row has the id {PurePath(frame.name).stem}")
    for row in own:
        runs = _runs(next(row[it] for it in COLUMNS if it in row), *frame.size)
        for group in touching_groups(list(shapely.box(*runs.T))):
            corner = runs[group, :2].min(0)
            width, height = runs[group, 2:].max(0) - corner
            if width * height > MOST_PIXELS:
                raise ValueError(f"an object spans over {MOST_PIXELS:,.0f} pixels")
            mask = np.zeros((height, width), np.uint8)
            for x, top, _, bottom in (runs[group] - np.tile(corner, 2)).tolist():
                mask[top:bottom, x] = 1
            for area in trace_objects(mask):
                yield Shape(affinity.translate(area, *corner), GLOMERULUS)


def _runs(text: str, width: int, height: int) -> np.ndarray:
    """Boxes `[n, 4]`, one pixel wide. A run that goes on in the next column is split."""
    numbers = np.array(text.split(), np.int64)
    if len(numbers) % 2:
        raise ValueError("a run has no length; a spreadsheet may have cut the cell short")
    starts, lengths = numbers[::2] - 1, numbers[1::2]
    ends, pixels = starts + lengths, width * height
    if ((starts < 0) | (ends <= starts) | (ends > pixels)).any() or lengths.sum() > pixels:
        raise ValueError(f"its runs do not fit the {width} × {height} px image")
    boxes = [
        (x, max(start - x * height, 0), x + 1, min(end - x * height, height))
        for start, end in zip(starts.tolist(), ends.tolist(), strict=True)
        for x in range(start // height, (end - 1) // height + 1)
    ]
    return np.array(boxes, int).reshape(-1, 4)
