"""Profile likelihoods of smooth functions of the parameters, many at a time.

A limit is the furthest value of its function in the likelihood region. It is found in three steps.

1. Runs explore the region under a coarse rule, from a spread of covariances and from its far ends.
2. Each distinct end that could be the furthest is followed through ever finer rules, until two in
   a row agree on it. A run that fails to converge begins again under the next rule.
3. The furthest end is checked: its run converged, and no other saw the region reach beyond it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from pydta.arrays import Array
from pydta.engine.likelihood import JointLikelihood, MixedLikelihood
from pydta.engine.optimise import Objective, Point, evaluate, explore, maximise
from pydta.engine.profile_runs import SAME_LIMIT, Functions, Root, Runs, Targets, advance, take
from pydta.engine.profile_starts import Spread, Starts, is_mean
from pydta.engine.rules import Rule

Rules = Sequence[Rule | None]
# On the link scale. A limit is infinite if its odds are a thousandfold beyond the estimate's,
# and beyond even odds too.
FARTHEST = 7.0
_LONGEST_SHIFT = 8.0  # Of a parameter, from the estimate to a start.
_WIDEST_SD = 20.0  # Beyond this, even the finest rules of integration disagree.
_SD_A_RULE = 2.5  # Each finer rule can be trusted to a standard deviation so much greater.
_MANY_STARTS = 5  # That the likelihood leaves so many shows a poorly determined covariance.
_TINY_VARIANCE = 1e-3  # Added to one whose least value is sought, which may be zero.
_ROUGH, _EXACT = 1e-3, 2e-6  # Tolerances in the log-likelihood, for exploring and for the limit.
_ROUGH_ERROR = 0.15  # The share of its distance by which exploring may misplace a limit.
_OVERREACH = 0.01  # The share by which a run that failed may have seen past a limit that stands.
_SETTLED = 1e-3  # The change in a limit from one rule to the next, in standard errors.
_SETTLED_PARAMETER = 0.25  # The same for the parameters at that limit, on the link scale.
_SAME_FALL = 5e-4  # A greater fall has a smaller p-value, which needs fewer digits.
_CLEARLY_APART = 0.5  # More than a finer rule changes a fall in log-likelihood.


class Profiled(NamedTuple):
    """Function i belongs to `datasets[i]`, whose maximum is `params[i]` with covariance `cov[i]`.

    The `likelihoods` are independent parts, whose parameters follow one another. No critical value
    of the likelihood-ratio statistic is above `critical`. `rivals` are other maxima of the first
    part. `spreads` lasts from one problem of these likelihoods to the next.
    """

    likelihoods: Sequence[MixedLikelihood]
    functions: Functions
    datasets: Array
    params: Array
    cov: Array
    critical: float
    rivals: Array
    spreads: dict[bytes, Spread]

    def objective(self, rules: Rules | None = None) -> Objective:
        """Without rules, under Laplace's approximation."""
        rules = rules or [None] * len(self.likelihoods)
        parts = [part.using(rule) for part, rule in zip(self.likelihoods, rules, strict=True)]
        return JointLikelihood(parts) if parts[1:] else parts[0]

    def starts(self) -> Starts:
        """For each function. Those of one data set share the work of choosing them."""
        shared = np.unique(self.datasets, return_inverse=True)[1]
        return self.spread().starts(self.critical).for_each(shared)

    def spread(self) -> Spread:
        datasets, first = np.unique(self.datasets, return_index=True)
        maxima = datasets, self.params[first], self.cov[first]
        if (key := datasets.tobytes() + maxima[1].tobytes()) not in self.spreads:
            if len(datasets) > 1:
                self.spreads.clear()  # Those of a simulation are large.
            self.spreads[key] = Spread(self.likelihoods, self.objective(), *maxima, self.rivals)
        return self.spreads[key]


