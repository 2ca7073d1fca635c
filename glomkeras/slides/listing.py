"""Turn the files and folders that a user names into a list of images."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

import openslide

from glomkeras.errors import SlideError
from glomkeras.files import PathLike, as_paths

OVERVIEW_SUFFIX = ".overview.jpg"
RASTER_SUFFIXES = {"mask": ".glomeruli.tiff", "probability": ".probability.tiff"}
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp")
IMAGE_SUFFIXES = {
    *(".svs", ".ndpi", ".vms", ".vmu", ".scn", ".mrxs", ".bif", ".svslide", ".czi", ".dcm"),
    *(".tif", ".tiff", ".btf", *PICTURE_SUFFIXES),
}


def list_images(inputs: PathLike | Iterable[PathLike]) -> list[Path]:
    """Each image once, in the order given. Folders are searched with their subfolders."""
    images: dict[object, Path] = {}
    for given in as_paths(inputs):
        found = files_under(given, IMAGE_SUFFIXES) if given.is_dir() else [given]
        if not found:
            raise SlideError(f"{given} holds no slides or pictures.")
        for path in found:
            images.setdefault(_identity(path), path)
    return list(images.values())


def files_under(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """With those of its subfolders, but for hidden ones and the pictures that `segment` makes."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes
        and not path.is_dir()
        and not path.name.endswith((OVERVIEW_SUFFIX, *RASTER_SUFFIXES.values()))
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def _identity(path: Path) -> object:
    """A DICOM slide is several files, and any of them opens all of it."""
    if path.suffix.lower() == ".dcm":
        with suppress(openslide.OpenSlideError), openslide.OpenSlide(path) as slide:
            return slide.properties.get("openslide.quickhash-1", path)
    return path.resolve()
