"""A finished run's `report.html`."""

from typing import Any

import yaml

from glomkeras.reports.page import Report
from glomkeras.training.run import Run

_FACTS = (
    *("seed", "minutes", "steps", "kept_step", "kept_loss", "pretext_accuracy", "chance"),
    *("precision", "replicas"),
)


def report_run(run: Run, story: dict[str, Any]) -> None:
    """`story` is what the run's model says of its training."""
    facts = {"stains": ", ".join(story["stains"])} | {key: story.get(key) for key in _FACTS}
    Report(run.folder, "train").write(
        f"Run {run.folder.resolve().name}",
        {
            "Training": [facts],
            "Labels used": [{"for": use} | counts for use, counts in run.labels.items()],
            "Curves": run.folder / "curves.png",
            "Dyes": run.folder / "dyes.png",
            "Held-back patches, translated and back": max(
                run.folder.glob("samples/step-*.png"), default=""
            ),
            "Recipe": yaml.safe_dump(story["config"], sort_keys=False),
        },
    )
