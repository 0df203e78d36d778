"""The methods that put an interval or a test on any function of a model's parameters."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, expit, fdtrc, ndtr, stdtr

from pydta.arrays import Array
from pydta.measures import region
from pydta.measures.estimate import UNDEFINED, Estimate, critical_value
from pydta.measures.quantities import (
    STEP,
    Back,
    Inference,
    Locate,
    Measure,
    Quantity,
    Spread,
    Variation,
    gradients,
)


class _FromCovariance:
    """What the methods that do not profile the likelihood have in common."""

    @np.errstate(all="ignore")
    def variations(self: Inference, measures: Sequence[Variation]) -> list[Estimate]:
        """On the log scale. An estimate of zero gets its upper limit from `sample`."""
        found = []
        for variance, back, scale, _ in measures:
            quantity = partial(_ratio, variance, scale) if scale else variance
            if quantity(self.params[None])[0] != 0:
                found.append(self.estimate(partial(_log, quantity), partial(_of_exp, back)))
            elif upper := np.nanquantile(np.r_[0, quantity(self.sample())], self.level):
                found.append(Estimate(0.0, np.nan, 0.0, float(back(upper))))
            else:  # The covariance is treated as known, so nothing bounds it.
                found.append(Estimate(0.0, np.nan, np.nan, np.nan))
        return found

    def predictions(self: Inference, spreads: Sequence[Spread], studies: int) -> list[Estimate]:
        """From Student's t on k - 2 degrees of freedom, or from the posterior."""
        found, at, tail = [], self.params[None], (1 - self.level) / 2
        for mean, variance, back in spreads:
            if self.is_posterior:
                draws, rng = self.sample(), np.random.default_rng(0)
                new = rng.normal(mean(draws), np.sqrt(variance(draws)), (20, len(draws)))
                ends = np.quantile(new, [0.5, tail, 1 - tail])
            else:
                centre, (slope,) = gradients(mean, at)
                sd = np.sqrt(variance(at) + slope @ self.cov @ slope)
                ends = centre + critical_value(self.level, studies - 2) * sd * np.array([0, -1, 1])
            estimate, lower, upper = back(ends).tolist()
            found.append(Estimate(estimate, np.nan, lower, upper))
        return found

    def region(
        self: Inference, locate: Locate, new_study: bool, level: float, studies: int, points: int
    ) -> Array:
        """The ellipse that metandi draws."""
        centre, spread = region.centre_and_spread(locate, self.params, self.cov, new_study)
        return region.ellipse(centre, spread, region.radius(level, studies), points)

    def admits_zero(self, variance: Quantity) -> bool:
        """Never, since its limits are formed on the log scale."""
        return False


@dataclass(frozen=True, eq=False)
class Wald(_FromCovariance):
    """The delta method, with normal quantiles or Student's on `df` degrees of freedom.

    `all_params` and `all_cov` have one entry a data set, so that a simulation runs the same code.
    """

    all_params: Array
    all_cov: Array
    level: float
    df: float | None = None
    is_posterior = False

    @staticmethod
    def of(params: ArrayLike, cov: ArrayLike, level: float, df: float | None = None) -> "Wald":
        """For one data set."""
        return Wald(np.array([params]), np.array([cov]), level, df)

    @property
    def params(self) -> Array:
        return self.all_params[0]

    @property
    def cov(self) -> Array:
        return self.all_cov[0]

    @np.errstate(all="ignore")
    def table(self, measures: Sequence[Measure]) -> Array:
        """The estimate, standard error and limits, shaped (measures, data sets, 4)."""
        value, se = np.swapaxes([self._linearised(each.quantity) for each in measures], 0, 1)
        limits = self._limits(measures, value, se)
        table = np.empty((*value.shape, 4))
        for row, (_, back, *_), centre, error, ends in zip(
            table, measures, value, se, limits, strict=True
        ):
            row[:, 0], row[:, 1], row[:, 2:] = (
                back(centre),
                _slope(back, centre) * error,
                back(ends),
            )
            row[:, 2:] = np.where(row[:, 2:3] > row[:, 3:], row[:, :1:-1], row[:, 2:])
        table[~np.isfinite(value), 1:] = np.nan
        return table

    def estimates(self, measures: Sequence[Measure]) -> list[Estimate]:
        return [Estimate(*row) for row in self.table(measures)[:, 0].tolist()] if measures else []

    def estimate(self, quantity: Quantity, back: Back = np.asarray) -> Estimate:
        return self.estimates([Measure(quantity, back)])[0]

    def p_values(self, quantity: Quantity, shown: Quantity | None = None) -> Array:
        value, se = self._linearised(quantity)
        score = -np.abs(value) / np.where(se > 1e-9 * np.abs(value) + 1e-12, se, np.nan)
        return 2 * (ndtr(score) if self.df is None else stdtr(self.df, score))

    def p_value(self, quantity: Quantity, shown: Quantity | None = None) -> float:
        return float(self.p_values(quantity, shown)[0])

    def joint_p_value(self, constraints: Array, outcomes: int) -> float:
        statistic, count = wald_statistic(constraints, self.params, self.cov), len(constraints)
        if self.df is None:
            return float(chdtrc(count, statistic))
        return float(fdtrc(count, self.df, statistic / count))

    def sample(self) -> Array:
        values, axes = np.linalg.eigh(self.cov)
        root = axes * np.sqrt(np.maximum(values, 0)) @ axes.T
        return self.params + np.random.default_rng(0).standard_normal((20_000, len(root))) @ root

    @np.errstate(all="ignore")
    def _linearised(self, quantity: Quantity) -> tuple[Array, Array]:
        value, slope = gradients(quantity, self.all_params)
        variance = (slope[:, None] @ self.all_cov @ slope[..., None]).ravel()
        return value, np.sqrt(np.maximum(variance, 0))

    def _limits(self, measures: Sequence[Measure], value: Array, se: Array) -> Array:
        half = critical_value(self.level, self.df) * se
        return np.stack([value - half, value + half], axis=-1)


