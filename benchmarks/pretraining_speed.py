"""Views a second of SimCLR and BYOL, beside lightly and the bare network. See docs/results.md."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import islice, repeat
from pathlib import Path

import click
import cv2
import keras

from glomkeras.cli.tables import format_table
from glomkeras.data.dataset import load_cases
from glomkeras.data.tissue_patches import TissueSampler
from glomkeras.data.views import ViewBatches, view_transform
from glomkeras.recipes.loading import load_pretraining_recipe
from glomkeras.training.devices import choose_precision, choose_strategy, share_cores
from glomkeras.training.encoder import build_objective
from glomkeras.training.fit import Batch, prefetched
from glomkeras.training.stepper import Stepper

LIGHTLY = Path(__file__).parent / "peer" / "lightly_views.py"


def views_a_second(stepper: Stepper, batches: Iterator[Batch], steps: int) -> float:
    began, views = time.perf_counter(), 0
    for batch in islice(batches, steps):
        stepper.train(batch, 1e-3)
        views += sum(map(len, batch))
    return views / (time.perf_counter() - began)


@click.command()
@click.argument("dataset")
@click.option("--peer-python", required=True, help="The Python of the peer's environment.")
@click.option("--steps", default=100)
def main(dataset: str, peer_python: str, steps: int) -> None:
    cv2.setNumThreads(1)  # as the command line does
    cases = load_cases(dataset, lambda row: row.split == "train", labels=False)
    rows = []
    for method in ("simclr", "byol"):
        recipe = load_pretraining_recipe(method)
        size, batch = recipe.patches.size, recipe.patches.batch
        share_cores(recipe.patches.batch_pixels)
        keras.config.set_dtype_policy(choose_precision())
        stepper = Stepper(build_objective(recipe)[1], recipe.optimizer, choose_strategy())
        sampler = TissueSampler(cases, recipe.mpp, size, 0)
        batches = ViewBatches(sampler, view_transform(recipe, None), batch, 0, held_back=False)
        with closing(prefetched(batches, 0)) as stream:
            views_a_second(stepper, stream, steps)  # builds the graph, and reads the slides
            ours = views_a_second(stepper, stream, steps)
        bare = views_a_second(stepper, repeat(batches(0)), steps)
        command = [peer_python, LIGHTLY, json.dumps(recipe.as_dict()), cases[0].row.image, steps]
        lightly = max(
            float(subprocess.check_output(list(map(str, [*command, workers]))))
            for workers in (0, 1)
        )
        rows.append(
            {"method": method, "glomkeras": ours, "lightly": lightly, "network_share": ours / bare}
        )
    click.echo(format_table(rows))


if __name__ == "__main__":
    main()
