"""A manifest's rows with their files opened and checked."""

import hashlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import shapely

from glomkeras.annotations.shapes import Frame
from glomkeras.data.class_folders import training_part
from glomkeras.data.labels import Labels, read_labels
from glomkeras.data.manifest import Row, read_manifest
from glomkeras.errors import DatasetError, NoScaleError, SlideError
from glomkeras.files import PathLike
from glomkeras.progress import log
from glomkeras.slides.box import Box, scaled_extent
from glomkeras.slides.listing import list_images
from glomkeras.slides.slide import COARSEST_MPP, Slide


@dataclass(frozen=True, eq=False)
class Case:
    """A row whose image opens. `labels` is None for an unlabelled image."""

    row: Row
    mpp: float
    size: tuple[int, int]
    labels: Labels | None

    @property
    def is_complete(self) -> bool:
        return self.labels is not None and self.labels.regions is None

    def open(self) -> Slide:
        return Slide(self.row.image, self.row.mpp)

    def extent(self, mpp: float) -> Box:
        return scaled_extent(self.size, self.mpp / mpp)


def open_cases(rows: Sequence[Row]) -> tuple[list[Case], list[str]]:
    """The sound rows as cases, and every fault in the others."""
    cases, faults = [], []
    for row in rows:
        frame, labels, errors = None, None, []
        try:
            with Slide(row.image, row.mpp) as slide:
                frame = Frame.of(slide)
        except SlideError as error:
            errors.append(str(error))
        try:
            if row.annotations:
                classes = row.glomerulus_classes, row.region_classes
                labels = read_labels(row.annotations, row.coverage, frame, *classes)
        except DatasetError as error:
            errors.append(str(error))
        faults += [f"{row.place}: {error}" for error in errors]
        if frame and not errors:
            cases.append(Case(row, slide.mpp, frame.size, labels))
    return cases, faults


def load_cases(
    manifest: PathLike,
    wanted: Callable[[Row], bool],
    stain: str | None = None,
    *,
    labels: bool = True,
) -> list[Case]:
    """The wanted rows, of one stain if it is given. The files of other rows are never opened."""
    rows, faults = read_manifest(Path(manifest))
    if stain is not None and not faults:
        stains = ", ".join(sorted({row.stain for row in rows} - {""})) or "none"
        rows = [row for row in rows if row.stain.casefold() == stain.strip().casefold()]
        if not rows:
            raise DatasetError(f"{manifest} has no rows of stain {stain!r}. It names {stains}.")
    rows = [row if labels else replace(row, annotations=None) for row in rows if wanted(row)]
    cases, file_faults = open_cases(rows)
    if faults := faults + file_faults:
        more = f" (`glomkeras check` lists all {len(faults)} faults.)" if faults[1:] else ""
        raise DatasetError(faults[0] + more)
    # A partial row with no shapes says nothing.
    return [
        replace(it, labels=None)
        if it.labels and not it.labels.glomeruli and it.labels.regions == []
        else it
        for it in cases
    ]


def load_labelled(
    manifest: PathLike, splits: Collection[str], stain: str | None = None
) -> list[Case]:
    """The labelled cases of some splits."""
    cases = load_cases(manifest, lambda row: row.split in splits and bool(row.annotations), stain)
    return [case for case in cases if case.labels]


def load_train_images(manifest: PathLike, stain: str | None) -> list[Case]:
    """The train rows, without their labels."""
    if cases := load_cases(manifest, lambda row: row.split == "train", stain, labels=False):
        return cases
    raise DatasetError(
        f"{manifest} has no train rows" + (f" of stain {stain!r}." if stain else ".")
    )


def load_pictures(
    folder: Path, stain: str, mpp: float | None, otherwise: float, least_side: int = 0
) -> list[Case]:
    """A folder's images, or those of its `train` folder.

    Those with no scale get `otherwise`, or one that enlarges them to `least_side` pixels of it.
    """
    cases, unscaled = [], 0
    for path in list_images([training_part(folder)]):
        try:
            slide, scale = Slide(path, mpp, grey=True), mpp
        except NoScaleError:
            slide = Slide(path, otherwise, grey=True)
            growth = max(least_side / min(slide.width, slide.height), 1)
            scale = min(otherwise * growth, COARSEST_MPP)
            unscaled += 1
        slide.close()
        row = Row(str(path), path, None, "", stain, "", "train", scale)
        cases.append(Case(row, scale or slide.mpp, (slide.width, slide.height), None))
    if unscaled:
        log.warning("%d image(s) state no scale, and are not rescaled: --mpp gives one.", unscaled)
    return cases


def label_files(folder: Path, cases: Sequence[Case]) -> dict[Case, Path]:
    """A file name for each case's labels. The number keeps equal stems apart."""
    return {it: folder / f"{n}-{it.row.image.stem}.geojson" for n, it in enumerate(cases, 1)}


def fingerprint(cases: Sequence[Case]) -> str:
    """Changes with the images and labels, but not when their folder moves."""
    digest = hashlib.sha256()
    for case in cases:
        row = case.row
        facts = (row.image.name, row.image.stat().st_size, case.mpp, row.stain, row.patient)
        digest.update(repr((*facts, row.split)).encode())
        if case.labels:
            for areas in (case.labels.glomeruli, case.labels.regions):
                digest.update(
                    b"complete" if areas is None else shapely.GeometryCollection(areas).wkb
                )
    return digest.hexdigest()[:16]


def count_stains(cases: Sequence[Case]) -> int:
    return len({case.row.stain.casefold() for case in cases})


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
