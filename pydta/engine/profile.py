"""Profile likelihoods of smooth functions of the parameters, many at a time.

A limit is the furthest value of the function at which the log-likelihood has fallen by root² / 2.
Each iteration takes a quasi-Newton step in the other parameters and a Newton step in the function
together. The root of the fall is nearly linear in the function.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pydta.arrays import Array
from pydta.engine.likelihood import JointLikelihood, MixedLikelihood
from pydta.engine.optimise import Objective, Point, evaluate, maximise
from pydta.engine.rules import Rule

# From parameters (n, P), and which of the functions each row asks for, to values and gradients.
Functions = Callable[[Array, Array], tuple[Array, Array]]
# From those rows, their distances from the estimate and the roots there, to the root sought.
Root = Callable[[Array, Array, Array], Array]
Rules = Sequence[Rule | None]
# On the link scale. A limit is infinite if its odds are a thousandfold beyond the estimate's,
# and beyond even odds too.
FARTHEST = 7.0
_FARTHEST_PARAMETER = 30.0
_MOST_ITERATIONS = 120
_PATIENCE = 30
_LEAST_CURVATURE = 0.25
_SETTLED = 1e-3  # The change in a limit from one rule to the next, in standard errors.
_SETTLED_PARAMETER = 0.5  # The same for the parameters at that limit, on the link scale.
_FEW_GROUPS = 20  # With fewer, the profile can move to another local maximum.
_VERY_FEW_GROUPS = 10  # With fewer, it can have several.
# Further starts for two correlated effects: a correlation, as a multiple of the sign of the
# estimate's, and what is added to each variance.
_FURTHER_STARTS = ((-0.9, 0.1, 0.1), (-0.5, 2.0, 2.0), (0.9, 2.0, 0.02))


class Profiled(NamedTuple):
    """Function i belongs to `datasets[i]`, whose maximum is `params[i]` with covariance `cov[i]`.

    The `likelihoods` are independent parts, whose parameters follow one another.
    """

    likelihoods: Sequence[MixedLikelihood]
    functions: Functions
    datasets: Array
    params: Array
    cov: Array

    @property
    def few_groups(self) -> bool:
        return any(
            p.structure.size and p.layout.group_count < _FEW_GROUPS for p in self.likelihoods
        )

    def objective(self, rules: Rules) -> Objective:
        parts = [part.using(rule) for part, rule in zip(self.likelihoods, rules, strict=True)]
        return JointLikelihood(parts) if parts[1:] else parts[0]

    def modes(self) -> Array:
        return np.vstack([part.first_modes() for part in self.likelihoods])[:, self.datasets]

    def starts(self, params: Array) -> Array:
        """Some for each row. No variance starts at zero, where its gradient vanishes."""
        starts, end = params[:, None].repeat(2 if self.few_groups else 1, axis=1), 0
        for part in self.likelihoods:
            structure, identity = part.structure, np.eye(part.structure.effects)
            theta = slice(end + part.fixed, end := end + part.fixed + structure.size)
            if structure.size:
                sigma = structure.covariance(starts[..., theta]) + 0.02 * identity
                sigma[:, 1:] = sigma[:, 1:] * (2 * identity - 1) + 0.5 * identity
                starts[..., theta] = structure.parameters(sigma)
        return np.concatenate([starts, *self._further(starts[:, :1])], axis=1)

    def _further(self, first: Array) -> Iterator[Array]:
        """Starts for a 2×2 covariance matrix that very few groups leave poorly determined."""
        part, identity = self.likelihoods[0], np.eye(2)
        structure = part.structure
        if (structure.effects, structure.size) != (2, 3):
            return
        if part.layout.group_count >= _VERY_FEW_GROUPS:
            return
        theta = slice(part.fixed, part.fixed + structure.size)
        sigma = structure.covariance(first[..., theta])
        for correlation, *added in _FURTHER_STARTS:
            sd = np.sqrt(np.diagonal(sigma, axis1=-2, axis2=-1) + added)
            shape = identity + (1 - identity) * np.where(sigma < 0, -correlation, correlation)
            start = first.copy()
            start[..., theta] = structure.parameters(sd[..., None] * sd[..., None, :] * shape)
            yield start


class _Search(NamedTuple):
    """One row a search. `distance` is that of the limit from the estimate, or NaN."""

    function: Array
    side: Array
    params: Array
    curvature: Array
    guess: Array
    distance: Array

    def take(self, which: Array) -> "_Search":
        return _Search(*(field[which] for field in self))


class _Targets(NamedTuple):
    """One row a function. `farthest` is for each side, and `scale` is its standard error."""

    functions: Functions
    params: Array
    datasets: Array
    root: Root
    centre: Array
    farthest: Array
    scale: Array


@np.errstate(all="ignore")
def profile_limits(
    problem: Profiled, rules: Iterable[Rules], root: Root, sought: Array
) -> tuple[Array, Array]:
    """The limits, (functions, 2), and the parameters that attain them, (functions, 2, P).

    Only those marked in `sought` are found. One may be infinite, or NaN if the search failed. Each
    is followed through the ever finer `rules` until it stops moving.
    """
    _, functions, datasets, params, cov = problem
    everyone = np.arange(len(params))
    centre, slope = (
        functions(params, everyone)[0],
        functions(problem.starts(params)[:, 0], everyone)[1],
    )
    variances, axes = np.linalg.eigh(cov)
    information = np.maximum(1 / np.where(variances > 1e-12, variances, np.inf), _LEAST_CURVATURE)
    curvature = (axes * information[:, None]) @ axes.swapaxes(1, 2)
    along = np.linalg.solve(curvature, slope[..., None])[..., 0]
    scale, unit = np.sqrt((along * slope).sum(axis=1)), np.linalg.norm(slope, axis=1)
    farthest = farthest_limits(centre, unit)
    targets = _Targets(functions, params, datasets, root, centre, farthest, scale)

    function, upper = np.nonzero(sought)
    shift = along * (root(everyone, 2 * scale, np.full(len(scale), 2.0)) / scale)[:, None]
    side = 2.0 * upper - 1
    starts = problem.starts(
        params[function] + side[:, None] * np.nan_to_num(shift[function]).clip(-5, 5)
    )
    function, side = function.repeat(starts.shape[1]), side.repeat(starts.shape[1])
    search = _Search(
        function,
        side,
        starts.reshape(len(side), -1),
        curvature[function],
        problem.modes().T[function],
        np.full(len(side), np.nan),
    )
    distances, attained = np.full(sought.shape, np.nan), params[:, None].repeat(2, axis=1)
    # In three dimensions each finer rule costs several times as much.
    dear = any(part.structure.dimensions > 2 for part in problem.likelihoods)
    settled = 20 * _SETTLED if dear else _SETTLED
    for chosen in rules:
        before, start = search.distance, search.params
        search = _run(problem.objective(chosen), targets, search)
        place = search.function, (search.side > 0).astype(int)
        distances[place] = np.nan
        np.fmax.at(distances, place, search.distance)
        # Of the starts that seek one limit, the first to reach the furthest goes on.
        leading = np.flatnonzero(search.distance == distances[place])
        leading = leading[np.unique((2 * place[0] + place[1])[leading], return_index=True)[1]]
        search, change = search.take(leading), np.abs(search.distance - before)[leading]
        # Two coarse rules can agree on a limit by chance, while they place it far apart.
        change[np.abs(search.params - start[leading]).max(axis=1) > _SETTLED_PARAMETER] = np.inf
        attained[place[0][leading], place[1][leading]] = search.params
        allowed = settled * np.minimum(scale, unit / 2)[search.function]
        search = search.take(~(change < allowed) & np.isfinite(search.distance))
        if not len(search.side):
            break
    distances[distances > farthest] = np.inf
    return centre[:, None] + distances * [-1, 1], attained


def farthest_limits(centre: Array, unit: Array) -> Array:
    """The distances below and above each estimate, (functions, 2), past which a limit is infinite.

    A steep function, such as the effect of a covariate in tiny units, is measured by its gradient.
    """
    scale = np.fmax(np.fmin(unit, unit**2 / 4), 1)
    return FARTHEST * scale[:, None] + np.maximum(np.outer(centre, [1, -1]), 0)


@dataclass(frozen=True)
class _Penalised:
    """The likelihood less a penalty. Its "data sets" are the rows of the problem."""

    objective: Objective
    problem: Profiled

    @property
    def cells(self) -> int:
        return self.objective.cells

    def __call__(self, params: Array, datasets: Array, guess: Array) -> Point:
        value, gradient, guess = self.objective(params, self.problem.datasets[datasets], guess)
        penalty, slope = self.problem.functions(params, datasets)
        return Point(value - penalty, gradient - slope, guess)


@np.errstate(all="ignore")
def profile_fall(
    problem: Profiled, starts: Array, rules: Sequence[Rules], at_least: bool = False
) -> Array:
    """The fall in log-likelihood where each function, a steep quadratic penalty, is zero.

    The search runs under the first of the `rules`, and each later one refines the best maximum.
    `at_least` asks for a lower bound, which a penalty of any steepness gives.
    """
    if at_least and problem.few_groups:
        return np.zeros(len(starts))  # A gentle penalty could stop short of another maximum.
    rows, modes = np.arange(len(starts)), problem.modes()
    starts = problem.starts(starts)
    owner = rows.repeat(starts.shape[1])
    penalised = _Penalised(problem.objective(rules[0]), problem)
    top = maximise(
        penalised, starts.reshape(len(owner), -1), owner, modes[:, owner], tolerance=1e-7
    )
    for chosen in rules[1:]:
        top, penalised = top.best(), _Penalised(problem.objective(chosen), problem)
        top = maximise(penalised, top.params, rows, top.guess.T, top.hessian, tolerance=1e-7)
    top = top.best()
    peak = evaluate(penalised.objective, problem.params, problem.datasets, modes).value
    if at_least:
        return peak - top.value
    # The penalty is not infinitely steep. What it lets the likelihood gain equals its own value.
    return np.maximum(peak - top.value + problem.functions(top.params, rows)[0], 0)


def _run(objective: Objective, targets: _Targets, search: _Search) -> _Search:
    """Take every search to its limit under one rule of integration."""
    function, side = search.function, search.side
    datasets = targets.datasets[function]
    centre, scale = targets.centre[function], targets.scale[function]
    farthest = targets.farthest[function, (side > 0).astype(int)]
    # Functions of one data set share their maximum.
    first, shared = np.unique(datasets, return_index=True, return_inverse=True)[1:]
    both = evaluate(
        objective,
        np.vstack([search.params, targets.params[function[first]]]),
        np.concatenate([datasets, datasets[first]]),
        np.vstack([search.guess, search.guess[first]]).T,
    )
    count = len(side)
    peak = both.value[count:][shared]

    def at(rows: Array, x: Array, point: Point) -> list[Array]:
        value, slope = targets.functions(x, function[rows])
        outward = side[rows] * (value - centre[rows]), side[rows, None] * slope
        return [x, point.guess.T, peak[rows] - point.value, point.gradient, *outward]

    done = _Search(*(field.copy() for field in search))
    done.distance[:] = np.nan
    rows, curvature = np.arange(len(side)), search.curvature
    start = Point(both.value[:count], both.gradient[:count], both.guess[:, :count])
    state, radius = at(rows, search.params, start), np.full(count, 2.0)
    for iteration in range(_MOST_ITERATIONS):
        x, guess, fall, gradient, here, slope = state
        solved = np.linalg.solve(curvature, np.stack([gradient, slope], axis=2))
        path = solved[..., 1] / (solved[..., 1] * slope).sum(axis=1, keepdims=True)
        steepness = -(path * gradient).sum(axis=1)
        sideways = solved[..., 0] - path * (solved[..., 0] * slope).sum(axis=1, keepdims=True)
        gain = (sideways * gradient).sum(axis=1) / 2
        reached = np.sqrt(2 * np.maximum(fall - gain, 1e-12))
        root = targets.root(function[rows], here, reached)
        miss, span = root - reached, np.maximum(here, scale[rows] / 10)
        newton = np.where(steepness > 0, miss * reached / steepness, np.sign(miss) * span)
        outward = np.clip(newton, -span / 2, span)

        met = (gain < 1e-6) & (np.abs(miss) < 3e-5)
        top = targets.params[function[rows]]
        away = np.abs(x - top).max(axis=1) > _FARTHEST_PARAMETER + 10 * np.abs(top).max(axis=1)
        unbounded = ((here > farthest[rows]) | away) & (2 * fall < root**2)
        ended = met | unbounded | ~np.isfinite(gain + outward) | (radius < 1e-9)
        if iteration >= _PATIENCE:
            # A slow search gives way once another start has found that limit further out.
            furthest = np.full(2 * len(targets.centre), np.nan)
            np.fmax.at(furthest, limit := 2 * function + (side > 0), done.distance)
            ended |= (here + outward < furthest[limit[rows]]) & (outward < here / 100)
        if ended.any():
            last = rows[ended]
            distance = np.where(unbounded, np.inf, np.where(met, here + outward, np.nan))
            done.distance[last], done.params[last] = distance[ended], x[ended]
            done.curvature[last], done.guess[last] = curvature[ended], guess[ended]
            if ended.all():
                break
            kept = (rows, curvature, radius, sideways, path, outward, steepness, miss)
            rows, curvature, radius, sideways, path, outward, steepness, miss = (
                part[~ended] for part in kept
            )
            x, guess, fall, gradient, here, slope = state = [part[~ended] for part in state]

        step = sideways + outward[:, None] * path
        length = np.abs(step).max(axis=1)
        share = np.minimum(1, radius / length)
        step *= share[:, None]
        trial = at(rows, x + step, evaluate(objective, x + step, datasets[rows], guess.T))
        # The Lagrangian may fall a little along the profile, but must not fall beside it.
        change = fall - trial[2] + steepness * (trial[4] - here)
        better = change > -((share * miss) ** 2) - 1e-9
        radius = np.where(better, np.maximum(radius, 2 * share * length), share * length / 3)
        bend = gradient - trial[3] + steepness[:, None] * (slope - trial[5])
        # Curvature across the function's level sets changes no step, and keeps the matrix positive.
        bend += slope * ((slope * step).sum(axis=1) / np.maximum(here, scale[rows]) ** 2)[:, None]
        curvature = _updated(curvature, step, bend)
        if not better.all():
            trial = [
                np.where(better, new.T, old.T).T for new, old in zip(trial, state, strict=True)
            ]
        state = trial
    return done


def _updated(curvature: Array, step: Array, bend: Array) -> Array:
    """The BFGS update, damped as by Powell (1978) so that the matrix stays positive definite."""
    modelled = (curvature @ step[..., None])[..., 0]
    expected = (step * modelled).sum(axis=1, keepdims=True)
    share = 0.8 / np.maximum(1 - (step * bend).sum(axis=1, keepdims=True) / expected, 0.8)
    bend = share * bend + (1 - share) * modelled
    added = bend[:, :, None] * (bend / (step * bend).sum(axis=1, keepdims=True))[:, None]
    added -= modelled[:, :, None] * (modelled / expected)[:, None]
    updated = curvature + np.where(np.isfinite(added).all(axis=(1, 2), keepdims=True), added, 0)
    # Repeated damping must not leave the matrix singular to rounding error.
    floor = 1e-12 * np.trace(updated, axis1=1, axis2=2)
    return updated + floor[:, None, None] * np.eye(step.shape[1])
