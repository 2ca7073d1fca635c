"""ASAP's XML. Its coordinates count from the scanner's whole canvas, not from the scanned area."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

import numpy as np

from glomkeras.annotations.keyhole import keyhole
from glomkeras.annotations.markup import add, as_xml, points_of
from glomkeras.annotations.shapes import Shape, colour_of, polygon

ROOT = "ASAP_Annotations"
_AREAS = ("polygon", "rectangle", "spline")
_NO_GROUP = "None"


def read_asap(root: Element, origin: tuple[int, int]) -> list[Shape]:
    shapes = []
    for annotation in root.iter("Annotation"):
        ordered = sorted(annotation.iter("Coordinate"), key=lambda it: int(it.get("Order", 0)))
        points = np.reshape(points_of(ordered), (-1, 2)) - origin
        area = polygon([points] if annotation.get("Type", "polygon").lower() in _AREAS else [])
        group = annotation.get("PartOfGroup", _NO_GROUP)
        shapes.append(Shape(area, "" if group == _NO_GROUP else group))
    return shapes


def as_asap(shapes: Sequence[Shape], origin: tuple[int, int]) -> bytes:
    root = Element(ROOT)
    annotations, groups = add(root, "Annotations"), add(root, "AnnotationGroups")
    colours = {it.label: f"#{bytes(colour_of(it.label)).hex()}" for it in shapes}
    for number, shape in enumerate(shapes):
        look = {"PartOfGroup": shape.label or _NO_GROUP, "Color": colours[shape.label]}
        entry = add(annotations, "Annotation", Name=f"Annotation {number}", Type="Polygon", **look)
        coordinates = add(entry, "Coordinates")
        for order, (x, y) in enumerate((keyhole(shape.area) + origin).tolist()):
            add(coordinates, "Coordinate", Order=order, X=x, Y=y)
    for label in filter(None, colours):
        group = add(groups, "Group", Name=label, PartOfGroup=_NO_GROUP, Color=colours[label])
        add(group, "Attributes")
    return as_xml(root)
