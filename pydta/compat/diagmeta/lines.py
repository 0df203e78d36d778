"""The two fitted lines, and the accuracy that follows from them.

In group g (1 is diseased), the proportion of negative results at position x is F(alpha + beta x).
A position is a cutoff or its logarithm, negated if low values are positive.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize

from pydta.arrays import Array
from pydta.engine.links import LINKS, Link
from pydta.measures.estimate import critical_value

DISTRIBUTIONS = {"logistic": LINKS["logit"], "normal": LINKS["probit"]}
# Standardised values, beyond which neither distribution has any mass to speak of.
_GRID = np.linspace(-30, 30, 6001)


def log_density(link: Link, z: object) -> Array:
    z = np.asarray(z, dtype=float)
    if link is DISTRIBUTIONS["normal"]:
        return -(z**2 + np.log(2 * np.pi)) / 2
    return np.add(*link.logs(z))


@dataclass(frozen=True, eq=False)
class Lines:
    """`cov` is of alpha0, alpha1, beta0, beta1. Limits add each group's `within` to a variance."""

    link: Link
    alpha: Array
    beta: Array
    cov: Array
    within: Array
    logarithmic: bool
    sign: int

    def cutoff(self, x: Any) -> Any:
        return np.exp(self.sign * x) if self.logarithmic else self.sign * x

    def position(self, cutoff: ArrayLike) -> Any:
        return position(cutoff, self.logarithmic, self.sign)

    def height(self, group: int, x: object) -> Any:
        return self.alpha[group] + self.beta[group] * x

    def reaching(self, group: int, height: Any) -> Any:
        return (height - self.alpha[group]) / self.beta[group]

    def covariance(self, first: int, second: int, x: Any) -> Any:
        """Of two groups' heights, without `within`."""
        block = self.cov[first::2, second::2]
        return block[0, 0] + x * (block[0, 1] + block[1, 0]) + x**2 * block[1, 1]

    def se(self, group: int, x: object) -> Any:
        return np.sqrt(self.covariance(group, group, x) + self.within[group])

    def accuracy(self, group: int, x: Any, level: float) -> Array:
        """Specificity (0) or sensitivity (1), its lower limit and its upper one."""
        centre = (1 - 2 * group) * self.height(group, x)
        half = critical_value(level) * self.se(group, x)
        return self.link.inverse(np.array([centre, centre - half, centre + half]))

    def density(self, group: int, x: object) -> Array:
        return self.beta[group] * np.exp(log_density(self.link, self.height(group, x)))

    def area(self, group: int, level: float) -> Array:
        """Under the SROC curve, and under the limits of one group's accuracy given the other's."""
        mass = np.exp(log_density(self.link, _GRID))
        return self.accuracy(group, self.reaching(1 - group, _GRID), level) @ mass / mass.sum()

    def merit(self, weight: float, x: object) -> Any:
        """The weighted Youden index."""
        negative = [self.link.inverse(self.height(group, x)) for group in (0, 1)]
        return 2 * (weight * (1 - negative[1]) + (1 - weight) * negative[0]) - 1

    def optimum(self, weight: float) -> float:
        """The highest peak of `merit`, where the weighted densities cross; NaN if it has none."""

        def excess(x: object) -> Any:
            logs = [log_density(self.link, self.height(group, x)) for group in (0, 1)]
            return logs[1] - logs[0] + np.log(weight * self.beta[1] / ((1 - weight) * self.beta[0]))

        grid = np.unique([self.reaching(group, _GRID) for group in (0, 1)])
        above = excess(grid) > 0
        rising = np.flatnonzero(above[1:] & ~above[:-1])
        peaks = [optimize.brentq(excess, grid[i], grid[i + 1], xtol=1e-14) for i in rising]
        return float(max(peaks, key=lambda x: self.merit(weight, x), default=np.nan))

    def normal_optimum_se(self, x: float) -> float:
        """By the delta method, differentiating the equation of the crossing implicitly."""
        z = np.array([1, -1]) * (self.alpha + self.beta * x)
        gradient = np.r_[z, z * x + np.array([-1, 1]) / self.beta] / (z @ self.beta)
        return float(np.sqrt(gradient @ self.cov @ gradient))


def position(cutoff: Any, logarithmic: bool, sign: int) -> Any:
    return sign * (np.log(cutoff) if logarithmic else cutoff)
