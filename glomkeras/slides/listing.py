"""Turn the files and folders that a user names into a list of images."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import openslide

from glomkeras.errors import SlideError
from glomkeras.files import PathLike, as_paths

OVERVIEW_SUFFIX = ".overview.jpg"
CROPS_SUFFIX = ".crops"  # of a folder
RASTER_SUFFIXES = {"mask": ".glomeruli.tiff", "probability": ".probability.tiff"}
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp")
PATCH_SUFFIXES = (".tif", ".tiff", *PICTURE_SUFFIXES)
IMAGE_SUFFIXES = {
    *(".svs", ".ndpi", ".vms", ".vmu", ".scn", ".mrxs", ".bif", ".svslide", ".czi", ".dcm"),
    *(".btf", *PATCH_SUFFIXES),
}


def list_images(inputs: PathLike | Iterable[PathLike]) -> list[Path]:
    """Each image once, in the order given. Folders are searched with their subfolders."""
    images: dict[object, Path] = {}
    for given in as_paths(inputs):
        found = [*files_under(given, IMAGE_SUFFIXES)] if given.is_dir() else [given]
        if not found:
            raise SlideError(f"{given} holds no slides or pictures.")
        for path in found:
            images.setdefault(_identity(path), path)
    return list(images.values())


def files_under(folder: Path, suffixes: Collection[str]) -> Iterator[Path]:
    """With those of its subfolders, in order, but for hidden ones and what `segment` makes."""
    made = (OVERVIEW_SUFFIX, CROPS_SUFFIX, *RASTER_SUFFIXES.values())
    _, folders, files = next(folder.walk(), (folder, [], []))
    for name in sorted(folders + files):
        if name.startswith(".") or name.endswith(made):
            continue
        if (path := folder / name).is_dir(follow_symlinks=False):
            yield from files_under(path, suffixes)
        elif path.suffix.lower() in suffixes and not path.is_dir():
            yield path


def _identity(path: Path) -> object:
    """A DICOM slide is several files, and any of them opens all of it."""
    if path.suffix.lower() == ".dcm":
        with suppress(openslide.OpenSlideError), openslide.OpenSlide(path) as slide:
            return slide.properties.get("openslide.quickhash-1", path)
    return path.resolve()
