"""Annotation files of every viewer, in and out."""

import gzip
import json
import math
import zipfile

import cv2
import numpy as np
import pytest
import shapely
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scenes import annotate, cli, discs, save, table

import glomkeras
from glomkeras.annotations import reading
from glomkeras.annotations.reading import read_shapes
from glomkeras.annotations.shapes import Frame, Shape
from glomkeras.annotations.writing import SUFFIXES, as_outline_file
from glomkeras.data.dataset import load_labelled
from glomkeras.errors import DatasetError, OutputError

FRAME = Frame("a.svs", (200, 100))
BOX = shapely.box(10, 20, 50, 40)


@pytest.fixture
def read(tmp_path):
    def of(content, frame=FRAME):
        content = json.dumps(content) if isinstance(content, dict | list) else content
        (tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_shapes(tmp_path / "file", frame)

    return of


def region(kind, *points, tag="Vertex", **attributes):
    vertices = "".join(f'<{tag} X="{x}" Y="{y}"/>' for x, y in points)
    more = " ".join(f'{name}="{value}"' for name, value in attributes.items())
    return f'<Region Type="{kind}" {more}><Vertices>{vertices}</Vertices></Region>'


def layers(**regions):
    inner = (
        f'<Annotation Name="{name.strip("_")}"><Regions>{"".join(own)}</Regions></Annotation>'
        for name, own in regions.items()
    )
    return f"<Annotations>{''.join(inner)}</Annotations>"


def test_imagescope_s_shapes(read):
    glomeruli = [
        region(1, (10, 20), (50, 20), (50, 40), (10, 40)),
        region(2, (100, 60), (60, 20)),
        region(1, (20, 25), (30, 35), NegativeROA=1),
        region(4, (0, 0), (9, 9)),
        region(5, (0, 0)),
    ]
    halo = [region("Rectangle", (10, 20), (50, 40), tag="V", Text="Artery")]
    (holed, round_, named), skipped = read(layers(Glom=glomeruli, _=halo))
    assert holed.area.equals(BOX - shapely.box(20, 25, 30, 35)) and holed.label == "Glom"
    assert round_.area.area == pytest.approx(math.pi * 400, rel=1e-3)
    assert round_.area.bounds == (60, 20, 100, 60)
    assert (named.label, named.area.equals(BOX), skipped) == ("Artery", True, 2)


def test_asap_s_order_decimal_commas_and_origin(read):
    corners = [(2, "150,0", 90), (0, 110, 70), (3, 110, 90), (1, 150, "70,0")]
    points = "".join(f'<Coordinate Order="{n}" X="{x}" Y="{y}"/>' for n, x, y in corners)
    kinds = (
        f'<Annotation Type="{it}" PartOfGroup="None">{points}</Annotation>'
        for it in ("Polygon", "PointSet")
    )
    text = f"<ASAP_Annotations><Annotations>{''.join(kinds)}</Annotations></ASAP_Annotations>"
    (shape,), skipped = read(text.encode("utf-16"), Frame("a", (200, 100), (100, 50)))
    assert shape.area.equals(BOX) and (shape.label, skipped) == ("", 1)


def test_histomics_s_shapes(read):
    ring = [[x, y, 0] for x, y in BOX.exterior.coords[:-1]]
    turned = {"center": [30, 30, 0], "width": 20, "height": 40, "rotation": math.pi / 2}
    elements = [
        {"type": "polyline", "closed": True, "points": ring},
        {"type": "rectangle", "group": "Tuft", **turned},
        {"type": "polyline", "closed": False, "points": ring},
    ]
    shapes, skipped = read({"annotation": {"name": "glom", "elements": elements}})
    assert ([it.label for it in shapes], skipped) == (["glom", "Tuft"], 1)
    assert all(it.area.hausdorff_distance(BOX) < 1e-9 for it in shapes)


def test_cytomine_counts_y_from_the_bottom(read):
    wkt = shapely.box(10, 60, 50, 80).wkt
    items = [{"location": wkt, "term": [17]}, {"location": "POINT (1 1)", "term": []}]
    for content in ({"collection": items}, f"Location;Term\n{wkt};[17]\nPOINT (1 1);\n"):
        (shape,), skipped = read(content)
        assert shape.area.equals(BOX) and (shape.label, skipped) == ("17", 1)
    with pytest.raises(DatasetError, match="--image"):
        read(items, None)
    with pytest.raises(DatasetError, match="several images"):
        read([it | {"image": number} for number, it in enumerate(items)])


@given(st.integers(0, 999))
def test_run_lengths_and_masks_keep_every_pixel(tmp_path_factory, seed):
    folder, mask = tmp_path_factory.mktemp("mask"), np.random.default_rng(seed).random((7, 9)) < 0.6
    edges = np.flatnonzero(np.diff(mask.ravel("F"), prepend=False, append=False)).reshape(-1, 2)
    runs = " ".join(f"{start + 1} {end - start}" for start, end in edges)
    (folder / "all.csv").write_text(f"id,encoding\nb,1 5\na,{runs}\n")
    Image.fromarray(mask).save(folder / "a.png")
    rows, columns = np.mgrid[:7, :9] + 0.5
    for name in ("all.csv", "a.png"):
        areas = [it.area for it in read_shapes(folder / name, Frame("a.tiff", (9, 7)))[0]]
        assert all(shapely.is_valid(areas))
        assert (shapely.contains_xy(shapely.union_all(areas), columns, rows) == mask).all()


def two_discs(first, second, dtype=np.uint8):
    mask = np.zeros((100, 200, *np.shape(first)), dtype)
    rows, columns = np.ogrid[:100, :200]
    for x, value in [(50, first), (130, second)]:
        mask[np.hypot(columns + 0.5 - x, rows + 0.5 - 50) < 30] = value
    return mask


@pytest.mark.parametrize(
    ("name", "picture"),
    [
        ("ones.png", Image.fromarray(two_discs(1, 1))),
        ("ids.png", Image.fromarray(two_discs(256, 1000, np.uint16))),
        ("float.tif", Image.fromarray(two_discs(1, 1, np.float32))),
        ("colours.png", Image.fromarray(two_discs((255, 0, 0), (0, 0, 1)))),
        ("palette.png", Image.fromarray(two_discs((255, 0, 0), (0, 99, 0))).quantize(3)),
        ("layer.png", Image.fromarray(two_discs((0, 0, 0, 255), (0, 0, 0, 255)))),
        ("ringing.jpg", Image.fromarray(two_discs(255, 255))),
        ("soft.png", Image.fromarray(cv2.GaussianBlur(two_discs(255, 255), (5, 5), 1))),
        ("half.png", Image.fromarray(two_discs(255, 255)).reduce(2)),
    ],
)
def test_masks(tmp_path, name, picture):
    picture.save(tmp_path / name)
    shapes = sorted(read_shapes(tmp_path / name, FRAME)[0], key=lambda it: it.area.bounds)
    assert [it.area.area for it in shapes] == pytest.approx([math.pi * 900] * 2, rel=0.03)
    assert shapes[0].area.centroid.distance(shapely.Point(50, 50)) < 0.3


def test_touching_ids_stay_apart_and_wrong_masks_are_refused(tmp_path):
    ids = np.zeros((100, 200), np.int32)
    ids[20:40, 10:30], ids[20:40, 30:50] = 7, 70_000
    tifffile.imwrite(file := tmp_path / "a.tif", ids)
    assert len(read_shapes(file, FRAME)[0]) == 2
    with pytest.raises(DatasetError, match="200 × 100 px, and its image 100 × 200"):
        read_shapes(file, Frame("a", (100, 200)))
    noise = np.random.default_rng(0).integers(0, 256, (100, 200), np.uint8)
    Image.fromarray(noise).save(file)
    with pytest.raises(DatasetError, match="photograph"):
        read_shapes(file, FRAME)


def test_archives_and_entities_reach_nothing(read, tmp_path, monkeypatch):
    content = as_outline_file([Shape(BOX, "a")], "qupath", None)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("../escaped.geojson", content)
        archive.writestr("__MACOSX/._escaped.geojson", "")
    packed = [gzip.compress(content), (tmp_path / "a.zip").read_bytes()]
    assert [read(it)[0] for it in packed] == [[Shape(BOX, "a")]] * 2
    assert not list(tmp_path.parent.glob("escaped*"))
    monkeypatch.setattr(reading, "MOST_BYTES", 50)
    for archived in packed:
        with pytest.raises(DatasetError, match="holds over"):
            read(archived)
    monkeypatch.undo()
    with pytest.raises(DatasetError, match="entities"):
        read(f'<!DOCTYPE a [<!ENTITY b SYSTEM "{tmp_path}/a.zip">]><Annotations>&b;</Annotations>')


@given(st.integers(0, 9999), st.sampled_from(list(SUFFIXES)))
def test_objects_keep_their_class_parts_and_holes(tmp_path_factory, seed, format):
    random = np.random.default_rng(seed)

    def blobs(count, radius):
        centres = shapely.points(random.uniform(0, 100, (count, 2)))
        return shapely.union_all(shapely.buffer(centres, radius, quad_segs=3))

    labels = ["", 'a <b> & "é"', 'a <b> & "é"']
    shapes = [Shape(blobs(5, 22) - blobs(6, 9) | blobs(6, 2), it) for it in labels]
    file, frame = tmp_path_factory.mktemp("round") / "file", Frame("a", (99, 99), (512, 64))
    file.write_bytes(as_outline_file(shapes, format, frame))
    for before, after in zip(shapes, read_shapes(file, frame)[0], strict=True):
        assert after.label == before.label
        assert after.area.symmetric_difference(before.area).area < 1e-6
        assert shapely.get_num_geometries(after.area) == shapely.get_num_geometries(before.area)


def test_convert(tmp_path):
    source, out = tmp_path / "in.txt", tmp_path / "out.geojson"
    source.write_text(layers(_=[region(1, (10, 20), (50, 40)), region(4, (0, 0), (9, 9))]))
    done = cli("convert", source, "--out", out, "--rename", "unnamed", "Glomerulus")
    assert "Skipped 1 points and lines" in done.stdout
    (shape,), _ = read_shapes(out)
    assert shape.area.equals(BOX) and shape.label == "Glomerulus"
    with pytest.raises(OutputError, match="exists"):
        glomkeras.convert(source, out)
    with pytest.raises(DatasetError, match="no class 'glom'. It has 1 unnamed in 'Layer 1'"):
        glomkeras.convert(source, tmp_path / "b.xml", rename={"glom": "Glomerulus"})


def test_dataset_pairs_files_by_name(tmp_path, caplog):
    for name in ["x/a.png", "y/a.png", "x/-b.1.png", "x/c.png", "x/d.png"]:
        save(tmp_path / "slides" / name, discs(200, 100))
    (labels := tmp_path / "labels").mkdir()
    annotate(tmp_path / "slides/y/a.geojson", Glomerulus=[(1, 1, 9, 9)] * 3)
    (labels / "-B.1.png.xml").write_text(layers(glom=[region(1, (10, 20), (50, 40))]))
    Image.fromarray(two_discs(1, 1)).save(labels / "c_mask.png")
    annotate(labels / "stray.json")
    manifest, folders = tmp_path / "d.csv", [tmp_path / "slides", labels]
    glomkeras.dataset(folders, manifest, coverage="complete", mpp=2, classes=["GLOM"])
    assert len(table(manifest)) == 5 and "stray.json" in caplog.text
    found = {
        it.row.image.name: len(it.labels.glomeruli) for it in load_labelled(manifest, ["train"])
    }
    assert found == {"-b.1.png": 1, "c.png": 2, "a.png": 3}
    with pytest.raises(OutputError, match="exists"):
        glomkeras.dataset(folders, manifest)
    annotate(labels / "c.geojson").copy(labels / "c.json")
    with pytest.raises(DatasetError, match="matches both"):
        glomkeras.dataset(folders, tmp_path / "e.csv")


def test_real_files_of_every_viewer(real_data, tmp_path):
    counts = {}
    for file in sorted(real_data.glob("formats/annotations/*/*")):
        shapes, skipped = read_shapes(file)
        counts[file.name] = len(shapes), skipped
        assert all(it.area.is_valid for it in shapes)
        for suffix in SUFFIXES.values():
            glomkeras.convert(file, copy := tmp_path / f"{file.name}{suffix}")
            before, after = (
                sorted((it.label, it.area.area) for it in own)
                for own in (shapes, read_shapes(copy)[0])
            )
            assert after == [(label, pytest.approx(area)) for label, area in before]
    assert counts["xml2mask_negative_and_rulers.xml"] == (1, 10)
    assert counts["fusion_histology_annotations.json"] == (11, 0)
    assert counts["dplabtools_asap1.xml"] == (3, 2)
    assert counts["test_findholes.annotations"] == (4, 0)
