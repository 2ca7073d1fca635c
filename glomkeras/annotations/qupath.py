"""QuPath's GeoJSON, old and new."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import shapely
from shapely.geometry import mapping

from glomkeras.annotations.shapes import Area, Shape, colour_of, polygon

_NOT_AREAS = ("Point", "MultiPoint", "LineString", "MultiLineString")


def read_qupath(document: Any) -> list[Shape]:
    return [Shape(geojson_area(geometry), label) for geometry, label in _objects(document)]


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


def geojson_area(geometry: dict[str, Any]) -> Area:
    """Empty for points and lines."""
    kind = geometry["type"]
    if kind == "Polygon":
        parts = [polygon(geometry["coordinates"])]
    elif kind == "MultiPolygon":
        parts = [polygon(rings) for rings in geometry["coordinates"]]
    elif kind == "GeometryCollection":
        parts = [geojson_area(part) for part in geometry["geometries"]]
    elif kind in _NOT_AREAS:
        parts = []
    else:
        raise ValueError(f"{kind!r} is no kind of geometry")
    parts = [part for part in parts if not part.is_empty] or [shapely.Polygon()]
    return parts[0] if len(parts) == 1 else shapely.union_all(parts)


def as_geojson(shapes: Iterable[Shape]) -> bytes:
    """A FeatureCollection of annotations, which QuPath can import and edit."""
    features = [
        {
            "type": "Feature",
            "geometry": mapping(shape.area),
            "properties": {
                "objectType": "annotation",
                **(_classification(shape.label) if shape.label else {}),
                "measurements": shape.measurements,
            },
        }
        for shape in shapes
    ]
    collection = {"type": "FeatureCollection", "features": features}
    return json.dumps(collection, allow_nan=False, separators=(",", ":")).encode()


def _classification(label: str) -> dict[str, Any]:
    return {"classification": {"name": label, "color": colour_of(label)}}
