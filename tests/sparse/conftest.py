import pytest


@pytest.fixture
def kept_sparse(monkeypatch):
    """Small tables are usually made dense, and would never reach the code for sparse ones."""
    monkeypatch.setattr("bagwood.sparse.SMALL_CELLS", 0)
    monkeypatch.setattr("bagwood.sparse.FAIRLY_FULL", 2)
