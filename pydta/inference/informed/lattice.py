"""Evenly spread normal deviates, without the cost of importing scipy.stats for Sobol's."""

from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from pydta.arrays import Array, frozen

_CANDIDATES = 48
_WEIGHT = 0.15


@lru_cache(maxsize=16)
def normal_lattice(count: int, dimensions: int, seed: int = 0) -> Array:
    """A shifted rank-1 lattice, (dimensions, count), for a `count` that is a power of two.

    Each generator is the best of some candidates, given the earlier ones (Sloan, Kuo and Joe's
    component-by-component construction). The seed sets only the shift.
    """
    rng, index = np.random.default_rng(0), np.arange(count)
    x = index / count
    kernel, product = _WEIGHT * 2 * np.pi**2 * (x * x - x + 1 / 6), np.ones(count)
    half, points = slice(count // 2), []
    for _ in range(dimensions):
        generators = 2 * rng.integers(count // 4, size=_CANDIDATES) + 1
        scores = kernel[np.outer(generators, index[half]) & (count - 1)] @ product[half]
        points.append(generators[scores.round(8).argmin()] * index & (count - 1))
        product = product * (1 + kernel[points[-1]])
    shift = np.random.default_rng(seed).integers(count, size=(dimensions, 1))
    return frozen(ndtri((((np.array(points) + shift) & (count - 1)) + 0.5) / count))
