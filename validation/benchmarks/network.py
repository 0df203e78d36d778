"""A network of ten tests against glmmTMB."""

import numpy as np
import pandas as pd
from scipy.special import expit
from timing import HERE, Race, Row, from_r, seconds_if_same, timer

import pydta


def _network() -> pd.DataFrame:
    rng, rows = np.random.default_rng(0), []
    for study in range(80):
        effect = 1.5 + rng.normal(0, 0.8, 2)
        for test in rng.choice(10, rng.integers(1, 5), replace=False):
            tp, tn = rng.binomial([60, 140], expit(effect + test / 10 + rng.normal(0, 0.5, 2)))
            rows.append((f"S{study}", f"T{test}", tp, 140 - tn, 60 - tp, tn))
    return pd.DataFrame(rows, columns=["study", "test", "TP", "FP", "FN", "TN"])


def rows() -> list[Row]:
    data = _network()

    def fit() -> pydta.Fit:
        return pydta.bivariate(data, "~ test", paired="study", variance_by=None, nagq=1)

    def peer() -> float:
        return seconds_if_same(from_r(f"{HERE}/network:timed_network", data=data), fit().llf, 1e-3)

    job = "Network of 10 tests in 80 studies, one variance for all, Laplace, with standard errors"
    return [Race(job, timer(lambda: fit().bse), "glmmTMB", peer, target=3, turns=1)]
