"""What `segment` gives a lab: its formats, its counts and its report."""

import hashlib
import json
import shutil

import numpy as np
import openslide
import pytest
import shapely
import tifffile
from PIL import Image
from playwright.sync_api import sync_playwright
from scenes import DarkFinder, annotate, discs, save, table

import glomkeras
from glomkeras.annotations.shapes import Frame
from glomkeras.data.labels import read_labels
from glomkeras.errors import DatasetError, OutputError
from glomkeras.inference.results import FORMATS

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def biopsy(tmp_path):
    """Two cuts, of 1.92 mm² each. The lower has a faint glomerulus, and one cut by the edge."""
    image = np.full((900, 800, 3), 240, np.uint8)
    image[100:300, 200:] = discs(600, 200, (100, 100, 25), (400, 100, 25))
    image[600:800, 200:] = discs(600, 200, (100, 90, 30), (300, 100, 30), (600, 110, 50))
    image[650:750, 450:550, 1] = np.maximum(image[650:750, 450:550, 1], 48)
    return save(tmp_path / "slides" / "a.png", image)


def segment(images, out, **options):
    return glomkeras.segment(images, out, **{"model": DarkFinder(), "mpp": 4} | options)


def column(path, name):
    return [float(row[name]) for row in table(path)]


def test_each_piece_of_tissue_is_counted(biopsy, tmp_path):
    segment(biopsy, tmp_path)
    pieces = tmp_path / "pieces.csv"
    assert column(pieces, "glomeruli") == [2, 3]
    assert column(pieces, "tissue_mm2") == pytest.approx([1.92] * 2, rel=0.08)
    assert column(pieces, "median_diameter_um") == pytest.approx([200, 240], abs=3)
    assert column(tmp_path / "a.csv", "piece") == [1, 1, 2, 2, 2]


def test_regions_bound_the_work_and_are_counted(biopsy, tmp_path):
    (drawn := tmp_path / "drawn").mkdir()
    boxes = {"=Cortex": [(0, 0, 310, 400)], "b": [(400, 500, 600, 900)]}
    annotate(drawn / "A.geojson", Glomerulus=[(590, 190, 610, 210)], **boxes)
    (row,) = segment(biopsy, tmp_path / "out", regions=drawn)
    regions = tmp_path / "out/regions.csv"
    assert row["glomeruli"] == 2 and column(regions, "glomeruli") == [1, 1]
    assert column(regions, "tissue_mm2") == pytest.approx([0.352, 0.64], rel=0.15)
    assert row["tissue_mm2"] == pytest.approx(sum(column(regions, "tissue_mm2")))
    assert column(regions, "median_diameter_um")[0] == pytest.approx(200, abs=3)  # whole
    assert [it["region"] for it in table(tmp_path / "out/a.csv")] == ["1 =Cortex", "2 b"]
    with pytest.raises(DatasetError, match="no file named as .*b.png"):
        segment([biopsy, biopsy.copy(tmp_path / "b.png")], tmp_path / "other", regions=drawn)


def test_a_manifest_is_summed_by_patient_and_stain(biopsy, tmp_path):
    for name in "bc":
        biopsy.copy(biopsy.with_stem(name))
    manifest = biopsy.with_name("d.csv")
    manifest.write_text("image,patient,stain,mpp\na.png,=1,PAS,4\nb.png,=1,pas,4\nc.png,2,PAS,4\n")
    segment(manifest, tmp_path, mpp=None)
    rows = table(tmp_path / "groups.csv")
    assert [(it["patient"], it["stain"], it["glomeruli"]) for it in rows] == [
        *[("'=1", "PAS", "10"), ("2", "PAS", "5")],
        *[("'=1", "", "10"), ("2", "", "5")],
        ("", "PAS", "15"),
    ]


def test_every_format_holds_the_same_glomeruli_and_is_a_label_file(biopsy, tmp_path):
    segment(biopsy, tmp_path, formats=FORMATS)
    first, *others = (
        read_labels(tmp_path / f"a{suffix}", "complete", Frame("a", (800, 900))).glomeruli
        for suffix in FORMATS.values()
    )
    for outlines in others:
        wrong = shapely.union_all(first).symmetric_difference(shapely.union_all(outlines))
        assert len(outlines) == 5 and wrong.area < 0.02 * sum(shapely.area(first))
    assert tifffile.imread(tmp_path / "a.probability.tiff")[700, 500] == round(0.85 * 255)
    with openslide.OpenSlide(tmp_path / "a.glomeruli.tiff") as mask:
        assert mask.level_dimensions == ((800, 900), (200, 225))
        assert mask.read_region((300, 200), 1, (1, 1)).getpixel((0, 0))[0] == 255

    segment(biopsy, tmp_path, formats="asap")
    assert {it.name for it in tmp_path.glob("a.*")} == {"a.asap.xml", "a.csv", "a.overview.jpg"}
    (tmp_path / "a.xml").write_text("hours of work")
    with pytest.raises(OutputError, match="a.xml"):
        segment(biopsy, tmp_path, formats="imagescope")


def test_the_user_s_report_and_tables_are_never_overwritten(biopsy, tmp_path):
    theirs = [tmp_path / "report.html", tmp_path / "regions.csv"]
    for file in theirs:
        file.write_text("hours of work")
    segment(biopsy, tmp_path)
    with pytest.raises(OutputError, match="regions.csv"):
        segment(biopsy, tmp_path, regions=annotate(tmp_path / "r.json", a=[(0, 0, 9, 9)]))
    assert {it.read_text() for it in theirs} == {"hours of work"}
    assert (tmp_path / "report-segment.html").exists()


