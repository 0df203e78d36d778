"""Where to start a mixed model's search. Each strategy is a `Search` for `solve`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from pydta.arrays import Array
from pydta.engine.families import Binomial
from pydta.engine.integration import LAPLACE, Integration
from pydta.engine.likelihood import MixedLikelihood
from pydta.engine.nested import NestedLikelihood
from pydta.engine.normal import NormalLikelihood
from pydta.engine.optimise import Optima, maximise, with_hessian
from pydta.engine.predictors import Linear, Scaled
from pydta.engine.search import FEW_GROUPS, may_have_second_maximum, search
from pydta.engine.solve import Found, continued, with_positive_root

_WIDE_ROOT = 2.0  # With so much spread, the counts are mostly all or nothing.
_FAR_COEFFICIENT = 5.0
_COMPETING_GAP = 12.0
_MANY_ROWS = 30_000


@dataclass(frozen=True, eq=False)
class BoundarySearch:
    """Under Laplace's approximation, inside the covariance matrices and along their boundary.

    `starts`, (runs, P), are for a single data set. They add to the search, or replace it if
    `thorough` is off.
    """

    starts: Array | None = None
    thorough: bool = True

    def __call__(self, likelihood: MixedLikelihood, rules: Sequence[Integration]) -> Found:
        start, guess = likelihood.start()
        runs = []
        if self.thorough:
            doubts = partial(_may_have_another, likelihood)
            sparse, narrow = _too_sparse(likelihood), _mostly_mixed(likelihood)
            runs.append(search(likelihood, start, guess, sparse, doubts, narrow))
        if self.starts is not None:
            runs.append(_from_given(likelihood, self.starts, guess))
        found = Optima.join(runs).distinct(within=np.inf)
        maxima = np.bincount(found.datasets)
        if rules[0] == LAPLACE:
            return Found(found, maxima, 1)
        # Where Laplace runs to a wide distribution it is also poor, so begin afresh as well.
        roots = np.abs(found.params[:, likelihood.fixed :])
        wide = np.unique(found.datasets[roots.max(axis=1) > _WIDE_ROOT])
        if len(wide) and self.thorough:
            rule = rules[min(1, len(rules) - 1)].rule(likelihood.structure.dimensions)
            again = maximise(likelihood.using(rule), start[wide], wide, guess[:, wide])
            found = Optima.join([found, again])
        return Found(with_positive_root(likelihood, found), maxima, 0)


def _from_given(likelihood: MixedLikelihood, starts: Array, guess: Array) -> Optima:
    """With very many rows, secant steps from one Hessian go most of the way."""
    first = np.zeros(len(starts), dtype=int)
    if likelihood.cells < _MANY_ROWS:
        return maximise(likelihood, starts, first, guess[:, first])
    point, hessian = with_hessian(likelihood, starts[:1], first[:1], guess)
    near = maximise(likelihood, starts, first, point.guess[:, first], hessian[first], 1.0, 1e-4)
    return continued(likelihood, near.distinct(np.inf, 1e-2), None)


@dataclass(frozen=True, eq=False)
class NearbySearch:
    """For data drawn from a fit: the maximum nearest to that fit's `params`, with its `hessian`.

    With `by_laplace`, Laplace's approximation takes the runs most of the way, at far less cost.
    With `estimates_only` as well, they end under the first rule, and their Hessians are rough.
    """

    params: Array
    hessian: Array
    by_laplace: bool = False
    estimates_only: bool = False

    def __call__(self, likelihood: MixedLikelihood, rules: Sequence[Integration]) -> Found:
        structure, count = likelihood.structure, likelihood.datasets
        # At a variance of zero the gradient vanishes, so start beside it.
        sigma = structure.covariance(self.params[likelihood.fixed :])
        theta = structure.parameters(sigma + 0.02 * np.eye(len(sigma)))
        start = np.tile(np.concatenate([self.params[: likelihood.fixed], theta]), (count, 1))
        runs = Optima(
            datasets=np.arange(count),
            params=start,
            value=np.zeros(count),
            hessian=np.tile(self.hessian, (count, 1, 1)),
            guess=likelihood.first_modes().T,
            converged=np.zeros(count, dtype=bool),
            iterations=np.zeros(count, dtype=int),
        )
        one_each = np.ones(count, dtype=int)
        # Few groups give a scaled predictor several maxima, and Laplace may lead to a lower one.
        few = likelihood.layout.group_count < FEW_GROUPS
        if not self.by_laplace or (few and isinstance(likelihood.predictor, Scaled)):
            return Found(runs, one_each, 0)
        near = maximise(likelihood, start, runs.datasets, runs.guess.T, tolerance=1e-4)
        # A run that Laplace's approximation leads far astray begins afresh.
        reach = np.repeat([_FAR_COEFFICIENT, _WIDE_ROOT], [likelihood.fixed, structure.size])
        sound = np.isfinite(near.value) & (np.abs(near.params - start) < reach).all(axis=1)
        near, astray = near.take(sound), runs.take(~sound)
        if not self.estimates_only:
            return Found(Optima.join([near, astray]).best(), one_each, 0)
        objective = likelihood.using(rules[0].rule(structure.dimensions))
        ends = []
        if len(near.value):
            near = continued(objective, near, near.hessian, 1e-7)
            ends.append(near.take(near.converged))
            astray = Optima.join([astray, near.take(~near.converged)])
        if len(astray.value):
            ends.append(continued(objective, astray, None))
        return Found(Optima.join(ends).best(), one_each, len(rules))


def local_maxima(likelihood: MixedLikelihood) -> Array:
    """The parameters of every maximum of one data set that comes near the highest."""
    always = np.ones(1, dtype=bool)
    found = search(likelihood, *likelihood.start(), always, lambda first: always)
    return found.distinct(_COMPETING_GAP).params


def _too_sparse(likelihood: MixedLikelihood) -> Array:
    """Data sets too sparse for the normal approximation to rule out a second maximum."""
    if isinstance(likelihood, NestedLikelihood):
        return _too_few_arms(likelihood)
    if (counts := _mixed_groups(likelihood)) is None:
        return np.ones(likelihood.datasets, dtype=bool)
    mixed, groups = counts
    return mixed < np.maximum(FEW_GROUPS, 0.5 * groups)


def _mostly_mixed(likelihood: MixedLikelihood) -> Array | None:
    """Only counts that are all or nothing make a rival maximum with a very wide distribution."""
    if isinstance(likelihood, NestedLikelihood) or likelihood.layout.rectangles[0].height > 2:
        return None
    counts = _mixed_groups(likelihood)
    return None if counts is None else counts[0] > 0.5 * counts[1]


def _mixed_groups(likelihood: MixedLikelihood) -> tuple[Array, Array] | None:
    """In an ordinary review: the groups whose counts are not all or nothing, and all groups."""
    (_, height, groups), *others = likelihood.layout.rectangles
    ordinary = isinstance(likelihood.predictor, Linear) and isinstance(likelihood.family, Binomial)
    if others or height > 8 or not ordinary or not likelihood.predictor.fixed:
        return None
    y, n = (counts.reshape(height, len(groups), -1) for counts in (likelihood.y, likelihood.n))
    return ((y > 0) & (y < n)).sum(axis=1)[:2].min(axis=0), (n > 0).sum(axis=1).max(axis=0)


def _too_few_arms(likelihood: NestedLikelihood) -> Array:
    """Only groups with several arms tell the two levels apart, and only mixed counts do much."""
    rows = likelihood.nesting.sizes * likelihood.layout.rectangles[0].height
    compared = (rows > 2).sum()
    mixed = ((likelihood.y > 0) & (likelihood.y < likelihood.n)).mean(axis=0)
    return (mixed < 0.5) | (compared < FEW_GROUPS) | (len(likelihood.structure.blocks) > 2)


def _may_have_another(likelihood: MixedLikelihood, first: Optima) -> Array:
    if isinstance(likelihood, NestedLikelihood):
        return np.zeros(len(first.value), dtype=bool)
    predictor, eta = likelihood.predictor, first.guess.T
    assert isinstance(predictor, Linear)
    y, n = likelihood.y[:, first.datasets], likelihood.n[:, first.datasets]
    score, weight = likelihood.family.slopes(y, n, eta)
    working = eta + score / np.maximum(weight, 1e-12)
    height = likelihood.layout.rectangles[0].height
    approximation = NormalLikelihood(predictor, working, weight, height, restricted=False)
    return may_have_second_maximum(
        approximation, first.params[:, predictor.fixed :], np.arange(len(first.value))
    )
