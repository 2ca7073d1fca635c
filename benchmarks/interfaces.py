"""Time the shipped model through the command line, Python and the SavedModel."""

import statistics
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import numpy as np
from side_by_side import measure

import glomkeras
from glomkeras.cli.tables import format_table
from glomkeras.machine import start_tensorflow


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
    for name, signature in loaded.signatures.items():
        for side in (256, 1024):
            pixels = np.random.default_rng(0).integers(0, 256, (1, side, side, 3), np.uint8)
            times[f"{name}, {side} px"] = seconds(partial(signature, image=pixels))
    click.echo(format_table([{"what": what, "seconds": it} for what, it in times.items()]))


if __name__ == "__main__":
    main()