def test_a_result_of_the_first_release_stays_in_the_summary(biopsy, tmp_path):
    (tmp_path / ".glomkeras").mkdir()
    digest = hashlib.sha256(annotate(tmp_path / "b.geojson").read_bytes()).hexdigest()
    summary = {"image": "b.png", "result": "b.geojson", "glomeruli": 7, "tissue_mm2": 1.0}
    source = biopsy.copy(biopsy.with_stem("b"))
    record = {"format_version": 1, "source": str(source), "outlines": digest, "summary": summary}
    (tmp_path / ".glomkeras/b.json").write_text(json.dumps(record))
    for image, counts in [(biopsy, [5, 7]), (source, [5, 5])]:
        segment(image, tmp_path)
        assert column(tmp_path / "summary.csv", "glomeruli") == counts


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a copy of a report, away from its folder. It must fetch nothing, and raise nothing."""
    page, events = browser.new_page(offline=True), []
    for kind in ("pageerror", "console", "dialog"):
        page.on(kind, lambda it: events.append(it))
    page.on("request", lambda it: it.url.endswith("alone.html") or events.append(it))

    def of(report):
        page.goto(report.copy(tmp_path / "alone.html").as_uri())
        return page

    yield of
    assert not events


def test_the_report_finds_the_least_sure_glomerulus(biopsy, opened, tmp_path):
    other = save(biopsy.with_stem(MARKUP), discs(300, 300, (150, 150, 30)))
    for image in (biopsy, other):
        annotate(image.with_suffix(".json"), **{f"</script>{MARKUP}": [(0, 0, 800, 900)]})
    segment([biopsy, other], tmp_path / "out", regions=biopsy.parent)
    page = opened(tmp_path / "out/report.html")
    assert MARKUP in page.inner_text("#name") and MARKUP in page.inner_text("#parts")
    page.locator("#slides tbody tr", has_text="a.png").click()
    gallery = page.locator("#gallery button")
    assert gallery.count() == 5 and gallery.first.inner_text().startswith("#4 · 0.85")
    assert sum(page.evaluate("sizes.data.datasets[0].data")) == 4
    before = page.evaluate("map.getZoom()")
    gallery.first.click()
    assert page.evaluate("map.getCenter()") == pytest.approx({"lng": 500, "lat": -700}, abs=3)
    assert page.evaluate("map.getZoom()") > before


def test_a_classifier_labels_the_outlines_the_tables_and_the_report(classifier, opened, tmp_path):
    slide = save(tmp_path / "a.png", discs(600, 400, (99, 80, 15), (300, 180, 30), (500, 300, 15)))
    segment(slide, out := tmp_path / "out", classifier=classifier, crops=True)
    rows, expected = table(out / "a.csv"), ["small", "large", "small"]
    assert [it["class"] for it in rows] == expected
    features = json.loads((out / "a.geojson").read_text())["features"]
    names = [it["properties"]["classification"]["name"] for it in features]
    assert names == [f"Glomerulus: {it}" for it in expected]
    assert len(read_labels(out / "a.geojson", "complete", None).glomeruli) == 3
    assert column(out / "classes.csv", "share") == pytest.approx([0, 1 / 3, 2 / 3], abs=1e-5)
    glomkeras.classify(out / "a.crops", tmp_path / "crops.csv", model=classifier)
    for row, crop in zip(rows, table(tmp_path / "crops.csv"), strict=True):
        assert float(crop[row["class"]]) == pytest.approx(float(row["class_probability"]), abs=1e-3)
    page = opened(out / "report.html")
    assert "small\t2\t0.667" in page.inner_text("#parts")
    assert page.locator("#gallery button", has_text="large").count() == 1
    segment(slide, out)
    assert not (out / "classes.csv").exists()


def test_crops_are_centred_and_a_user_s_sorting_is_kept(biopsy):
    out = biopsy.parent / "out"
    segment(biopsy.parent, out, crops=True)
    crops = sorted(out.glob("a.crops/*"))
    assert [it.name for it in crops] == [f"a-{n}.png" for n in range(1, 6)]
    dark = np.argwhere(np.array(Image.open(crops[0]))[..., 1] < 90)
    assert dark.mean(0) == pytest.approx([127.5] * 2, abs=1.5)
    assert len(dark) == pytest.approx(np.pi * 80**2, rel=0.03)
    assert (np.array(Image.open(crops[-1]))[:, -1] == 255).all()  # off the image
    (out / "a.crops/sclerotic").mkdir()
    kept = crops[0].move_into(out / "a.crops/sclerotic")
    assert len(segment(biopsy.parent, out)) == 1  # crops are no slides
    assert list(out.rglob("*.png")) == [kept]
    crops[1].write_text("mine")
    with pytest.raises(OutputError, match="a-2.png is not a result"):
        segment(biopsy, out, crops=True)


def test_runs_and_evaluations_have_reports(run, dataset, opened, tmp_path):
    glomkeras.evaluate(dataset, tmp_path / "scores", model=DarkFinder())
    for folder, text in [(run, "kept loss"), (tmp_path / "scores", "pixel F1")]:
        page = opened(folder / "report.html")
        assert text in page.inner_text("body")
        assert page.locator("img").evaluate("it => it.naturalWidth") > 100
