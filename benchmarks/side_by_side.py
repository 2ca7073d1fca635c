"""Time and score `segment` beside the peer, as whole processes. See docs/results.md."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

from glomkeras.annotations.reading import read_shapes
from glomkeras.cli.tables import format_table
from glomkeras.data.dataset import Case, load_labelled
from glomkeras.evaluation.metrics import Tally, compare
from glomkeras.machine import cores, cpu_facts
from glomkeras.serving.model import load_model

COMMAND = Path(sys.executable).with_name("glomkeras")
PEER = Path(__file__).parent / "peer"
# In a process of its own, because a child's peak memory starts at its parent's.
DUMP_WEIGHTS = (
    "import sys, numpy, glomkeras; from glomkeras.serving.saved_model import read_weights;"
    "numpy.savez(sys.argv[1], **read_weights(glomkeras.load_model().folder))"
)


def measure(command: list[object]) -> tuple[float, float]:
    """Seconds, and peak memory in GB."""
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(f"{command} failed.")
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9


def score(out: Path, cases: list[Case]) -> dict[str, float | None]:
    pooled = Tally()
    for case in cases:
        assert case.labels
        shapes, _ = read_shapes(out / f"{case.row.image.stem}.geojson")
        pooled += compare([shape.area for shape in shapes], case.labels, case.mpp)[0]
    return {name: pooled.scores()[name] for name in ("pixel_f1", "object_f1")}


@click.command()
@click.argument("dataset")
@click.option("--peer-python", required=True, help="The Python of the peer's environment.")
@click.option("--peer-weights", required=True, help="What peer_train.py wrote.")
@click.option("--split", "splits", multiple=True, default=["test"], help="Only test is scored.")
@click.option("--repeats", default=2)
def main(
    dataset: str, peer_python: str, peer_weights: str, splits: list[str], repeats: int
) -> None:
    cases = load_labelled(dataset, splits)
    with tempfile.TemporaryDirectory() as scratch:
        weights = Path(scratch, "weights.npz")
        measure([sys.executable, "-c", DUMP_WEIGHTS, weights])
        first, shipped = Path(scratch, "first"), load_model().folder
        measure([COMMAND, "export", shipped.with_name("1"), "--out", first])
        commands: dict[str, list[object]] = {
            "peer": [peer_python, PEER / "peer_segment.py", peer_weights],
            "glomkeras": [COMMAND, "segment", "--out"],
            "version 1, exported again": [COMMAND, "segment", "--model", first, "--out"],
            "glomkeras in PyTorch": [peer_python, PEER / "compact_in_torch.py", weights],
        }
        slides = [case.row.image for case in cases]
        # They take turns, so that a change in the machine's speed hits all alike.
        rounds = [
            {
                name: measure([*it, Path(scratch, name, str(turn)), *slides])
                for name, it in commands.items()
            }
            for turn in range(repeats)
        ]
        rows = [
            {"what": name, "seconds": statistics.median(seconds)}
            | {"fastest": min(seconds), "slowest": max(seconds), "peak_gb": max(memory)}
            | score(Path(scratch, name, "0"), [it for it in cases if it.row.split == "test"])
            for name in commands
            for seconds, memory in [zip(*(it[name] for it in rounds), strict=True)]
        ]
    click.echo(f"{cpu_facts().get('model name')}, {cores()} cores\n{format_table(rows)}")


if __name__ == "__main__":
    main()
