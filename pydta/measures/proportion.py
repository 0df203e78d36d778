"""Confidence intervals for a binomial proportion."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaincinv, expit, gammaincinv, logit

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


def _wald(x: Array, n: Array, level: float) -> tuple[Array, Array]:
    half = critical_value(level) * np.sqrt(x * (n - x) / n**3)
    return np.maximum(x / n - half, 0), np.minimum(x / n + half, 1)


def _agresti_coull(x: Array, n: Array, level: float) -> tuple[Array, Array]:
    added = critical_value(level) ** 2
    return _wald(x + added / 2, n + added, level)


def _jeffreys(x: Array, n: Array, level: float) -> tuple[Array, Array]:
    tail = (1 - level) / 2
    return betaincinv(x + 0.5, n - x + 0.5, tail), betaincinv(x + 0.5, n - x + 0.5, 1 - tail)


def _modified_wilson(x: Array, n: Array, level: float) -> tuple[Array, Array]:
    """A one-sided Poisson limit replaces Wilson's next to 0 and 1, where that one covers badly."""

    def lower(x: Array) -> Array:
        few = (x == 1) | (x == 2) | ((x == 3) & (n > 50))
        return np.where(few, gammaincinv(x, 1 - level) / n, _wilson(x, n, level)[0])

    return lower(x), 1 - lower(n - x)


def _modified_jeffreys(x: Array, n: Array, level: float) -> tuple[Array, Array]:
    def lower(x: Array) -> Array:
        exact = ((1 - level) / 2) ** (1 / n)
        return np.select([x == n, x == 1], [exact, 0.0], _jeffreys(x, n, level)[0])

    return lower(x), 1 - lower(n - x)


def _arcsine(x: Array, n: Array, level: float) -> tuple[Array, Array]:
    angle = np.arcsin(np.sqrt((x + 3 / 8) / (n + 3 / 4)))
    half = critical_value(level) / (2 * np.sqrt(n))
    return np.sin((angle - half).clip(0)) ** 2, np.sin((angle + half).clip(0, np.pi / 2)) ** 2


def _logit(x: Array, n: Array, level: float) -> tuple[Array, Array]:
    half = critical_value(level) * np.sqrt(n / (x * (n - x)))
    return expit(logit(x / n) - half), expit(logit(x / n) + half)


_Method = Callable[[Array, Array, float], tuple[Array, Array]]
# What the models offer; the rest are there to reproduce other programs.
METHODS: dict[str, _Method] = {"wilson": _wilson, "clopper-pearson": _clopper_pearson}
ALL_METHODS: dict[str, _Method] = METHODS | {
    "wald": _wald,
    "agresti-coull": _agresti_coull,
    "jeffreys": _jeffreys,
    "modified wilson": _modified_wilson,
    "modified jeffreys": _modified_jeffreys,
    "arcsine": _arcsine,
    "logit": _logit,
}


@np.errstate(all="ignore")
def proportion_interval(
    x: ArrayLike, n: ArrayLike, level: float = 0.95, method: str = "wilson"
) -> tuple[Array, Array]:
    """Lower and upper limits for `x` events in `n`, element by element; NaN where `n` is 0.

    "wilson" inverts the score test, as R's `prop.test(correct = FALSE)`; "clopper-pearson"
    inverts the exact test, as `binom.test`. `ALL_METHODS` names the others.

    >>> [round(float(limit), 3) for limit in proportion_interval(9, 10)]
    [0.596, 0.982]
    """
    check_choice("method", method, ALL_METHODS)
    check_fraction("level", level)
    x, n = np.asarray(x, dtype=float), np.asarray(n, dtype=float)
    lower, upper = ALL_METHODS[method](x, n, level)
    lower, upper = np.where(x == 0, 0.0, lower), np.where(x == n, 1.0, upper)
    return np.where(n > 0, lower, np.nan), np.where(n > 0, upper, np.nan)


def randomised_interval(
    x: Array, n: Array, uniform: ArrayLike, level: float = 0.95
) -> tuple[Array, Array]:
    """Invert the distribution of x + `uniform`, which is continuous, so coverage is exact."""
    check_fraction("level", level)
    whole, share = np.divmod(x + np.asarray(uniform), 1)

    def below(count: Array, p: Array) -> Array:
        inside = 1 - betainc(count.clip(1), (n - count + 1).clip(1e-9), p)
        return np.select([count < 1, count > n], [0.0, 1.0], inside)

    target = np.array([[1 + level], [1 - level]]) / 2
    low, high = np.zeros((2, len(x))), np.ones((2, len(x)))
    for _ in range(52):
        p = (low + high) / 2
        short = (1 - share) * below(whole, p) + share * below(whole + 1, p) > target
        low, high = np.where(short, p, low), np.where(short, high, p)
    return low[0], high[1]
