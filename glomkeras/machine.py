"""What this computer offers, and a quiet start for TensorFlow on it."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path

_CPU_INFO = Path("/proc/cpuinfo")


def cores() -> int:
    """The cores that this process may use, which a cluster's scheduler can restrict."""
    return os.process_cpu_count() or 1


@cache
def cpu_facts() -> dict[str, str]:
    """The first processor's entries, such as `model name` and `flags`. Empty outside Linux."""
    first = _CPU_INFO.read_text().split("\n\n")[0] if _CPU_INFO.exists() else ""
    entries = (line.partition(":") for line in first.splitlines())
    return {name.strip(): value.strip() for name, _, value in entries}


def has_native_bfloat16() -> bool:
    """Whether bfloat16 is faster than float32 here. Where it is emulated, it is far slower."""
    flags = cpu_facts().get("flags", "").split()
    return "avx512_bf16" in flags and os.environ.get("TF_ENABLE_ONEDNN_OPTS") != "0"


@contextmanager
def native_logs_hidden() -> Iterator[None]:
    """TensorFlow's libraries write to stderr as they load, before they read their log level."""
    sys.stderr.flush()
    stderr = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


def start_tensorflow() -> None:
    """Import TensorFlow without its banners."""
    with native_logs_hidden():
        import_module("tensorflow").get_logger().setLevel("ERROR")
