"""Run a SavedModel's signature.

`import tensorflow` takes longer than segmenting a slide. TensorFlow's wheel also holds its C
API, which loads ten times faster and opens a model as TF Serving does, so that is used where it
can be. The prototypes are those of `tensorflow/c/c_api.h` in the same wheel.
"""

import ctypes
import os
import sys
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from glomkeras.errors import ModelError
from glomkeras.machine import native_logs_hidden, start_tensorflow
from glomkeras.serving.operations import require_known_operations

_OUTPUTS = {"probability": np.float32, "translated": np.uint8, "class_probability": np.float32}


def open_signature(
    folder: Path, signature: str, tensors: dict[str, str]
) -> Callable[[np.ndarray], np.ndarray]:
    """A function from images to the signature's output. `tensors` names the two in the graph."""
    require_known_operations(folder)
    (output,) = tensors.keys() & _OUTPUTS.keys()
    package = find_spec("tensorflow")
    home = Path(package.origin or "").parent if package else Path()
    library = next(home.glob("libtensorflow_cc.so.*"), None)
    # Once imported, TensorFlow owns the devices, and using it costs nothing more.
    if library and "tensorflow" not in sys.modules:
        return Session(_c_api(library), folder, tensors, output)
    start_tensorflow()
    import tensorflow as tf

    try:
        with native_logs_hidden():
            loaded = tf.saved_model.load(str(folder))
    except Exception as error:  # protobuf, the checkpoint reader and the loader each have their own
        raise ModelError(f"The model {folder} is damaged: {str(error).splitlines()[0]}") from error
    return lambda images: loaded.signatures[signature](image=images)[output].numpy()


class _Output(ctypes.Structure):
    _fields_ = (("operation", c_void_p), ("index", c_int))


_UINT8 = 4  # TF_UINT8
_PROTOTYPES: dict[str, tuple[Any, list[Any]]] = {
    "TF_NewStatus": (c_void_p, []),
    "TF_GetCode": (c_int, [c_void_p]),
    "TF_Message": (c_char_p, [c_void_p]),
    "TF_DeleteStatus": (None, [c_void_p]),
    "TF_NewGraph": (c_void_p, []),
    "TF_GraphOperationByName": (c_void_p, [c_void_p, c_char_p]),
    "TF_DeleteGraph": (None, [c_void_p]),
    "TF_NewSessionOptions": (c_void_p, []),
    "TF_DeleteSessionOptions": (None, [c_void_p]),
    "TF_LoadSessionFromSavedModel": (
        c_void_p,
        [c_void_p, c_void_p, c_char_p, POINTER(c_char_p), c_int, *[c_void_p] * 3],
    ),
    "TF_SessionRun": (
        None,
        [c_void_p, c_void_p, *[c_void_p, c_void_p, c_int] * 2, c_void_p, c_int, c_void_p, c_void_p],
    ),
    "TF_DeleteSession": (None, [c_void_p, c_void_p]),
    "TF_AllocateTensor": (c_void_p, [c_int, POINTER(c_int64), c_int, c_size_t]),
    "TF_NumDims": (c_int, [c_void_p]),
    "TF_Dim": (c_int64, [c_void_p, c_int]),
    "TF_TensorData": (c_void_p, [c_void_p]),
    "TF_TensorByteSize": (c_size_t, [c_void_p]),
    "TF_DeleteTensor": (None, [c_void_p]),
}


@cache
def _c_api(library: Path) -> ctypes.CDLL:
    with native_logs_hidden():
        api = ctypes.CDLL(str(library))
    for name, (result, arguments) in _PROTOTYPES.items():
        function = getattr(api, name)
        function.restype, function.argtypes = result, arguments
    return api


class Session:
    """One signature of a SavedModel, through TensorFlow's C API."""

    def __init__(
        self, api: ctypes.CDLL, folder: Path, tensors: dict[str, str], output: str
    ) -> None:
        self._api, self._folder = api, folder
        self._type = _OUTPUTS[output]
        graph, options = api.TF_NewGraph(), api.TF_NewSessionOptions()
        with self._status() as status, native_logs_hidden():
            self._session = api.TF_LoadSessionFromSavedModel(
                options,
                None,
                os.fsencode(folder),
                byref(c_char_p(b"serve")),
                1,
                graph,
                None,
                status,
            )
            api.TF_DeleteSessionOptions(options)
            weakref.finalize(self, _free, api, self._session, graph).atexit = False
        self._input, self._output = (
            _Output(api.TF_GraphOperationByName(graph, name.encode()), int(index))
            for name, index in (tensors[key].split(":") for key in ("image", output))
        )
        if not (self._input.operation and self._output.operation):
            raise ModelError(f"The model {folder} does not match its metadata.")

    def __call__(self, images: np.ndarray) -> np.ndarray:
        api, images = self._api, np.ascontiguousarray(images)
        feed = c_void_p(api.TF_AllocateTensor(_UINT8, (c_int64 * 4)(*images.shape), 4, images.size))
        fetch = c_void_p()
        try:
            ctypes.memmove(api.TF_TensorData(feed), images.ctypes.data, images.size)
            with self._status() as status:
                inputs = (byref(self._input), byref(feed), 1)
                outputs = (byref(self._output), byref(fetch), 1)
                api.TF_SessionRun(self._session, None, *inputs, *outputs, None, 0, None, status)
            shape = [api.TF_Dim(fetch, axis) for axis in range(api.TF_NumDims(fetch))]
            result = np.empty(shape, self._type)
            if api.TF_TensorByteSize(fetch) != result.nbytes:
                raise ModelError(f"The model {self._folder} does not match its metadata.")
            ctypes.memmove(result.ctypes.data, api.TF_TensorData(fetch), result.nbytes)
        finally:
            api.TF_DeleteTensor(feed)
            api.TF_DeleteTensor(fetch)
        return result

    @contextmanager
    def _status(self) -> Iterator[int]:
        status = self._api.TF_NewStatus()
        try:
            yield status
            if self._api.TF_GetCode(status):
                reason = self._api.TF_Message(status).decode(errors="replace").splitlines()[0]
                raise ModelError(f"The model {self._folder} cannot be run: {reason}")
        finally:
            self._api.TF_DeleteStatus(status)


def _free(api: ctypes.CDLL, session: int | None, graph: int) -> None:
    status = api.TF_NewStatus()
    api.TF_DeleteSession(session, status)
    api.TF_DeleteStatus(status)
    api.TF_DeleteGraph(graph)
