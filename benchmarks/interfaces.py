"""Time a model through Python and through each signature of its SavedModel."""

import statistics
import tempfile
import timeit
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import glomkeras
from glomkeras.machine import has_native_bfloat16, needs_pairs, start_tensorflow
from glomkeras.slides.box import Box


def seconds(work: Callable[[], object]) -> float:
    """The median of three, after one to warm up."""
    return statistics.median(timeit.repeat(work, number=1, repeat=4)[1:])


def through_python(slides: Sequence[Path]) -> Iterator[tuple[str, float]]:
    model = glomkeras.load_model()

    def segment(slide: Path) -> None:
        with tempfile.TemporaryDirectory() as out:
            glomkeras.segment(slide, out, model=model)

    for slide in slides:
        yield f"segment({slide.name}), model loaded", seconds(partial(segment, slide))


def through_signatures(exports: Sequence[Path], image: Path) -> Iterator[tuple[str, float]]:
    """For each picture of a batch. `serving_default` is the bare network."""
    start_tensorflow()
    import tensorflow as tf

    with glomkeras.Slide(image) as slide:
        extent = slide.extent(4)
        middle = Box(extent.width // 2, extent.height // 2, 0, 0)
        pictures = [slide.read(middle.grown(it).overlap(extent), 4) for it in (128, 512)]
    batch = 2 if needs_pairs() else 1
    for export in exports:
        loaded = tf.saved_model.load(str(export / "1"))
        for name, signature in sorted(loaded.signatures.items()):
            if name.startswith("metadata") or ("bfloat16" in name and not has_native_bfloat16()):
                continue
            for pixels in pictures:
                inputs = {"image": tf.constant(pixels[None].repeat(batch, 0))}
                if name == "serving_bytes":
                    files = tf.stack([tf.io.encode_png(pixels)] * batch)
                    inputs = {"image_bytes": files, "mpp": tf.constant([4.0])}
                each = seconds(partial(signature, **inputs)) / batch
                yield f"{export.name} {name}, {len(pixels)} px", each
