"""How the tests rank, over draws from the sampling distribution of the estimates."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.errors import FitError, check_whole
from pydta.measures.informed_point import InformedPoint
from pydta.measures.moments import MARGINS
from pydta.measures.point import OperatingPoint
from pydta.models.accuracy.graph import Network
from pydta.models.accuracy.model_draws import from_exact_limit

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


def _informed_rates(point: OperatingPoint, seed: int) -> list[Array]:
    assert isinstance(point, InformedPoint)
    chosen = point.sample.weighted.resampled(DRAWS, np.random.default_rng(seed).random())
    return [link.inverse(point.drawn[margin][chosen]) for margin, link in enumerate(point.links)]


def _rates(fit: AccuracyFit, network: Network, seed: int) -> Array:
    """Sensitivity and specificity, (tests, 2, draws)."""
    check_whole("seed", seed, 0, 2**63)
    rng, inference = np.random.default_rng(seed), fit.inference()
    if fit.ci == "informed":
        return np.array([_informed_rates(fit.at({network.name: t}), seed) for t in network.tests])
    if fit.ci == "bootstrap" or inference.is_posterior:
        params = inference.sample()
    else:
        values, axes = np.linalg.eigh(inference.cov)
        root = axes * np.sqrt(np.maximum(values, 0)) @ axes.T
        errors = rng.standard_normal((DRAWS, len(root))) @ root
        if fit.ci in ("t", "adjusted") and fit.estimation.varies:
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
                own[margin] = from_exact_limit(exact, fit.level, rng.random(len(params)))
            else:
                raise FitError(f"The {MARGINS[margin]} of {label} is undefined, so it has no rank.")
    return rates
