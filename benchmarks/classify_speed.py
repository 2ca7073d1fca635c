"""Time `classify` beside the same network in PyTorch, as whole processes. See docs/results.md."""

import csv
import statistics
import sys
import tempfile
from pathlib import Path

import click
from side_by_side import COMMAND, PEER, measure

from glomkeras.cli.tables import format_table
from glomkeras.serving.classifier import load_classifier

DUMP_WEIGHTS = (
    "import sys, numpy, pathlib; from glomkeras.serving.saved_model import read_weights;"
    "numpy.savez(sys.argv[1], **read_weights(pathlib.Path(sys.argv[2])))"
)


def labels(table: Path) -> dict[str, str]:
    with table.open() as file:
        return {row["image"]: row["label"] for row in csv.DictReader(file)}


@click.command()
@click.argument("run")
@click.argument("folders", nargs=-1)
@click.option("--peer-python", required=True, help="The Python of the peer's environment.")
@click.option("--repeats", default=3)
def main(run: str, folders: list[str], peer_python: str, repeats: int) -> None:
    classifier, rows = load_classifier(run), []
    with tempfile.TemporaryDirectory() as scratch:
        weights, ours, theirs = (Path(scratch, it) for it in ("weights.npz", "a.csv", "b.csv"))
        measure([sys.executable, "-c", DUMP_WEIGHTS, weights, classifier.folder])
        for folder in folders:
            command = [COMMAND, "classify", folder]
            peer = [peer_python, PEER / "classify_in_torch.py", weights, classifier.size, folder]
            turns = []
            for _ in range(repeats):
                ours.unlink(missing_ok=True)
                own = measure([*command, "--model", run, "--out", ours])
                turns.append([*own, *measure([*peer, theirs, *classifier.classes])])
            names = ("seconds", "peak_gb", "peer_seconds", "peer_peak_gb")
            medians = map(statistics.median, zip(*turns, strict=True))
            equal = len(labels(ours).items() & labels(theirs).items())
            row = {"pictures": len(labels(ours)), "equal_labels": equal}
            rows.append(row | dict(zip(names, medians, strict=True)))
    click.echo(format_table(rows))


if __name__ == "__main__":
    main()
