"""`shift`: how far apart a segmenter sees a manifest's stains and splits."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from glomkeras.data.canvas import Canvas
from glomkeras.data.dataset import Case, load_cases
from glomkeras.data.manifest import SPLITS
from glomkeras.data.tissue_patches import evenly
from glomkeras.errors import ModelError
from glomkeras.evaluation.embedding_plot import draw_embedding
from glomkeras.files import PathLike, require_own_files, write_record, write_table
from glomkeras.machine import start_tensorflow
from glomkeras.progress import log
from glomkeras.serving.model import Model, load_model
from glomkeras.slides.tissue import tissue_places

_PATCHES = 256  # of each group's tissue, in each of two samples
_PLOTTED = 64  # of each group and kind
_BATCH = 16

type Place = tuple[Case, np.ndarray]  # a point in µm


def domain_shift(first: np.ndarray, second: np.ndarray) -> float:
    """The mean over filters of the Wasserstein distance between two `[patches, filters]` samples.

    Between samples of one size, that distance pairs their values in sorted order.
    """
    return float(np.abs(np.sort(first, 0) - np.sort(second, 0)).mean())


def shift(
    dataset: PathLike, out: PathLike, *, model: PathLike | Model | None = None
) -> list[dict[str, Any]]:
    """Write the domain shift between a manifest's groups, and their UMAP plot, into `out`.

    A group is one stain's rows in one split. Returns the rows of `shift.csv`: first each group
    against a second sample of itself, which is the noise, and then each pair.

    Args:
        model: a run, an export or a loaded model. By default, the shipped one.
    """
    model, out = load_model(model), Path(out)
    if "translator" in model.metadata:
        raise ModelError(f"{model.folder} holds a translator: give the segmenter alone.")
    record, table, plot = (out / it for it in ("shift.json", "shift.csv", "embedding.png"))
    require_own_files(record, table, plot)
    rows, plotted = compare_groups(load_cases(dataset, lambda _: True), model)
    write_record(record, {"dataset": str(dataset), "model": model.fingerprint, "shifts": rows})
    write_table(table, list(rows[0]), rows)
    draw_embedding(plotted, plot)
    return rows


def compare_groups(
    cases: Sequence[Case], model: Model
) -> tuple[list[dict[str, Any]], dict[tuple[str, str], np.ndarray]]:
    """The table's rows, and the features to plot."""
    groups, canvas = _groups(cases), Canvas(model.mpp)
    size = model.metadata["training"]["config"]["patches"]["size"]
    probe, samples, plotted = _probe(model, canvas, size), {}, {}
    for number, (name, own) in enumerate(groups.items(), 1):
        log.info("[%d/%d] %s", number, len(groups), name)
        random = np.random.default_rng(0)
        tissue = _on_tissue(own, canvas, random)
        bottleneck, penultimate = probe(tissue)
        samples[name] = np.split(bottleneck, 2)
        if any(clear := [_is_clear(*place, canvas, size) for place in tissue]):
            # A picture smaller than a patch gives the same one again and again.
            plotted[name, "tissue"] = np.unique(penultimate[clear][:_PLOTTED], axis=0)
        if glomeruli := _on_glomeruli(own, random):
            plotted[name, "glomerulus"] = probe(glomeruli)[1]
    rows = [
        {"first": a, "second": b, "shift": domain_shift(samples[a][0], samples[b][1])}
        for a, b in [*zip(groups, groups, strict=True), *combinations(groups, 2)]
    ]
    return rows, plotted


def _groups(cases: Sequence[Case]) -> dict[str, list[Case]]:
    groups = defaultdict(list)
    for case in sorted(cases, key=lambda it: SPLITS.index(it.row.split)):
        groups[case.row.stain.casefold(), case.row.split].append(case)
    return {f"{own[0].row.stain} {own[0].row.split}".strip(): own for own in groups.values()}


def _on_tissue(cases: list[Case], canvas: Canvas, random: np.random.Generator) -> list[Place]:
    places = cache(lambda case: tissue_places(canvas.slide(case), random))
    chosen = random.choice(len(cases), 2 * _PATCHES, p=evenly(cases)[1])
    return [(cases[index], random.choice(places(cases[index]))) for index in chosen]


def _on_glomeruli(cases: list[Case], random: np.random.Generator) -> list[Place]:
    outlines = [(it, area) for it in cases if it.labels for area in it.labels.glomeruli]
    chosen = (outlines[index] for index in random.permutation(len(outlines))[:_PLOTTED])
    return [(case, shapely.get_coordinates(area.centroid)[0] * case.mpp) for case, area in chosen]


def _is_clear(case: Case, point: np.ndarray, canvas: Canvas, size: int) -> bool:
    """The patch at this place is not known to hold a glomerulus."""
    corner = canvas.corners(case, point, size)
    patch = shapely.box(*np.append(corner, corner + size) * canvas.mpp / case.mpp)
    return not shapely.intersects(case.labels.glomeruli if case.labels else [], patch).any()


def _probe(model: Model, canvas: Canvas, size: int) -> Callable[[list[Place]], list[np.ndarray]]:
    """Gives the means of the bottleneck and of the penultimate layer, in a patch at each place."""
    start_tensorflow()
    from glomkeras.networks.build import build_probe
    from glomkeras.networks.weights import filled
    from glomkeras.serving.saved_model import read_weights

    network = filled(build_probe(model.metadata["network"]), read_weights(model.folder))

    def probe(places: list[Place]) -> list[np.ndarray]:
        patches = [canvas.square(it, canvas.corners(it, at, size), size) for it, at in places]
        batches = np.array_split(patches, math.ceil(len(patches) / _BATCH))
        means = map(network.predict_on_batch, batches)
        return [np.concatenate(layer) for layer in zip(*means, strict=True)]

    return probe
