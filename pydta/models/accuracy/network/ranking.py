"""How the tests rank, over draws from the sampling distribution of the estimates."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.errors import FitError, check_whole
from pydta.measures.estimate import Estimate
from pydta.measures.moments import MARGINS
from pydta.models.accuracy.graph import Network

if TYPE_CHECKING:
    from pydta.models.accuracy.fit import AccuracyFit

DRAWS = 20_000


def ranking(fit: AccuracyFit, network: Network, seed: int) -> pd.DataFrame:
    rates = _rates(fit, network, seed)
    youden, beats = rates.sum(axis=1) - 1, _beats(rates)
    rank = 1 + np.array([(youden > own).sum(axis=0) for own in youden])
    superiority = (2 * beats.sum(axis=1) + 1) / (2 * beats.sum(axis=0) + 1)
    frame = pd.DataFrame({"test": network.tests, "studies": network.counts.diagonal()})
    tail = (1 - fit.level) / 2
    for name, values in (("youden", youden), ("rank", rank), ("superiority", superiority)):
        found = np.quantile(values, [0.5, tail, 1 - tail], axis=1, method="inverted_cdf")
        frame[name], frame[f"{name}_lower"], frame[f"{name}_upper"] = found
    frame["probability_best"] = (rank == 1).mean(axis=1)
    return frame.sort_values("youden", ascending=False, kind="stable")


def dominance(fit: AccuracyFit, network: Network, seed: int) -> pd.DataFrame:
    shares = _beats(_rates(fit, network, seed)).mean(axis=2)
    return pd.DataFrame(shares, list(network.tests), list(network.tests))


def _beats(rates: Array) -> Array:
    """Whether one test is better than another on both margins, (tests, tests, draws)."""
    return np.array([(own > rates).all(axis=1) for own in rates])


def _rates(fit: AccuracyFit, network: Network, seed: int) -> Array:
    """Sensitivity and specificity, (tests, 2, draws)."""
    check_whole("seed", seed, 0, 2**63)
    rng, inference = np.random.default_rng(seed), fit.inference()
    if fit.options["ci"] == "bootstrap" or inference.is_posterior:
        params = inference.sample()
    else:
        values, axes = np.linalg.eigh(inference.cov)
        root = axes * np.sqrt(np.maximum(values, 0)) @ axes.T
        errors = rng.standard_normal((DRAWS, len(root))) @ root
        if fit.options["ci"] in ("t", "adjusted") and fit.estimation.varies:
            df = fit.freedom().df
            errors *= np.sqrt(df / rng.chisquare(df, (DRAWS, 1)))
        params = inference.params + errors
    rates = np.empty((len(network.tests), 2, len(params)))
    for own, test, label in zip(rates, network.tests, network.labels, strict=True):
        point = fit.at({network.name: test})
        means = point.locate(params)
        for margin, exact in enumerate(point.exact):
            if exact is None:
                own[margin] = fit.links[margin].inverse(means[margin])
            elif exact.defined:
                own[margin] = _from_exact_limit(exact, fit.level, rng.random(len(params)))
            else:
                raise FitError(f"The {MARGINS[margin]} of {label} is undefined, so it has no rank.")
    return rates


def _from_exact_limit(rate: Estimate, level: float, uniform: Array) -> Array:
    """A rate of 0 or 1, from the distribution whose quantile is its Clopper-Pearson limit."""
    power = np.log(uniform) / np.log((1 - level) / 2)
    return rate.lower**power if rate.estimate else 1 - (1 - rate.upper) ** power
