"""Write files so that each is whole or absent, and read back the versioned ones."""

import csv
import io
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from glomkeras.errors import GlomkerasError, OutputError

FORMAT_VERSION = 1

PathLike = str | os.PathLike[str]


def as_paths(given: PathLike | Iterable[PathLike]) -> list[Path]:
    """One path, or several."""
    return [Path(given)] if isinstance(given, str | os.PathLike) else [Path(it) for it in given]


def stamp(path: Path) -> list[str | int]:
    """Changes with the file. Hashing a slide would take longer than segmenting it."""
    file = path.stat()
    return [str(path), file.st_size, file.st_mtime_ns, file.st_ctime_ns]


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a hidden path to fill, as a file or a folder; it becomes `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    stage = path.with_name(f".partial-{uuid.uuid4().hex[:8]}{path.suffix}")
    try:
        yield stage
        stage.replace(path)
    finally:
        shutil.rmtree(stage, ignore_errors=True)
        stage.unlink(missing_ok=True)


def require_own_files(record: Path, *others: Path) -> None:
    """A command writes its record first, so without one the other files are somebody else's."""
    if not record.exists() and (found := next(filter(Path.exists, others), None)):
        raise OutputError(f"{found} would be overwritten: choose another --out.")


def read_at_most(file: IO[bytes] | io.BufferedIOBase, most: int) -> bytes:
    """All of an open file, or a ValueError that says why not."""
    if len(content := file.read(most + 1)) > most:
        raise ValueError(f"it holds over {most // 10**6} MB")
    return content


def write_bytes(path: Path, content: bytes) -> None:
    with staged(path) as stage:
        stage.write_bytes(content)


def write_record(path: Path, record: Mapping[str, Any], indent: int | None = 2) -> None:
    """Write JSON that carries the format version."""
    text = json.dumps({"format_version": FORMAT_VERSION, **record}, indent=indent, allow_nan=False)
    write_bytes(path, f"{text}\n".encode())


def read_record(path: Path) -> dict[str, Any]:
    """Read what `write_record` wrote."""
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        version = record["format_version"]
    except (ValueError, KeyError, TypeError) as error:
        raise GlomkerasError(f"{path} is damaged: {error}") from error
    require_known_format(version, path)
    return record


def require_known_format(version: object, source: object) -> None:
    if str(version) != str(FORMAT_VERSION):
        raise GlomkerasError(
            f"{source} has format version {version}, and this glomkeras reads version "
            f"{FORMAT_VERSION}: upgrade glomkeras."
        )


def write_table(
    path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]], encoding: str = "utf-8"
) -> None:
    """Write a CSV whose text cells a spreadsheet will not run as formulas."""
    with (
        staged(path) as stage,
        stage.open("w", encoding=encoding, errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(_as_cell, columns))
        writer.writerows([_as_cell(row.get(column)) for column in columns] for row in rows)


def _as_cell(value: Any) -> Any:
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{value}"
    return round(value, 6) if isinstance(value, float) else value
