"""Maximum likelihood: search for the local maxima, then follow them through ever finer rules."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pydta.arrays import Array
from pydta.engine.integration import GRID, SAMPLING, Integration
from pydta.engine.likelihood import MixedLikelihood
from pydta.engine.optimise import Optima, central_hessian, evaluate, maximise, with_hessian
from pydta.engine.predictors import Linear

_LEAST_INFORMATION = 1e-7
_FLAT_CURVATURE = 0.01
_NEARLY_SINGULAR = 0.03
_SMALL_SD = 0.15
_REPEATED_SAMPLES = 7
_SAME_MAXIMUM = 0.003  # In standard errors. Two rules that agree so well have the same curvature.


class Settled(NamedTuple):
    """No finer rule is tried once the log-likelihood and the parameters move by less than this."""

    value: float = 5e-5
    params: float = 1e-4


SETTLED = Settled()


class Found(NamedTuple):
    """What a search returns: how many different maxima it met, and how many rules it used up."""

    optima: Optima
    maxima: Array
    rules_used: int


Search = Callable[[Any, Sequence[Integration]], Found]


class Solution(NamedTuple):
    """One entry a data set. `maxima` counts the different local maxima that the search met.

    `error` is how far the log-likelihood moved at the last rule, or its standard error under
    sampling. It is NaN where there was one rule only. `met` is what the search returned, which a
    saved fit does not keep.
    """

    params: Array
    value: Array
    hessian: Array
    converged: Array
    iterations: Array
    boundary: Array
    integration: Sequence[Integration]
    error: Array
    maxima: Array
    met: Optima | None = None


def solve(
    likelihood: Any, rules: Sequence[Integration], search: Search, until: Settled = SETTLED
) -> Solution:
    """Fit every data set of a `MixedLikelihood` or a `NormalLikelihood`."""
    found, maxima, used = search(likelihood, rules)
    count, structure = likelihood.datasets, likelihood.structure
    if used == len(rules):
        best, reached = found.best(), np.full(count, used - 1)
        error = np.full(count, np.nan if structure.size else 0.0)
    else:
        best, reached, error = _refine(likelihood, found, rules[used:], until)
        reached += used
    for index in np.unique(reached).tolist():
        same = reached == index
        final = _finish(likelihood, rules[: index + 1], best if same.all() else best.take(same))
        best = final if same.all() else Optima.join([best.take(~same), final]).best()
    theta, boundary = structure.snap(best.params[:, likelihood.fixed :])
    return Solution(
        params=np.hstack([best.params[:, : likelihood.fixed], theta]),
        value=best.value,
        hessian=best.hessian,
        converged=best.converged,
        iterations=best.iterations,
        boundary=boundary,
        integration=[rules[index] for index in reached.tolist()],
        error=error,
        maxima=maxima,
        met=found if count == 1 else None,
    )


def covariance_of(hessian: Array, fixed: int) -> Array:
    """The inverse information, whose first `fixed` parameters are means.

    A direction with no information is held still if it moves only the between-study covariance,
    as on a boundary. If it moves a mean, that mean is unknown, and gets a huge variance.
    """
    information, axes = np.linalg.eigh(-hessian)
    informed = information > _LEAST_INFORMATION
    moves_mean = (axes[..., :fixed, :] ** 2).sum(axis=-2) > 1e-4
    variance = (informed | moves_mean) / np.maximum(information, _LEAST_INFORMATION)
    return (axes * variance[..., None, :]) @ axes.swapaxes(-1, -2)


def with_positive_root(objective: MixedLikelihood, found: Optima) -> Optima:
    """Grids and profile searches turn with the root of Sigma, so one root is always taken."""
    structure, fixed = objective.structure, objective.fixed
    theta = structure.parameters(structure.covariance(found.params[:, fixed:]))
    other = np.abs(theta - found.params[:, fixed:]).max(axis=1) > 1e-3
    if not other.any():
        return found
    turned = found._replace(params=np.hstack([found.params[:, :fixed], theta])).take(other)
    return Optima.join([found.take(~other), continued(objective, turned, None)]).distinct(np.inf)


@np.errstate(all="ignore")
def _refine(
    likelihood: MixedLikelihood, found: Optima, rules: Sequence[Integration], until: Settled
) -> tuple[Optima, Array, Array]:
    """Each data set's best maximum, the index of the rule at which it settled, and the error."""
    q, count = likelihood.structure.dimensions, likelihood.datasets
    reached, error = np.zeros(count, dtype=int), np.full(count, np.nan)
    allowed = until.value * max(1.0, likelihood.layout.group_count / 50)
    settled = []
    for index, rule in enumerate(rules):
        objective, last = likelihood.using(rule.rule(q)), index == len(rules) - 1
        if last and index and rule.method in (GRID, SAMPLING):
            # The finest of these rules is too costly for a Hessian, so the one before supplies it.
            coarser = likelihood.using(rules[index - 1].rule(q))
            found = _with_hessian(coarser, found.best())
            moved = _with_hessian(coarser, continued(objective, found, found.hessian, 1e-9))
            reached[moved.datasets] = index
            error[moved.datasets] = np.abs(moved.value - found.value)
            if rule.method == SAMPLING:
                moved, error[moved.datasets] = _resampled(likelihood, rule, moved)
            settled.append(moved)
            break
        # A run with a borrowed Hessian is always followed by an exact one, so it may end sooner.
        moved = continued(objective, found, found.hessian, 1e-6)
        change, shift = np.zeros((2, count))
        np.maximum.at(change, moved.datasets, np.abs(moved.value - found.value))
        np.maximum.at(shift, moved.datasets, np.abs(moved.params - found.params).max(axis=1))
        reached[moved.datasets] = index
        if index:
            error[moved.datasets] = change[moved.datasets]
        still = (change < allowed) & (shift < until.params) & (index > 0)
        done = still[moved.datasets] | last
        if done.any():
            # The exact Hessian gives the standard errors, and shows a boundary that should be left.
            ended = moved.take(done)
            settled.append(
                continued(_under_last(likelihood, rules[: index + 1], ended), ended, None)
            )
        if done.all():
            break
        reach = 0.5 + 3 * float(np.nan_to_num(change, posinf=1e9).max())
        found = moved.take(~done)
        found = found.best() if rule.method == SAMPLING else found.distinct(within=reach)
    return Optima.join(settled).best(), reached, error


