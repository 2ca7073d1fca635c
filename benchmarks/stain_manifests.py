"""Write the two manifests of the stain study: python stain_manifests.py DATA_FOLDER OUT_FOLDER

`stains.csv` has HuBMAP's rows, and the Masson and PASM biopsies with no label on their train rows.
`biopsies.csv` has those biopsies with their labels, for the cells that train on a target stain.
"""

import sys
from dataclasses import asdict, replace
from pathlib import Path

from glomkeras.data.manifest import COLUMNS, read_manifest
from glomkeras.files import write_table


def main(data: Path, out: Path) -> None:
    hubmap, biopsies = (read_manifest(data / f"{it}.csv")[0] for it in ("hubmap", "biopsies"))
    targets = [row for row in biopsies if row.stain != "PAS"]
    hidden = [it if it.split == "test" else replace(it, annotations=None) for it in targets]
    write_table(out / "stains.csv", COLUMNS, map(asdict, hubmap + hidden))
    write_table(out / "biopsies.csv", COLUMNS, map(asdict, targets))


if __name__ == "__main__":
    main(*(Path(it).resolve() for it in sys.argv[1:]))
