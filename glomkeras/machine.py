"""What this computer offers, and a quiet start for TensorFlow on it."""

import ctypes
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path

_CPU_INFO = Path("/proc/cpuinfo")
_M_ARENA_MAX = -8  # of malloc.h
_ONEDNN = "TF_ENABLE_ONEDNN_OPTS"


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
    return _has("avx512_bf16") and _uses_onednn()


def has_cuda() -> bool:
    """Whether TensorFlow may find an NVIDIA GPU, for which it needs this library of the driver."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def prefer_onednn() -> None:
    """TensorFlow leaves oneDNN off on a CPU with AVX2 alone, though it is quicker there too.

    Only for a process of our own, since other code may not know that `needs_pairs`.
    """
    if _has("avx2"):
        os.environ.setdefault(_ONEDNN, "1")


def share_one_heap() -> None:
    """glibc gives each thread a heap, and each keeps what a tile's large arrays have freed."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def needs_pairs() -> bool:
    """Whether a batch of one image is hundreds of times slower here than a batch of two.

    For one float32 image, TensorFlow asks oneDNN for a layout that only its AVX-512 kernels take.
    """
    return _uses_onednn() and not _has("avx512f")


def _uses_onednn() -> bool:
    by_default = any(map(_has, ("avx_vnni", "avx512_vnni", "avx512_bf16")))
    return os.environ.get(_ONEDNN, str(by_default)).lower() in ("1", "true")


def _has(flag: str) -> bool:
    return flag in cpu_facts().get("flags", "").split()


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
