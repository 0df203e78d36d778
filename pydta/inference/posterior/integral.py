"""How finely the random effects are integrated out for a posterior.

An error here is a standard deviation of the error in the log-likelihood, over draws that are a
little wider than the posterior. To first order, it bounds the bias of any posterior mean in
posterior standard deviations.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from pydta.arrays import Array
from pydta.engine.integration import TURNED, Integration
from pydta.engine.ridges import FEWEST_POINTS, POINTS_STEP
from pydta.errors import FitError
from pydta.inference.posterior.target import Target, rules_of

_CHEAP_POINTS = 150
_CHECKED_DRAWS, _CHECKED_COSTLY_DRAWS = 100, 30
_LEAST_FITTED_DRAWS = 200
# What a quadratic leaves moves no mean or variance to first order, only the finer shape.
_RESIDUAL_ALLOWANCE = 2.5
_DRAWS_A_TERM = 4
_MOST_FULLY_CROSSED = 10
_TURNED_POINTS = 256
_RIDGE_STEPS = (1, 3, 6, 10)
# Standard deviations of a sampled log-likelihood.
_ENOUGH_NOISE, _MOST_NOISE_A_GROUP = 0.7, 0.12


class NoisyIntegralError(FitError):
    """Groups are so large that their integrands are too narrow to sample."""


def tolerance(draws: int) -> float:
    """Below the Monte Carlo error of a 95% limit from so many draws."""
    return 2 / float(np.sqrt(max(draws, 400)))


def refined(
    target: Target, positions: Array, weights: Array, allowed: float
) -> tuple[Target, float]:
    """With the cheapest integration whose error is `allowed`, and that error.

    A rule is judged against the one two steps finer. If the rule that passes is costly, a coarser
    one serves where a quadratic in the position makes up the difference between them.
    """
    model, draws = target.prior.model, _widened(positions, weights)
    rules, dimensions = rules_of(model), model.structure.dimensions

    @cache
    def values(index: int, count: int) -> Array:
        return replace(target, integration=rules[index]).log_density(draws[:count])

    count = _CHECKED_DRAWS if dimensions <= 2 else _CHECKED_COSTLY_DRAWS
    for index in range(max(len(rules) - 1, 1)):
        finer = min(index + 2, len(rules) - 1)
        if (error := _spread(values(index, count), values(finer, count))) <= allowed:
            break
    else:
        index = finer
    rule = rules[index]
    if rule.nodes**dimensions > _CHEAP_POINTS or rule.nodes > _CHEAP_POINTS:
        blank = Quadratic(draws.mean(axis=0), draws.std(axis=0), target.prior.shaping)
        count = max(_DRAWS_A_TERM * blank.terms(draws[:1]).size, _LEAST_FITTED_DRAWS)
        for coarse in range(index):
            with np.errstate(invalid="ignore"):
                gap = values(index, count) - values(coarse, count)
            correction, left = blank.fitted(draws[:count], gap)
            if left <= _RESIDUAL_ALLOWANCE * allowed:
                corrected = replace(target, integration=rules[coarse], correction=correction)
                return corrected, error
    return replace(target, integration=rule), error


def regressed(
    target: Target, positions: Array, weights: Array, allowed: float
) -> tuple[Target, float]:
    """For a costly model: its cheap rule corrected to sampled integrals, and the error of that.

    What the quadratic leaves is noise in its coefficients, and that is all that moves a mean.
    """
    if len(rules_of(target.prior.model)) == 1:
        return target, 0.0
    draws = _widened(positions, weights)
    blank = Quadratic(draws.mean(axis=0), draws.std(axis=0), target.prior.shaping)
    draws = draws[: max(_DRAWS_A_TERM * blank.terms(draws[:1]).size, int(0.3 / allowed**2))]
    fine = replace(target, integration=Integration(TURNED, _TURNED_POINTS))
    with np.errstate(invalid="ignore"):
        gap = fine.log_density(draws) - target.log_density(draws)
    # A sampled integral is now and then far out, which would bend the quadratic in the tails.
    low, high = np.quantile(gap[np.isfinite(gap)], [0.005, 0.995])
    gap = np.where(np.isfinite(gap), gap.clip(low, high), np.nan)
    correction, left = replace(blank, bounds=(low, high)).fitted(draws, gap)
    if not np.isfinite(left):
        return refined(target, positions, weights, allowed)
    return replace(target, correction=correction), left / float(np.sqrt(len(draws)))


def sampled(target: Target, draws: Array) -> Target:
    """With sampled integrals, for a model whose integrand no rule about one mode can follow.

    Importance sampling with an unbiased estimate of the likelihood is exact (Tran and others
    2013). Noise in the estimate only costs effective draws, so the points are enough to bound it.
    """
    for steps in _RIDGE_STEPS:
        found = replace(target, ridge_points=FEWEST_POINTS + steps * POINTS_STEP)
        # In another order, each draw meets other random numbers.
        with np.errstate(invalid="ignore"):
            gaps = np.abs(found.log_density(draws) - found.log_density(draws[::-1])[::-1])
        # The median of these is about the standard deviation of one estimate.
        if (noise := np.median(np.nan_to_num(gaps, nan=np.inf))) <= _ENOUGH_NOISE:
            break
    # Many groups add up to much noise too, but theirs has no long tail.
    if noise > max(
        _ENOUGH_NOISE, _MOST_NOISE_A_GROUP * np.sqrt(target.prior.model.group.max() + 1)
    ):
        raise NoisyIntegralError("The sampled integrals are too noisy to give a posterior.")
    return found


def _widened(positions: Array, weights: Array) -> Array:
    """Half of the draws, without replacement, by chances that rise as the root of the weight."""
    keys = np.sqrt(weights) / np.random.default_rng(0).exponential(size=len(weights))
    return positions[np.argsort(-keys)[: len(weights) // 2]]


@dataclass(frozen=True, eq=False)
class Quadratic:
    """In standardised positions, and level beyond the range that draws can have shown."""

    centre: Array
    unit: Array
    deviations: int
    coefficients: Array | None = None
    bounds: tuple[float, float] = (-np.inf, np.inf)

    def __call__(self, positions: Array) -> Array:
        return (self.terms(positions) @ self.coefficients).clip(*self.bounds)

    def terms(self, positions: Array) -> Array:
        """With many parameters, only the standard deviations are multiplied by each other."""
        x = 6 * np.tanh((positions - self.centre) / self.unit / 6)
        first, second = np.triu_indices(size := x.shape[1])
        kept = (first == second) | (second < self.deviations) | (size <= _MOST_FULLY_CROSSED)
        return np.column_stack([np.ones(len(x)), x, x[:, first[kept]] * x[:, second[kept]]])

    def fitted(self, positions: Array, values: Array) -> tuple["Quadratic", float]:
        """By least squares, with the error of predicting each value from the others."""
        known = np.isfinite(values)
        terms, values = self.terms(positions[known]), values[known]
        if len(terms) < 2 * terms.shape[1]:
            return self, np.inf
        inverse = np.linalg.pinv(terms)
        residuals = (values - terms @ inverse @ values) / (1 - (terms * inverse.T).sum(axis=1))
        return replace(self, coefficients=inverse @ values), float(residuals.std())


def _spread(first: Array, second: Array) -> float:
    known = np.isfinite(first) & np.isfinite(second)
    return float(np.std(first[known] - second[known]))
