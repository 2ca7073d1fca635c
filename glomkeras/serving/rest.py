"""The signatures for REST clients: a picture's bytes to a mask's, and the metadata."""

import json
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from glomkeras.networks.catalogue import Tiling
from glomkeras.serving.components import tidied
from glomkeras.serving.model import METADATA_SIGNATURE
from glomkeras.serving.rules import SMALLEST_UM2, in_halves
from glomkeras.slides.slide import COARSEST_MPP, FINEST_MPP

MOST_PIXELS = 8192**2
_PNG, _JPEG = b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff"
_PNG_HEADER = 26  # bytes, up to the colour type
_PNG_ALPHA = 4  # a bit of the colour type


def bytes_endpoint(predict: Callable[..., Any], model_mpp: float, tiling: Tiling) -> Any:
    """`predict` is the model's `serving_default`."""
    widest = 2 * max(tiling.tile, 512)

    def mask_of(request: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
        content, mpp = request
        size = _stated_size(content)
        scaled = tf.maximum(tf.round(size * mpp / model_mpp), 1)
        padded = tf.reduce_prod(scaled + 2 * tiling.context)
        with _requiring(
            (
                (mpp >= FINEST_MPP) & (mpp <= COARSEST_MPP),
                f"mpp must be {FINEST_MPP:g} to {COARSEST_MPP:g} micrometres per pixel.",
            ),
            (
                (tf.reduce_prod(size) <= MOST_PIXELS)
                & (padded <= (widest + 2 * tiling.context) ** 2),
                f"The image is too large: send tiles of up to {MOST_PIXELS**0.5:g} px and "
                f"{widest * model_mpp:g} micrometres a side.",
            ),
        ):
            image = _decoded(tf.identity(content))
        shape = tf.cast(scaled, tf.int32)
        pixels = _resized(image, shape)
        probability = in_halves(
            lambda it: predict(it)["probability"], pixels, shape[0], tiling.context, keras.ops
        )
        kept = tidied(probability, SMALLEST_UM2 / model_mpp**2)[..., None]
        mask = tf.image.resize(kept, tf.shape(image)[:2]) > 0.5
        return tf.io.encode_png(tf.cast(mask, tf.uint8) * 255, compression=1)

    def segment(image_bytes: tf.Tensor, mpp: tf.Tensor) -> dict[str, tf.Tensor]:
        requests = image_bytes, tf.broadcast_to(mpp, tf.shape(image_bytes))
        masks = tf.map_fn(mask_of, requests, fn_output_signature=tf.string, parallel_iterations=1)
        return {"mask_bytes": masks}

    inputs = [tf.TensorSpec([None], tf.string, "image_bytes"), tf.TensorSpec([None], name="mpp")]
    return traced(segment, *inputs)


def metadata_endpoints(metadata: Mapping[str, Any]) -> dict[str, Callable[..., Any]]:
    """There are two, because TF Serving's REST API cannot call a signature that has no input."""
    texts = {key: json.dumps(it) for key, it in {"all": metadata, **metadata}.items()}

    def entry(key: tf.Tensor) -> dict[str, tf.Tensor]:
        matches = tf.constant(list(texts)) == key
        with _requiring((tf.reduce_any(matches), f"key must be one of {', '.join(texts)}.")):
            return {"metadata": tf.gather(list(texts.values()), tf.argmax(matches))}

    return {
        METADATA_SIGNATURE: traced(lambda: {"metadata": tf.constant(texts["all"])}),
        "metadata_entry": traced(entry, tf.TensorSpec([], tf.string, "key")),
    }


def traced(compute: Callable[..., Any], *inputs: tf.TensorSpec) -> Callable[..., Any]:
    """As a signature needs it.

    Saving traces a function again, when its layers may have another precision. So the function
    that is saved only calls the graph that is made now.
    """
    trace = partial(tf.function, input_signature=inputs, autograph=False)
    graph = trace(compute).get_concrete_function()
    function = trace(lambda *tensors: graph(*tensors))
    function.get_concrete_function()
    return function


def _requiring(*checks: tuple[tf.Tensor, str]) -> AbstractContextManager[None]:
    """The operations made in the block run only once these hold, which are tried in turn."""
    passed: list[tf.Operation] = []
    for condition, message in checks:
        with tf.control_dependencies(passed):
            passed = [tf.raw_ops.Assert(condition=condition, data=[tf.constant(message)])]
    return tf.control_dependencies(passed)


def _starts_with(content: tf.Tensor, magic: bytes) -> tf.Tensor:
    return tf.strings.substr(content, 0, len(magic)) == magic


def _png_header(content: tf.Tensor) -> tf.Tensor:
    return tf.io.decode_raw(content, tf.uint8, fixed_length=_PNG_HEADER)


def _stated_size(content: tf.Tensor) -> tf.Tensor:
    """Float (height, width), from the header alone."""

    def of_png() -> tf.Tensor:
        digits = tf.cast(tf.reshape(_png_header(content)[16:24], [2, 4]), tf.float32)
        return tf.reduce_sum(digits * [256.0**3, 256.0**2, 256.0, 1.0], 1)[::-1]

    is_png = _starts_with(content, _PNG)
    with _requiring((is_png | _starts_with(content, _JPEG), "image_bytes is no PNG or JPEG file.")):
        return tf.cond(
            is_png, of_png, lambda: tf.cast(tf.io.extract_jpeg_shape(content)[:2], tf.float32)
        )


def _decoded(content: tf.Tensor) -> tf.Tensor:
    """uint8 RGB. What is transparent becomes white glass."""

    def over_white() -> tf.Tensor:
        colours, alpha = tf.split(tf.cast(tf.io.decode_png(content, 4), tf.uint16), [3, 1], -1)
        return tf.cast(255 - (255 - colours) * alpha // 255, tf.uint8)

    def of_png() -> tf.Tensor:
        has_alpha = _png_header(content)[-1] & _PNG_ALPHA != 0
        return tf.cond(has_alpha, over_white, lambda: tf.io.decode_png(content, 3))

    return tf.cond(
        _starts_with(content, _PNG),
        of_png,
        lambda: tf.io.decode_jpeg(content, 3, dct_method="INTEGER_ACCURATE"),
    )


def _resized(image: tf.Tensor, shape: tf.Tensor) -> tf.Tensor:
    def by(method: str) -> Callable[[], tf.Tensor]:
        return lambda: tf.saturate_cast(tf.image.resize(image, shape, method) + 0.5, tf.uint8)

    growth = tf.sign(tf.reduce_sum(shape - tf.shape(image)[:2]))
    return tf.switch_case(growth + 1, [by("area"), lambda: image, by("bicubic")])