@np.errstate(all="ignore")
def profile_limits(
    problem: Profiled,
    rules: Iterable[Rules],
    root: Root,
    sought: Array,
    persistent: bool = True,
    leads: Array | None = None,
) -> tuple[Array, Array]:
    """The limits, (functions, 2), and the parameters that attain them, (functions, 2, P).

    Only those marked in `sought` are found. One that fails its check is infinite, as is one that
    does not exist. A run may begin again once, or twice if `persistent`. `leads` has a further
    start for each function, or a row of NaN.
    """
    targets, first, slope = _prepared(problem, root, sought)
    coarsest = next(finer := iter(rules))
    # In three dimensions each rule costs several times the last. So less is asked of a limit, and
    # Laplace's approximation explores, though agreement with it settles nothing.
    pairs = zip(problem.likelihoods, coarsest, strict=True)
    dear = any(part.structure.dimensions > 2 and rule is not None for part, rule in pairs)
    settling, tolerance = (20 * _SETTLED, 100 * _EXACT) if dear else (_SETTLED, _EXACT)
    objective = problem.objective(None if dear else coarsest)
    finer = chain([coarsest], finer) if dear else finer
    first = _with_far_ends(problem, objective, targets, first, slope)
    first = first if leads is None else _with_leads(targets, first, leads)
    unit = np.minimum(targets.scale, np.linalg.norm(slope, axis=1) / 2)
    allowed = settling * unit[first.function]
    runs = _sifted(advance(objective, targets, first, _ROUGH))
    doubt = _ROUGH_ERROR * np.abs(runs.distance)  # How far each run's end may yet move.
    is_spread = ~is_mean(problem.likelihoods)
    tries = np.full(len(doubt), 2 if persistent else 1)
    for stage in count():
        again, going = np.isnan(runs.distance) & (tries > 0), _may_lead(runs, doubt)
        if (again | going).any() and (chosen := next(finer, None)):
            objective = problem.objective(chosen)
        elif stage:
            going[:] = False  # They have had the finest rule.
        if not (going := going | again).any():
            break
        tries -= again
        # A start far outside the region can lead a run astray, so its last try begins nearer.
        nearer = again & (tries == 0)
        first.params[nearer] = (first.params + targets.params[first.function])[nearer] / 2
        runs.put(again, take(first, again))
        before = take(runs, going)
        runs.put(going, after := advance(objective, targets, before, tolerance))
        change = np.where(after.distance == before.distance, 0, after.distance - before.distance)
        # Two coarse rules can agree on a limit by chance, while they place it far apart.
        moved = np.abs(after.params - before.params).max(axis=1) > _SETTLED_PARAMETER
        # The curvature learnt under so poor a rule could stop the run short under the next.
        misled = np.flatnonzero(going)[moved]
        runs.curvature[misled] = first.curvature[misled]
        # Rules also agree by chance where the studies vary too much for either.
        fine = stage > 0 if dear else _widest(after.params, is_spread) < _SD_A_RULE * (stage + 2)
        settled = (np.abs(change) < allowed[going]) & ~moved & fine
        doubt[going] = np.where(settled, 0, np.fmax(np.abs(change), allowed[going]))
        runs = _sifted(runs)
    return _checked(runs, targets, is_spread)


def _prepared(problem: Profiled, root: Root, sought: Array) -> tuple[Targets, Runs, Array]:
    """The targets; runs from Wald's limits under each start; and each function's gradient."""
    functions, params, starts = problem.functions, problem.params, problem.starts()
    centre, slope = functions(params, np.arange(len(params)))[0], functions(*starts[:2])[1]
    along = np.linalg.solve(starts.curvature, slope[..., None])[..., 0]
    error = np.sqrt(np.vecdot(along, slope))
    scale, unit = error[starts.is_own], np.linalg.norm(slope[starts.is_own], axis=1)
    # A steep function, such as a covariate's effect in tiny units, is measured by its gradient.
    reach = FARTHEST * np.fmax(np.fmin(unit, unit**2 / 4), 1)
    farthest = reach[:, None] + np.maximum(np.outer(centre, [1, -1]), 0)
    targets = Targets(functions, root, problem.datasets, params, centre, scale, farthest)

    shift = np.nan_to_num(along * (root(starts.owner, 2 * error) / error)[:, None])
    shift /= np.maximum(np.abs(shift).max(axis=1, keepdims=True) / _LONGEST_SHIFT, 1)
    row, upper = np.nonzero(sought[starts.owner])
    function, unknown = starts.owner[row], np.full(len(row), np.nan)
    wald = starts.params[row] + (2 * upper[:, None] - 1) * shift[row]
    runs = Runs(function, upper, wald, starts.curvature[row], starts.guess[row], unknown, unknown)
    return targets, runs, slope[starts.is_own]


