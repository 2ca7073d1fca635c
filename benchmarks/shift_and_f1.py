"""Does the domain shift predict the loss of F1? python shift_and_f1.py stains.csv RUN...

Each run is one of the stain study's, with its `evaluation` folder.
"""

import sys
from pathlib import Path

from scipy.stats import spearmanr

import glomkeras
from glomkeras.cli.tables import format_table
from glomkeras.data.dataset import load_cases
from glomkeras.evaluation.shift import compare_groups
from glomkeras.files import read_record


def main(dataset: Path, *runs: Path) -> None:
    cases = load_cases(dataset, lambda it: it.split == ("train" if it.stain == "PAS" else "test"))
    rows = []
    for run in runs:
        scores = read_record(run / "evaluation" / "scores.json")["scores"]
        f1 = {it["name"]: it["pixel_f1"] for it in scores if it["level"] == "stain"}
        for it in compare_groups(cases, glomkeras.load_model(run))[0]:
            stain = it["second"].split()[0]
            if it["first"] == "PAS train" and stain != "PAS":
                lost = f1["PAS"] - f1[stain]
                rows.append({"run": str(run), "stain": stain, "shift": it["shift"], "lost": lost})
    print(format_table(rows))
    print(spearmanr([it["shift"] for it in rows], [it["lost"] for it in rows]))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
