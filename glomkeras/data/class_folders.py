"""Labelled patches: one folder a class, directly or under `train`, `validation` and `test`."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from glomkeras.errors import DatasetError
from glomkeras.progress import log
from glomkeras.slides.listing import PATCH_SUFFIXES, files_under

type Classes = dict[str, list[Path]]

_SPLIT_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SPLIT_NAMES |= dict.fromkeys(("validation", "valid", "val"), "validation")
_OUR_RECORDS = ("run.json", "scores.json", "study.json")  # their folders hold plots, not patches


def split_folders(folder: Path) -> dict[str, Path]:
    """By split. There are none, unless one is for training."""
    if not folder.is_dir():
        raise DatasetError(f"{folder} is not a folder.")
    splits: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        split = _SPLIT_NAMES.get(path.name.casefold())
        if split and path.is_dir() and splits.setdefault(split, path) != path:
            raise DatasetError(f"{splits[split]} and {path} are both {split} folders: keep one.")
    return splits if "train" in splits else {}


def training_part(folder: Path) -> Path:
    return split_folders(folder).get("train", folder)


def read_classes(folder: Path) -> Classes:
    """Each subfolder's pictures, by its name. Pictures beside them have not been sorted yet."""
    classes: Classes = {}
    for path in sorted(folder.iterdir(), key=lambda it: it.name.casefold()):
        is_class = path.is_dir() and not path.name.startswith((".", "__MACOSX"))
        is_class = is_class and not any((path / it).exists() for it in _OUR_RECORDS)
        if is_class and (pictures := [*files_under(path, PATCH_SUFFIXES)]):
            classes[path.name] = pictures
    if len({*map(str.casefold, classes)}) < len(classes):
        raise DatasetError(f"{folder} has class folders that differ in letter case alone.")
    if loose := sum(it.suffix.lower() in PATCH_SUFFIXES for it in folder.iterdir()):
        log.info("%d picture(s) in %s are in no class folder, and are left out.", loose, folder)
    return classes


def read_known_classes(folder: Path, known: Sequence[str]) -> Classes:
    """As `read_classes`, with each of the `known` ones in their order and spelling."""
    found = {name.casefold(): pictures for name, pictures in read_classes(folder).items()}
    classes = {name: found.pop(name.casefold(), []) for name in known}
    if found:
        raise DatasetError(
            f"{folder} has a folder {next(iter(found))!r}, but the classes are {', '.join(known)}."
        )
    return classes


def draw_per_class(classes: Classes, count: int, seed: int) -> Classes:
    """With one seed, a smaller draw is part of a larger one."""
    drawn = {}
    for number, (name, pictures) in enumerate(classes.items()):
        if len(pictures) < count:
            raise DatasetError(f"The class {name} has {len(pictures)} pictures, not {count}.")
        order = np.random.default_rng([seed, number]).permutation(len(pictures))
        drawn[name] = [pictures[index] for index in order[:count]]
    return drawn


def fingerprint_classes(splits: Mapping[str, Classes]) -> str:
    """Changes with the pictures and their classes, but not when their folder moves."""
    facts = {
        (split, name): [(it.name, it.stat().st_size) for it in pictures]
        for split, classes in splits.items()
        for name, pictures in classes.items()
    }
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]
