import os
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from hypothesis import settings
from scenes import RADII, discs, save

import glomkeras
from glomkeras.data.synthetic import synthetic_dataset

os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")  # each core has a test of its own
settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def once(tmp_path_factory, worker_id):
    """Makes a folder for all the workers. Training and exporting are what takes the time."""
    home = tmp_path_factory.getbasetemp()
    home = home if worker_id == "master" else home.parent

    def folder(name, make):
        with FileLock(home / f"{name}.lock"):
            if not (home / name).exists():
                make(home / name)
        return home / name

    return folder


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    return synthetic_dataset(tmp_path_factory.mktemp("slides"), side=1024)


@pytest.fixture(scope="session")
def run(once, dataset):
    return once("trained", lambda out: glomkeras.train(dataset, out, steps=80))


@pytest.fixture(scope="session")
def exported(once, run):
    return once("model", lambda out: glomkeras.export(run, out)) / "1"


@pytest.fixture(scope="session")
def patches(once):
    """Crops of small discs and of large ones, and blank ones, in train and test folders."""

    def draw(folder):
        random = np.random.default_rng(0)
        for split, (name, radius), n in product(("Train", "test"), RADII.items(), range(6)):
            disc = (*random.uniform(110, 146, 2), radius * random.uniform(0.85, 1.15))
            save(folder / split / name / f"{n}.png", discs(256, 256, disc))

    return once("patches", draw)


@pytest.fixture(scope="session")
def classifier(once, patches):
    options = {"steps": 60, "init": "random", "settings": ["patches.size=32", "patches.batch=8"]}
    return once("classifier", lambda out: glomkeras.train_classifier(patches, out, **options))


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the public kidney data in ../shared/data, which is not distributed")
    return folder
