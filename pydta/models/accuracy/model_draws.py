"""Draws of sensitivity and specificity for a decision model, in step with the printed limits."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from pydta.arrays import Array
from pydta.errors import FitError, check_whole
from pydta.inference.intervals import Draws
from pydta.measures.estimate import Estimate, critical_value
from pydta.measures.informed_point import InformedPoint
from pydta.measures.moments import MARGINS, Moments
from pydta.measures.point import OperatingPoint

MOST_DRAWS = 10_000_000


def draws_for_model(point: OperatingPoint, n: int, new_study: bool, seed: int) -> pd.DataFrame:
    check_whole("n", n, 1, MOST_DRAWS)
    check_whole("seed", seed, 0, 2**63)
    rng = np.random.default_rng(seed)
    printed = [point.sensitivity, point.specificity]
    if new_study:
        spread = point.heterogeneity
        new = spread.prediction_sensitivity, spread.prediction_specificity
        varies = np.diag(point.cov_between) > 0
        # Where the studies are taken not to differ, a new one is the typical one.
        printed = [
            each if each.defined or own else usual
            for each, usual, own in zip(new, printed, varies, strict=True)
        ]
    for name, each in zip(MARGINS, printed, strict=True):
        if each.undetermined or np.isnan([each.lower, each.upper]).any():
            raise FitError(
                f"These data give no limits for {name}{' in a new study' * new_study}, so there is "
                'nothing to draw from. Use ci="informed", or pydta.bayes.'
            )
    m = _sampled(point, n, new_study, rng)
    if m is not None:
        values = m.in_new_study(*rng.standard_normal((2, n))) if new_study else np.array(m[:2])
        rates = [link.inverse(own) for link, own in zip(point.links, values, strict=True)]
        for margin, exact in enumerate(point.exact):
            # The printed limit is the exact one where that is the wider.
            if exact and printed[margin].to_dict() | {"se": 0} == exact.to_dict() | {"se": 0}:
                ranks = (np.argsort(np.argsort(values[margin] + 1e-9 * rng.random(n))) + 0.5) / n
                ranks = ranks if np.isfinite(values[margin]).all() else rng.random(n)
                rates[margin] = from_exact_limit(exact, point.level, ranks)
    else:
        rates = _through_limits(point, printed, new_study, rng.standard_normal((2, n)))
    return pd.DataFrame(dict(zip(MARGINS, rates, strict=True)))


def from_exact_limit(rate: Estimate, level: float, uniform: Array) -> Array:
    """A rate of 0 or 1, from the distribution whose quantile is its Clopper-Pearson limit."""
    power = np.log(uniform) / np.log((1 - level) / 2)
    return rate.lower**power if rate.estimate else 1 - (1 - rate.upper) ** power


def _sampled(
    point: OperatingPoint, n: int, new_study: bool, rng: np.random.Generator
) -> Moments | None:
    """From the sample that gave the limits, if one did."""
    if isinstance(point, InformedPoint) and point.all_limits:
        chosen = rng.permutation(point.sample.weighted.resampled(n, rng.random()))
        return Moments(*(part[chosen] for part in point.drawn))
    inference = point.inference
    if isinstance(inference, Draws) and (inference.is_posterior or not new_study):
        draws = inference.draws
        return point.locate(draws[np.resize(rng.permutation(len(draws)), n)])
    return None


def _through_limits(
    point: OperatingPoint, printed: list[Estimate], new_study: bool, normal: Array
) -> list[Array]:
    """Correlated normal scores, with a scale on each side that puts the limits where they are."""
    with np.errstate(all="ignore"):
        cov = point.cov_mean + point.cov_between * new_study
        rho = np.nan_to_num(cov[0, 1] / np.sqrt(cov[0, 0] * cov[1, 1])).clip(-1, 1)
    scores = normal[0], rho * normal[0] + np.sqrt(1 - rho**2) * normal[1]
    rates = []
    for link, each, exact, score in zip(point.links, printed, point.exact, scores, strict=True):
        if exact:
            rates.append(from_exact_limit(exact, point.level, ndtr(score)))
            continue
        ends = np.clip([each.estimate, each.lower, each.upper], 1e-15, 1 - 1e-15)
        centre, lower, upper = link.forward(ends)
        sides = np.where(score < 0, centre - lower, upper - centre)
        rates.append(link.inverse(centre + score * sides / critical_value(point.level)))
    return rates
