import pytest
from scenes import annotate, discs, python, save

import glomkeras
from glomkeras.data.manifest import read_manifest

CLEAN = "image,stain,split,mpp\nslides/a.png,PAS,test,0.5\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "image;stain;split;mpp\nslides\\a.png;PAS;test;0,5\n",
        "Image\tSTAIN\tSplit\tMPP\nslides/a.png\tPAS\tTest\t0.5\n",
        "Our cohort,,,\n\nimage, stain, split, mpp, notes\n,,,\n"
        'slides/a.png , PAS, test, "0,5", ok\n\n',
    ],
)
def test_manifests_as_people_save_them(tmp_path, text):
    (tmp_path / "d.csv").write_bytes(text.encode())
    (row,), faults = read_manifest(tmp_path / "d.csv")
    assert (row.image, row.stain, row.split, row.mpp) == (
        tmp_path / "slides/a.png",
        "PAS",
        "test",
        0.5,
    )
    assert not faults


def test_check_reports_every_fault_at_once(tmp_path):
    for name in "abcd":
        save(tmp_path / f"{name}.png", discs(64, 64))
    annotate(tmp_path / "a.geojson", Glomerulus=[(1, 1, 30, 30)])
    (tmp_path / "d.csv").write_text(
        "image,annotations,patient,split,mpp,stian\n"
        "a.png,a.geojson,P1,train,4\n"
        "b.png,,p1,test,4\n"
        "c.png,,,testing,four\n"
        "missing.png,missing.geojson,,,4\n"
        "d.png,,,,4\n"
        "./d.png,,,,4\n"
    )
    faults = "\n".join(glomkeras.check(tmp_path / "d.csv").faults)
    for expected in (
        *("'stian' is unknown", "coverage must be given", "is in train and test", "'testing'"),
        *("'four'", "missing.png: no such", "missing.geojson cannot be read", "listed twice"),
    ):
        assert expected in faults


def test_check_counts_without_tensorflow(dataset):
    code = (
        "import sys, glomkeras; found = glomkeras.check(sys.argv[1]);"
        "print([(it['split'], it['images']) for it in found.contents], found.faults,"
        "'tensorflow' in sys.modules)"
    )
    assert python(code, dataset).strip() == "[('train', 2), ('test', 1)] [] False"


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "d.csv").write_text("image,format_version\na.png,2\n")
    with pytest.raises(glomkeras.GlomkerasError, match="upgrade glomkeras"):
        read_manifest(tmp_path / "d.csv")
