"""The folder that `segment` fills. It never overwrites a file that is not its own result."""

import hashlib
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

from glomkeras.annotations.qupath import as_geojson
from glomkeras.annotations.shapes import GLOMERULUS, Shape
from glomkeras.errors import OutputError
from glomkeras.files import read_record, write_bytes, write_record, write_table
from glomkeras.inference.objects import Glomerulus
from glomkeras.slides.listing import OVERVIEW_SUFFIX

_SUFFIXES = (".geojson", ".csv", OVERVIEW_SUFFIX)
_MEASUREMENTS = ("area_um2", "diameter_um", "confidence", "cut_by_edge")
_SUMMARY_COLUMNS = (
    *("image", "result", "glomeruli", "tissue_mm2", "glomeruli_per_mm2", "median_diameter_um"),
    *("mpp", "model", "error"),
)


class Results:
    """A hidden record beside each result says which image it is of, and what was written."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._ledger = folder / ".glomkeras"
        self._summary = folder / "summary.csv"
        if self._summary.exists() and not self._ledger.is_dir():
            raise _not_ours(self._summary)

    def names_for(self, images: Sequence[Path]) -> list[str]:
        """Each image's stem, with `-2`, `-3`, ... where another image's result has that name."""
        records = self._records()
        names = {record["source"]: name for name, record in records.items()}
        # Some file systems ignore letter case.
        taken = {self._summary.stem, *map(str.casefold, records)}
        stems = {image.stem.casefold() for image in images}
        chosen = []
        for image in images:
            name = names.get(str(image.resolve()), image.stem)
            if str(image.resolve()) not in names and name.casefold() in taken:
                numbered = (f"{image.stem}-{number}" for number in count(2))
                name = next(it for it in numbered if it.casefold() not in taken | stems)
            self._require_own(name, records.get(name))
            taken.add(name.casefold())
            chosen.append(name)
        return chosen

    def _require_own(self, name: str, record: dict[str, Any] | None) -> None:
        for file in (self._folder / f"{name}{suffix}" for suffix in _SUFFIXES):
            if not file.exists():
                continue
            if record is None:
                raise _not_ours(file)
            if file.suffix == ".geojson" and _digest(file.read_bytes()) != record["outlines"]:
                raise OutputError(f"{file} was edited since it was written: choose another --out.")

    def write(
        self,
        name: str,
        image: Path,
        glomeruli: Sequence[Glomerulus],
        overview: bytes,
        summary: dict[str, Any],
    ) -> None:
        """The outlines go last, so they exist only where the result is whole."""
        rows = [
            {"id": number, "centre_x": it.outline.centroid.x, "centre_y": it.outline.centroid.y}
            | {key: round(getattr(it, key), 3) for key in _MEASUREMENTS}
            for number, it in enumerate(glomeruli, 1)
        ]
        geojson = as_geojson(
            Shape(it.outline, GLOMERULUS, {key: row[key] for key in ("id", *_MEASUREMENTS)})
            for it, row in zip(glomeruli, rows, strict=True)
        )
        outlines, table, picture = (self._folder / f"{name}{suffix}" for suffix in _SUFFIXES)
        outlines.unlink(missing_ok=True)
        self._summary.unlink(missing_ok=True)  # out of date until `summarise`
        record = {"source": str(image.resolve()), "outlines": _digest(geojson), "summary": summary}
        write_record(self._ledger / f"{name}.json", record)
        write_table(table, ("id", "centre_x", "centre_y", *_MEASUREMENTS), rows)
        write_bytes(picture, overview)
        write_bytes(outlines, geojson)

    def summarise(self, failures: Sequence[dict[str, Any]]) -> None:
        """One row for each result in the folder, earlier ones too, and for each failure."""
        rows = [
            record["summary"]
            for name, record in self._records().items()
            if (self._folder / f"{name}.geojson").exists()
        ]
        if rows:
            write_table(self._summary, _SUMMARY_COLUMNS, [*rows, *failures])

    def _records(self) -> dict[str, dict[str, Any]]:
        files = sorted(self._ledger.glob("*.json"))
        return {it.stem: read_record(it) for it in files if not it.name.startswith(".partial-")}


def _not_ours(file: Path) -> OutputError:
    return OutputError(f"{file} is not a result of `segment`: choose another --out.")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
