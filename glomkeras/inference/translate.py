"""`translate`: images in; the same images, in another stain, out."""

import glob
import math
import shutil
from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import batched, count
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import tifffile
from PIL import Image

from glomkeras.errors import OutputError, SlideError
from glomkeras.files import PathLike, read_record, stamp, write_record
from glomkeras.inference.tiling import over_tiles, predict_tile
from glomkeras.progress import log
from glomkeras.serving.translator import Translator, load_translator
from glomkeras.slides.box import Box
from glomkeras.slides.listing import PICTURE_SUFFIXES, list_images
from glomkeras.slides.pyramid import TILE, level_factors, write_tiled
from glomkeras.slides.slide import Slide


def translate(
    images: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    translator: PathLike,
    to: str | None = None,
    mpp: float | None = None,
) -> list[Path]:
    """Write each image into `out` at its own size, in another stain, and return the new files.

    A picture becomes a PNG, and a slide a pyramidal TIFF. No file is overwritten, and one
    that the same call made before is left as it is.

    Args:
        images: slides, pictures and folders of them.
        translator: a `train-translator` run, or its export.
        to: the stain to make: the translator's target (the default) or its source.
        mpp: µm per pixel. Needed for files that do not say; it replaces what the others say.

    Raises:
        SlideError: with a line for each image that failed, once all the others are done.
    """
    paths = list_images(images)
    model = load_translator(translator, to)
    stains = [model.source, model.target][:: -1 if model.backward else 1]
    log.info("Translating %s into %s.", *stains)
    written, failures = [], []
    for number, (path, name) in enumerate(zip(paths, _names(paths), strict=True), 1):
        try:
            with Slide(path, mpp) as slide:
                _translate_one(slide, model, file := Path(out, name))
            written.append(file)
            log.info("[%d/%d] %s: %s", number, len(paths), path, file)
        except (SlideError, OutputError) as error:
            failures.append(str(error))
    if failures:
        raise SlideError("\n".join(failures))
    return written


def _names(paths: Sequence[Path]) -> list[str]:
    """Equal stems are numbered. Some file systems ignore letter case."""
    names: dict[str, str] = {}
    for path in paths:
        suffix = ".png" if path.suffix.lower() in PICTURE_SUFFIXES else ".tiff"
        offers = (f"{path.stem}{f'-{n}' if n > 1 else ''}{suffix}" for n in count(1))
        name = next(it for it in offers if it.casefold() not in names)
        names[name.casefold()] = name
    return list(names.values())


def _translate_one(slide: Slide, translator: Translator, file: Path) -> None:
    """The colours come from the translator, and detail finer than its pixels from the slide."""
    record = file.parent / ".translated" / f"{file.name}.json"
    request = [stamp(slide.path), slide.mpp, translator.fingerprint, translator.backward]
    if file.exists():
        if record.exists() and read_record(record)["request"] == request:
            return
        raise OutputError(f"{file} exists: delete it, or choose another --out.")
    write_record(record, {"request": request})
    prefix = f"{file.name}.partial-"
    for leftover in record.parent.glob(f"{glob.escape(prefix)}*"):  # as large as a slide
        shutil.rmtree(leftover, ignore_errors=True)
    with TemporaryDirectory(prefix=prefix, dir=record.parent) as scratch:
        made = Path(scratch, f"translated{file.suffix}")
        _write_tint(slide, translator, tint_file := Path(scratch, "tint.tiff"))
        with Slide(tint_file, translator.mpp) as tint:

            def read(box: Box, factor: int) -> np.ndarray:
                original, change = (it.read(box, slide.mpp * factor) for it in (slide, tint))
                return cv2.addWeighted(change, 2, _grey(original), 1, -256)

            if file.suffix == ".png":
                Image.fromarray(read(slide.extent(slide.mpp), 1)).save(made, compress_level=1)
            else:
                size = slide.width, slide.height
                write_tiled(made, size, slide.mpp, level_factors(size), TILE, read)
        made.replace(file)


def _write_tint(slide: Slide, translator: Translator, file: Path) -> None:
    """What the translation adds to the slide's grey, halved and around 128 to fit in a byte."""
    extent, tile = slide.extent(translator.mpp), translator.tiling.tile

    def tint(core: Box) -> np.ndarray:
        original, translated = predict_tile(slide, translator, core)
        return cv2.addWeighted(translated, 0.5, _grey(original), -0.5, 128)

    cores = [cell.overlap(extent) for cell in extent.cells(tile, tile)]
    tiles = over_tiles(tint, cores, slide.path.name)
    # Not through a memory map, which would meet a full disk with a bus error.
    with closing(tiles), tifffile.TiffWriter(file, bigtiff=True) as writer:
        bands = map(np.hstack, batched(tiles, math.ceil(extent.width / tile), strict=True))
        shape = (extent.height, extent.width, 3)
        writer.write(
            map(bytes, bands), shape=shape, dtype=np.uint8, photometric="rgb", rowsperstrip=tile
        )


def _grey(pixels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
