"""`classify`: pictures in; a table of their classes out."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import batched, chain
from pathlib import Path
from typing import Any

import numpy as np

from glomkeras.errors import OutputError, SlideError
from glomkeras.files import PathLike, as_paths, write_table
from glomkeras.serving.classifier import COLUMNS, Classifier, load_classifier
from glomkeras.slides.listing import PATCH_SUFFIXES, files_under
from glomkeras.slides.picture import read_patch

_BATCHES_AT_ONCE = 2  # one is read while the other is in the network


def classify(
    images: PathLike | Iterable[PathLike], out: PathLike, *, model: PathLike | Classifier
) -> dict[str, int]:
    """Write each picture's label and probabilities as a CSV, and return each label's count.

    Args:
        images: pictures, and folders of them.
        out: a new file.
        model: a run of `train_classifier`, its export, or a loaded classifier.

    Raises:
        SlideError: with a line for each picture that failed, once the others are written.
    """
    classifier, out = load_classifier(model), Path(out)
    if out.exists():
        raise OutputError(f"{out} exists: delete it, or choose another --out.")
    for given in (inputs := as_paths(images)):
        if not next(_pictures(given), None):
            raise SlideError(f"{given} is no picture, and holds none.")
    counts, failures = dict.fromkeys(classifier.classes, 0), []

    def rows() -> Iterator[dict[str, Any]]:
        for path, result in classified(chain.from_iterable(map(_pictures, inputs)), classifier):
            if isinstance(result, SlideError):
                failures.append(str(result))
                continue
            counts[label := classifier.classes[result.argmax()]] += 1
            yield dict(zip(columns, (str(path), label, *result.tolist()), strict=True))
        if not any(counts.values()):
            raise SlideError("\n".join(failures))

    columns = [*COLUMNS, *classifier.classes]
    write_table(out, columns, rows())
    if failures:
        raise SlideError("\n".join([*failures, f"The other pictures are in {out}."]))
    return counts


def classified(
    paths: Iterable[Path], classifier: Classifier
) -> Iterator[tuple[Path, np.ndarray | SlideError]]:
    """Each picture's probabilities, or why it has none. Only a few batches are held."""

    def read(path: Path) -> np.ndarray | SlideError:
        try:
            return read_patch(path, classifier.size)
        except SlideError as error:
            return error

    def work(batch: tuple[Path, ...]) -> list[tuple[Path, np.ndarray | SlideError]]:
        pictures = list(map(read, batch))
        sound = [it for it in pictures if isinstance(it, np.ndarray)]
        results = iter(classifier.predict(np.stack(sound)) if sound else [])
        return [
            (path, it if isinstance(it, SlideError) else next(results))
            for path, it in zip(batch, pictures, strict=True)
        ]

    with ThreadPoolExecutor(_BATCHES_AT_ONCE) as workers:
        batches = batched(paths, classifier.batch, strict=False)
        yield from chain.from_iterable(workers.map(work, batches, buffersize=2 * _BATCHES_AT_ONCE))


def _pictures(given: Path) -> Iterator[Path]:
    return files_under(given, PATCH_SUFFIXES) if given.is_dir() else filter(Path.is_file, [given])
