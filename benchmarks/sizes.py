"""Time and memory on inputs of a real cohort's size. See docs/results.md."""

import csv
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import tifffile
from large_inputs import SCALE, Enlarged, write_manifest
from side_by_side import COMMAND, measure

from glomkeras.cli.tables import format_table
from glomkeras.data.dataset import load_labelled
from glomkeras.data.synthetic import write_pyramid


def build(dataset: str, folder: Path) -> None:
    source = Enlarged(min(load_labelled(dataset, ["test"]), key=lambda it: it.size))
    once = source.write(folder / "once.tiff", 1, 1)
    source.write(folder / "4-times.tiff", 2, 2)
    largest = source.write(folder / "8-times.tiff", 4, 2)
    source.write(folder / "flat-tiles.tiff", 1, 1, [1])
    tifffile.imwrite(folder / "flat-raw.tiff", source.level(1), **SCALE)
    tifffile.imwrite(folder / "flat-strips.tiff", source.level(1), compression="zstd", **SCALE)
    middle = source.level(4)[2000:3000, 2000:3000]
    write_pyramid(small := folder / "small.tiff", middle, 2)
    write_manifest(folder / "200.csv", small, [], 200)
    write_manifest(folder / "500.csv", once, source.outlines, 500)
    write_manifest(folder / "20000.csv", largest, source.scattered(20_000, 4, 2), 1)


def column(table: Path, name: str) -> list[float]:
    with table.open(encoding="utf-8") as file:
        return [float(row[name]) for row in csv.DictReader(file)]


@click.command()
@click.argument("dataset")
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--only", default="", help="Run only the rows whose name holds this.")
def main(dataset: str, folder: Path, only: str) -> None:
    """FOLDER needs 8 GB. The inputs in it are used again."""
    if not (folder / "20000.csv").exists():
        folder.mkdir(parents=True)
        with ProcessPoolExecutor(1) as worker:  # a child's peak memory starts at its parent's
            worker.submit(build, dataset, folder).result()
    slides = ("once", "4-times", "8-times", "flat-tiles", "flat-raw", "flat-strips")
    jobs = [
        *(f"segment {name}.tiff" for name in slides),
        "segment 200.csv",
        "convert 20000.geojson --format asap",
        "train 20000.csv --steps 20",
        "train 500.csv --steps 200",
        "pretrain 500.csv --steps 100 --method simclr",
    ]
    rows = []
    for job in (it for it in jobs if only in it):
        command, given, *options = job.split()
        with TemporaryDirectory(dir=folder) as scratch:
            out = Path(scratch, "out")
            seconds, memory = measure([COMMAND, command, folder / given, "--out", out, *options])
            row = {"what": job, "seconds": seconds, "peak_gb": memory, "result": ""}
            if command == "segment":
                row["result"] = f"{sum(column(out / 'summary.csv', 'glomeruli')):g} glomeruli"
            elif command != "convert":
                step, at = (column(out / "history.csv", it)[0] for it in ("step", "seconds"))
                row["result"] = f"step {step:g} at {at:.0f} s"
        rows.append(row)
    click.echo(format_table(rows))


if __name__ == "__main__":
    main()
