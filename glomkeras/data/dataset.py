"""A manifest's rows with their files opened and checked."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from glomkeras.data.labels import Labels, read_labels
from glomkeras.data.manifest import Row, read_manifest
from glomkeras.errors import DatasetError, SlideError
from glomkeras.files import PathLike
from glomkeras.slides.slide import Slide


@dataclass(frozen=True)
class Case:
    """A row whose image opens. `labels` is None for an unlabelled image."""

    row: Row
    mpp: float
    size: tuple[int, int]
    labels: Labels | None

    def open(self) -> Slide:
        return Slide(self.row.image, self.row.mpp)


def open_cases(rows: Sequence[Row]) -> tuple[list[Case], list[str]]:
    """The sound rows as cases, and every fault in the others."""
    cases, faults = [], []
    for row in rows:
        size, labels, errors = None, None, []
        try:
            with Slide(row.image, row.mpp) as slide:
                size = slide.width, slide.height
        except SlideError as error:
            errors.append(str(error))
        try:
            if row.annotations:
                labels = read_labels(row.annotations, row.coverage, size)
        except DatasetError as error:
            errors.append(str(error))
        faults += [f"{row.place}: {error}" for error in errors]
        if size and not errors:
            cases.append(Case(row, slide.mpp, size, labels))
    return cases, faults


def load_labelled(manifest: PathLike, splits: Collection[str]) -> list[Case]:
    """The labelled cases of some splits. The files of other rows are never opened."""
    rows, faults = read_manifest(Path(manifest))
    cases, file_faults = open_cases([r for r in rows if r.split in splits and r.annotations])
    if faults := faults + file_faults:
        more = f" (`glomkeras check` lists all {len(faults)} faults.)" if faults[1:] else ""
        raise DatasetError(faults[0] + more)
    # A partial row with no shapes says nothing.
    return [it for it in cases if it.labels and (it.labels.glomeruli or it.labels.regions != [])]


def count_labels(cases: Sequence[Case]) -> dict[str, int]:
    """How much labelling these cases hold."""
    labels = [case.labels for case in cases if case.labels]
    return {
        "images": len(cases),
        "patients": len({case.row.patient.casefold() for case in cases} - {""}),
        "complete_images": sum(it.regions is None for it in labels),
        "partial_images": sum(it.regions is not None for it in labels),
        "outlines": sum(len(it.glomeruli) for it in labels),
        "regions": sum(len(it.regions or []) for it in labels),
        "empty_regions": sum(it.empty_regions() for it in labels),
    }
