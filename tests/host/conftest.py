import pytest

import plants
from plantwatch.training_run import fit_model


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return fit_model(plants.config(tmp_path_factory.mktemp("plant")), plants.plant(8000))


@pytest.fixture(scope="session")
def normal():
    return plants.plant(1500, seed=1)
