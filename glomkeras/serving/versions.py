"""`export`: publish a model as the next version in a folder that TF Serving watches."""

from pathlib import Path

from glomkeras.errors import OutputError
from glomkeras.files import PathLike, staged
from glomkeras.serving.model import METADATA, find_model, version_folders


def export(run: PathLike, out: PathLike) -> Path:
    """Write a run's model as `out/N`, the next free number, and return that folder.

    The version appears all at once, so a server never loads half of it.
    """
    model, out = find_model(run), Path(out)
    if (out / METADATA).exists() or (out / "run.json").exists():
        raise OutputError(f"{out} is a model or a run itself. Give the folder of the versions.")
    version = out / str(max(version_folders(out), default=0) + 1)
    with staged(version) as stage:
        model.folder.copy(stage)
    return version
