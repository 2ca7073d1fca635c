from collections import Counter
from dataclasses import replace

import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scenes import discs, save

from glomkeras.data.budget import draw_labels
from glomkeras.data.dataset import Case, count_labels
from glomkeras.data.labels import Labels
from glomkeras.data.manifest import Row
from glomkeras.errors import DatasetError


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """Patient a has 20 + 10 outlines on two images, and patient b has 10."""
    folder, made = tmp_path_factory.mktemp("budget"), []
    for name, count in [("a1", 20), ("a2", 10), ("b1", 10)]:
        image = save(folder / f"{name}.png", discs(512, 512))
        outlines = [shapely.Point(20 + 24 * i, 30).buffer(9) for i in range(count)]
        row = Row("", image, None, "complete", "PAS", name[0], "train", 8.0)
        made.append(Case(row, 8.0, (512, 512), Labels(outlines, None, {})))
    return made


def shapes(cases, kind):
    return {
        (it.row.image.stem, area) for it in cases if it.labels for area in getattr(it.labels, kind)
    }


@given(st.integers(1, 19), st.integers(0, 99))
def test_a_draw_is_nested_balanced_and_has_true_empty_regions(cases, count, seed):
    drawn, more = (draw_labels(cases, str(n), seed) for n in (count, count + 1))
    assert shapes(drawn, "glomeruli") < shapes(more, "glomeruli") < shapes(cases, "glomeruli")
    assert shapes(drawn, "regions") < shapes(more, "regions")
    patients = Counter(name[0] for name, _ in shapes(drawn, "glomeruli"))
    assert patients.total() == count and abs(patients["a"] - patients["b"]) <= 1
    assert count_labels(drawn)["empty_regions"] == 7 * count
    for whole, part in zip(cases, drawn, strict=True):
        squares = [it for it in part.labels.regions if it.area == 32**2] if part.labels else []
        assert not shapely.MultiPolygon(whole.labels.glomeruli).intersects(squares).any()


def test_the_seed_decides_the_draw(cases):
    first, again, other = (shapes(draw_labels(cases, "6", seed), "glomeruli") for seed in (1, 1, 2))
    assert first == again != other


def test_undrawn_outlines_change_only_the_empty_regions(cases):
    before = draw_labels(cases, "6", 0)
    kept = shapes(before, "glomeruli")

    def moved(case):
        outlines = [
            it if (case.row.image.stem, it) in kept else shapely.box(0, 5, 512, 60 + 20 * i)
            for i, it in enumerate(case.labels.glomeruli)
        ]
        return replace(case, labels=Labels(outlines, None, {}))

    after = draw_labels(list(map(moved, cases)), "6", 0)
    assert shapes(after, "glomeruli") == kept
    changed = shapes(before, "regions") ^ shapes(after, "regions")
    assert {area.area for _, area in changed} == {32**2}


@pytest.mark.parametrize(("budget", "count"), [("1%", 1), ("12.5%", 5), ("35", 35), ("100%", 40)])
def test_budgets(cases, budget, count):
    assert count_labels(draw_labels(cases, budget, 0))["outlines"] == count


def test_partial_rows_are_no_part_of_a_budget(cases):
    partial = replace(cases[0], labels=replace(cases[0].labels, regions=[]))
    assert draw_labels([partial, *cases[1:]], "100%", 0)[0].labels is None
    with pytest.raises(DatasetError, match="they hold 20 outlines"):
        draw_labels([partial, *cases[1:]], "21", 0)
