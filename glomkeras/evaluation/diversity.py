"""`diversity`: rank sets of images by the likelihood measure of Kupferschmidt et al. (2021)."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import batched
from typing import Any

import numpy as np

from glomkeras.data.class_folders import training_part
from glomkeras.errors import DatasetError
from glomkeras.files import PathLike, as_paths
from glomkeras.machine import start_tensorflow
from glomkeras.networks.catalogue import ARCHITECTURES
from glomkeras.progress import log
from glomkeras.recipes.loading import require_seed
from glomkeras.slides.listing import PATCH_SUFFIXES, files_under
from glomkeras.slides.picture import read_patch

_SIDE, _BATCH = 96, 16
_LEAST_SAMPLES, _USUAL_SAMPLES = 40, 2048
_SAMPLES_A_DIMENSION = 8  # with fewer, the regulariser would decide the likelihood
_REGULARISER = 1e-5
_HALVES = 40


def diversity(
    sources: PathLike | Iterable[PathLike], *, samples: int | None = None, seed: int = 0
) -> list[dict[str, Any]]:
    """A row for each source, the most diverse first. That has the lowest `log_likelihood`.

    Args:
        sources: folders of pictures. Of one with a `train` folder, only that is read.
        samples: pictures drawn from each. By default 2048, or as many as the smallest holds.
        seed: of the draw.
    """
    require_seed(seed)
    listed = {it: [*files_under(training_part(it), PATCH_SUFFIXES)] for it in as_paths(sources)}
    smallest = min(listed, key=lambda it: len(listed[it]))
    held = len(listed[smallest])
    samples = max(min(held, _USUAL_SAMPLES), _LEAST_SAMPLES) if samples is None else samples
    if samples < _LEAST_SAMPLES:
        raise DatasetError(f"--samples must be at least {_LEAST_SAMPLES}, not {samples}.")
    if held < samples:
        raise DatasetError(f"{smallest} holds {held} pictures, and {samples} are needed.")
    embed, embeddings = _imagenet_embedding(), []
    for number, (source, paths) in enumerate(listed.items(), 1):
        log.info("[%d/%d] %s", number, len(listed), source)
        drawn = np.random.default_rng(seed).permutation(len(paths))[:samples]
        embeddings.append(embed(read_patch(paths[index], _SIDE) for index in drawn))
    rows = [
        {"source": str(source)} | it
        for source, it in zip(listed, likelihoods(embeddings, seed), strict=True)
    ]
    rows.sort(key=lambda row: row["log_likelihood"])
    return [{"rank": rank} | row for rank, row in enumerate(rows, 1)]


def mean_log_likelihood(points: np.ndarray) -> float:
    """Of `[samples, dimensions]`, under the full-covariance Gaussian that is fitted to them."""
    variances = np.linalg.eigvalsh(np.cov(points.T, bias=True))
    widened = variances + _REGULARISER
    return float(-np.sum(np.log(2 * np.pi * widened) + variances / widened) / 2)


def likelihoods(embeddings: Sequence[np.ndarray], seed: int) -> Iterator[dict[str, Any]]:
    """Each of these equally large samples' measure, with its 95 % interval.

    Small samples are first projected on the main axes of all of them together. The interval comes
    from random halves, because a bootstrap's repeats would look like a lack of diversity.
    """
    random, samples = np.random.default_rng(seed), len(embeddings[0])
    axes = np.linalg.eigh(np.cov(np.concatenate(embeddings).T)).eigenvectors
    axes = axes[:, -(samples // _SAMPLES_A_DIMENSION) :]
    for points in (it @ axes for it in embeddings):
        halves = (random.permutation(points)[: samples // 2] for _ in range(_HALVES))
        margin = 1.96 * float(np.std(list(map(mean_log_likelihood, halves)), ddof=1))
        value = mean_log_likelihood(points)
        interval = {"log_likelihood": value, "low": value - margin, "high": value + margin}
        yield interval | {"samples": samples, "dimensions": axes.shape[1]}


def _imagenet_embedding() -> Callable[[Iterable[np.ndarray]], np.ndarray]:
    """The compact encoder's pooled features, of pixels scaled as they were for ImageNet."""
    from glomkeras.networks.imagenet import MEAN, SPREAD, imagenet_weights

    architecture = ARCHITECTURES["compact"]
    weights = imagenet_weights(architecture)
    start_tensorflow()
    import keras

    from glomkeras.networks.resnet import resnet_features
    from glomkeras.networks.weights import filled

    inputs = keras.Input((_SIDE, _SIDE, 3))
    features = resnet_features(inputs, architecture.blocks)[-1]
    encoder = filled(keras.Model(inputs, keras.layers.GlobalAveragePooling2D()(features)), weights)

    def embed(pictures: Iterable[np.ndarray]) -> np.ndarray:
        batches = (np.stack(it) for it in batched(pictures, _BATCH, strict=False))
        return np.concatenate([encoder.predict_on_batch((it - MEAN) / SPREAD) for it in batches])

    return embed
