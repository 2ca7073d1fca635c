"""The `glomkeras` command. It imports the library only once a command runs."""

import gc
import logging
import os
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import click

import glomkeras
from glomkeras.cli.tables import format_table
from glomkeras.machine import prefer_onednn, share_one_heap

_PATH = click.Path(path_type=Path)
_OUTLINE_FORMATS = ("qupath", "imagescope", "asap")
_dataset = click.argument("dataset", type=_PATH, metavar="DATASET.csv")
_model = click.option(
    "--model",
    type=_PATH,
    metavar="M",
    help="A run folder or an export. [default: the shipped model]",
)
_images = click.argument("images", nargs=-1, required=True, type=_PATH, metavar="IMAGE...")
_mpp = click.option(
    "--mpp",
    type=float,
    metavar="X",
    help="µm per pixel. Needed for files that do not say; it replaces what the others say.",
)

_seed = click.option(
    "--seed", type=int, default=0, metavar="N", show_default=True, help="The random seed."
)
_freeze = click.option("--freeze-encoder", is_flag=True, help="Keep the encoder's weights fixed.")


def _translator(purpose: str, *, multiple: bool = False, required: bool = False) -> Any:
    names = ["--translator", "translators" if multiple else "translator"]
    return click.option(
        *names, type=_PATH, metavar="RUN", multiple=multiple, required=required, help=purpose
    )


def _out(metavar: str, purpose: str, default: str | None = None) -> Any:
    folder = click.Path(file_okay=False, path_type=Path)
    need: dict[str, Any] = {"default": default, "show_default": True} if default else {}
    return click.option(
        "--out", type=folder, required=not need, metavar=metavar, help=purpose, **need
    )


def _out_file(metavar: str) -> Any:
    file = click.Path(dir_okay=False, path_type=Path)
    return click.option("--out", type=file, required=True, metavar=metavar, help="A new file.")


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """A fault that the user can mend is a line of text, not a traceback."""
        try:
            return super().invoke(ctx)
        except (glomkeras.GlomkerasError, OSError) as error:
            raise click.ClickException(str(error).replace("\n", "\nError: ")) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="glomkeras")
def main() -> None:
    """Segment glomeruli in kidney slides, and train your own segmenter. Research use only."""
    # Our own threads keep the cores busy. OpenCV's and NumPy's would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    gc.set_threshold(100_000)  # at the default, collecting takes a fifth of the start
    prefer_onednn()
    messages = logging.StreamHandler()
    messages.addFilter(logging.Filter("glomkeras"))  # the libraries' own are repeated in our errors
    logging.basicConfig(format="%(message)s", handlers=[messages], force=True)
    logging.getLogger("glomkeras").setLevel(logging.INFO)


@main.command()
@_images
@_out("DIR", "The folder for the results.")
@_model
@_translator("Translate the images from its target stain first (MDS1).")
@_mpp
@click.option(
    "--format",
    "formats",
    type=click.Choice([*_OUTLINE_FORMATS, "mask", "probability"], case_sensitive=False),
    multiple=True,
    default=["qupath"],
    show_default=True,
    help="Outlines for a viewer, or a pyramidal TIFF; repeatable.",
)
@click.option(
    "--regions",
    type=_PATH,
    metavar="FILE_OR_FOLDER",
    help="Keep to the areas that you drew, and count each.",
)
@click.option("--crops", is_flag=True, help="Save each glomerulus's picture, to sort into classes.")
@click.option(
    "--classifier", type=_PATH, metavar="M", help="Label each glomerulus with this classifier."
)
@click.option("--shard", default="1/1", metavar="I/N", help="Do every Nth image, from the Ith.")
def segment(images: tuple[Path, ...], out: Path, **options: Any) -> None:
    """Outline the glomeruli in slides, pictures, folders of them, or a manifest's rows."""
    share_one_heap()
    glomkeras.segment(images, out, **options)
    click.echo(f"Results are in {out}; summary.csv lists them, and the report shows them.")


@main.command()
@click.argument("folders", nargs=-1, required=True, type=_PATH, metavar="FOLDER...")
@_out_file("DATASET.csv")
@click.option(
    "--coverage",
    type=click.Choice(["complete", "partial"], case_sensitive=False),
    help="Whether every glomerulus of a labelled image is outlined, or only some.",
)
@click.option("--stain", metavar="NAME", help="The stain of every image.")
@_mpp
@click.option(
    "--class",
    "classes",
    multiple=True,
    metavar="NAME",
    help="Your class or layer of glomeruli, or `unnamed`; repeatable.",
)
def dataset(folders: tuple[Path, ...], out: Path, **options: Any) -> None:
    """Pair slides with annotation files by name, and write a manifest to edit."""
    rows = glomkeras.dataset(folders, out, **options)
    click.echo(
        f"{out} lists {len(rows)} image(s), {sum('annotations' in it for it in rows)} with "
        "annotations. Fill in its coverage, stain, patient and split, then run `glomkeras check`."
    )


