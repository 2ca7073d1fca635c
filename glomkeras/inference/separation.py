"""Part glomeruli that touch, at the neck between them."""

import cv2
import numpy as np

_NECK = 0.87  # a neck is narrower than this share of the smaller body beside it
_LOBED = 0.96  # a lobed blob fills less than this share of its convex hull
_LEVELS = 24
_LARGEST_PIXELS = 4_000_000  # a blob beyond this is a failed model, not a cluster


def separate(blob: np.ndarray, unfilled: np.ndarray, smallest: float) -> list[np.ndarray]:
    """Boolean pieces of a blob, each holding a disc of `smallest` pixels if there are several.

    Args:
        blob: a uint8 mask of one component, with its holes filled.
        unfilled: False in those holes.
    """
    if blob.size > _LARGEST_PIXELS:
        return [blob > 0]
    # A hole in a lobed blob is the gap between three glomeruli. In a round one it is a lumen.
    lobed = blob.sum() < _LOBED * cv2.contourArea(cv2.convexHull(cv2.findNonZero(blob)))
    body = blob * unfilled if lobed else blob
    depth = cv2.distanceTransform(body, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    centres = _bodies(depth, np.sqrt(smallest / np.pi))
    if len(centres) < 2:
        return [blob > 0]
    from skimage.segmentation import watershed  # slow to import, and seldom needed

    markers = np.zeros(blob.shape, np.int32)
    markers.flat[centres] = range(1, len(centres) + 1)
    labels = watershed(-depth, markers, connectivity=2, mask=blob > 0)
    return [labels == label for label in range(1, len(centres) + 1)]


def _bodies(depth: np.ndarray, least_radius: float) -> list[int]:
    """The flat index of each body's centre: a peak of depth that a neck cuts off from the rest."""
    centres = {int(depth.argmax())}
    for level in np.linspace(0, _NECK * depth.max(), _LEVELS + 1)[1:]:
        count, labels = cv2.connectedComponents((depth > level).view(np.uint8))
        for label in range(1, count if count > 2 else 0):
            peak = int(np.where(labels == label, depth, 0).argmax())
            if depth.flat[peak] >= max(level / _NECK, least_radius):
                centres.add(peak)
    return sorted(centres)
