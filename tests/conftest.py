from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

import glomkeras
from glomkeras.data.synthetic import synthetic_dataset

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
def real_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the public kidney data in ../shared/data, which is not distributed")
    return folder
