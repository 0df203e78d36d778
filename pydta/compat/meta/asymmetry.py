"""Tests for asymmetry of a funnel plot. A regression gives a line whose slope is the bias.

For diagnostic odds ratios these reject too often; `pydta.deeks` is made for them.
"""

import numpy as np

from pydta.arrays import Array
from pydta.errors import FitError
from pydta.measures.pooling import fit_line


def egger(y: Array, v: Array) -> tuple[Array, Array]:
    """Each effect on its standard error."""
    return _line(np.sqrt(v), y, 1 / v)


def harbord(counts: Array) -> tuple[Array, Array]:
    """Egger's test on the odds ratio's score and its variance, from TP, FP, FN and TN."""
    a, b, c, d = counts.T
    n = a + b + c + d
    information = (a + b) * (c + d) * (a + c) * (b + d) / (n**2 * (n - 1))
    return egger((a * d - b * c) / n / information, 1 / information)


def peters(y: Array, events: Array, n: Array) -> tuple[Array, Array]:
    """Each effect on the reciprocal of the study's size."""
    return _line(1 / n, y, events * (n - events) / n)


def begg(y: Array, v: Array) -> tuple[float, float]:
    """Kendall's score between the standardised effects and their variances, and its error."""
    standard = (y - np.average(y, weights=1 / v)) / np.sqrt(v - 1 / (1 / v).sum())
    first, second = (np.sign(each[:, None] - each) for each in (standard, v))
    # The variance over all pairings of the two, which allows for ties.
    k, (a, b) = len(y), ((signs**2).sum() for signs in (first, second))
    c, d = ((signs.sum(axis=1) ** 2).sum() for signs in (first, second))
    variance = a * b / (2 * k * (k - 1)) + (c - a) * (d - b) / (k * (k - 1) * (k - 2))
    if not variance > 0:
        raise FitError("The test is undefined: it needs three studies that differ in precision.")
    return float((first * second).sum() / 2), float(np.sqrt(variance))


def _line(x: Array, y: Array, w: Array) -> tuple[Array, Array]:
    x, y, w = x[w > 0], y[w > 0], w[w > 0]
    if len(x) < 3 or np.ptp(x) <= 1e-9 * x.max():
        raise FitError("The test is undefined: it needs three studies that differ in precision.")
    return fit_line(x, y, w)
