"""The tables and the report that cover every result in a `segment` folder."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from glomkeras.errors import OutputError
from glomkeras.files import read_record, write_table
from glomkeras.inference.census import TOTALS, Row, shares, totals
from glomkeras.reports.page import Report

TABLES = {
    "summary": ("image", "result", *TOTALS, "mpp", "model", "error", "pieces", "patient", "stain"),
    "pieces": ("image", "piece", "centre_x", "centre_y", *TOTALS),
    "regions": ("image", "region", *TOTALS),
    "classes": ("image", "class", "glomeruli", "share", "patient", "stain", "classifier"),
    "groups": ("level", "patient", "stain", "images", *TOTALS),
}
_LEVELS = [("patient", "stain"), ("patient",), ("stain",)]
_NO_CENSUS: Row = {"glomeruli": [], "pieces": [], "regions": []}  # in a record of release 0.1


class Cohort:
    """The user's own files may have the names of tables that are not needed.

    Args:
        needed: the tables that this call will have rows for.
        used_before: `segment` has written to the folder, so the summary is its own.
    """

    def __init__(self, folder: Path, needed: Collection[str], *, used_before: bool) -> None:
        self._files = {name: folder / f"{name}.csv" for name in TABLES}
        self._report = Report(folder, "segment")
        self._foreign = {
            name
            for name, file in self._files.items()
            if file.exists() and not (used_before and (name == "summary" or _is_table(file, name)))
        }
        if in_the_way := self._foreign.intersection(needed):
            raise not_ours(self._files[min(in_the_way)])

    def remove(self) -> None:
        for name in self._files.keys() - self._foreign:
            self._files[name].unlink(missing_ok=True)
        self._report.path.unlink(missing_ok=True)

    def write(self, records: Mapping[Path, Row], failures: Sequence[Row]) -> None:
        """`records` are by the file that holds their pictures."""
        slides = [(it["summary"], it.get("census", _NO_CENSUS)) for it in records.values()]
        tables = {
            part: [{"image": row["image"]} | it for row, census in slides for it in census[part]]
            for part in ("pieces", "regions")
        }
        tables["classes"] = [
            {key: row[key] for key in ("image", "patient", "stain", "classifier")} | it
            for row, census in slides
            for it in census.get("classes", [])
        ]
        tables["groups"] = list(_groups(slides))
        tables["summary"] = [*(row for row, _ in slides), *failures]
        for name, rows in tables.items():
            if rows and name not in self._foreign:
                write_table(self._files[name], TABLES[name], rows)
        views = (
            {"summary": row} | census | (read_record(file) if file.exists() else {})
            for file, (row, census) in zip(records, slides, strict=True)
        )
        everyone = [it for _, census in slides for it in census["glomeruli"]]
        classes = shares(everyone, dict.fromkeys(it["class"] for it in tables["classes"]))
        pooled = {"Classes, on all slides": classes, "By patient and stain": tables["groups"]}
        self._report.write_cohort([row for row, _ in slides], failures, pooled, views)


def not_ours(file: Path) -> OutputError:
    return OutputError(f"{file} is not a result of `segment`: choose another --out.")


def _is_table(file: Path, name: str) -> bool:
    with file.open("rb") as content:
        return content.readline(1000).strip() == ",".join(TABLES[name]).encode()


def _groups(slides: Sequence[tuple[Row, Row]]) -> Iterator[Row]:
    for level in _LEVELS:
        groups = defaultdict(list)
        for row, census in slides:
            if all(map(row.get, level)):
                groups[tuple(row[it].casefold() for it in level)].append((row, census))
        for group in groups.values():
            names = {"level": " and ".join(level)} | {it: group[0][0][it] for it in level}
            glomeruli = [it for _, census in group for it in census["glomeruli"]]
            area = sum(row["tissue_mm2"] for row, _ in group)
            yield names | {"images": len(group)} | totals(glomeruli, area)
