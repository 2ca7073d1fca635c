"""`demo`: the whole product on synthetic slides, with no download."""

from pathlib import Path
from typing import Any

from glomkeras.data.synthetic import synthetic_dataset
from glomkeras.errors import OutputError
from glomkeras.evaluation.evaluate import evaluate
from glomkeras.files import PathLike, write_bytes
from glomkeras.inference.segment import segment
from glomkeras.progress import log
from glomkeras.serving.versions import export
from glomkeras.training.train import train

_NOTICE = "These slides are synthetic: drawn by a program, not real tissue."


def demo(out: PathLike, *, minutes: float = 0.75) -> dict[str, Any]:
    """Draw slides, train for `minutes`, export and segment, in `out`. Returns the pooled scores."""
    out = Path(out)
    notice = out / "SYNTHETIC.txt"
    if not notice.exists() and any(out.glob("[!.]*")):
        raise OutputError(f"{out} holds other files: choose a new or empty folder for the demo.")
    write_bytes(notice, f"{_NOTICE}\n".encode())
    log.info("Drawing three slides in %s. %s", out / "slides", _NOTICE)
    dataset = synthetic_dataset(out / "slides")
    model = export(train(dataset, out / "run", minutes=minutes), out / "saved_models" / "demo")
    log.info("Exported %s", model)
    segment(out / "slides" / "synthetic-3.tiff", out / "results", model=model)
    return evaluate(dataset, out / "evaluation", model=model)[0]
