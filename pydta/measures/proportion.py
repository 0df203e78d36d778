"""Confidence intervals for a binomial proportion."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv

from pydta.arrays import Array
from pydta.errors import check_choice, check_fraction
from pydta.measures.estimate import critical_value


def _wilson(x: Array, n: Array, level: float) -> tuple[Array, Array]:
    z = critical_value(level)
    centre = x + z**2 / 2
    half = z * np.sqrt(x * (n - x) / n + z**2 / 4)
    return (centre - half) / (n + z**2), (centre + half) / (n + z**2)


def _clopper_pearson(x: Array, n: Array, level: float) -> tuple[Array, Array]:
    tail = (1 - level) / 2
    return betaincinv(x, n - x + 1, tail), betaincinv(x + 1, n - x, 1 - tail)


METHODS: dict[str, Callable[[Array, Array, float], tuple[Array, Array]]] = {
    "wilson": _wilson,
    "clopper-pearson": _clopper_pearson,
}


@np.errstate(all="ignore")
def proportion_interval(
    x: ArrayLike, n: ArrayLike, level: float = 0.95, method: str = "wilson"
) -> tuple[Array, Array]:
    """Lower and upper limits for `x` events in `n`, element by element; NaN where `n` is 0.

    "wilson" inverts the score test, as R's `prop.test(correct = FALSE)`; "clopper-pearson"
    inverts the exact test, as `binom.test`.

    >>> [round(float(limit), 3) for limit in proportion_interval(9, 10)]
    [0.596, 0.982]
    """
    check_choice("method", method, METHODS)
    check_fraction("level", level)
    x, n = np.asarray(x, dtype=float), np.asarray(n, dtype=float)
    lower, upper = METHODS[method](x, n, level)
    lower, upper = np.where(x == 0, 0.0, lower), np.where(x == n, 1.0, upper)
    return np.where(n > 0, lower, np.nan), np.where(n > 0, upper, np.nan)
