import weakref
from dataclasses import replace

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scenes import discs, save

from glomkeras.data import canvas
from glomkeras.data.dataset import load_pictures
from glomkeras.data.synthetic import synthetic_slide, write_pyramid
from glomkeras.errors import SlideError
from glomkeras.slides.box import Box
from glomkeras.slides.listing import list_images
from glomkeras.slides.slide import Slide
from glomkeras.slides.tissue import find_tissue
from glomkeras.slides.vendor import VendorSource

NOISE = np.random.default_rng(0).integers(0, 256, (150, 210, 3), np.uint8)
PLANES = NOISE.transpose(2, 0, 1)
HALF_MICRON = {"resolution": (20_000, 20_000), "resolutionunit": "CENTIMETER"}
OME = {"PhysicalSizeX": 500, "PhysicalSizeY": 500} | {f"PhysicalSize{a}Unit": "nm" for a in "XY"}


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (NOISE, {"tile": (64, 32), **HALF_MICRON}),
        (NOISE, {"rowsperstrip": 7, "compression": "zlib", **HALF_MICRON}),
        (
            PLANES,
            {"photometric": "rgb", "planarconfig": "separate", "tile": (32, 32), **HALF_MICRON},
        ),
        (PLANES, {"photometric": "rgb", "planarconfig": "separate", **HALF_MICRON}),
        (PLANES[None, None], {"photometric": "minisblack", **HALF_MICRON}),
        (NOISE, {"ome": True, "metadata": OME, "resolution": (72, 72)}),
        (NOISE, {"imagej": True, "resolution": (2, 2), "metadata": {"unit": "um"}}),
    ],
    ids=["tiled", "strips", "planar", "raw planar", "page a channel", "ome", "imagej"],
)
def test_tiff_layouts_give_the_same_pixels_and_scale(tmp_path, pixels, options):
    tifffile.imwrite(tmp_path / "a.tif", pixels, **options)
    with Slide(tmp_path / "a.tif") as slide:
        assert slide.mpp == pytest.approx(0.5)
        assert (slide.read(Box(33, 60, 177, 90), slide.mpp) == NOISE[60:, 33:]).all()


@pytest.fixture(scope="module")
def noise_slide(tmp_path_factory):
    return Slide(save(tmp_path_factory.mktemp("noise") / "a.png", NOISE), 1.0)


@given(st.floats(0.4, 9), st.floats(0, 0.9), st.floats(0, 0.9))
def test_a_part_equals_that_part_of_the_whole(noise_slide, mpp, across, down):
    whole = noise_slide.extent(mpp)
    x, y = int(across * whole.width), int(down * whole.height)
    part = Box(x, y, 9, 7).overlap(whole)
    expected = noise_slide.read(whole, mpp)[part.within(whole)]
    assert np.abs(noise_slide.read(part, mpp).astype(int) - expected).max() <= 1


@pytest.mark.parametrize("mpp", [0.2527, 0.97, 1.0, 3.3])
def test_no_drift_along_a_long_slide(tmp_path, mpp):
    write_pyramid(tmp_path / "a.tiff", discs(100_003, 128, (99_800, 64, 50)), 0.25)
    with Slide(tmp_path / "a.tiff") as slide:
        end = slide.extent(mpp)
        box = Box(end.width - int(100 / mpp), 0, int(100 / mpp), end.height)
        weights = np.clip(140 - slide.read(box, mpp)[..., 1].astype(float), 0, None).sum(0)
    centre = box.x + 0.5 + np.average(np.arange(box.width), weights=weights)
    assert centre == pytest.approx(99_800 * 0.25 / mpp, abs=0.2)


def test_openslide_and_tifffile_read_alike(dataset):
    path = dataset.with_name("synthetic-1.tiff")
    with Slide(path) as slide:
        ours = slide.read(Box(40, 50, 100, 90), 8.0)
    assert np.abs(VendorSource(path).read(1, 40, 50, 100, 90).astype(int) - ours).mean() < 1


def test_transparent_pixels_are_glass(tmp_path):
    Image.new("RGBA", (8, 8), (0, 0, 0, 0)).save(tmp_path / "a.png")
    assert (Slide(tmp_path / "a.png", 1).read(Box(0, 0, 8, 8), 1) == 255).all()


@pytest.mark.parametrize(
    ("pixels", "options", "message"),
    [
        (NOISE, {}, "does not state.*--mpp"),
        (NOISE, {"resolution": (72, 72), "resolutionunit": "INCH"}, "implausible.*--mpp"),
        (NOISE.astype(np.uint16), HALF_MICRON, "uint16"),
        (NOISE[..., 0], HALF_MICRON, "1 channel"),
    ],
)
def test_unusable_tiffs_are_refused_by_name(tmp_path, pixels, options, message):
    tifffile.imwrite(tmp_path / "a.tif", pixels, **options)
    with pytest.raises(SlideError, match=message):
        Slide(tmp_path / "a.tif")


