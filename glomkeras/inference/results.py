"""The folder that `segment` fills. It never overwrites a file that is not its own result."""

import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock

from glomkeras.annotations import writing
from glomkeras.errors import OutputError
from glomkeras.files import read_record, write_bytes, write_record, write_table
from glomkeras.inference.census import MEASUREMENTS, Census
from glomkeras.inference.cohort import TABLES, Cohort, not_ours
from glomkeras.inference.inputs import Shard
from glomkeras.slides.listing import CROPS_SUFFIX, OVERVIEW_SUFFIX, RASTER_SUFFIXES

FORMATS = writing.SUFFIXES | RASTER_SUFFIXES
_COLUMNS = ("id", "centre_x", "centre_y", *MEASUREMENTS, "piece", "region")


class Results:
    """A hidden record beside each result says which image it is of, and what was written.

    Attributes:
        formats: the end of each file name that was asked for, by its format.
        crops: whether each glomerulus's picture was asked for.
    """

    def __init__(
        self,
        folder: Path,
        formats: Collection[str],
        tables: Collection[str],
        shard: Shard,
        *,
        crops: bool,
    ) -> None:
        if not formats or not FORMATS.keys() >= {*formats}:
            raise OutputError(f"The formats are {', '.join(FORMATS)}, not {list(formats)}.")
        self.formats = {name: FORMATS[name] for name in formats}
        self.crops = crops
        self._folder, self._ledger = folder, folder / ".glomkeras"
        self._shard = shard
        # The shards share the tables and the report.
        self._lock = FileLock(folder / ".glomkeras.lock") if shard.count > 1 else nullcontext()
        with self._lock:
            self._cohort = Cohort(folder, tables, used_before=self._ledger.is_dir())

    def names_for(self, images: Sequence[Path]) -> list[str]:
        """Each image's stem, with `-2`, `-3`, ... where another image's result has that name.

        All the images are named, so that shards agree. This shard's names are returned.
        """
        records = self._records()
        names = {record["source"]: name for name, record in records.items()}
        # Some file systems ignore letter case.
        taken = {*TABLES, *map(str.casefold, records)}
        stems = {image.stem.casefold() for image in images}
        chosen = []
        for image in images:
            name = names.get(str(image.resolve()), image.stem)
            if str(image.resolve()) not in names and name.casefold() in taken:
                numbered = (f"{image.stem}-{number}" for number in count(2))
                name = next(it for it in numbered if it.casefold() not in taken | stems)
            taken.add(name.casefold())
            chosen.append(name)
        for name in self._shard.of(chosen):
            self._require_own(name, records.get(name))
        return self._shard.of(chosen)

    def finished(self, name: str, request: dict[str, Any]) -> dict[str, Any] | None:
        """The summary of a whole result that was made by an equal request."""
        file = self._ledger / f"{name}.json"
        if not file.exists() or (record := read_record(file)).get("request") != request:
            return None
        suffixes = [*_written(record), ".csv", OVERVIEW_SUFFIX]
        whole = all((self._folder / f"{name}{it}").exists() for it in suffixes)
        return record["summary"] if whole else None

    def _require_own(self, name: str, record: dict[str, Any] | None) -> None:
        written = _written(record) if record else {}
        crops = self._crops_there(name) if self.crops else []
        asked = [*self.formats.values(), *crops]
        for suffix in dict.fromkeys([*asked, *written, ".csv", OVERVIEW_SUFFIX]):
            if not (file := self._folder / f"{name}{suffix}").exists():
                continue
            if record is None or (suffix in asked and suffix not in written):
                raise not_ours(file)
            if written.get(suffix) and _digest(file.read_bytes()) != written[suffix]:
                raise OutputError(f"{file} was edited since it was written: choose another --out.")

    def _crops_there(self, name: str) -> list[str]:
        """The suffixes of the files that are named as this result's crops."""
        files = (self._folder / f"{name}{CROPS_SUFFIX}").glob("*.png")
        numbers = (it.stem.removeprefix(f"{name}-") for it in files)
        return [_crop_suffix(name, number) for number in numbers if number.isdecimal()]

    def write(
        self,
        name: str,
        image: Path,
        request: dict[str, Any],
        summary: dict[str, Any],
        census: Census,
        views: tuple[bytes, dict[str, Any]],
        contents: Mapping[str, bytes | Callable[[Path], None]],
        crops: Sequence[bytes],
    ) -> None:
        """`contents` are by format. The first is written last, and marks a whole result."""
        record = self._ledger / f"{name}.json"
        for suffix in _written(read_record(record)) if record.exists() else ():
            (self._folder / f"{name}{suffix}").unlink(missing_ok=True)
        with self._lock:
            self._cohort.remove()  # out of date until `summarise`
        by_suffix = {FORMATS[format]: it for format, it in contents.items()}
        by_suffix |= {_crop_suffix(name, number): it for number, it in enumerate(crops, 1)}
        files = {
            key: _digest(it) if isinstance(it, bytes) else None for key, it in by_suffix.items()
        }
        facts = {"source": str(image.resolve()), "files": files, "summary": summary}
        write_record(record, facts | {"request": request, "census": asdict(census)})
        write_record(record.with_suffix(".view"), views[1], indent=None)
        columns = [*_COLUMNS, *("class", "class_probability") * bool(census.classes)]
        write_table(self._folder / f"{name}.csv", columns, census.glomeruli)
        write_bytes(self._folder / f"{name}{OVERVIEW_SUFFIX}", views[0])
        for suffix, content in reversed(by_suffix.items()):
            file = self._folder / f"{name}{suffix}"
            if isinstance(content, bytes):
                write_bytes(file, content)
            else:
                content(file)

    def summarise(self, failures: Sequence[dict[str, Any]]) -> None:
        """Of each result in the folder, earlier ones too, and of each shard's last failures."""
        shard = self._shard
        if shard.count == 1 and not self._ledger.is_dir():
            return
        with self._lock:
            own = self._ledger / f"{shard.number}-of-{shard.count}.failures"
            write_record(own, {"failures": failures})
            files = sorted(self._ledger.glob(f"*-of-{shard.count}.failures"))
            whole = {
                self._ledger / f"{name}.view": record
                for name, record in self._records().items()
                if (self._folder / record["summary"]["result"]).exists()
            }
            if whole:
                self._cohort.write(
                    whole, [it for file in files for it in read_record(file)["failures"]]
                )

    def _records(self) -> dict[str, dict[str, Any]]:
        files = sorted(self._ledger.glob("*.json"))
        return {it.stem: read_record(it) for it in files if not it.name.startswith(".partial-")}


def _written(record: dict[str, Any]) -> dict[str, str | None]:
    """The digest of each outline file and crop, by its suffix. Release 0.1 wrote GeoJSON alone."""
    return record.get("files") or {".geojson": record["outlines"]}


def _crop_suffix(name: str, number: object) -> str:
    """The file's name holds the slide's, because users gather crops from many slides."""
    return f"{CROPS_SUFFIX}/{name}-{number}.png"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
