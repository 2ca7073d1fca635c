"""A UMAP plot of patches, by group and kind."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from glomkeras.files import staged

_MARKS: dict[str, dict[str, Any]] = {
    "tissue": {"marker": ".", "alpha": 0.5},
    "glomerulus": {"marker": "o", "markeredgecolor": "black"},
}


def draw_embedding(features: Mapping[tuple[str, str], np.ndarray], path: Path) -> None:
    """`features` are `[patches, channels]`, by group and by `tissue` or `glomerulus`."""
    from umap import UMAP  # slow to import

    umap = UMAP(init="pca", random_state=0, n_jobs=1, compatibility_layout=True)
    points = umap.fit_transform(np.concatenate([*features.values()]))
    ends = np.cumsum([len(it) for it in features.values()])
    groups = list(dict.fromkeys(group for group, _ in features))
    figure = Figure((9, 6), layout="constrained")
    panel = figure.subplots()
    lines = [
        panel.plot(*own.T, ls="", color=f"C{groups.index(group)}", **_MARKS[kind])[0]
        for (group, kind), own in zip(features, np.split(points, ends[:-1]), strict=True)
    ]
    panel.set(title="UMAP of the penultimate layer", xticks=[], yticks=[])
    legend = figure.legend(lines, [*map(", ".join, features)], loc="outside right upper")
    for text in legend.get_texts():
        text.set_parse_math(False)
    with staged(path) as stage:
        figure.savefig(stage, dpi=130)