@dataclass(frozen=True, eq=False)
class Draws(_FromCovariance):
    """Percentiles over bootstrap or posterior draws.

    The estimate is the value at `params`, or for a posterior the median of the draws.
    `unbounded` holds, for a draw whose maximum lies at infinity, the direction in which it does.
    """

    params: Array
    draws: Array
    level: float
    is_posterior: bool = False
    unbounded: Array | None = None

    @property
    def cov(self) -> Array:
        return np.atleast_2d(np.cov(self.draws, rowvar=False))

    def estimates(self, measures: Sequence[Measure]) -> list[Estimate]:
        return [self.estimate(each.quantity, each.back) for each in measures]

    @np.errstate(all="ignore")
    def estimate(self, quantity: Quantity, back: Back = np.asarray) -> Estimate:
        centre, values = quantity(self.params[None]), quantity(self.draws)
        if self.unbounded is not None:
            further = quantity(self.draws + self.unbounded)
            values = np.where(np.abs(further - values) > 1e-3, (further - values) * np.inf, values)
        point, values = back(centre)[0], back(values)
        values = values[~np.isnan(values)]
        if np.isnan(point) or not len(values):
            return UNDEFINED
        tail = (1 - self.level) / 2
        lower, middle, upper = np.quantile(values, [tail, 0.5, 1 - tail], method="inverted_cdf")
        point = middle if self.is_posterior else point
        return Estimate(float(point), float(values.std(ddof=1)), float(lower), float(upper))

    def p_value(self, quantity: Quantity, shown: Quantity | None = None) -> float:
        """Wald's test with the bootstrap's standard error. A posterior has none."""
        if self.is_posterior:
            return np.nan
        return Wald.of(self.params, self.cov, self.level).p_value(quantity)

    def joint_p_value(self, constraints: Array, outcomes: int) -> float:
        if self.is_posterior:
            return np.nan
        return Wald.of(self.params, self.cov, self.level).joint_p_value(constraints, outcomes)

    def sample(self) -> Array:
        return self.draws

    def with_new_study(self, effects: int) -> "Draws":
        """Each draw several times, followed by a new study's standardised effects."""
        draws = self.draws.repeat(8, axis=0)
        normal = np.random.default_rng(0).standard_normal((len(draws), effects))
        params = np.r_[self.params, np.zeros(effects)]
        return Draws(params, np.hstack([draws, normal]), self.level, self.is_posterior)


def wald_statistic(constraints: Array, params: Array, cov: Array) -> float:
    gap, spread = constraints @ params, constraints @ cov @ constraints.T
    return float(gap @ np.linalg.pinv(spread) @ gap) if np.isfinite(spread).all() else np.nan


def _ratio(above: Quantity, below: Quantity, params: Array) -> Array:
    return above(params) / below(params)


def _log(quantity: Quantity, params: Array) -> Array:
    return np.log(quantity(params))


def _of_exp(back: Back, value: Array) -> Array:
    return back(np.exp(value))


def _slope(back: Back, value: Array) -> Array:
    # Near 1, differences of probabilities lose their digits.
    if back is expit:
        return expit(value) * expit(-value)
    return np.abs(back(value + STEP) - back(value - STEP)) / (2 * STEP)
