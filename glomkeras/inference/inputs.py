"""What `segment` is asked to look at: images, folders and manifests."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from glomkeras.data.manifest import Row, read_manifest
from glomkeras.errors import DatasetError
from glomkeras.files import PathLike, as_paths
from glomkeras.slides.listing import list_images


def list_inputs(inputs: PathLike | Iterable[PathLike], mpp: float | None) -> list[Row]:
    """Each image once, those of manifests first. `mpp` replaces theirs."""
    paths, rows = as_paths(inputs), []
    manifests = [it for it in paths if it.suffix.lower() in (".csv", ".tsv", ".txt")]
    for manifest in manifests:
        own, faults = read_manifest(manifest)
        if faults:
            raise DatasetError(faults[0])
        rows += own
    others = list_images([it for it in paths if it not in manifests])
    rows += [Row(str(it), it, None, "", "", "", "", None) for it in others]
    once: dict[Path, Row] = {}
    for row in rows:
        once.setdefault(row.image.resolve(), row if mpp is None else replace(row, mpp=mpp))
    return list(once.values())
