"""Whatever a file holds, its reader gives a result or one of our errors."""

import json
import re
from contextlib import suppress

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from glomkeras.annotations.reading import read_shapes
from glomkeras.annotations.shapes import Frame, Shape
from glomkeras.annotations.writing import SUFFIXES, as_outline_file
from glomkeras.data.manifest import read_manifest
from glomkeras.errors import DatasetError, GlomkerasError
from glomkeras.recipes.loading import load_recipe, read_config

FRAME = Frame("a.svs", (200, 100))
HOLED = shapely.box(10, 20, 50, 40) - shapely.box(20, 25, 30, 35)
ELLIPSE = {"type": "ellipse", "center": [30, 30, 0], "width": 9, "height": 4, "rotation": 1}
OUTLINES = {
    **{it: as_outline_file([Shape(HOLED, "Glomerulus")], it, FRAME).decode() for it in SUFFIXES},
    "histomics": json.dumps({"name": "a", "elements": [ELLIPSE | {"label": {"value": "b"}}]}),
    "cytomine": json.dumps([{"location": HOLED.wkt, "term": [1], "image": 2}]),
    "run lengths": "id,encoding\na,1010 20 1110 20\nb,5 5\n",
}
TANGLE = np.random.default_rng(0).uniform(0, 99, (3000, 2))
TOKENS = [
    *("", "0", "-1", "1e308", "1e999", "NaN", "9" * 30, "null", "true", "[]", "{}", '"a"', "a"),
    *("[[]]", "\0", "\n", ",", '"', "\\ud800", "2020-13-45", "*a", "Z", "EMPTY", "CURVEPOLYGON"),
]


def damaged(text):
    """The text, with a few of its words, numbers or brackets replaced."""
    tokens = re.findall(r'"\w*"|[\w.]+|\W', text)
    changes = st.dictionaries(
        st.sampled_from(range(len(tokens))), st.sampled_from(TOKENS), max_size=3
    )
    return changes.map(lambda new: "".join(new.get(n, it) for n, it in enumerate(tokens)))


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged") / "file"


@pytest.mark.parametrize("format", OUTLINES)
@given(st.data())
def test_outlines(file, format, data):
    file.write_text(data.draw(damaged(OUTLINES[format])))
    with suppress(DatasetError):
        shapes, _ = read_shapes(file, FRAME)
        assert all(it.area.is_valid and 0 < it.area.area < np.inf for it in shapes)
        assert all(isinstance(it.label, str) for it in shapes)


@given(damaged("image,annotations,coverage,split,mpp\na.svs,a.xml,complete,train,0.5\n"))
def test_manifests(file, text):
    file.write_text(text)
    with suppress(GlomkerasError):
        rows, faults = read_manifest(file)
        assert rows or faults


@given(damaged("mpp: 2\nbudget: {steps: 3}\nlabels: 5%\ngeometry:\n  zoom: [1, 2]\n"))
def test_configs(file, text):
    file.write_text(text)
    with suppress(GlomkerasError):
        assert load_recipe(file).mpp > 0


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([{"location": "GEOMETRYCOLLECTION(" * 200_000}], "nested over 20 deep"),
        ({"type": "Polygon", "coordinates": [TANGLE.tolist()]}, "out of order"),
        ({"type": "Polygon", "coordinates": [[[0, 0]] * 1_000_001]}, "over 1,000,000 points"),
    ],
)
def test_outlines_past_a_limit(file, content, message):
    file.write_text(json.dumps(content))
    with pytest.raises(DatasetError, match=message):
        read_shapes(file, FRAME)


def test_what_once_gave_a_traceback(file):
    for value in ("2020-13-45", "[" * 600):
        with pytest.raises(GlomkerasError, match="not valid YAML"):
            load_recipe(None, [f"stain={value}"])
    file.write_text("image\na\0.svs\n")
    with pytest.raises(DatasetError, match="NUL"):
        read_manifest(file)


@pytest.mark.parametrize("read", [read_manifest, read_config])
def test_a_slide_given_as_text_is_refused_unread(tmp_path, read):
    with (tmp_path / "a.svs").open("wb") as file:
        file.truncate(60_000_000)
    with pytest.raises(GlomkerasError, match="holds over"):
        read(tmp_path / "a.svs")
