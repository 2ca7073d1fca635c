"""Kill each long command at random moments until it ends, and compare with an unbroken call."""

import random
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
from PIL import Image

from glomkeras.cli.tables import format_table
from glomkeras.data.synthetic import synthetic_dataset
from glomkeras.serving.saved_model import read_weights

# With a checkpoint every second, so that kills hit one being written.
_MAIN = (
    "from glomkeras.cli.main import main; import sys\n"
    "if 'train' in sys.argv[1] or sys.argv[1] == 'study':\n"
    "    import glomkeras.training.fit as fit; fit.CHECKPOINT_SECONDS = 1\n"
    "main()"
)
_SMALL = "--set patches.size=64 --set patches.batch=4"
_COMMANDS = [
    f"train partial.csv --steps 100 {_SMALL}",
    f"pretrain partial.csv --method byol --init shipped --steps 40 {_SMALL}",
    f"train-translator stains.csv --source synthetic --target other --steps 100 {_SMALL}",
    f"train-classifier classes --init shipped --steps 100 {_SMALL}",
    "segment slides --format qupath --format mask --crops",
    "translate slides --translator train-translator-whole",
    "classify classes --model train-classifier-whole",
    "evaluate slides/dataset.csv --split train",
    "export train-whole",
    "study study.yaml",
]
_STUDY = """
dataset: slides/dataset.csv
methods: {plain: {train: {config: supervised, steps: 40, settings: [patches.size=64]}}}
grids: [{labels: [2, 4]}]
"""


def call(arguments: list[str], seconds: float | None) -> bool:
    """Whether it ended by itself."""
    try:
        command = [sys.executable, "-c", _MAIN, *arguments]
        subprocess.run(command, timeout=seconds, check=True, stdout=subprocess.DEVNULL)
    except subprocess.TimeoutExpired:  # which has sent SIGKILL
        return False
    return True


def difference(whole: Path, broken: Path) -> str:
    if models := [it.parent.relative_to(whole) for it in whole.rglob("saved_model.pb")]:
        pairs = [(read_weights(whole / it), read_weights(broken / it)) for it in models]
        return f"weights by {max(np.abs(a[it] - b[it]).max() for a, b in pairs for it in a):.1g}"
    files = [it.relative_to(whole) for it in whole.rglob("[!.]*") if it.is_file()]
    files = [it for it in files if not it.parts[0].startswith(".")]
    unlike = sum((whole / it).read_bytes() != (broken / it).read_bytes() for it in files)
    return f"{unlike} of {len(files)} files"


def draw_inputs() -> None:
    synthetic_dataset(Path("slides"), side=1024)
    Path("partial.csv").write_text(
        "image,annotations,coverage,stain\n"
        "slides/synthetic-1.tiff,slides/synthetic-1.geojson,partial,synthetic\n"
        "slides/synthetic-2.tiff,,,synthetic\n"
    )
    Path("stains.csv").write_text(
        "image,stain\nslides/synthetic-1.tiff,synthetic\nslides/synthetic-2.tiff,other\n"
    )
    Path("study.yaml").write_text(_STUDY)
    for number, picture in enumerate(np.random.default_rng(0).integers(0, 256, (8, 64, 64, 3))):
        (folder := Path("classes", str(number % 2))).mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture.astype(np.uint8)).save(folder / f"{number}.png")


@click.command()
@click.option("--kills", default=3, help="Of each command.")
@click.option("--seed", default=0)
def main(kills: int, seed: int) -> None:
    draw, rows = random.Random(seed), []
    with TemporaryDirectory() as scratch, chdir(scratch):
        draw_inputs()
        for name, *arguments in map(str.split, _COMMANDS):
            whole, broken, began = Path(f"{name}-whole"), Path(f"{name}-broken"), time.monotonic()
            file = "labels.csv" * (name == "classify")
            call([name, *arguments, f"--out={whole / file}"], None)
            took, killed = time.monotonic() - began, 0
            again = [name, *arguments, f"--out={broken / file}"]
            while not call(again, took * draw.uniform(0.3, 0.7) if killed < kills else None):
                killed += 1
            rows.append({"command": name, "kills": killed, "differ": difference(whole, broken)})
    click.echo(format_table(rows))


if __name__ == "__main__":
    main()
