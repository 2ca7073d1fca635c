"""Cytomine's annotations, from its JSON or CSV. Its y counts from the bottom of the image."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import shapely
from shapely import affinity
from shapely.geometry import mapping

from glomkeras.annotations.qupath import geojson_area
from glomkeras.annotations.shapes import Area, Frame, Shape, require_frame

_DEEPEST = 20  # brackets; far deeper ones overflow the stack of the WKT reader


def read_cytomine(annotations: Sequence[dict[str, Any]], frame: Frame | None) -> Iterator[Shape]:
    if len({str(it.get("image")) for it in annotations}) > 1:
        raise ValueError("it holds the outlines of several images; export one image at a time")
    height = require_frame(frame).size[1]
    for annotation in annotations:
        area = _area(annotation["location"])
        terms = annotation.get("term") or ""
        if isinstance(terms, str):
            terms = terms.strip("[]").split(",")
        label, *aliases = map(_name, terms if isinstance(terms, list) else [terms])
        upright = affinity.affine_transform(area, [1, 0, 0, -1, 0, height])
        yield Shape(upright, label, aliases=tuple(aliases))


def _area(wkt: str) -> Area:
    characters = np.frombuffer(wkt.encode(), "S1")
    brackets = characters[np.isin(characters, [b"(", b")"])]
    if np.where(brackets == b"(", 1, -1).cumsum().max(initial=0) > _DEEPEST:
        raise ValueError(f"a location is nested over {_DEEPEST} deep")
    return geojson_area(mapping(shapely.from_wkt(wkt)))


def _name(term: Any) -> str:
    """The server gives a term's id, and scripts often put its name there."""
    return str(term["name"] if isinstance(term, dict) else term).strip(" '\"")
