"""Inputs with known answers, and ways to run the product as a user does."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import shapely
from shapely.geometry import mapping

from glomkeras.serving.model import Model, find_model
from glomkeras.serving.saved_model import read_weights
from glomkeras.training import fit
from glomkeras.training.stepper import Stepper

RADII = {"=none": 0, "large": 96, "small": 48}  # of each class's discs
COMMAND = str(Path(sys.executable).with_name("glomkeras"))


def cli(*arguments):
    return subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True)


def python(code, *arguments):
    """Run code in a new process, and return what it printed."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parent)
    assert done.returncode == 0, done.stderr
    return done.stdout


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def weights(run):
    return read_weights(find_model(run).folder)


def interrupt_at(number, monkeypatch):
    """Press Ctrl-C once, in that training step. Returns a list that grows with each step."""
    monkeypatch.setattr(fit, "CHECKPOINT_SECONDS", 0)
    step, taken = Stepper.train, []

    def interrupted(*arguments):
        taken.append(1)
        if len(taken) == number:
            raise KeyboardInterrupt
        return step(*arguments)

    monkeypatch.setattr(Stepper, "train", interrupted)
    return taken


class DarkFinder(Model):
    """Calls every dark pixel a glomerulus, so the right outlines are known exactly."""

    def __init__(self):
        self.metadata, self.mpp, self.fingerprint = {"network": "compact"}, 4.0, "dark"
        self.pixels_seen = 0

    def predict(self, images):
        self.pixels_seen += images[..., 0].size
        return np.clip((150 - images[..., 1].astype(np.float32)) / 120, 0, 1)


def discs(width, height, *circles):
    """Pink tissue with dark discs, each (x, y, radius)."""
    image = np.full((height, width, 3), (215, 150, 200), np.uint8)
    rows, columns = np.ogrid[:height, :width]
    for x, y, radius in circles:
        image[(columns + 0.5 - x) ** 2 + (rows + 0.5 - y) ** 2 <= radius**2] = (90, 30, 90)
    return image


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), image[..., ::-1])
    return path


def feature(area, name):
    properties = {"classification": {"name": name}} if name else {}
    return {"type": "Feature", "geometry": mapping(area), "properties": properties}


def annotate(path, **areas_by_class):
    features = [
        feature(shapely.box(*bounds), name.replace("Region", "Region*"))
        for name, boxes in areas_by_class.items()
        for bounds in boxes
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path
