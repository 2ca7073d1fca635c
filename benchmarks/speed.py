"""Time every command and signature, and show where the time goes. See docs/results.md."""

import json
import shlex
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import click
from interfaces import through_python, through_signatures
from phases import PHASES
from PIL import Image
from side_by_side import measure

import glomkeras
from glomkeras.cli.tables import format_table
from glomkeras.machine import cores, cpu_facts, prefer_onednn
from glomkeras.slides.box import Box

HERE = Path(__file__).resolve().parent
SMALL, LARGE = Path("data/hubmap/aaa6a05cc.tiff"), Path("data/hubmap/cb2d976f4.tiff")
_TRAINING = [
    "train data/labels-30/dataset.csv --out run",
    *(
        f"pretrain data/hubmap.csv --method {it} --out {it}"
        for it in ("simclr", "byol", "hr-cs-co", "rotation", "jigsaw")
    ),
    "train-translator data/biopsies.csv --source PAS --target Masson --out translator",
    "train-classifier data/patches/pcam --out classifier",
]
_OTHERS = [
    "--help",
    "segment picture.png --mpp 4 --out a",
    f"segment {SMALL} --out b",
    "segment data/hubmap.csv --out c",
    "evaluate data/hubmap.csv --out d",
    "translate picture.png --mpp 4 --translator translator --out e",
    f"translate {LARGE} --translator translator --out f",
    "classify picture.png --model classifier --out g.csv",
    "classify data/patches/pcam-unlabelled --model classifier --out h.csv",
    "diversity data/patches/colon data/patches/textures --samples 512",
    "shift data/biopsies.csv",
    "check data/hubmap.csv",
    "dataset data/hubmap --out i.csv --coverage complete",
    f"convert {LARGE.with_suffix('.geojson')} --out j.xml",
    "study study.yaml --out study",
    "demo --out demo",
    *(f"export {it} --out exports/{it}" for it in ("run", "simclr", "translator", "classifier")),
]
_STUDY = """
dataset: data/hubmap.csv
split: validation
methods: {plain: {train: {config: supervised, steps: 100}}}
grids: [{labels: [6, 30]}]
"""


def profile(command: str) -> dict[str, object]:
    """Shares are of the CPU time. `running` is the share of the clock time with the network on."""
    seconds, memory = measure([sys.executable, HERE / "phases.py", "p.json", *shlex.split(command)])
    cpu, running = json.loads(Path("p.json").read_text()).values()
    shares = {it: f"{cpu.get(it, 0) / sum(cpu.values()):.0%}" for it in [*PHASES, "other"]}
    steps = [number for number, it in enumerate(running) if it]
    return (
        {"command": command.partition(" --out")[0], "seconds": seconds, "peak_gb": memory}
        | shares
        | {"running": f"{fmean(running or [0]):.0%}"}
        | {"once_begun": f"{fmean(running[steps[0] : steps[-1] + 1]):.0%}" if steps else ""}
    )


def beside_peers(python: str, weights: str) -> None:
    splits = [f"--split={it}" for it in ("train", "validation", "test")]
    for script, *arguments in [
        ["side_by_side", "data/hubmap.csv", "--peer-weights", weights, *splits],
        ["classify_speed", "classifier", "data/patches/pcam-unlabelled"],
        ["pretraining_speed", "data/hubmap.csv"],
    ]:
        command = [sys.executable, HERE / f"{script}.py", *arguments, "--peer-python", python]
        subprocess.run(command, check=True)


@click.command()
@click.argument("data", type=click.Path(exists=True, resolve_path=True))
@click.option("--minutes", default=1.0, help="Of each training command.")
@click.option("--peer", nargs=2, metavar="PYTHON WEIGHTS", help="As side_by_side.py takes them.")
def main(data: str, minutes: float, peer: tuple[str, str] | None) -> None:
    """DATA holds hubmap.csv, labels-30, biopsies.csv and patches."""
    prefer_onednn()
    peers = [str(Path(it).absolute()) for it in peer or ()]
    click.echo(f"{cpu_facts().get('model name')}, {cores()} cores")
    with TemporaryDirectory() as scratch, chdir(scratch):
        Path("data").symlink_to(data)
        with glomkeras.Slide(SMALL) as slide:
            Image.fromarray(slide.read(Box(512, 512, 256, 256), 4)).save("picture.png")
        Path("study.yaml").write_text(_STUDY)
        commands = [*(f"{it} --minutes {minutes}" for it in _TRAINING), *_OTHERS]
        click.echo(format_table([profile(it) for it in commands]))
        if peers:
            beside_peers(*peers)
        times = [
            ("import tensorflow", measure([sys.executable, "-c", "import tensorflow"])[0]),
            *through_python([SMALL, LARGE]),
            *through_signatures(sorted(Path("exports").iterdir()), LARGE),
        ]
    click.echo(format_table([{"what": what, "seconds": it} for what, it in times]))


if __name__ == "__main__":
    main()
