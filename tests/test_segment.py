import json
import math

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scenes import DarkFinder, discs, save, table

import glomkeras
from glomkeras import Slide, find_glomeruli
from glomkeras.annotations.shapes import Frame
from glomkeras.data.labels import read_labels
from glomkeras.errors import OutputError, SlideError


def find(folder, image, mpp=2.0, **options):
    return find_glomeruli(Slide(save(folder / "a.png", image), mpp), DarkFinder(), **options)


@given(
    st.floats(70, 200), st.floats(70, 200), st.floats(25, 60), st.sampled_from([16, 32, 64, 1024])
)
def test_a_disc_is_one_object_wherever_the_tiles_meet(tmp_path_factory, x, y, radius, tile):
    (found,) = find(tmp_path_factory.mktemp("disc"), discs(280, 270, (x, y, radius)), tile=tile)
    assert found.area_um2 == pytest.approx(math.pi * (2 * radius) ** 2, rel=0.02)
    assert found.outline.centroid.distance(shapely.Point(x, y)) < 0.3
    assert found.outline.is_valid and not found.cut_by_edge


@pytest.mark.parametrize(
    "circles",
    [
        [(100, 100, 45), (180, 110, 45)],
        [(100, 100, 55), (150, 160, 32)],
        [(80, 80, 40), (150, 85, 40), (115, 145, 40)],
    ],
)
def test_touching_glomeruli_are_parted_without_gap_or_overlap(tmp_path, circles):
    outlines = [it.outline for it in find(tmp_path, discs(260, 240, *circles), tile=32)]
    assert len(outlines) == len(circles)
    for x, y, _ in circles:
        assert min(it.centroid.distance(shapely.Point(x, y)) for it in outlines) < 5
    union = shapely.union_all(outlines)
    assert union.geom_type == "Polygon"
    assert sum(shapely.area(outlines)) == pytest.approx(union.area, rel=1e-3)


def test_a_long_glomerulus_is_whole_and_specks_are_dropped(tmp_path):
    image = discs(300, 200, *[(x, 100, 35) for x in range(80, 170, 3)], (260, 30, 8))
    image[95:105, 100:110] = (215, 150, 200)
    (found,) = find(tmp_path, image)
    assert not found.outline.interiors


def test_a_faint_object_is_dropped(tmp_path):
    image = discs(300, 200, (80, 100, 40), (220, 100, 40))
    image[:, 150:, 1] = np.maximum(image[:, 150:, 1], 72)  # probability 0.65
    (found,) = find(tmp_path, image)
    assert found.outline.centroid.x < 150 and found.confidence > 0.95


def test_the_image_s_edge_cuts_an_outline(tmp_path):
    (found,) = find(tmp_path, discs(201, 151, (201, 80, 50)))
    assert found.cut_by_edge
    assert 200 <= found.outline.bounds[2] <= 201


def test_a_constant_model_gives_a_constant_slide(tmp_path):
    (found,) = find(tmp_path, discs(500, 300, (0, 0, 1000)), tile=64)
    assert found.outline.area == pytest.approx(500 * 300, rel=1e-3)


def test_glass_never_reaches_the_network(tmp_path):
    image = np.full((2000, 2000, 3), 240, np.uint8)
    model = DarkFinder()
    assert find_glomeruli(Slide(save(tmp_path / "a.png", image), 4), model) == []
    assert model.pixels_seen == 0
    image[1200:1400, 300:500] = discs(200, 200, (100, 100, 25))
    assert len(find_glomeruli(Slide(save(tmp_path / "a.png", image), 4), model)) == 1
    assert model.pixels_seen < 400**2


def assert_tiles_agree(slide, model, tile):
    """The tolerance that docs/segmenting.md states."""
    large, small = (find_glomeruli(slide, model, tile=side) for side in (2048, tile))
    assert large and abs(len(large) - len(small)) <= len(large) // 100
    one, other = (shapely.union_all([it.outline for it in found]) for found in (large, small))
    assert one.symmetric_difference(other).area < 0.005 * one.area


def test_tile_size_does_not_change_a_network_s_answer(run, dataset):
    assert_tiles_agree(Slide(dataset.with_name("synthetic-3.tiff")), run, 128)


def test_tile_size_does_not_change_the_answer_on_real_tissue(real_data):
    assert_tiles_agree(Slide(real_data / "hubmap" / "aaa6a05cc.tiff"), None, 256)


def segment(images, out):
    return glomkeras.segment(images, out, model=DarkFinder(), mpp=2)


def test_the_files_of_a_result_agree(tmp_path):
    out = tmp_path / "out"
    segment(save(tmp_path / "=a.b.png", discs(400, 300, (100, 90, 40), (300, 200, 50))), out)
    names = {"=a.b.geojson", "=a.b.csv", "=a.b.overview.jpg", "summary.csv", ".glomkeras"}
    assert {it.name for it in out.iterdir()} == names | {"pieces.csv", "report.html"}
    outlines = read_labels(out / "=a.b.geojson", "complete", Frame("a", (400, 300))).glomeruli
    rows = table(out / "=a.b.csv")
    assert [float(it["area_um2"]) for it in rows] == pytest.approx(shapely.area(outlines) * 4)
    assert [float(it["centre_x"]) for it in rows] == pytest.approx([100, 300], abs=0.2)
    assert [float(it["diameter_um"]) for it in rows] == pytest.approx([160, 200], abs=1)
    properties = json.loads((out / "=a.b.geojson").read_text())["features"][0]["properties"]
    assert properties["classification"].keys() == {"name", "color"}
    (summary,) = table(out / "summary.csv")
    assert (summary["glomeruli"], summary["result"]) == ("2", "'=a.b.geojson")
    assert float(summary["tissue_mm2"]) == pytest.approx(0.48, rel=0.02)


def test_one_stem_never_overwrites_another(tmp_path):
    names = ["x/a.png", "y/A.png", "z/a-2.png", "summary.png", "later/a.png"]
    images = [
        save(tmp_path / name, discs(600, 120, *[(60 + 110 * i, 60, 30) for i in range(count)]))
        for count, name in enumerate(names)
    ]
    out = tmp_path / "out"
    for batch in (images[:4], images[4:], images[1:2]):
        segment(batch, out)
    rows = table(out / "summary.csv")
    assert len({row["result"].casefold() for row in rows}) == len(rows) == 5
    for row in rows:
        features = json.loads((out / row["result"]).read_text())["features"]
        assert len(features) == list(map(str, images)).index(row["image"])


def test_the_user_s_own_outlines_are_never_overwritten(tmp_path):
    image = save(tmp_path / "a.png", discs(200, 200, (100, 100, 40)))
    segment(image, tmp_path / "out")
    for folder in (tmp_path, tmp_path / "out"):
        (folder / "a.geojson").write_text("hours of work")
        with pytest.raises(OutputError, match="a.geojson"):
            segment(image, folder)
        assert (folder / "a.geojson").read_text() == "hours of work"


def test_a_bad_image_is_named_and_the_others_finish(tmp_path):
    good = save(tmp_path / "good.png", discs(200, 200, (100, 100, 40)))
    (tmp_path / "bad.png").write_bytes(good.read_bytes()[:200])
    with pytest.raises(SlideError, match="bad.png"):
        segment([tmp_path / "bad.png", good], tmp_path / "out")
    assert not list((tmp_path / "out").glob("bad*"))
    rows = table(tmp_path / "out" / "summary.csv")
    assert [(row["glomeruli"], bool(row["error"])) for row in rows] == [("1", False), ("", True)]