def _with_far_ends(
    problem: Profiled, objective: Objective, targets: Targets, runs: Runs, slope: Array
) -> Runs:
    """With more runs, from where each mean is least and greatest, and each variance least.

    A poorly determined covariance makes the region a long ridge. A function of several means can
    fall along it and then rise again, so that its gradient points away from its limit. One that
    divides by a variance can do so too.
    """
    several = (np.abs(slope[:, is_mean(problem.likelihoods)]) > 1e-9).sum(axis=1) > 1
    poorly = np.bincount(runs.limit, minlength=2 * len(slope)).reshape(-1, 2) >= _MANY_STARTS
    function, upper = np.nonzero(poorly & several[:, None])
    if not len(function):
        return runs
    _, one, shared = np.unique(problem.datasets[function], return_index=True, return_inverse=True)
    ends, is_of_mean = _far_ends(problem, objective, function[one])
    each = len(ends.function) // len(one)
    chosen = (each * shared[:, None] + np.arange(each)).ravel()
    ends = take(ends, chosen)._replace(function=function.repeat(each), upper=upper.repeat(each))
    away = problem.functions(ends.params, ends.function)[0] - targets.centre[ends.function]
    least = np.where(is_of_mean[chosen], 0, targets.scale[ends.function])
    outward = take(ends, away * (2 * ends.upper - 1) > least)
    return Runs(*map(np.concatenate, zip(runs, outward, strict=True)))


def _with_leads(targets: Targets, runs: Runs, leads: Array) -> Runs:
    """With a run from each lead, towards the limit on whose side it lies."""
    led = take(runs, np.unique(runs.limit, return_index=True)[1])
    led = led._replace(params=leads[led.function])
    led = take(led, np.isfinite(led.params[:, 0]))
    away = targets.functions(led.params, led.function)[0] - targets.centre[led.function]
    outward = take(led, away * (2 * led.upper - 1) > targets.scale[led.function])
    return Runs(*map(np.concatenate, zip(runs, outward, strict=True)))


def _far_ends(problem: Profiled, objective: Objective, owners: Array) -> tuple[Runs, Array]:
    """Those points for the data set of each of these functions, and which are a mean's."""
    first, means = problem.likelihoods[0], np.flatnonzero(is_mean(problem.likelihoods))
    structure, theta = first.structure, slice(first.fixed, first.fixed + first.structure.size)
    count = len(means) + structure.effects * (structure.dimensions == 2)
    owner, kind = owners.repeat(count), np.tile(np.arange(count), len(owners))

    def coordinate(params: Array, rows: Array) -> tuple[Array, Array]:
        """A mean, or else the logarithm of a variance."""
        slope = np.zeros(params.shape)
        of_mean = kind[rows] < len(means)
        slope[of_mean, means[kind[rows[of_mean]]]] = 1
        value, rest = np.vecdot(params, slope), np.flatnonzero(~of_mean)
        effect = np.eye(structure.effects)[kind[rows[rest]] - len(means), :, None]
        own = structure.factor(params[rest, theta]) * effect
        variance = (own**2).sum(axis=(1, 2)) + _TINY_VARIANCE
        entries = own.T.reshape(structure.dimensions * structure.effects, -1)
        slope[rest, theta] = (2 * structure.pull_back(params[rest, theta].T, entries) / variance).T
        value[rest] = np.log(variance)
        return value, slope

    def root(rows: Array, distance: Array) -> Array:
        return np.full(distance.shape, np.sqrt(problem.critical))

    maxima = problem.datasets[owner], problem.params[owner], problem.cov[owner]
    # With no critical value, each run has only the estimate as its start.
    plain = Profiled(problem.likelihoods, coordinate, *maxima, -np.inf, *problem[-2:])
    known = plain.spread().far_ends
    if problem.critical not in known:
        sought = np.column_stack([kind >= 0, kind < len(means)])
        known[problem.critical] = advance(objective, *_prepared(plain, root, sought)[:2], _ROUGH)
    return known[problem.critical], kind[known[problem.critical].function] < len(means)


