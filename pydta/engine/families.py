"""Distributions of the counts given the linear predictor.

Counts `y`, totals `n` and `eta` are shaped (rows of a group, ...). A row with n = 0 is padding
and contributes nothing. W is minus the second derivative of the log-density in eta.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.special import gammaln

from pydta.arrays import Array
from pydta.engine.links import LINKS, Link

LARGEST_EXPONENT = 300.0


class Local(NamedTuple):
    """The family at one point. `weight` and `bend` mean something only to the family."""

    log_density: Array
    score: Array
    weight: Array
    determinant_weight: Array
    bend: Any


class Family(Protocol):
    @property
    def has_ridges(self) -> bool:
        """Whether a group's counts leave some combinations of its rows of eta undetermined."""
        return False

    @property
    def concave(self) -> bool:
        """Whether the log-density is concave in eta. If not, its mode needs a line search."""

    def start(self, y: Array, n: Array) -> Array:
        """A finite eta near the data."""

    def constant(self, y: Array, n: Array) -> Array:
        """The part of each group's log-density that is free of eta."""

    def density(self, y: Array, n: Array, eta: Array) -> tuple[Array, Array]:
        """Each group's log-density, and the score. May overwrite `eta`."""

    def log_density(self, y: Array, n: Array, eta: Array) -> Array:
        """The same without the score."""
        return self.density(y, n, eta)[0]

    def slopes(self, y: Array, n: Array, eta: Array) -> tuple[Array, Array]:
        """The score and the weight."""

    def local(self, y: Array, n: Array, eta: Array) -> Local:
        """All that the integral and its gradient need at the mode."""

    def steering(self, y: Array, n: Array, eta: Array) -> Local:
        """The same where no gradient is wanted, so that `weight` need only lead to the mode."""
        return self.local(y, n, eta)

    def expected_weight(self, n: Array, eta: Array) -> Array:
        """The weight's mean over counts drawn at eta."""

    def weigh(self, n: Array, weight: Array, x: Array) -> Array:
        """W x, for x shaped (..., rows, N)."""

    def trace_slope(self, n: Array, local: Local, left: Array, right: Array) -> Array:
        """The derivative in eta of trace(left W rightᵀ), with leftᵀ right symmetric."""

    def draw(self, n: Array, eta: Array, rng: np.random.Generator) -> Array:
        """New counts, for `n` and `eta` shaped (rows, data sets)."""


@dataclass(frozen=True)
class Binomial(Family):
    """`expected` puts Fisher's weights in Laplace's determinant, as lme4 does.

    For the logit link they equal the observed weights.
    """

    link: Link
    expected: bool = False
    concave = True

    def start(self, y: Array, n: Array) -> Array:
        return self.link.forward((y + 0.5) / (n + 1))

    def constant(self, y: Array, n: Array) -> Array:
        return (gammaln(n + 1) - gammaln(y + 1) - gammaln(n - y + 1)).sum(axis=0)

    def density(self, y: Array, n: Array, eta: Array) -> tuple[Array, Array]:
        a, b, *_ = self.link.hazards(eta)
        return self.log_density(y, n, eta), y * a - (n - y) * b

    def slopes(self, y: Array, n: Array, eta: Array) -> tuple[Array, Array]:
        a, b, da, db, *_ = self.link.hazards(eta)
        return y * a - (n - y) * b, (n - y) * db - y * da

    def local(self, y: Array, n: Array, eta: Array) -> Local:
        a, b, da, db, dda, ddb = self.link.hazards(eta)
        weight = (n - y) * db - y * da
        determinant = (
            (n * a * b, n * (da * b + a * db))
            if self.expected
            else (weight, (n - y) * ddb - y * dda)
        )
        return Local(self.log_density(y, n, eta), y * a - (n - y) * b, weight, *determinant)

    def weigh(self, n: Array, weight: Array, x: Array) -> Array:
        return weight * x

    def trace_slope(self, n: Array, local: Local, left: Array, right: Array) -> Array:
        return local.bend * np.einsum("qmn,qmn->mn", left, right)

    def expected_weight(self, n: Array, eta: Array) -> Array:
        return self.slopes(n * self.link.inverse(eta), n, eta)[1]

    def draw(self, n: Array, eta: Array, rng: np.random.Generator) -> Array:
        return rng.binomial(n.astype(np.int64), self.link.inverse(eta)).astype(float)

    def log_density(self, y: Array, n: Array, eta: Array) -> Array:
        log_p, log_q = self.link.logs(eta)
        return (y * log_p + (n - y) * log_q).sum(axis=0)


class _Logistic(Binomial):
    """The logit link in one exponential, since nearly all time is spent here."""

    def density(self, y: Array, n: Array, eta: Array) -> tuple[Array, Array]:
        total = _one_plus_odds(eta)
        score = n / total
        score += y - n
        return _logistic_log_density(y, n, eta, total), score

    def log_density(self, y: Array, n: Array, eta: Array) -> Array:
        return _logistic_log_density(y, n, eta, _one_plus_odds(eta))

    def slopes(self, y: Array, n: Array, eta: Array) -> tuple[Array, Array]:
        odds = np.exp(np.minimum(eta, LARGEST_EXPONENT))
        total = odds + 1
        mean = n * odds
        mean /= total
        return y - mean, mean / total

    def local(self, y: Array, n: Array, eta: Array) -> Local:
        eta = np.minimum(eta, LARGEST_EXPONENT)
        odds = np.exp(eta)
        total = odds + 1
        p = odds / total
        mean = n * p
        weight = mean / total
        log_density = (y * eta - n * np.log(total)).sum(axis=0)
        return Local(log_density, y - mean, weight, weight, weight * (1 - 2 * p))


def _one_plus_odds(eta: Array) -> Array:
    np.minimum(eta, LARGEST_EXPONENT, out=eta)
    total = np.exp(eta)
    total += 1
    return total


def _logistic_log_density(y: Array, n: Array, eta: Array, total: Array) -> Array:
    """Overwrites `eta` and `total`."""
    np.log(total, out=total)
    total *= n
    eta *= y
    eta -= total
    return eta.sum(axis=0)


class Gaussian(Family):
    """Responses `y` with known precisions `n`. Laplace's approximation is then exact."""

    concave = True

    def start(self, y: Array, n: Array) -> Array:
        return y.copy()

    def constant(self, y: Array, n: Array) -> Array:
        return 0.5 * np.log(np.where(n > 0, n / (2 * np.pi), 1)).sum(axis=0)

    def density(self, y: Array, n: Array, eta: Array) -> tuple[Array, Array]:
        return -0.5 * (n * (y - eta) ** 2).sum(axis=0), n * (y - eta)

    def slopes(self, y: Array, n: Array, eta: Array) -> tuple[Array, Array]:
        return n * (y - eta), n

    def local(self, y: Array, n: Array, eta: Array) -> Local:
        return Local(*self.density(y, n, eta), n, n, np.zeros_like(eta))

    def weigh(self, n: Array, weight: Array, x: Array) -> Array:
        return weight * x

    def trace_slope(self, n: Array, local: Local, left: Array, right: Array) -> Array:
        return local.bend

    def expected_weight(self, n: Array, eta: Array) -> Array:
        return n

    def draw(self, n: Array, eta: Array, rng: np.random.Generator) -> Array:
        return eta + rng.standard_normal(eta.shape) / np.sqrt(np.where(n > 0, n, 1))


def binomial(link: str, expected: bool = False) -> Binomial:
    return _Logistic(LINKS[link]) if link == "logit" else Binomial(LINKS[link], expected)
