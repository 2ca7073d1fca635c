"""QuPath's GeoJSON, old and new."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.geometry import mapping

from glomkeras.annotations.shapes import Area, Shape, valid_area
from glomkeras.errors import DatasetError

_COLOUR = [0, 200, 80]
_NOT_AREAS = ("Point", "MultiPoint", "LineString", "MultiLineString")


def read_geojson(path: Path) -> tuple[list[Shape], int]:
    """The file's areas, and how many points and lines were skipped."""
    try:
        found = [(_area(shape), label) for shape, label in _objects(json.loads(path.read_bytes()))]
    except OSError as error:
        raise DatasetError(f"{path} cannot be read: {error.strerror}.") from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else error
        raise DatasetError(f"{path} is not QuPath GeoJSON: {reason}.") from error
    shapes = [Shape(area, label) for area, label in found if not area.is_empty]
    return shapes, len(found) - len(shapes)


def _objects(node: Any) -> Iterator[tuple[dict[str, Any], str]]:
    """Every (geometry, class) in a collection, a bare array, a feature or a geometry."""
    if isinstance(node, list):
        for item in node:
            yield from _objects(item)
    elif node["type"] == "FeatureCollection":
        yield from _objects(node["features"])
    elif node["type"] == "Feature":
        properties = node.get("properties") or {}
        if node.get("geometry"):
            yield node["geometry"], _class_name(properties.get("classification") or "")
        yield from _objects(properties.get("childObjects") or [])
    else:
        yield node, ""


def _class_name(classification: Any) -> str:
    if isinstance(classification, dict):
        classification = classification.get("name") or classification.get("names") or ""
    return classification if isinstance(classification, str) else ": ".join(classification)


def _area(geometry: dict[str, Any]) -> Area:
    kind = geometry["type"]
    if kind == "Polygon":
        parts = [_polygon(geometry["coordinates"])]
    elif kind == "MultiPolygon":
        parts = [_polygon(rings) for rings in geometry["coordinates"]]
    elif kind == "GeometryCollection":
        parts = [_area(part) for part in geometry["geometries"]]
    elif kind in _NOT_AREAS:
        parts = []
    else:
        raise ValueError(f"{kind!r} is no kind of geometry")
    return parts[0] if len(parts) == 1 else shapely.union_all([p for p in parts if not p.is_empty])


def _polygon(rings: list[Any]) -> Area:
    if not rings or len(rings[0]) < 3:
        return shapely.Polygon()
    shell, *holes = (np.array(ring, float)[:, :2] for ring in rings if len(ring) >= 3)
    if not all(np.isfinite(ring).all() for ring in (shell, *holes)):
        raise ValueError("a coordinate is not a finite number")
    return valid_area(shapely.Polygon(shell, holes))


def as_geojson(shapes: Iterable[Shape]) -> bytes:
    """A FeatureCollection of annotations, which QuPath can import and edit."""
    features = [
        {
            "type": "Feature",
            "geometry": mapping(shape.area),
            "properties": {
                "objectType": "annotation",
                "classification": {"name": shape.label, "color": _COLOUR},
                "measurements": shape.measurements,
            },
        }
        for shape in shapes
    ]
    collection = {"type": "FeatureCollection", "features": features}
    return json.dumps(collection, allow_nan=False, separators=(",", ":")).encode()