def _sifted(runs: Runs) -> Runs:
    """With a distance of minus infinity for the runs that add nothing to another of their limit.

    Those end where it does, or did not converge and saw nothing of the region beyond its end.
    """
    furthest = runs.greatest(runs.distance)
    dropped = np.isnan(runs.distance) & (runs.inside < (1 + _OVERREACH) * furthest)
    order = np.lexsort((-runs.distance, runs.limit))
    limit, distance = runs.limit[order], runs.distance[order]
    alike = distance[1:] >= (1 - SAME_LIMIT) * distance[:-1]
    dropped[order[1:]] |= alike & (limit[1:] == limit[:-1])
    return runs._replace(distance=np.where(dropped, -np.inf, runs.distance))


def _may_lead(runs: Runs, doubt: Array) -> Array:
    """The runs that are not settled, and could yet be the furthest of their limit."""
    surely = runs.greatest(runs.distance - np.where(doubt > 0, doubt, 0))
    return (doubt > 0) & (runs.distance > -np.inf) & ~(runs.distance + doubt < surely)


def _widest(params: Array, is_spread: Array) -> Array:
    return np.abs(params[:, is_spread]).max(axis=1, initial=0)


def _checked(runs: Runs, targets: Targets, is_spread: Array) -> tuple[Array, Array]:
    """Each limit and its parameters.

    It stays open if one of its runs is unaccounted for, or if it lies where the studies vary so
    much more than estimated that no rule of integration can be trusted.
    """
    failed = runs.greatest(1.0 * np.isnan(runs.distance)) > 0
    best = take(runs, ~failed & (runs.distance == runs.greatest(runs.distance)))
    distances = np.full(targets.farthest.shape, np.inf)
    attained = targets.params[:, None].repeat(2, axis=1)
    estimated = _widest(targets.params[best.function], is_spread)
    trusted = _widest(best.params, is_spread) < _WIDEST_SD + 3 * estimated
    distances[best.function, best.upper] = np.where(trusted, best.distance, np.inf)
    attained[best.function, best.upper] = best.params
    distances[distances > targets.farthest] = np.inf
    return targets.centre[:, None] + distances * [-1, 1], attained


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
def penalised_fall(
    problem: Profiled, shifts: Array, rules: Iterable[Rules], near: float = np.nan
) -> tuple[Array, Array]:
    """How far each function, as a penalty, lowers the maximum; and the penalty that is left there.

    Runs from the starts, moved by `shifts`, explore under Laplace's approximation. The best is
    refined under each of the `rules` until two agree. A fall that is clearly on one side of `near`
    is left rough.
    """
    rows, starts = np.arange(len(shifts)), problem.starts()
    params, modes = starts.params + shifts[starts.owner], starts.guess[starts.is_own].T
    penalised = _Penalised(problem.objective(), problem)
    peak = evaluate(penalised.objective, problem.params, problem.datasets, modes).value
    enough = peak - near + 2 * _CLEARLY_APART
    top = explore(penalised, params, starts.owner, starts.guess.T, _ROUGH, enough)
    if (top.value > enough).all():
        return peak - top.value, np.zeros(len(rows))
    fall = np.full(len(rows), np.nan)
    for chosen in rules:
        penalised = _Penalised(problem.objective(chosen), problem)
        top = maximise(penalised, top.params, rows, top.guess.T, top.hessian, tolerance=1e-7)
        peak = evaluate(penalised.objective, problem.params, problem.datasets, modes).value
        before, fall = fall, peak - top.value
        same = np.abs(fall - before) < _SAME_FALL * np.maximum(fall, 1) ** 2
        if (same | (np.abs(fall - near) > _CLEARLY_APART)).all():
            break
    return fall, problem.functions(top.params, rows)[0]
