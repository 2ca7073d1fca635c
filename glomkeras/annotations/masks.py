"""Mask images. Whatever is not background is a glomerulus."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import shapely
import tifffile
from PIL import Image
from shapely import affinity

from glomkeras.annotations.shapes import GLOMERULUS, Area, Frame, Shape
from glomkeras.slides.box import Box

MOST_PIXELS = 180e6
_MOST_OBJECTS = 100_000
_LOSSY_TIFF = (6, 7, 33003, 33005, 34712, 34892)


def read_mask(path: Path, frame: Frame | None, *, tiff: bool) -> list[Shape]:
    """A mask that is smaller than its image is stretched over it."""
    pixels, (width, height), lossy = _read_tiff(path) if tiff else _read_picture(path)
    if frame:
        scale = max(frame.size) / max(width, height)
        if not np.allclose((width, height), np.divide(frame.size, scale), atol=1.5, rtol=0):
            sizes = (width, height, *frame.size)
            raise ValueError("it is {} × {} px, and its image {} × {}".format(*sizes))
        width, height = frame.size
    stretch = (width / pixels.shape[1], height / pixels.shape[0])
    areas = trace_objects(_ids(pixels, lossy))
    return [Shape(affinity.scale(it, *stretch, origin=(0, 0)), GLOMERULUS) for it in areas]


def trace_objects(ids: np.ndarray) -> Iterator[Area]:
    """The connected areas of each id but 0, with their holes."""
    from skimage.measure import find_contours, label, regionprops  # slow to import

    blobs = cv2.findContours((ids != 0).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    traced = 0
    for contour in blobs[0]:
        box = Box(*cv2.boundingRect(contour))
        inside = np.zeros((box.height, box.width), np.uint8)
        cv2.fillPoly(inside, [contour - box[:2]], (1,))
        objects, count = label(ids[box.within(Box(0, 0, 0, 0))] * inside, return_num=True)
        if max(traced := traced + count, len(blobs[0])) > _MOST_OBJECTS:
            raise ValueError(f"it holds over {_MOST_OBJECTS:,} objects")
        for it in regionprops(objects):
            corner = np.add(box[:2], it.bbox[1::-1]) - 0.5
            rings = find_contours(np.pad(it.image, 1), 0.5, fully_connected="high")
            lines = shapely.MultiLineString([ring[:, ::-1] + corner for ring in rings])
            yield shapely.build_area(lines).simplify(0)


def _read_picture(path: Path) -> tuple[np.ndarray, tuple[int, int], bool]:
    """The pixels, the size that they stand for, and whether compression has changed them."""
    with Image.open(path) as picture:
        lossy, size = picture.format == "JPEG", picture.size
        if picture.mode == "P":
            indices = np.asarray(picture)
            # An editor may order the palette as it likes, so black need not come first.
            black = indices[np.asarray(picture.convert("RGBA").convert("L")) == 0]
            return indices - (black.min() if black.size else 0), size, lossy
        return np.asarray(picture.convert("RGBA") if picture.mode == "LA" else picture), size, lossy


def _read_tiff(path: Path) -> tuple[np.ndarray, tuple[int, int], bool]:
    """Of a pyramid, the finest level that is within the limit."""
    with tifffile.TiffFile(path) as file:
        series = file.series[0]
        fitting = [it for it in series.levels if it.size / it.sizes.get("sample", 1) <= MOST_PIXELS]
        if not fitting:
            raise ValueError(f"it has over {MOST_PIXELS:,.0f} pixels; shrink it")
        level, first = fitting[0], series.keyframe
        if level.axes not in ("YX", "YXS", "SYX"):
            raise ValueError("it is a stack of images")
        pixels = np.moveaxis(level.asarray(), 0, -1) if level.axes == "SYX" else level.asarray()
        return pixels, (first.imagewidth, first.imagelength), first.compression in _LOSSY_TIFF


def _ids(pixels: np.ndarray, lossy: bool) -> np.ndarray:
    """Each value, or colour, is an id, unless the edges between them are blurred."""
    ids = strength = pixels.astype(np.uint8) if pixels.dtype == bool else pixels
    if pixels.ndim == 3:
        colours = pixels[..., :3]
        if pixels.shape[2] == 4 and not pixels[..., 3].all():  # drawn on a clear layer
            colours = pixels[..., 3:]
        elif (colours.max(2) > 32).all() and np.median(colours[::8, ::8].min(2)) > 250:
            colours = 255 - colours if (colours != 255).any() else colours  # drawn on white
        strength, ids = colours.max(2), np.zeros(pixels.shape[:2], np.int32)
        for plane in np.moveaxis(colours, 2, 0):
            ids = ids * 256 + plane
    if lossy or _is_blurred(ids):
        top = float(strength.max())
        if ((strength > top / 4) & (strength < top * 3 / 4)).mean() > 0.25:
            raise ValueError("it looks like a photograph")
        return (strength > top / 2).view(np.uint8)
    return np.ceil(ids).astype(np.int32) if ids.dtype.kind == "f" else ids


def _is_blurred(ids: np.ndarray) -> bool:
    """Most values of a blurred edge occur only in thin lines, where an id fills an area."""
    middle = ids[1:-1, 1:-1]
    solid = middle != 0
    for neighbour in (ids[:-2, 1:-1], ids[2:, 1:-1], ids[1:-1, :-2], ids[1:-1, 2:]):
        solid &= middle == neighbour
    return len(np.unique_values(ids[ids != 0])) > 2 * len(np.unique_values(middle[solid])) + 1
