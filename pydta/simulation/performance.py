"""How well a method did over the replicates of one scenario, with Monte Carlo errors."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import chdtri, fdtri, logit

from pydta.arrays import Array
from pydta.measures.moments import MARGINS
from pydta.simulation.reviews import Scenario

Figure = tuple[str, str, float, float]


def succeeded(fits: pd.DataFrame) -> Array:
    """A fit fails by an error, by not converging, or by lacking an estimate or a limit."""
    wanted = [f"{name}{end}" for name in MARGINS for end in ("", "_lower", "_upper")]
    return (fits["converged"] & fits[wanted].notna().all(axis=1)).to_numpy(dtype=bool)


def performance(fits: pd.DataFrame, scenario: Scenario, level: float) -> Iterator[Figure]:
    """(target, metric, estimate, Monte Carlo standard error), as Morris and others (2019)."""
    good = succeeded(fits)
    yield "fit", "failure", *_mean(~good)
    yield "fit", "boundary", *_mean(fits["boundary"].to_numpy(dtype=bool) & good)
    for name in MARGINS:
        truth = getattr(scenario, name)
        estimate, lower, upper = fits[[name, f"{name}_lower", f"{name}_upper"]].to_numpy(float).T
        error = (estimate - truth)[good]
        square, square_error = _mean(error**2)
        covers = (lower <= truth) & (truth <= upper) & good
        yield name, "bias", *_mean(error)
        yield name, "rmse", square**0.5, square_error / (2 * square**0.5) if square else 0.0
        yield name, "coverage", *_mean(covers[good])
        yield name, "coverage_of_all", *_mean(covers)
        yield name, "width", *_mean((upper - lower)[good])
    yield from _regions(fits[good], scenario, level)


@np.errstate(all="ignore")
def _regions(fits: pd.DataFrame, scenario: Scenario, level: float) -> Iterator[Figure]:
    """Among the fits that have a joint region; a margin at 0 or 1 has none."""
    first = (fits["mean_sens"] - logit(scenario.sensitivity)) / fits["se_sens"]
    second = (fits["mean_spec"] - logit(scenario.specificity)) / fits["se_spec"]
    r = fits["cov_means"] / (fits["se_sens"] * fits["se_spec"])
    distance = ((first**2 - 2 * r * first * second + second**2) / (1 - r**2)).dropna().to_numpy()
    if not len(distance):
        return
    yield "region_chi2", "coverage", *_mean(distance <= chdtri(2, 1 - level))
    if scenario.studies > 2:
        yield "region_F", "coverage", *_mean(distance <= 2 * fdtri(2, scenario.studies - 2, level))


def _mean(values: Array) -> tuple[float, float]:
    if len(values) < 2:
        return float(values[0]) if len(values) else np.nan, np.nan
    return float(values.mean()), float(values.std(ddof=1) / np.sqrt(len(values)))
