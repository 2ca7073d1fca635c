"""A run's folder: who may write to it, and how much time it has used."""

import json
import shutil
import threading
import time
import zlib
from contextlib import ExitStack, suppress
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from tempfile import TemporaryDirectory
from typing import Any, Self

import filelock
import yaml

from glomkeras.errors import OutputError
from glomkeras.files import read_record, write_bytes, write_record
from glomkeras.machine import cores, cpu_facts
from glomkeras.recipes.common import RunRecipe
from glomkeras.training.cluster import leads
from glomkeras.training.start import Start

_LIBRARIES = ("glomkeras", "tensorflow", "keras", "albumentations", "numpy", "openslide-python")
_HEARTBEAT_SECONDS = 1.0


def describe_request(recipe: RunRecipe, seed: int, data: str, start: Start) -> dict[str, Any]:
    """`data` is the fingerprint of what the run learns from."""
    return {
        "config": recipe.as_dict(),
        "seed": seed,
        "dataset": data,
        "starting model": start.model.fingerprint if start.model else None,
    }


class Run:
    """Holds the folder for one command, inside a `with` block.

    In a cluster, all but the leading machine work in a scratch copy of it.

    Args:
        request: what was asked for, with the resolved recipe under `config`. Only an equal request
            may go on in a folder that holds a run.
        labels: the label counts, for the record.
        started: when this command began, on `time.monotonic`.
    """

    def __init__(
        self, folder: Path, request: dict[str, Any], labels: dict[str, Any], started: float
    ) -> None:
        self.folder, self.labels, self._started = folder, labels, started
        self._record: dict[str, Any] = {
            "request": request,
            "labels": labels,
            "versions": {"python": python_version()} | {it: version(it) for it in _LIBRARIES},
            "machine": {"cpu": cpu_facts().get("model name"), "cores": cores()},
            "seconds": 0,
            "result": None,
        }
        self._require_own_folder()

    @property
    def model(self) -> Path:
        return self.folder / "model"

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoint.npz"

    @property
    def model_labels(self) -> Path:
        return self.folder / "model-labelled"

    @property
    def _file(self) -> Path:
        return self.folder / "run.json"

    @property
    def checksum(self) -> int:
        """Of the request and of the state that it goes on from."""
        state = self.checkpoint.read_bytes() if self.checkpoint.exists() else b""
        return zlib.crc32(json.dumps(self._record["request"]).encode() + state)

    @property
    def seconds(self) -> float:
        """Time used, summed over restarts."""
        return time.monotonic() - self._started

    @property
    def finished(self) -> bool:
        return self._record["result"] is not None

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            if not leads():
                self._move_to(Path(stack.enter_context(TemporaryDirectory())))
            self.folder.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(filelock.FileLock(self.folder / ".lock", timeout=0))
            except filelock.Timeout:
                raise OutputError(f"Another command is training in {self.folder}.") from None
            self._require_own_folder()  # again, now that nobody else can change it
            if not self.finished:
                self._begin(stack)
            self._held = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def finish(self, result: dict[str, Any]) -> None:
        self._record["result"] = result
        self._write()
        self.checkpoint.unlink()

    def _move_to(self, scratch: Path) -> None:
        """The leader cannot change what is copied here before every machine has joined it."""
        for path in filter(Path.exists, [self._file, self.checkpoint, self.model_labels]):
            path.copy_into(scratch)
        self.folder = scratch

    def _require_own_folder(self) -> None:
        if not self._file.exists():
            if self.folder.is_file() or any(self.folder.glob("[!.]*")):
                raise OutputError(f"{self.folder} exists and is not a run: choose another --out.")
            return
        stored = read_record(self._file)
        request = self._record["request"]
        if differing := [key for key in request if request[key] != stored["request"].get(key)]:
            raise OutputError(
                f"{self.folder} holds a run with another {' and '.join(differing)}: "
                "choose another --out, or repeat its command to resume it."
            )
        self._record = stored

    def _begin(self, stack: ExitStack) -> None:
        self._started -= self._record["seconds"]
        for leftover in [self.model, *self.folder.rglob(".partial-*")]:
            shutil.rmtree(leftover, ignore_errors=True)
            leftover.unlink(missing_ok=True)
        self._writing = threading.Lock()
        self._write()
        config = yaml.safe_dump(self._record["request"]["config"], sort_keys=False)
        write_bytes(self.folder / "config.yaml", config.encode())
        # Time is recorded as it passes, because a killed command cannot record it afterwards.
        stop = threading.Event()
        heartbeat = threading.Thread(target=self._beat, args=[stop], daemon=True)
        heartbeat.start()
        stack.callback(heartbeat.join)
        stack.callback(stop.set)

    def _beat(self, stop: threading.Event) -> None:
        while not stop.wait(_HEARTBEAT_SECONDS):
            with suppress(OSError):  # a full disk is reported by the next checkpoint
                self._write()

    def _write(self) -> None:
        with self._writing:
            write_record(self._file, self._record | {"seconds": round(self.seconds, 1)})