@pytest.mark.parametrize("mpp", [0, -1, float("nan"), 350])
def test_an_impossible_scale_is_refused(tmp_path, mpp):
    with pytest.raises(SlideError, match="mpp must be"):
        Slide(save(tmp_path / "a.png", NOISE), mpp)


@pytest.mark.parametrize("name", ["a.tiff", "a.png", "a.jpg"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.9])
def test_a_cut_short_file_is_an_error(tmp_path, name, kept):
    path = tmp_path / name
    write_pyramid(path, NOISE, 1) if name == "a.tiff" else save(path, NOISE)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(SlideError, match=name), Slide(path, 1) as slide:
        slide.read(slide.extent(1), 1)


def tissue_of(tmp_path, image):
    return find_tissue(Slide(save(tmp_path / "a.png", image), 2.0))


def test_pale_tissue_is_kept_and_glass_is_not(tmp_path):
    image, outlines = synthetic_slide(1024, 0)
    pale = cv2.addWeighted(image, 0.2, np.full_like(image, 238), 0.8, 0)
    tissue = tissue_of(tmp_path, pale)
    assert all(tissue.mask[int(it.centroid.y / 16), int(it.centroid.x / 16)] for it in outlines)
    assert tissue.area_mm2 == pytest.approx(np.pi * (0.43 * 2.048) ** 2, rel=0.1)
    assert not tissue.reach[0, 0]


def test_a_field_of_tissue_is_all_tissue(tmp_path):
    assert tissue_of(tmp_path, synthetic_slide(1024, 0)[0][300:700, 300:700]).reach.all()


@pytest.mark.parametrize("grey", [0, 200, 255])
def test_a_blank_slide_has_no_tissue(tmp_path, grey):
    noise = np.random.default_rng(0).normal(grey, 3, (600, 600, 3))
    assert not tissue_of(tmp_path, noise.clip(0, 255).astype(np.uint8)).reach.any()


def test_folders_give_each_image_once(tmp_path):
    wanted = [save(tmp_path / name, NOISE) for name in ("a.PNG", "sub/b.jpg")]
    for name in ("a.overview.jpg", ".hidden/c.png"):
        save(tmp_path / name, NOISE)
    (tmp_path / "notes.txt").touch()
    assert list_images([tmp_path, wanted[0]]) == wanted


def test_real_scanner_files(real_data):
    folder = real_data / "formats" / "slides"
    for name, mpp in [("CMU-1-Small-Region.svs", 0.499), ("OS-1-detail.ome.tif", 0.2271)]:
        with Slide(folder / name) as slide:
            assert slide.mpp == pytest.approx(mpp, rel=1e-3)
            assert find_tissue(slide).mask.any()
    for name in ("boxes.tiff", "TCGA-CR-7395-01A-01-TS1.svs"):
        with pytest.raises(SlideError, match="--mpp"):
            Slide(folder / name)
    assert len(list_images([folder / "dicom"])) == 1


@pytest.mark.parametrize(
    ("side", "mpp", "message"),
    [(500_000, 0.1, "200 gigapixels"), (30_000, 8, "400 cm²"), (40_000, 0.5, "over a gigapixel")],
)
def test_a_small_file_that_claims_too_much_is_refused(tmp_path, side, mpp, message):
    tile = 32_768 if side == 40_000 else 16_384
    tiles = (b"" for _ in range((-(-side // tile)) ** 2))
    shape = {"shape": (side, side, 3), "dtype": np.uint8, "tile": (tile, tile)}
    tifffile.imwrite(tmp_path / "a.tif", tiles, compression="zlib", bigtiff=True, **shape)
    with pytest.raises(SlideError, match=message):
        Slide(tmp_path / "a.tif", mpp)


def test_training_keeps_few_decoded_pictures_open(tmp_path, monkeypatch):
    monkeypatch.setattr(canvas, "_HELD_BYTES", 3 * 4 * NOISE[..., 0].size)
    cases = load_pictures(save(tmp_path / "0.png", NOISE).parent, "", 4, 4)
    cases += [replace(cases[0], row=replace(cases[0].row, mpp=it)) for it in (1, 2, 3)]
    drawn_from = canvas.Canvas(4)
    opened = [weakref.ref(drawn_from.slide(case)) for case in cases]
    assert [it() is not None for it in opened] == [False, False, True, True]
