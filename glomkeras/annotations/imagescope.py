"""Aperio ImageScope's XML, and HALO's, which is nearly the same."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count
from xml.etree.ElementTree import Element

import numpy as np
import shapely

from glomkeras.annotations.keyhole import keyhole
from glomkeras.annotations.markup import add, as_xml, points_of
from glomkeras.annotations.shapes import Area, Shape, colour_of, ellipse, polygon

_FREEHAND, _RECTANGLE, _ELLIPSE = ("0", "polygon"), ("1", "rectangle"), ("2", "ellipse")
_INSIDE = 0.999  # of a negative region's area


def read_imagescope(root: Element) -> list[Shape]:
    layers = enumerate(root.findall("Annotation"), 1)
    return [shape for number, layer in layers for shape in _layer(layer, number)]


def _layer(layer: Element, number: int) -> list[Shape]:
    shapes: list[Shape] = []
    name, negatives = layer.get("Name", "").strip(), []
    is_named = name and not re.fullmatch(r"Layer ?\d+", name, re.IGNORECASE)
    for region in layer.iter("Region"):
        area, text = _area(region), region.get("Text", "").strip()
        if region.get("NegativeROA", "").lower() in ("1", "true") and area.area:
            negatives.append((len(shapes) - 1, area))
        else:
            aliases = (name, text, f"Layer {layer.get('Id', number)}")
            shapes.append(Shape(area, name if is_named else text or name, aliases=aliases))
    tree, holes = shapely.STRtree([it.area for it in shapes]), defaultdict(list)
    for before, negative in negatives:
        for index in _owners(negative, before, tree):
            holes[index].append(negative)
    for index, own in holes.items():
        rest = shapes[index].area.difference(shapely.union_all(own))
        shapes[index] = replace(shapes[index], area=rest)
    return shapes


def _owners(negative: Area, before: int, tree: shapely.STRtree) -> list[int]:
    """A hole belongs to the region drawn just before it, else to the smallest one around it.

    If none is around it, it cuts into all that it meets.
    """
    areas, met = tree.geometries, tree.query(negative, "intersects").tolist()
    around = [i for i in met if areas[i].intersection(negative).area >= _INSIDE * negative.area]
    if before in around:
        return [before]
    return sorted(around, key=lambda index: areas[index].area)[:1] or met


def _area(region: Element) -> Area:
    kind, points = region.get("Type", "0").lower(), points_of(region.iterfind("Vertices/*"))
    if kind in _ELLIPSE and points:
        return ellipse(*np.min(points, 0), *np.max(points, 0))
    if kind in _RECTANGLE and len(points) == 2:
        (left, top), (right, bottom) = points
        points = [[left, top], [right, top], [right, bottom], [left, bottom]]
    is_area = kind in _FREEHAND + _RECTANGLE and region.get("HasEndcaps") != "1"
    return polygon([points] if is_area else [])


def as_imagescope(shapes: Iterable[Shape]) -> bytes:
    """A layer a class. An object is one region, followed by a negative one for each hole."""
    by_class = defaultdict(list)
    for shape in shapes:
        by_class[shape.label].append(shape.area)
    root = Element("Annotations")
    for number, (label, areas) in enumerate(by_class.items(), 1):
        colour = int.from_bytes(colour_of(label), "little")
        layer = add(root, "Annotation", Id=number, Name=label, Type=4, LineColor=colour, Visible=1)
        add(layer, "Attributes")
        regions, ids = add(layer, "Regions"), count(1)
        for area, negative in (it for whole in areas for it in _with_holes(whole)):
            region = add(regions, "Region", Id=next(ids), Type=0, Text="", NegativeROA=negative)
            vertices, ring = add(region, "Vertices"), keyhole(area).tolist()
            for x, y in [*ring, ring[0]]:  # ImageScope does not close a freehand line
                add(vertices, "Vertex", X=x, Y=y, Z=0)
    return as_xml(root)


def _with_holes(area: Area) -> Iterator[tuple[Area, int]]:
    parts = shapely.get_parts(area)
    if not shapely.get_num_interior_rings(parts).any():
        yield area, 0
        return
    filled = shapely.union_all(shapely.polygons(shapely.get_exterior_ring(parts)))
    yield filled, 0
    yield from ((hole, 1) for hole in shapely.get_parts(filled.difference(area)))
