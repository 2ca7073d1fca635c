"""Say what a manifest holds, and everything that is wrong with it."""

import math
import statistics
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from glomkeras.data.dataset import Case, count_labels, open_cases
from glomkeras.data.manifest import SPLITS, read_manifest
from glomkeras.errors import SlideError
from glomkeras.files import PathLike
from glomkeras.progress import progress_bar
from glomkeras.slides.tissue import find_tissue

_USUAL_DIAMETER_UM = (40, 400)  # from a mouse's to a swollen human's


@dataclass(frozen=True)
class Findings:
    """Counts for each split and stain, faults that stop work, and notes worth a look."""

    contents: list[dict[str, Any]]
    faults: list[str]
    notes: list[str]


def check(dataset: PathLike) -> Findings:
    """Open every image and annotation file of a manifest, and report all that is found."""
    rows, faults = read_manifest(Path(dataset))
    cases, file_faults = open_cases(rows)
    faults += file_faults
    notes = []
    groups = defaultdict(list)
    with progress_bar("Reading", len(cases)) as bar:
        for case in cases:
            try:
                with case.open() as slide:
                    if not find_tissue(slide).mask.any():
                        notes.append(f"{case.row.place}: no tissue was found.")
            except SlideError as error:
                faults.append(f"{case.row.place}: {error}")
            notes += [f"{case.row.place}: {note}" for note in _label_notes(case)]
            if case.row.split:
                groups[SPLITS.index(case.row.split), case.row.stain.casefold()].append(case)
            bar.update()
    contents = [
        {"split": group[0].row.split, "stain": group[0].row.stain, **count_labels(group)}
        for _, group in sorted(groups.items())
    ]
    return Findings(contents, faults, notes)


def _label_notes(case: Case) -> list[str]:
    if not case.labels:
        return []
    notes = [f"shapes ignored: {count} {what}." for what, count in case.labels.ignored.items()]
    if case.labels.glomeruli:
        area = statistics.median(outline.area for outline in case.labels.glomeruli)
        diameter = 2 * math.sqrt(area / math.pi) * case.mpp
        if not _USUAL_DIAMETER_UM[0] <= diameter <= _USUAL_DIAMETER_UM[1]:
            notes.append(f"the outlines are about {diameter:.0f} µm wide. Is the mpp right?")
    return notes
