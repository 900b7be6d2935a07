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
    data = "usps" if "BAGWOOD_DATA" in os.environ else "digits"
    lab = Lab(tmp_path_factory.mktemp("reference"))
    try:
        return Training.with_reference(lab.driver, data, trees=1000)
    finally:
        lab.close()
