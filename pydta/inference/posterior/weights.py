"""Whether importance weights show that a proposal covers the posterior, tails included."""

import numpy as np
from scipy.special import exprel, softmax

from pydta.arrays import Array

MOST_PARETO_K = 0.7
_TAIL = 0.025


def effective_size(weights: Array) -> float:
    """Kish's."""
    return float(weights.sum() ** 2 / (weights @ weights))


def tail_size(positions: Array, weights: Array) -> float:
    """The least effective size in any coordinate's outer 2.5%, scaled to the whole sample."""
    sizes = []
    for order in np.argsort(positions.T):
        for ranked in (weights[order], weights[order[::-1]]):
            end = np.searchsorted(np.cumsum(ranked), _TAIL * weights.sum())
            sizes.append(effective_size(ranked[: end + 1]) / _TAIL)
    return min(sizes)


def pareto_k(weights: Array) -> float:
    """The shape of a generalised Pareto distribution fitted to the largest weights.

    Above 0.7, the posterior reaches where the proposal hardly goes.
    """
    return _pareto_tail(weights)[0]


def smoothed(weights: Array) -> Array:
    """With the largest at that distribution's quantiles, so that no one draw decides a tail."""
    k, scale, count = _pareto_tail(weights)
    if not np.isfinite(k):
        return weights
    order, found = np.argsort(weights), weights.copy()
    hazard = -np.log1p(-(np.arange(count) + 0.5) / count)
    found[order[-count:]] = weights[order[-count - 1]] + scale * hazard * exprel(k * hazard)
    return np.minimum(found, weights.max())


def truncated(weights: Array) -> Array:
    """Ionides's (2008) bound, so that no one draw decides a fit."""
    return np.minimum(weights, weights.mean() * np.sqrt(len(weights)))


def _pareto_tail(weights: Array) -> tuple[float, float, int]:
    """Its shape, its scale, and how many weights it is fitted to.

    They are Zhang and Stephens's (2009) estimates, as Vehtari and others (2024) use them.
    """
    count = int(np.ceil(min(len(weights) / 5, 3 * np.sqrt(len(weights)))))
    largest = np.sort(weights)[-count - 1 :]
    excess = largest[1:] - largest[0]
    if not (quartile := excess[int(count / 4 + 0.5) - 1]) > 0:
        return np.inf, np.nan, count
    points = 30 + int(np.sqrt(count))
    grid = 1 / excess[-1] + (1 - np.sqrt(points / (np.arange(points) + 0.5))) / (3 * quartile)
    shapes = np.log1p(-grid[:, None] * excess).mean(axis=1)
    rate = softmax(count * (np.log(-grid / shapes) - shapes - 1)) @ grid
    shape = np.log1p(-rate * excess).mean()
    # A prior worth ten observations draws the estimate towards a half.
    return float((count * shape + 5) / (count + 10)), float(-shape / rate), count
