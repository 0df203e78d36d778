import pytest

import pydta
from pydta.simulation.staging import simulate_staging


@pytest.fixture
def eus():
    return pydta.example("eus")


@pytest.fixture(scope="session")
def eus_fit():
    return pydta.staging(pydta.example("eus"), ci="wald")


@pytest.fixture(scope="session")
def eus_diagonal():
    return pydta.staging(pydta.example("eus"), covariance="diagonal", ci="wald")


@pytest.fixture(scope="session")
def known():
    return [[0.80, 0.15, 0.05], [0.15, 0.70, 0.15], [0.05, 0.15, 0.80]]


@pytest.fixture
def three(known):
    return simulate_staging(known, sd=0.7, studies=12, sizes=30, stages=["T1", "T2", "T3"], seed=3)
