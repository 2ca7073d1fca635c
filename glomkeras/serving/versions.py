"""`export`: publish a model as the next version in a folder that TF Serving watches."""

import json
from pathlib import Path

from glomkeras.errors import OutputError
from glomkeras.files import PathLike, staged, write_bytes
from glomkeras.machine import start_tensorflow
from glomkeras.serving.model import METADATA, METADATA_SIGNATURE, find_model, version_folders
from glomkeras.serving.translator import load_translated

_CONFIG = """model_config_list {{
  config {{
    name: {name}
    base_path: {path}
    model_platform: "tensorflow"
  }}
}}
"""


def export(run: PathLike, out: PathLike, *, translator: PathLike | None = None) -> Path:
    """Write a run's model as `out/N`, the next free number, and return that folder.

    The version appears all at once, so a server never loads half of it. With a
    `translator`, it is one SavedModel that segments the translator's target stain.
    """
    model = find_model(run) if translator is None else load_translated(run, translator)
    out = Path(out)
    if (out / METADATA).exists() or (out / "run.json").exists():
        raise OutputError(f"{out} is a model or a run itself. Give the folder of the versions.")
    version = out / str(max(version_folders(out), default=0) + 1)
    if translator is None and METADATA_SIGNATURE in model.metadata["tensors"]:  # an export
        with staged(version) as stage:
            model.folder.copy(stage)
    else:
        start_tensorflow()
        from glomkeras.serving.saved_model import write_export

        write_export(model, version)
    if not (config := out / "models.config").exists():
        name = out.resolve().name
        name, path = (json.dumps(it, ensure_ascii=False) for it in (name, f"/models/{name}"))
        write_bytes(config, _CONFIG.format(name=name, path=path).encode())
    return version