@main.command()
@click.argument("file", type=_PATH)
@_out_file("FILE")
@click.option(
    "--format",
    type=click.Choice(_OUTLINE_FORMATS, case_sensitive=False),
    help="[default: by the end of --out: .geojson, .xml or .asap.xml]",
)
@click.option("--image", type=_PATH, help="The slide. Cytomine and run-length files need it.")
@click.option("--rename", nargs=2, multiple=True, metavar="OLD NEW", help="A class; repeatable.")
def convert(file: Path, out: Path, rename: list[tuple[str, str]], **options: Any) -> None:
    """Write an annotation file's areas in another format."""
    areas, skipped = glomkeras.convert(file, out, rename=dict(rename), **options)
    click.echo(f"Wrote {areas} area(s) to {out}. Skipped {skipped} points and lines.")


def _start_options(inits: str) -> list[Any]:
    """What `train` and `pretrain` share, with the help on their default starts."""
    return [
        click.option(
            "--init",
            metavar="shipped|imagenet|random|RUN",
            help=f"The starting weights. [default: {inits}; random in paper recipes]",
        ),
        click.option("--stain", metavar="NAME", help="Use this stain's rows only."),
    ]


def _run_options(configs: str, *others: Any, minutes: int = 10) -> Callable[[Any], Any]:
    """What all training commands share, with the help on their configs."""
    options = [
        _out("RUN", "The run folder. The same command resumes there."),
        click.option(
            "--minutes",
            type=float,
            metavar="N",
            help=f"Bound the whole command. [default: {minutes}]",
        ),
        click.option("--steps", type=int, metavar="N", help="Train for this many steps instead."),
        *others,
        click.option("--config", metavar="NAME|FILE", help=f"{configs}, or a file."),
        click.option(
            "--set",
            "settings",
            multiple=True,
            metavar="key=value",
            help="Change the config; repeatable.",
        ),
        _seed,
    ]
    return lambda command: reduce(lambda it, option: option(it), reversed(options), command)


@main.command()
@_dataset
@_run_options(
    "default, all-stains, supervised, paper-unet, paper-udagan, shipped", *_start_options("shipped")
)
@click.option("--labels", metavar="N|P%", help="Draw only this many of the complete labels.")
@_freeze
@_translator("Also learn its target stain (UDAGAN); repeatable.", multiple=True)
def train(dataset: Path, out: Path, **options: Any) -> None:
    """Train a segmenter on a manifest's outlines."""
    glomkeras.train(dataset, out, **options)


@main.command()
@click.argument("source", type=_PATH)
@click.option(
    "--method",
    type=click.Choice(["simclr", "byol", "hr-cs-co", "rotation", "jigsaw"], case_sensitive=False),
    required=True,
    help="The self-supervised method.",
)
@_run_options("METHOD, paper-METHOD", *_start_options("imagenet"))
@click.option("--mpp", type=float, metavar="X", help="µm per pixel of a folder's images.")
def pretrain(source: Path, out: Path, **options: Any) -> None:
    """Pre-train an encoder, without labels, on a manifest or a folder of images."""
    glomkeras.pretrain(source, out, **options)


@main.command()
@_dataset
@click.option("--source", required=True, metavar="STAIN", help="The stain that has labels.")
@click.option("--target", required=True, metavar="STAIN", help="The other stain.")
@_run_options("cyclegan, paper-cyclegan", minutes=2)
def train_translator(dataset: Path, out: Path, **options: Any) -> None:
    """Learn to translate between two stains, without labels."""
    glomkeras.train_translator(dataset, out, **options)


@main.command()
@_images
@_out("DIR", "The folder for the translated images.")
@_translator("A run of train-translator.", required=True)
@click.option("--to", metavar="STAIN", help="The stain to make. [default: the translator's target]")
@_mpp
def translate(images: tuple[Path, ...], out: Path, **options: Any) -> None:
    """Show slides or pictures in another stain."""
    glomkeras.translate(images, out, **options)
    click.echo(f"The translated images are in {out}.")


