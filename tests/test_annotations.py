import json

import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scenes import annotate, feature

from glomkeras.annotations.qupath import as_geojson
from glomkeras.annotations.reading import read_shapes
from glomkeras.annotations.shapes import Frame, Shape, rasterise, touching_groups
from glomkeras.data.labels import read_labels
from glomkeras.errors import DatasetError
from glomkeras.slides.box import Box

SQUARE = shapely.box(0, 0, 10, 10)
FRAME = Frame("a.png", (50, 50))
ONE = feature(SQUARE, "Glomerulus")


def read(tmp_path, content):
    (tmp_path / "a.json").write_text(content if isinstance(content, str) else json.dumps(content))
    return read_shapes(tmp_path / "a.json")


@pytest.mark.parametrize(
    "content",
    [
        {"type": "FeatureCollection", "features": [ONE]},
        [ONE],
        ONE,
        ONE | {"properties": {"classification": {"names": ["Glomerulus"]}}},
        {"type": "Feature", "geometry": None, "properties": {"childObjects": [ONE]}},
    ],
)
def test_qupath_dialects(tmp_path, content):
    assert read(tmp_path, content) == ([Shape(SQUARE, "Glomerulus")], 0)


def test_holes_and_parts_survive_writing(tmp_path):
    area = shapely.box(20, 0, 30, 10).union(SQUARE.difference(shapely.box(2, 2, 4, 4)))
    (shape,), _ = read(tmp_path, as_geojson([Shape(area, "Glomérule")]).decode())
    assert shape.area.equals(area)
    assert shape.label == "Glomérule"


def test_crossing_rings_are_mended_and_other_things_counted(tmp_path):
    rings = [[[0, 0], [10, 10], [10, 0], [0, 10]], [[0, 0], [1, 1]]]
    content = [{"type": "Polygon", "coordinates": [ring]} for ring in rings]
    (bow_tie,), skipped = read(tmp_path, [*content, feature(shapely.Point(1, 1), "")])
    assert (bow_tie.area.area, skipped) == (50, 2)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "{",
        "<xml/>",
        "3",
        '{"a": 1}',
        '{"type":"Polygon","coordinates":[[[0,0],[1,NaN],[1,0]]]}',
    ],
)
def test_other_files_are_named(tmp_path, text):
    with pytest.raises(DatasetError, match="a.json cannot be read as outlines"):
        read(tmp_path, text)


@given(st.floats(60, 90), st.floats(60, 90), st.floats(15, 40), st.floats(1, 2.5))
def test_raster_has_the_outline_s_area_and_place(x, y, radius, scale):
    disc = shapely.Point(x, y).buffer(radius)
    cover = rasterise([disc], Box(5, 3, 140, 140), scale) / 255
    assert cover.sum() * scale**2 == pytest.approx(disc.area, rel=0.06)
    assert (cover.sum(0) @ range(140) / cover.sum() + 5.5) * scale == pytest.approx(x, abs=0.2)


def test_groups_follow_chains():
    boxes = [shapely.box(x, 0, x + 1, 1) for x in (0, 5, 2, 1)]
    assert [sorted(group) for group in touching_groups(boxes)] == [[0, 2, 3], [1]]


def test_coverage_is_inferred_only_from_regions(tmp_path):
    file = annotate(
        tmp_path / "a.json", GLOMERULUS=[(1, 1, 5, 5)], Region=[(0, 0, 9, 9), (20, 20, 29, 29)]
    )
    assert read_labels(file, "", FRAME).empty_regions() == 1
    assert read_labels(file, "complete", FRAME).regions is None
    with pytest.raises(DatasetError, match="'complete' if .* 'partial' if"):
        read_labels(annotate(file, Glomerulus=[(1, 1, 5, 5)]), "", FRAME)


def test_a_file_with_other_classes_is_never_an_empty_label(tmp_path):
    with pytest.raises(DatasetError, match="1 of class 'glom'"):
        read_labels(annotate(tmp_path / "a.json", glom=[(1, 1, 5, 5)]), "complete", FRAME)


def test_shapes_outside_the_image_are_refused(tmp_path):
    file = annotate(tmp_path / "a.json", Glomerulus=[(45, 45, 55, 55), (80, 80, 90, 90)])
    with pytest.raises(DatasetError, match="1 of 2 shapes lie outside"):
        read_labels(file, "complete", FRAME)


def test_real_qupath_exports(real_data):
    files = list((real_data / "formats" / "annotations" / "qupath").iterdir())
    areas = [shape.area for file in files for shape in read_shapes(file)[0]]
    assert len(areas) == 242
    assert all(shapely.is_valid(areas))
