"""`segment` in several goes: again, after a fault, and in shards."""

import errno
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from scenes import DarkFinder, annotate, discs, save, table

import glomkeras
from glomkeras.errors import RecipeError, SlideError


def segment(images, out, model=None, **options):
    """Returns whether the network was used."""
    model = model or DarkFinder()
    glomkeras.segment(images, out, model=model, **{"mpp": 4} | options)
    return model.pixels_seen > 0


def slide(path, count):
    return save(path, discs(600, 120, *[(60 + 110 * n, 60, 30) for n in range(count)]))


@pytest.mark.parametrize(
    "change", ["pixels", "model", "mpp", "formats", "crops", "regions", "a.csv", "a.geojson"]
)
def test_a_finished_image_is_skipped_until_something_changes(tmp_path, change):
    image, out = slide(tmp_path / "a.bmp", 1), tmp_path / "out"
    options = {"regions": annotate(tmp_path / "r.json", cortex=[(0, 0, 600, 120)])}
    assert segment(image, out, **options)
    before = (out / "summary.csv").read_bytes()
    assert not segment(image, out, **options) and (out / "summary.csv").read_bytes() == before
    match change:
        case "pixels":  # and not the file's size
            slide(image, 2)
        case "model":
            options["model"] = DarkFinder()
            options["model"].fingerprint = "another"
        case "regions":
            annotate(tmp_path / "r.json", cortex=[(0, 0, 500, 120)])
        case "a.csv" | "a.geojson":
            (out / change).unlink()
        case _:
            options[change] = {"mpp": 3, "formats": "asap", "crops": True}[change]
    assert segment(image, out, **options)


@pytest.mark.parametrize("room", range(10))
def test_a_full_disk_leaves_no_false_result(tmp_path, monkeypatch, room):
    """The disk fills up after `room` files."""
    images, out = [slide(tmp_path / f"{n}.png", n) for n in (1, 2)], tmp_path / "out"
    rename, written = Path.replace, []

    def failing(stage, path):
        if len(written) == room:
            raise OSError(errno.ENOSPC, "No space left on device")
        written.append(rename(stage, path))

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, "replace", failing)
        segment(images, out)
    assert not (out / "summary.csv").exists() and not list(out.rglob(".partial*"))
    model = DarkFinder()
    segment(images, out, model)
    assert model.pixels_seen // (600 * 120) == 2 - room // 5
    assert [it["glomeruli"] for it in table(out / "summary.csv")] == ["1", "2"]


def test_shards_give_what_one_call_does(tmp_path):
    for count in range(5):
        slide(tmp_path / f"slides/{count}/a.png", count)
    (tmp_path / "slides/2/a.png").write_text("damaged")

    def errors(out, shard):
        try:
            segment(tmp_path / "slides", tmp_path / out, shard=shard)
        except SlideError:
            return 1
        return 0

    assert errors("whole", "1/1")
    assert errors("parts", "3/3")  # its failure must outlast the others' summaries
    with ThreadPoolExecutor() as workers:
        assert not any(workers.map(errors, ["parts"] * 2, ["2/3", "1/3"]))
    for name in ("summary.csv", "pieces.csv", "a-5.geojson", "report.html"):
        assert (tmp_path / "parts" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
    for wrong in ("0/3", "4/3", "3"):
        with pytest.raises(RecipeError, match="I is 1 to N"):
            errors("parts", wrong)
