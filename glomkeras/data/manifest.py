"""The dataset manifest: a CSV with one row an image. See docs/dataset.md."""

import csv
import difflib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from glomkeras.errors import DatasetError
from glomkeras.files import read_at_most, require_known_format
from glomkeras.tables import read_table

SPLITS = ("train", "validation", "test")
_MOST_BYTES = 50_000_000
_COVERAGES = ("complete", "partial")
COLUMNS = ("image", "annotations", "coverage", "stain", "patient", "split", "mpp")


@dataclass(frozen=True)
class Row:
    """One image. `place` names its line, for messages. A cell at fault is left empty."""

    place: str
    image: Path
    annotations: Path | None
    coverage: str
    stain: str
    patient: str
    split: str
    mpp: float | None
    glomerulus_classes: tuple[str, ...] = ()
    region_classes: tuple[str, ...] = ()


def read_manifest(path: Path) -> tuple[list[Row], list[str]]:
    """The rows, and every fault that shows without opening their files."""
    rows: list[Row] = []
    faults: list[str] = []
    for line, cells in _read_table(path, faults):
        place = f"{path}, line {line}"
        require_known_format(cells.get("format_version") or 1, path)
        if not cells["image"]:
            faults.append(f"{place}: the image is empty.")
            continue
        annotations = cells.get("annotations", "")
        rows.append(
            Row(
                place=place,
                image=_beside(path, cells["image"]),
                annotations=_beside(path, annotations) if annotations else None,
                coverage=_choice(cells, "coverage", _COVERAGES, "", place, faults),
                stain=cells.get("stain", ""),
                patient=cells.get("patient", ""),
                split=_choice(cells, "split", SPLITS, "train", place, faults),
                mpp=_number(cells.get("mpp", ""), place, faults),
                glomerulus_classes=tuple(cells.get("glomerulus_class", "").split("|")),
                region_classes=tuple(cells.get("region_class", "").split("|")),
            )
        )
    if not rows and not faults:
        faults.append(f"{path} lists no images.")
    return rows, faults + _overlaps(rows)


def _read_table(path: Path, faults: list[str]) -> list[tuple[int, dict[str, str]]]:
    """(line number, cells by column). The header is the first line with an `image` cell."""
    try:
        with path.open("rb") as file:
            text = read_at_most(file, _MOST_BYTES).decode("utf-8-sig")
        table = read_table(text, ["image"])
    except OSError as error:
        raise DatasetError(f"{path} cannot be read: {error.strerror}.") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise DatasetError(f'{path} is not UTF-8 text: save it as "CSV UTF-8".') from error
    except ValueError as error:
        raise DatasetError(f"{path} is no manifest: {error}.") from error
    if "\0" in text:
        raise DatasetError(f'{path} holds NUL characters: save it as "CSV UTF-8".')
    if not table:
        raise DatasetError(f"{path} has no header line with an 'image' column.")
    header = table[0][1]
    faults += _header_faults(path, header)
    records = []
    for line, cells in table[1:]:
        if any(cells[len(header) :]):
            faults.append(f"{path}, line {line}: there are more cells than columns.")
        else:
            records.append((line, {"image": "", **dict(zip(header, cells, strict=False))}))
    return records


def _header_faults(path: Path, header: list[str]) -> list[str]:
    """Other columns are the user's own, unless they look like a misspelling of ours."""
    absent = [name for name in COLUMNS if name not in header]
    twice = [
        f"{path}: two columns are named '{name}'." for name in COLUMNS if header.count(name) > 1
    ]
    return twice + [
        f"{path}: the column {name!r} is unknown. Rename it '{meant}' if that is what it holds."
        for name in header
        if name not in COLUMNS
        for meant in difflib.get_close_matches(name, absent, 1, 0.8)
    ]


def _beside(manifest: Path, cell: str) -> Path:
    return manifest.parent / cell.replace("\\", "/")


def _choice(
    cells: dict[str, str],
    column: str,
    allowed: tuple[str, ...],
    default: str,
    place: str,
    faults: list[str],
) -> str:
    value = cells.get(column, "").casefold()
    if value and value not in allowed:
        faults.append(f"{place}: {column} is {cells[column]!r}; use {' or '.join(allowed)}.")
        return ""
    return value or default


def _number(cell: str, place: str, faults: list[str]) -> float | None:
    try:
        return float(cell.replace(",", ".")) if cell else None
    except ValueError:
        faults.append(f"{place}: mpp is {cell!r}; use a number of µm per pixel, such as 0.25.")
        return None


def _overlaps(rows: list[Row]) -> list[str]:
    """An image listed twice, or a patient on both sides of a split, would flatter the scores."""
    faults = []
    first: dict[Path, Row] = {}
    splits: dict[str, dict[str, Row]] = defaultdict(dict)
    for row in rows:
        if first.setdefault(row.image.resolve(), row) is not row:
            faults.append(f"{row.place}: {row.image.name} is listed twice.")
        if row.patient and row.split:
            splits[row.patient.casefold()].setdefault(row.split, row)
    for by_split in splits.values():
        if len(by_split) > 1:
            *_, row = by_split.values()
            faults.append(
                f"{row.place}: patient {row.patient} is in {' and '.join(by_split)}; "
                "keep each patient in one split."
            )
    return faults
