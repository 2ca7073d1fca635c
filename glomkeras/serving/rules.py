"""What `segment` and the `serving_bytes` signature must do alike."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from glomkeras.networks.catalogue import STRIDE

SMALLEST_UM2 = 2000.0  # 50 µm across
LEAST_CONFIDENCE = 0.75  # fainter objects were mostly false on validation slides


def in_halves(
    predict: Callable[[Any], Any], pixels: Any, height: Any, context: int, arrays: ModuleType = np
) -> Any:
    """Predict one image as a batch of its overlapping halves. See `machine.needs_pairs`."""
    start = arrays.maximum(height // 2 - context, 0) // STRIDE * STRIDE
    both = predict(arrays.stack([pixels[: height - start], pixels[start:]]))
    return arrays.concatenate([both[0, : start + context], both[1, context:]])
