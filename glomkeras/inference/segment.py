"""`segment`: images in; outlines, measurements and pictures out."""

import math
import statistics
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from glomkeras.errors import SlideError
from glomkeras.files import PathLike
from glomkeras.inference.drawing import GREEN, as_jpeg, draw
from glomkeras.inference.objects import Glomerulus, assemble
from glomkeras.inference.results import Results
from glomkeras.inference.tiling import find_fragments
from glomkeras.progress import log
from glomkeras.serving.model import Model, load_model
from glomkeras.serving.translator import load_translated
from glomkeras.slides.listing import list_images
from glomkeras.slides.slide import Slide
from glomkeras.slides.tissue import Tissue, find_tissue

_OVERVIEW_SIDE = 3200  # pixels, at most


def find_glomeruli(
    slide: Slide,
    model: PathLike | Model | None = None,
    *,
    tissue: Tissue | None = None,
    tile: int | None = None,
) -> list[Glomerulus]:
    """The glomeruli of an open slide. Nothing is written.

    Args:
        model: a run, an export or a loaded model. By default, the shipped one.
        tissue: where to look. By default, wherever there is tissue.
        tile: the side of a tile in the model's pixels, a multiple of 16. Smaller saves memory.
    """
    model = load_model(model)
    fragments = find_fragments(slide, tissue or find_tissue(slide), model, tile)
    return assemble(fragments, slide, model.mpp)


def segment(
    images: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    model: PathLike | Model | None = None,
    translator: PathLike | None = None,
    mpp: float | None = None,
) -> list[dict[str, Any]]:
    """Write each image's results into `out`, and return their rows of `summary.csv`.

    Args:
        images: slides, pictures and folders of them.
        model: a run, an export or a loaded model. By default, the shipped one.
        translator: a run of `train_translator`, whose target stain the images are in (MDS1).
        mpp: µm per pixel. Needed for files that do not say; it replaces what the others say.

    Raises:
        SlideError: with a line for each image that failed, once all the others are done.
    """
    paths = list_images(images)
    model, results = load_translated(model, translator), Results(Path(out))
    rows, failures = [], []
    for number, (path, name) in enumerate(zip(paths, results.names_for(paths), strict=True), 1):
        try:
            with Slide(path, mpp) as slide:
                rows.append(_segment_one(slide, name, model, results))
            log.info("[%d/%d] %s: %d glomeruli", number, len(paths), path, rows[-1]["glomeruli"])
        except SlideError as error:
            failures.append({"image": str(path), "error": str(error)})
    results.summarise(failures)
    if failures:
        raise SlideError("\n".join(failure["error"] for failure in failures))
    return rows


def _segment_one(slide: Slide, name: str, model: Model, results: Results) -> dict[str, Any]:
    tissue = find_tissue(slide)
    glomeruli = find_glomeruli(slide, model, tissue=tissue)
    diameters = [it.diameter_um for it in glomeruli if not it.cut_by_edge]
    row = {
        "image": str(slide.path),
        "result": f"{name}.geojson",
        "glomeruli": len(glomeruli),
        "tissue_mm2": tissue.area_mm2,
        "glomeruli_per_mm2": len(glomeruli) / tissue.area_mm2 if tissue.area_mm2 else None,
        "median_diameter_um": statistics.median(diameters) if diameters else None,
        "mpp": slide.mpp,
        "model": model.fingerprint,
    }
    # A power of two is quick to read from a pyramid.
    halvings = math.ceil(math.log2(max(slide.width, slide.height, _OVERVIEW_SIDE) / _OVERVIEW_SIDE))
    mpp = slide.mpp * 2**halvings
    overview = draw(slide, slide.extent(mpp), mpp, {GREEN: [it.outline for it in glomeruli]})
    results.write(name, slide.path, glomeruli, as_jpeg(overview), row)
    return row
