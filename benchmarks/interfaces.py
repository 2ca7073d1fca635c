"""Time the shipped model through the command line, Python and the SavedModel."""

import statistics
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
from side_by_side import measure

import glomkeras
from glomkeras.cli.tables import format_table
from glomkeras.machine import has_native_bfloat16, start_tensorflow
from glomkeras.slides.box import Box


def seconds(work: Callable[[], object]) -> float:
    """The median of three, after one to warm up."""
    return statistics.median(timeit.repeat(work, number=1, repeat=4)[1:])


@click.command()
@click.argument("images", nargs=-1, required=True)
@click.option("--mpp", type=float, help="For images that do not state their scale.")
def main(images: list[str], mpp: float | None) -> None:
    command = Path(sys.executable).with_name("glomkeras")
    model, times = glomkeras.load_model(), {}
    times["--help"] = seconds(partial(measure, [command, "--help"]))
    with tempfile.TemporaryDirectory() as out:
        for image in images:
            arguments = [command, "segment", image, "--out", out, *(["--mpp", mpp] if mpp else [])]
            times[f"command line, {Path(image).name}"] = seconds(partial(measure, arguments))
            call = partial(glomkeras.segment, image, out, model=model, mpp=mpp)
            times[f"Python, model loaded, {Path(image).name}"] = seconds(call)
    start_tensorflow()
    import tensorflow as tf

    loaded = tf.saved_model.load(str(model.folder))
    with glomkeras.Slide(images[-1], mpp) as slide:
        extent = slide.extent(model.mpp)
        middle = Box(extent.width // 2, extent.height // 2, 0, 0)
        pictures = [slide.read(middle.grown(it).overlap(extent), model.mpp) for it in (128, 512)]
    for pixels in pictures:
        requests = {
            "serving_default": {"image": pixels[None]},
            "serving_bytes": {"image_bytes": [tf.io.encode_png(pixels)], "mpp": [model.mpp]},
        }
        if has_native_bfloat16():
            requests["serving_bfloat16"] = requests["serving_default"]
        for name, inputs in requests.items():
            tensors = {key: tf.convert_to_tensor(it) for key, it in inputs.items()}
            call = partial(loaded.signatures[name], **tensors)
            times[f"{name}, {len(pixels)} px"] = seconds(call)
    click.echo(format_table([{"what": what, "seconds": it} for what, it in times.items()]))


if __name__ == "__main__":
    main()
