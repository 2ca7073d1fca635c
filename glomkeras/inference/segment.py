"""`segment`: images in; outlines, measurements and pictures out."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import shapely

from glomkeras.annotations.qupath import as_geojson
from glomkeras.annotations.shapes import GLOMERULUS, Area, Frame, Shape
from glomkeras.annotations.writing import as_outline_file
from glomkeras.data.manifest import Row
from glomkeras.errors import DatasetError, SlideError
from glomkeras.files import PathLike, stamp
from glomkeras.inference.census import MEASUREMENTS, shares, take_census, totals
from glomkeras.inference.crops import examine_crops
from glomkeras.inference.inputs import Shard, list_inputs
from glomkeras.inference.objects import Glomerulus, assemble
from glomkeras.inference.rasters import write_mask, write_probability
from glomkeras.inference.regions import holds, keep_to, read_regions, region_files
from glomkeras.inference.results import Results
from glomkeras.inference.tiling import THRESHOLD, find_fragments
from glomkeras.inference.views import draw_views
from glomkeras.progress import log
from glomkeras.serving.classifier import Classifier, load_classifier
from glomkeras.serving.model import Model, load_model
from glomkeras.serving.translator import TranslatedModel, load_translated
from glomkeras.slides.slide import Slide
from glomkeras.slides.tissue import Tissue, find_tissue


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
    formats: str | Iterable[str] = "qupath",
    regions: PathLike | None = None,
    crops: bool = False,
    classifier: PathLike | Classifier | None = None,
    shard: str = "1/1",
) -> list[dict[str, Any]]:
    """Write each image's results into `out`, and return their rows of `summary.csv`.

    A whole result of the same image, model and settings is left as it is.

    Args:
        images: slides, pictures, folders of them, and manifests.
        model: a run, an export or a loaded model. By default, the shipped one.
        translator: a run of `train_translator`, whose target stain the images are in (MDS1).
        mpp: µm per pixel. Needed for files that do not say; it replaces what the others say.
        formats: any of `qupath`, `imagescope`, `asap`, `mask` and `probability`.
        regions: an annotation file, or a folder of one for each image, whose areas it keeps to.
        crops: save a picture of each glomerulus, to sort into classes for `train_classifier`.
        classifier: a run or an export that was trained on such crops, to label each glomerulus.
        shard: `"I/N"` does every Nth image, from the Ith. All N calls may share `out`.

    Raises:
        SlideError: with a line for each image that failed, once all the others are done.
    """
    part, inputs = Shard.parse(shard), list_inputs(images, mpp)
    paths = [it.image for it in inputs]
    drawn = {} if regions is None else region_files(paths, Path(regions))
    model = load_translated(model, translator)
    sorter = None if classifier is None else load_classifier(classifier)
    tables = ["summary", "pieces", *["regions"] * bool(drawn), *["classes"] * bool(sorter)]
    tables += ["groups"] * any(it.patient or it.stain for it in inputs)
    formats = [formats] if isinstance(formats, str) else [*formats]
    results = Results(Path(out), formats, tables, part, crops=crops)
    rows, failures, names = [], [], results.names_for(paths)
    for number, (row, name) in enumerate(zip(part.of(inputs), names, strict=True), 1):
        try:
            with Slide(row.image, row.mpp) as slide:
                own = read_regions(drawn[row.image], slide) if drawn else []
                job = _Job(slide, row, own, _model_for(row, model), sorter)
                finished = results.finished(name, request := job.request(results))
                rows.append(finished or _segment_one(job, name, request, results))
            again = " (finished already)" * bool(finished)
            log.info("[%d/%d] %s%s", number, len(names), _news(rows[-1]), again)
        except (SlideError, DatasetError) as error:
            failures.append({"image": str(row.image), "error": str(error)})
    results.summarise(failures)
    if failures:
        raise SlideError("\n".join(failure["error"] for failure in failures))
    return rows


def _model_for(row: Row, model: Model) -> Model:
    """A manifest's rows of other stains are not translated."""
    if isinstance(model, TranslatedModel):
        is_target = row.stain.casefold() in ("", model.translator.target.casefold())
        return model if is_target else model.segmenter
    return model


def _news(row: dict[str, Any]) -> str:
    pieces = f", on {row['pieces']} pieces of tissue" if row["pieces"] > 1 else ""
    return f"{row['image']}: {row['glomeruli']} glomeruli{pieces}"


class _Job(NamedTuple):
    slide: Slide
    row: Row
    regions: list[Shape]
    model: Model
    classifier: Classifier | None

    def request(self, results: Results) -> dict[str, Any]:
        """All that the result depends on."""
        models = filter(None, [self.model, self.classifier])
        return {
            "image": stamp(self.slide.path),
            "row": [self.slide.mpp, self.row.patient, self.row.stain],
            "regions": hashlib.sha256(as_geojson(self.regions)).hexdigest(),
            "models": [[it.metadata["network"], it.fingerprint] for it in models],
            "outputs": [*results.formats, *["crops"] * results.crops],
            "glomkeras": version("glomkeras"),
        }


def _segment_one(job: _Job, name: str, request: dict[str, Any], results: Results) -> dict[str, Any]:
    slide, row, regions, model, classifier = job
    tissue = keep_to(find_tissue(slide), regions, slide) if regions else find_tissue(slide)
    least = 0 if "probability" in results.formats else THRESHOLD
    fragments = find_fragments(slide, tissue, model, least=least)
    glomeruli = assemble(fragments, slide, model.mpp)
    if regions:
        drawn = shapely.union_all([it.area for it in regions])
        glomeruli = list(compress(glomeruli, holds(drawn, [it.outline for it in glomeruli])))
    outlines = [it.outline for it in glomeruli]
    census = take_census(glomeruli, regions, tissue, slide)
    classes, crops = examine_crops(slide, outlines, classifier, keep=results.crops)
    if classifier:
        rows = [a | b for a, b in zip(census.glomeruli, classes, strict=True)]
        census = replace(census, glomeruli=rows, classes=shares(rows, classifier.classes))
    shapes = list(map(_shape, outlines, census.glomeruli, strict=True))
    rasters: dict[str, Callable[[Path], None]] = {
        "mask": partial(write_mask, slide=slide, outlines=outlines),
        "probability": partial(write_probability, slide=slide, fragments=fragments, mpp=model.mpp),
    }
    contents = {
        it: rasters.get(it) or as_outline_file(shapes, it, Frame.of(slide))
        for it in results.formats
    }
    summary = {
        "image": str(slide.path),
        "result": name + next(iter(results.formats.values())),
        **totals(census.glomeruli, tissue.area_mm2),
        "mpp": slide.mpp,
        "model": model.fingerprint,
        "pieces": len(census.pieces),
        "patient": row.patient,
        "stain": row.stain,
    } | ({"classifier": classifier.fingerprint} if classifier else {})
    views = draw_views(slide, outlines, regions)
    results.write(name, slide.path, request, summary, census, views, contents, crops)
    return summary


def _shape(outline: Area, row: dict[str, Any]) -> Shape:
    """A class is written as QuPath writes a subclass, which `train` still reads as a glomerulus."""
    label = f"{GLOMERULUS}: {row['class']}" if "class" in row else GLOMERULUS
    measured = ("id", *MEASUREMENTS, "class_probability")
    return Shape(outline, label, {key: row[key] for key in measured if key in row})
