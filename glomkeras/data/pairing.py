"""Find each image's annotation file by its name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from glomkeras.errors import DatasetError
from glomkeras.slides.listing import PICTURE_SUFFIXES, files_under

_OUTLINE_SUFFIXES = (".geojson", ".json", ".xml", ".annotations", ".gz", ".zip", ".csv")
_MASK_SUFFIXES = (".tif", ".tiff", *PICTURE_SUFFIXES)
_MASK_NAME = re.compile(r"(^|[-_. ])(mask|label|annotation)s?$", re.IGNORECASE)
# What people and viewers add to an image's name.
_ADDED = re.compile(
    r"(\.(ome|asap|svs|ndpi|mrxs|scn|bif|czi|dcm|tiff?|png|jpe?g|geojson|json|xml)"
    r"|[-_. ]((mask|label|annotation|region)s?|anatomical-structure))+$",
    re.IGNORECASE,
)


def is_mask(path: Path) -> bool:
    """An image that is named, or lies in a folder named, as masks are."""
    names = (path.stem, path.parent.name)
    return path.suffix.lower() in _MASK_SUFFIXES and any(map(_MASK_NAME.search, names))


def outline_files(folders: Iterable[Path]) -> list[Path]:
    return list(dict.fromkeys(it for one in folders for it in files_under(one, _OUTLINE_SUFFIXES)))


def pair(images: Sequence[Path], files: Iterable[Path]) -> dict[Path, Path]:
    """The file of each image that has one. Where names are equal, the nearest folder decides."""
    named, claims = defaultdict(list), defaultdict(list)
    for image in images:
        named[_key(image)].append(image)
    for file in files:
        if owners := _nearest(file, named[_key(file)]):
            claims[_only(file, owners)].append(file)
    return {image: _only(image, _nearest(image, own)) for image, own in claims.items()}


def _key(path: Path) -> str:
    return _ADDED.sub("", path.stem).casefold()


def _nearest(path: Path, others: list[Path]) -> list[Path]:
    def closeness(other: Path) -> tuple[int, ...]:
        shared = len({*path.absolute().parents} & {*other.absolute().parents})
        is_table = other.suffix.lower() == ".csv"  # `segment` writes one beside its outlines
        return not is_table, shared, other.parent.name == path.parent.name, other.stem == path.stem

    best = max(map(closeness, others), default=None)
    return [it for it in others if closeness(it) == best]


def _only(path: Path, matches: list[Path]) -> Path:
    if len(matches) > 1:
        raise DatasetError(f"{path} matches both {matches[0]} and {matches[1]}: move one away.")
    return matches[0]
