import os

import pytest

from tests.system.lab import Lab
from tests.system.training import Training


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path)
    yield lab
    lab.close()


@pytest.fixture(scope="session")
def training(tmp_path_factory):
    """USPS where it can be had. The bundled digits grow faster, so they need more trees."""
    data, trees = ("usps", 1000) if "BAGWOOD_DATA" in os.environ else ("digits", 2000)
    lab = Lab(tmp_path_factory.mktemp("reference"))
    try:
        return Training.with_reference(lab.driver, data, trees)
    finally:
        lab.close()
