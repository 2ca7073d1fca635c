import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scenes import DarkFinder, annotate, discs, save, table
from scipy import ndimage

import glomkeras
from glomkeras.data.labels import Labels
from glomkeras.errors import DatasetError
from glomkeras.evaluation.metrics import compare

BOXES = st.lists(st.tuples(*[st.integers(0, 24)] * 2, *[st.integers(1, 9)] * 2), max_size=7)


def both_ways(boxes):
    mask = np.zeros((34, 34), bool)
    for x, y, width, height in boxes:
        mask[y : y + height, x : x + width] = True
    labels, count = ndimage.label(mask, np.ones((3, 3)))
    areas = [shapely.box(x, y, x + width, y + height) for x, y, width, height in boxes]
    return areas, mask, [labels == label for label in range(1, count + 1)]


@given(BOXES, BOXES, BOXES)
def test_scores_equal_counting_pixels(common, only_true, only_predicted):
    true, true_mask, true_objects = both_ways([(5, 5, 6, 6), *common, *only_true])
    predicted, mask, objects = both_ways([(6, 5, 6, 6), *common, *only_predicted])
    shared = (mask & true_mask).sum()
    matched = sum((a & b).sum() / (a | b).sum() > 0.5 for a in objects for b in true_objects)
    expected = {
        "pixel_f1": 2 * shared / (mask.sum() + true_mask.sum()),
        "precision": shared / mask.sum(),
        "recall": shared / true_mask.sum(),
        "object_f1": 2 * matched / (len(objects) + len(true_objects)),
        "count_bias": len(objects) / len(true_objects) - 1,
        "area_bias": mask.sum() / true_mask.sum() - 1,
        "true_objects": len(true_objects),
        "predicted_objects": len(objects),
    }
    assert compare(predicted, Labels(true, None, {}), 2.0)[0].scores() == pytest.approx(expected)


def test_unknown_areas_are_not_scored():
    labels = Labels([shapely.box(10, 10, 20, 20)], [shapely.box(0, 0, 50, 50)], {})
    predicted = [
        shapely.box(10, 10, 20, 20),
        shapely.box(49, 0, 59, 10),
        shapely.box(70, 70, 90, 90),
    ]
    scores = compare(predicted, labels, 2.0)[0].scores()
    assert (scores["precision"], scores["object_f1"]) == (pytest.approx(100 / 110), 1)


def test_nothing_against_nothing_has_no_score():
    assert compare([], Labels([], None, {}), 2.0)[0].scores()["pixel_f1"] is None


def test_scores_are_pooled_by_area_and_grouped(tmp_path):
    for name, circles in [("found", [(100, 100, 50)]), ("missed", [])]:
        save(tmp_path / f"{name}.png", discs(200, 200, *circles))
    annotate(tmp_path / "a.geojson", Glomerulus=[(50, 50, 150, 150)])
    (tmp_path / "d.csv").write_text(
        "image,annotations,coverage,stain,patient,split,mpp\n"
        "found.png,a.geojson,complete,PAS,1,test,2\n"
        "missed.png,a.geojson,complete,pas,2,test,1\n"
    )
    rows = glomkeras.evaluate(tmp_path / "d.csv", tmp_path / "out", model=DarkFinder())
    assert [row["level"] for row in rows] == ["all", "stain", *["patient"] * 2, *["slide"] * 2]
    assert rows[0]["recall"] == pytest.approx(np.pi / 4 * 4 / 5, abs=0.01)
    assert (rows[0]["count_bias"], rows[-1]["pixel_f1"]) == (-0.5, 0)
    assert len(table(tmp_path / "out" / "scores.csv")) == 6
    assert (tmp_path / "out" / "worst_errors.png").exists()
    with pytest.raises(DatasetError, match="no labelled train rows"):
        glomkeras.evaluate(tmp_path / "d.csv", tmp_path / "out", model=DarkFinder(), split="train")


def test_the_shipped_model_has_the_scores_on_its_card(real_data, tmp_path):
    pooled = glomkeras.evaluate(real_data / "hubmap.csv", tmp_path)[0]
    assert pooled["pixel_f1"] == pytest.approx(0.890, abs=0.005)
    assert pooled["object_f1"] == pytest.approx(0.871, abs=0.01)
