"""Confidence limits for the between-study variance of effects `y` with known variances `v`."""

import numpy as np
from scipy.special import chdtri

from pydta.arrays import Array
from pydta.measures.pooling import cochran_q
from pydta.models.classical.moderators import tau2_at

_STEP = 0.1
_RAY = np.exp(np.arange(-24, 8, _STEP) + 0.62j * np.pi)


def q_profile(y: Array, v: Array, level: float) -> list[float]:
    """Viechtbauer's (2007): where Q with variances v + τ² meets the χ² quantiles."""
    quantiles = chdtri(len(y) - 1, [(1 - level) / 2, (1 + level) / 2])
    return [tau2_at(y, v, np.ones((len(y), 1)), quantile) for quantile in quantiles]


def generalised_q(y: Array, v: Array, weights: Array, level: float) -> list[float]:
    """Jackson's (2013): from the exact distribution of Q with these fixed weights."""
    from scipy.optimize import brentq

    q = cochran_q(y, 1 / weights)

    def limit(probability: float) -> float:
        def excess(tau2: float) -> float:
            return _q_distribution(q, weights, v + tau2) - probability

        if q <= 0 or excess(0) <= 0:
            return 0.0
        reach = y.var()
        while excess(reach) > 0:
            reach *= 4
        return brentq(excess, 0, reach, xtol=1e-12 * v.min())

    return [limit((1 + level) / 2), limit((1 - level) / 2)]


def _q_distribution(q: float, weights: Array, variances: Array) -> float:
    """P(Q ≤ q), by inverting Q's Laplace transform along a ray from near its saddle point."""
    from scipy.optimize import brentq

    scales = 2 * weights * variances / q
    start = brentq(lambda s: 1 - 1 / s - (scales / (1 + scales * s)).sum() / 2, 1, len(scales) + 2)
    s = start * (1 + _RAY)
    factors = 1 + np.outer(s, scales)
    determinant = np.log(factors).sum(axis=1) + np.log((1 / factors) @ weights / weights.sum())
    return float((np.exp(s - determinant / 2) * start * _RAY / s).imag.sum() * _STEP / np.pi)
