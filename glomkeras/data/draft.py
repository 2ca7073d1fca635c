"""`dataset`: a first manifest for folders of slides and annotation files."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from glomkeras.data.dataset import open_cases
from glomkeras.data.manifest import COLUMNS, read_manifest
from glomkeras.data.pairing import is_mask, outline_files, pair
from glomkeras.errors import DatasetError, OutputError
from glomkeras.files import FORMAT_VERSION, PathLike, as_paths, write_table
from glomkeras.progress import log
from glomkeras.slides.listing import IMAGE_SUFFIXES, files_under, list_images

_NAMED = 5  # files or faults that a message names


def dataset(
    folders: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    coverage: str | None = None,
    stain: str | None = None,
    mpp: float | None = None,
    classes: Sequence[str] = (),
) -> list[dict[str, object]]:
    """Pair images with annotation files by name, write a manifest to edit, and return its rows.

    Args:
        out: a new file.
        coverage, stain, mpp: for every row.
        classes: what the annotation files call a glomerulus, if it is not that.
    """
    out, folders = Path(out), as_paths(folders)
    if out.exists():
        raise OutputError(f"{out} exists, and may hold your edits: choose another --out.")
    if absent := next((it for it in folders if not it.is_dir()), None):
        raise DatasetError(f"{absent} is not a folder.")
    images = list_images([it for it in folders if any(files_under(it, IMAGE_SUFFIXES))] or folders)
    files = [*outline_files(folders), *filter(is_mask, images)]
    # Where all are named as masks, it is only their folder that is called so.
    images = [it for it in images if not is_mask(it)] or images
    files = sorted({*files} - {*images})
    pairs = pair(images, files)
    if alone := sorted({*files} - {*pairs.values()}):
        named = ", ".join(map(str, alone[:_NAMED])) + ", ..." * (len(alone) > _NAMED)
        log.warning("%d file(s) were paired with no image: %s", len(alone), named)
    labelled = {"coverage": coverage, "glomerulus_class": "|".join(classes)}
    rows: list[dict[str, object]] = [
        {"image": _relative(it, out), "stain": stain, "split": "train", "mpp": mpp and str(mpp)}
        | ({"annotations": _relative(pairs[it], out), **labelled} if it in pairs else {})
        | {"format_version": FORMAT_VERSION}
        for it in images
    ]
    # Excel takes a file for UTF-8 only if it starts with a byte order mark.
    encoding = "utf-8" if str(rows).isascii() else "utf-8-sig"
    write_table(out, [*COLUMNS, "glomerulus_class", "format_version"], rows, encoding)
    _, faults = open_cases(read_manifest(out)[0])
    for fault in faults[:_NAMED]:
        log.warning("To mend before training: %s", fault)
    return rows


def _relative(path: Path, manifest: Path) -> str:
    """A spreadsheet takes nothing that starts with a dot for a formula."""
    real = path.parent.resolve() / path.name
    text = Path(os.path.relpath(real, manifest.parent.resolve())).as_posix()
    return text if text[0].isalnum() or text[0] == "." else f"./{text}"
