"""HistomicsUI's JSON: one annotation document or a list, bare or as the server wraps them."""

from collections.abc import Iterator
from typing import Any

from shapely import affinity

from glomkeras.annotations.shapes import Area, Shape, ellipse, polygon


def read_histomics(documents: list[Any]) -> Iterator[Shape]:
    for wrapped in documents:
        document = wrapped.get("annotation", wrapped)
        for element in document["elements"]:
            names = (
                element.get("group"),
                element.get("label", {}).get("value"),
                document.get("name"),
            )
            label, *aliases = [str(it) for it in names if it] or [""]
            yield Shape(_area(element), label, aliases=tuple(aliases))


def _area(element: dict[str, Any]) -> Area:
    kind = element["type"]
    if kind == "polyline":
        points = element["points"]
        is_closed = element.get("closed", True) or points[:1] == points[-1:]
        return polygon([points, *element.get("holes", [])] if is_closed else [])
    if kind not in ("rectangle", "ellipse", "circle"):
        return polygon([])
    x, y, *_ = element["center"]
    if kind == "circle":
        across = down = element["radius"]
    else:
        across, down = element["width"] / 2, element["height"] / 2
    left, top, right, bottom = x - across, y - down, x + across, y + down
    corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
    area = polygon([corners]) if kind == "rectangle" else ellipse(left, top, right, bottom)
    return affinity.rotate(area, element.get("rotation", 0), (x, y), use_radians=True)
