"""The outline formats that are written, and `convert`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from glomkeras.annotations.asap import as_asap
from glomkeras.annotations.imagescope import as_imagescope
from glomkeras.annotations.qupath import as_geojson
from glomkeras.annotations.reading import read_shapes
from glomkeras.annotations.shapes import Frame, Shape, count_classes, list_counts
from glomkeras.errors import DatasetError, OutputError
from glomkeras.files import PathLike, write_bytes
from glomkeras.slides.slide import open_unscaled

SUFFIXES = {"qupath": ".geojson", "asap": ".asap.xml", "imagescope": ".xml"}


def as_outline_file(shapes: Sequence[Shape], format: str, frame: Frame | None) -> bytes:
    if format == "asap":
        return as_asap(shapes, frame.origin if frame else (0, 0))
    return as_geojson(shapes) if format == "qupath" else as_imagescope(shapes)


def convert(
    file: PathLike,
    out: PathLike,
    *,
    format: str | None = None,
    image: PathLike | None = None,
    rename: Mapping[str, str] | None = None,
) -> tuple[int, int]:
    """Write a file's areas in another format. Returns their count, and that of points and lines.

    Args:
        out: a new file.
        format: `qupath`, `imagescope` or `asap`. By default, the end of `out` says which.
        image: the slide, for the formats whose coordinates depend on it.
        rename: new classes, by the old ones.
    """
    out, frame = Path(out), None
    endings = [*SUFFIXES.items(), ("qupath", ".json")]
    format = format or next((it for it, end in endings if out.name.lower().endswith(end)), None)
    if format not in SUFFIXES:
        raise OutputError(f"Give {out} a --format: {', '.join(SUFFIXES)}.")
    if out.exists():
        raise OutputError(f"{out} exists: delete it, or choose another --out.")
    if image is not None:
        with open_unscaled(image) as slide:
            frame = Frame.of(slide)
    shapes, skipped = read_shapes(Path(file), frame)
    renamed = list(shapes)
    for old, new in (rename or {}).items():
        if not (matching := [index for index, it in enumerate(shapes) if it.is_of([old])]):
            found = list_counts(count_classes(shapes))
            raise DatasetError(f"{file} has no class {old!r}. It has {found}.")
        for index in matching:
            renamed[index] = replace(shapes[index], label=new)
    write_bytes(out, as_outline_file(renamed, format, frame))
    return len(shapes), skipped
