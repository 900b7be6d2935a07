import os
from pathlib import Path

import pytest
from platformdirs import user_cache_path

# No test may reach past this machine, even to ask for credentials or the data sets.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["BAGWOOD_MIRROR"] = "http://127.0.0.1:9"
os.environ["MPLBACKEND"] = "Agg"
# Tests that empty the user's cache of data sets still share the compiled kernels.
os.environ.setdefault("NUMBA_CACHE_DIR", str(user_cache_path("bagwood") / "kernels"))
if "BAGWOOD_DATA" in os.environ:
    os.environ["BAGWOOD_DATA"] = os.path.abspath(os.environ["BAGWOOD_DATA"])


@pytest.fixture(scope="session")
def data_folder():
    if "BAGWOOD_DATA" not in os.environ:
        pytest.skip("set BAGWOOD_DATA to a folder with the public data sets")
    return Path(os.environ["BAGWOOD_DATA"])
