"""What `segment` is asked to look at: images, folders and manifests."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from glomkeras.data.manifest import Row, read_manifest
from glomkeras.errors import DatasetError, RecipeError
from glomkeras.files import PathLike, as_paths
from glomkeras.slides.listing import list_images


@dataclass(frozen=True)
class Shard:
    """One of `count` commands that share a cohort, numbered from 1."""

    number: int
    count: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise RecipeError(f"--shard is I/N, where I is 1 to N, such as 3/8; not {text!r}.")
        return cls(int(match[1]), int(match[2]))

    def of[Item](self, items: list[Item]) -> list[Item]:
        return items[self.number - 1 :: self.count]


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
