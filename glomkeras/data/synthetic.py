"""Draw cartoon kidney slides with their outlines, for the demo and the tests. Not real tissue."""

from pathlib import Path

import cv2
import numpy as np
import shapely

from glomkeras.annotations.qupath import as_geojson
from glomkeras.annotations.shapes import GLOMERULUS, Shape
from glomkeras.files import write_bytes, write_table
from glomkeras.slides.box import Box
from glomkeras.slides.pyramid import write_tiled

MPP = 2.0
_GLASS, _STROMA, _LUMEN = (238, 236, 240), (205, 140, 195), (236, 222, 236)
_MEMBRANE, _TUFT, _NUCLEUS = (160, 60, 150), (178, 92, 170), (75, 45, 130)
_SPACING = 230  # pixels between the places where a glomerulus may sit


def synthetic_dataset(folder: Path, side: int = 1536) -> Path:
    """Write two train slides and a test slide with their labels, and return the manifest."""
    rows = []
    for seed, split in enumerate(("train", "train", "test")):
        name = f"synthetic-{seed + 1}"
        image, outlines = synthetic_slide(side, seed)
        write_pyramid(folder / f"{name}.tiff", image, MPP)
        write_bytes(
            folder / f"{name}.geojson", as_geojson(Shape(it, GLOMERULUS) for it in outlines)
        )
        rows.append(
            {"image": f"{name}.tiff", "annotations": f"{name}.geojson", "coverage": "complete"}
            | {"stain": "synthetic", "patient": name, "split": split}
        )
    write_table(folder / "dataset.csv", list(rows[0]), rows)
    return folder / "dataset.csv"


def synthetic_slide(side: int, seed: int) -> tuple[np.ndarray, list[shapely.Polygon]]:
    """A square RGB image at `MPP`: a piece of tubules and glomeruli on glass."""
    random = np.random.default_rng(seed)
    image = np.full((side, side, 3), _STROMA, np.uint8)
    for y in range(0, side, 26):
        for x in range(0, side, 26):
            tubule = _blob(np.add((x, y), random.uniform(-7, 7, 2)), random.uniform(9, 15), random)
            _paint(image, tubule, _STROMA, _MEMBRANE)
            _paint(image, tubule.buffer(-random.uniform(4, 7)), _LUMEN)
    _sprinkle(image, shapely.box(0, 0, side, side), 1 / 260, random)
    piece = _blob(np.full(2, side / 2), 0.43 * side, random)
    outlines = []
    for y in range(_SPACING // 2, side, _SPACING):
        for x in range(_SPACING // 2, side, _SPACING):
            capsule = _blob(
                np.add((x, y), random.uniform(-45, 45, 2)), random.uniform(32, 55), random
            )
            if piece.contains(capsule):
                outlines.append(capsule)
                _draw_glomerulus(image, capsule, random)
    inside = np.zeros((side, side), np.uint8)
    _paint(inside, piece, (1,))
    tissue = cv2.GaussianBlur(image, (0, 0), 0.8) + random.normal(0, 4, image.shape)
    return np.where(inside[..., None], tissue.clip(0, 255), _GLASS).astype(np.uint8), outlines


def write_pyramid(path: Path, image: np.ndarray, mpp: float) -> None:
    """A slide with three levels."""
    levels = {n: cv2.resize(image, None, None, 1 / n, 1 / n, cv2.INTER_AREA) for n in (1, 4, 16)}
    height, width = image.shape[:2]
    origin = Box(0, 0, 0, 0)
    write_tiled(
        path, (width, height), mpp, levels, 256, lambda box, n: levels[n][box.within(origin)]
    )


def _draw_glomerulus(
    image: np.ndarray, capsule: shapely.Polygon, random: np.random.Generator
) -> None:
    tuft = capsule.buffer(-random.uniform(3, 7))
    _paint(image, capsule, _LUMEN, _MEMBRANE)
    _paint(image, tuft, _TUFT)
    _sprinkle(image, tuft, 1 / 70, random, _LUMEN)
    _sprinkle(image, tuft, 1 / 55, random)


def _blob(centre: np.ndarray, radius: float, random: np.random.Generator) -> shapely.Polygon:
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    phases = random.uniform(0, 2 * np.pi, 2)
    radii = radius * (
        1 + 0.1 * np.sin(2 * angles + phases[0]) + 0.04 * np.sin(3 * angles + phases[1])
    )
    return shapely.Polygon(
        centre + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    )


def _paint(
    image: np.ndarray, area: shapely.Polygon, fill: tuple[int, ...], line: tuple[int, ...] = ()
) -> None:
    ring = np.rint(shapely.get_coordinates(area) - 0.5).astype(np.int32)
    if len(ring):
        cv2.fillPoly(image, [ring], fill)
        cv2.polylines(image, [ring], True, line or fill)


def _sprinkle(
    image: np.ndarray,
    area: shapely.Polygon,
    per_pixel: float,
    random: np.random.Generator,
    colour: tuple[int, ...] = _NUCLEUS,
) -> None:
    points = random.uniform(
        area.bounds[:2], area.bounds[2:], (int(area.envelope.area * per_pixel), 2)
    )
    for x, y in points[shapely.contains_xy(area, *points.T)].astype(int).tolist():
        cv2.circle(image, (x, y), 2, colour, -1)
