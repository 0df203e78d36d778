import os
from pathlib import Path

# Set before NumPy loads. With a worker on every core, BLAS threads only wait for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import matplotlib
import matplotlib.pyplot as plt
import pytest
from hypothesis import HealthCheck, settings

# mypy checks this file. It is never run.
collect_ignore = ["typed_api.py"]
matplotlib.use("Agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_earlier_figures():
    """Some tests count the open figures, whichever test ran before them."""
    plt.close("all")


@pytest.fixture(scope="session")
def external_data():
    """The folder of real tables whose licences keep them out of this repository."""
    if not os.environ.get("PYDTA_DATA"):
        pytest.skip("not run: set PYDTA_DATA to the folder of external data")
    return Path(os.environ["PYDTA_DATA"])
