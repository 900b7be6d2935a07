import pytest

from bagwood_cluster.connect import connect


@pytest.fixture(scope="module")
def local():
    with connect("local", workers=2, threads=1, memory_limit="2GB", dashboard_port=0) as connection:
        yield connection