@np.errstate(all="ignore")
def _under_last(
    likelihood: MixedLikelihood, rules: Sequence[Integration], at: Optima
) -> MixedLikelihood:
    """In three dimensions or more, with Hessians by the coarsest rule that agrees with the last."""
    q = likelihood.structure.dimensions
    last = rules[-1].rule(q)
    for rule in rules[:-1] if q > 2 else ():
        coarse = likelihood.using(rule.rule(q))
        gradient = evaluate(coarse, at.params, at.datasets, at.guess.T).gradient
        bend, axes = np.linalg.eigh(at.hessian)
        squares = (gradient[:, None] @ axes)[:, 0] ** 2 / np.maximum(np.abs(bend), 1)
        if squares.sum(axis=1).max() < _SAME_MAXIMUM**2:
            return likelihood.using(last, coarse)
    return likelihood.using(last)


def _resampled(
    likelihood: MixedLikelihood, rule: Integration, best: Optima
) -> tuple[Optima, Array]:
    """The standard error of a sampled maximum. If other samples disagree, it is not converged."""
    q = likelihood.structure.dimensions
    others = (rule._replace(seed=rule.seed + 1 + i).rule(q) for i in range(_REPEATED_SAMPLES))
    values = [likelihood.using(o)(best.params, best.datasets, best.guess.T).value for o in others]
    believable = best.value - np.median(values, axis=0) < 1
    error = np.std([best.value, *values], axis=0, ddof=1)
    return best._replace(converged=best.converged & believable), error


def _finish(likelihood: Any, rules: Sequence[Integration], best: Optima) -> Optima:
    structure, rule = likelihood.structure, rules[-1]
    if not structure.size or rule.method == SAMPLING:
        return best
    objective = likelihood.using(rule.rule(structure.dimensions))
    cheap = rule.nodes == 1 or structure.dimensions <= 2
    if structure.dimensions <= 2:
        best = with_positive_root(objective, best).best()
    best = _onto_boundary(likelihood, rules, best)
    if not cheap or likelihood.datasets > 1 or not np.isfinite(best.value[0]):
        return best
    # The curvature changes fast beside a small variance, and along the ridge of a scaled predictor.
    sd = np.linalg.svd(structure.factor(best.params[0, likelihood.fixed :]), compute_uv=False)
    if ((sd > 1e-4) & (sd < _SMALL_SD)).any():
        closer = maximise(objective, best.params, best.datasets, best.guess.T, tolerance=1e-14)
        best = best._replace(params=closer.params)
    elif isinstance(likelihood.predictor, Linear):
        return best
    return best._replace(hessian=central_hessian(objective, best.params[0], best.guess[0])[None])


@np.errstate(all="ignore")
def _onto_boundary(
    likelihood: MixedLikelihood, rules: Sequence[Integration], best: Optima
) -> Optima:
    """Move to the boundary those runs that slowly approach it, where it is as high.

    Small counts can make the slope in a variance exactly zero at zero. A run then stops short,
    and its standard errors would depend on where.
    """
    structure, fixed = likelihood.structure, likelihood.fixed
    flat = np.flatnonzero(np.linalg.eigvalsh(best.hessian)[:, -1] > -_FLAT_CURVATURE)
    if not len(flat):
        return best
    theta = structure.snap(best.params[flat, fixed:], _NEARLY_SINGULAR)[0]
    params = np.hstack([best.params[flat, :fixed], theta])
    moved = np.abs(params - best.params[flat]).max(axis=1) > 1e-6
    if not moved.any():
        return best
    flat, params = flat[moved], params[moved]
    objective = _under_last(likelihood, rules, best.take(flat))
    point, hessian = with_hessian(objective, params, best.datasets[flat], best.guess[flat].T)
    level = point.value > best.value[flat] - 1e-8
    best = best._replace(params=best.params.copy(), hessian=best.hessian.copy())
    best.params[flat[level]], best.hessian[flat[level]] = params[level], hessian[level]
    return best


def continued(
    objective: MixedLikelihood, found: Optima, hessian: Array | None, tolerance: float = 1e-9
) -> Optima:
    moved = maximise(
        objective, found.params, found.datasets, found.guess.T, hessian, 1.0, tolerance
    )
    return moved._replace(iterations=moved.iterations + found.iterations)


def _with_hessian(objective: MixedLikelihood, found: Optima) -> Optima:
    hessian = with_hessian(objective, found.params, found.datasets, found.guess.T)[1]
    return found._replace(hessian=hessian)
