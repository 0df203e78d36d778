"""Checks by simulation, where R has nothing to compare with."""

from typing import Any

import numpy as np
import pandas as pd

import pydta

Pair = tuple[dict[str, Any], dict[str, Any]]
_LARGE = pydta.Scenario(studies=60, diseased=100, healthy=200, sd_sens=0.7, sd_spec=0.7)


def six_studies() -> pd.DataFrame:
    counts = pydta.Scenario(studies=6, sd_sens=1, sd_spec=1).draw(seed=2)[0]
    return pd.DataFrame(counts, columns=["TP", "FP", "FN", "TN"])


def bulk_and_single(model: str) -> Pair:
    reviews = pydta.Scenario(studies=6).draw(8, seed=3)
    singles = [getattr(pydta, model)(pydta.Studies.from_counts(*counts.T)) for counts in reviews]
    expected = {
        "sensitivity": [fit.sensitivity.estimate for fit in singles],
        "specificity_lower": [fit.specificity.lower for fit in singles],
        "llf": [fit.llf for fit in singles],
    }
    return pydta.fit_many(reviews, model).to_dict("list"), expected


def bias_and_coverage() -> Pair:
    tidy = pydta.simulate(_LARGE, "bivariate:t", replicates=250, progress=False).tidy()
    tidy.index = tidy["target"] + "_" + tidy["metric"]
    truth = {"bias": 0.0, "coverage": 0.95}
    expected = {name: truth[metric] for name, metric in tidy["metric"].items() if metric in truth}
    return tidy["estimate"].to_dict() | {"mcse": tidy["mcse"].to_dict()}, expected


def bootstrap_and_information(replicates: int = 500) -> Pair:
    fit = pydta.bivariate(pydta.Studies.from_counts(*_LARGE.draw(seed=4)[0].T), nagq=1)
    spread = fit.refit(ci="bootstrap", replicates=replicates).bse
    return spread.to_dict() | {
        "mcse": (spread / np.sqrt(2 * replicates)).to_dict()
    }, fit.bse.to_dict()
