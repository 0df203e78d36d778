"""The distribution of a likelihood-ratio statistic when there are few studies.

In the normal linear model it is exactly a function of Student's t, or of Wilks's lambda: for one
constraint, LR = k log(1 + t² / df) in k studies. Here the same function is used, with the degrees
of freedom divided by the *share* of the estimate's variance that comes from between studies. With
a share of zero it is the usual χ², and docs/methods.md gives the reasoning.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, chdtri, fdtrc, fdtri

from pydta.arrays import Array

_MOST = 1e7  # So many degrees of freedom are as good as infinite.


class Freedom(NamedTuple):
    """The studies that inform a quantity are `df` more than the `means` that they estimate.

    `least_share` is 1 where the variances within studies are not known either.
    """

    df: float
    means: float = 1
    least_share: float = 0


def between_share(statistic: ArrayLike, common_effect: ArrayLike) -> Array:
    """From the statistic, and Wald's for the same constraints if the studies did not differ."""
    with np.errstate(all="ignore"):
        return np.nan_to_num(1 - np.divide(statistic, common_effect), nan=1.0).clip(0, 1)


def critical_statistic(
    level: float, freedom: Freedom, share: ArrayLike, outcomes: int = 1
) -> Array:
    """For one constraint on each of several outcomes, such as sensitivity and specificity."""
    df = _effective(freedom, share)
    rest = np.maximum(df - outcomes + 1, 1e-3)
    return (df + freedom.means) * np.log1p(outcomes * fdtri(outcomes, rest, level) / rest)


def statistic_at_limit(
    level: float, freedom: Freedom, common_effect: Array, outcomes: int
) -> Array:
    """The statistic that equals the critical value for its share, given the `common_effect` one."""
    return np.interp(np.fmax(1 / common_effect, 0), *_at_each_share(level, freedom, outcomes))


@lru_cache(maxsize=256)
def _at_each_share(level: float, freedom: Freedom, outcomes: int) -> tuple[Array, Array]:
    """The reciprocal of the common-effect statistic, rising, and the critical value there."""
    share = np.linspace(1, 0, 400)
    critical = np.fmin(critical_statistic(level, freedom, share, outcomes), _MOST)
    return (1 - share) / critical, critical


def p_value(
    statistic: ArrayLike, freedom: Freedom, share: ArrayLike, outcomes: int = 1, contrasts: int = 1
) -> Array:
    """For as many constraints on each outcome as there are `contrasts`, by Rao's F."""
    df, constraints = _effective(freedom, share), outcomes * contrasts
    power = 1.0
    if outcomes**2 + contrasts**2 > 5:
        power = np.sqrt((constraints**2 - 4) / (outcomes**2 + contrasts**2 - 5))
    rest = np.maximum(power * (df - (outcomes - contrasts + 1) / 2) - constraints / 2 + 1, 1e-3)
    ratio = np.expm1(np.minimum(np.divide(statistic, power * (df + freedom.means)), 700))
    return fdtrc(constraints, rest, ratio * rest / constraints)


def joint_p_value(
    statistic: float, freedom: Freedom, share: ArrayLike, constraints: int, outcomes: int
) -> float:
    """More than two outcomes count as independent: each inflates χ² as a single one does.

    Several constraints are most often rejected where some variance, and so the share, came out too
    low by chance. Doubling the share keeps the level, and costs a within-study effect little power.
    """
    if constraints > 1:
        share = np.minimum(np.multiply(share, 2), 1)
    if outcomes <= 2:
        return float(p_value(statistic, freedom, share, outcomes, constraints // outcomes))
    inflation = critical_statistic(0.95, freedom, share) / chdtri(1, 0.05)
    return float(chdtrc(constraints, statistic / inflation))


def _effective(freedom: Freedom, share: ArrayLike) -> Array:
    return np.minimum(freedom.df / np.maximum(share, max(freedom.least_share, 1 / _MOST)), _MOST)