@main.command()
@click.argument("folder", type=_PATH)
@click.option("--per-class", type=int, metavar="N", help="Use only this many labels of each class.")
@_run_options(
    "classifier, paper-classifier",
    click.option(
        "--init", metavar="imagenet|random|RUN", help="The starting encoder. [default: imagenet]"
    ),
)
@_freeze
def train_classifier(folder: Path, out: Path, **options: Any) -> None:
    """Train a classifier on pictures that are sorted into one folder a class."""
    glomkeras.train_classifier(folder, out, **options)


@main.command()
@click.argument("images", nargs=-1, required=True, type=_PATH, metavar="IMAGE_OR_FOLDER...")
@click.option(
    "--model",
    type=_PATH,
    required=True,
    metavar="M",
    help="A run of train-classifier, or its export.",
)
@_out_file("FILE.csv")
def classify(images: tuple[Path, ...], out: Path, model: Path) -> None:
    """Write each picture's class and probabilities."""
    counts = glomkeras.classify(images, out, model=model)
    click.echo(f"{out} lists {', '.join(f'{count} {name}' for name, count in counts.items())}.")


@main.command()
@click.argument("sources", nargs=-1, required=True, type=_PATH, metavar="SOURCE...")
@click.option(
    "--samples", type=int, metavar="N", help="Pictures of each. [default: 2048, or the smallest's]"
)
@_seed
def diversity(sources: tuple[Path, ...], **options: Any) -> None:
    """Rank folders of pictures by how diverse they are."""
    click.echo(format_table(glomkeras.diversity(sources, **options)))
    click.echo("A lower likelihood is more diverse. Low and high bound its 95 % interval.")


@main.command()
@click.argument("dataset", type=_PATH, metavar="DATASET.csv|FOLDER")
@_out("DIR", "The folder for the scores and pictures.")
@_model
@_translator("Translate the rows of its target stain first (MDS1); repeatable.", multiple=True)
@click.option(
    "--split",
    type=click.Choice(["train", "validation", "test"], case_sensitive=False),
    default="test",
    show_default=True,
    help="The rows, or the subfolder, to score.",
)
def evaluate(dataset: Path, out: Path, **options: Any) -> None:
    """Score a segmenter on a manifest's outlines, or a classifier on a folder of classes."""
    rows = glomkeras.evaluate(dataset, out, **options)
    click.echo(format_table([row for row in rows if row["level"] in ("all", "stain", "class")]))
    click.echo(f"All scores, and the worst errors, are in {out}.")


@main.command()
@_dataset
@_model
@_out("DIR", "The folder for the table and the plot.", default="shift")
def shift(dataset: Path, out: Path, model: Path | None) -> None:
    """Measure how far apart a model sees a manifest's stains and splits."""
    click.echo(format_table(glomkeras.shift(dataset, out, model=model)))
    click.echo(f"A group's shift from itself is the noise. The UMAP plot is in {out}.")


@main.command()
@click.argument("config", type=_PATH)
@_out("DIR", "The study's folder. The same command resumes there.")
@click.option(
    "--dataset", type=_PATH, metavar="DATASET.csv|FOLDER", help="Instead of the config's."
)
def study(config: Path, out: Path, dataset: Path | None) -> None:
    """Train and score a grid of methods, label budgets and seeds."""
    glomkeras.study(config, out, dataset=dataset)
    click.echo((out / "table.md").read_text(), nl=False)
    click.echo(f"Each cell's scores, and the plot, are in {out}.")


@main.command()
@click.argument("run", type=_PATH)
@_out("saved_models/NAME", "The folder of numbered versions.")
@_translator("Include it, so that the model takes its target stain (MDS1).")
def export(run: Path, out: Path, translator: Path | None) -> None:
    """Write a run's model as the next version for TF Serving."""
    click.echo(glomkeras.export(run, out, translator=translator))


@main.command()
@_dataset
def check(dataset: Path) -> None:
    """Report what a manifest holds, and every fault in it."""
    findings = glomkeras.check(dataset)
    if findings.contents:
        click.echo(format_table(findings.contents))
    for note in findings.notes:
        click.echo(f"Note: {note}")
    if findings.faults:
        raise glomkeras.GlomkerasError("\n".join(findings.faults))
    click.echo("No faults.")


@main.command()
@_out("DIR", "A new or empty folder.")
def demo(out: Path) -> None:
    """Draw synthetic slides, then train, export and segment."""
    scores = glomkeras.demo(out)
    click.echo(
        f"Pixel F1 is {scores['pixel_f1']:.3f} on a held-out synthetic slide, which says nothing "
        f"of real tissue.\nLook at {out / 'results' / 'synthetic-3.overview.jpg'}"
    )
