from pathlib import Path

import pytest
from hypothesis import settings

import glomkeras
from glomkeras.data.synthetic import synthetic_dataset

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    return synthetic_dataset(tmp_path_factory.mktemp("slides"), side=1024)


@pytest.fixture(scope="session")
def run(dataset, tmp_path_factory):
    return glomkeras.train(dataset, tmp_path_factory.mktemp("trained") / "run", steps=80)


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the public kidney data in ../shared/data, which is not distributed")
    return folder
