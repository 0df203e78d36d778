"""Profile-likelihood limits for a smooth function of the parameters.

A stiff spring ties the function to a target. Wherever the sprung likelihood peaks lies on the
profile, and the spring's pull there is the profile's slope, so no exact constraint is needed.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pydta.arrays import Array
from pydta.engine.likelihood import MixedLikelihood
from pydta.engine.optimise import Point, evaluate, maximise

# From parameters (n, P), and which of the functions each row asks for, to values and gradients.
Functions = Callable[[Array, Array], tuple[Array, Array]]
_STIFFNESS = 30.0
_FARTHEST = 15.0  # On the link scale; a limit beyond this is reported as infinite.
_MOST_STEPS = 30


@dataclass(frozen=True)
class _Sprung:
    """Its "data sets" are the climbs, each with a data set, a function and a target."""

    likelihood: MixedLikelihood
    functions: Functions
    dataset: Array
    function: Array
    stiffness: Array
    target: Array

    @property
    def cells(self) -> int:
        return self.likelihood.cells

    def by_laplace(self) -> "_Sprung":
        """It brings a start close, and gives a Hessian, at little cost."""
        return replace(self, likelihood=self.likelihood.using(None))

    def __call__(self, params: Array, datasets: Array, guess: Array) -> Point:
        value, gradient, guess = self.likelihood(params, self.dataset[datasets], guess)
        position, direction = self.functions(params, self.function[datasets])
        stretch = position - self.target[datasets]
        pull = self.stiffness[datasets] * stretch
        return Point(value - pull * stretch / 2, gradient - pull[:, None] * direction, guess)


@np.errstate(all="ignore")
def profile_fall(
    likelihood: MixedLikelihood, params: Array, datasets: Array, functions: Functions, target: float
) -> Array:
    """The root of twice the fall in log-likelihood when each function is held at `target`."""
    everyone = np.arange(len(params))
    peak = evaluate(likelihood, params, datasets, likelihood.start()[1][:, datasets])
    centre, gradient = functions(params, everyone)
    length = (gradient**2).sum(axis=1)
    start = _two_starts(likelihood, params + ((target - centre) / length)[:, None] * gradient)
    owner = everyone.repeat(2)
    held = np.full(len(owner), target)
    sprung = _Sprung(likelihood, functions, datasets[owner], owner, 1e6 / length[owner], held)
    climbs = np.arange(len(owner))
    rough = maximise(sprung.by_laplace(), start, climbs, peak.guess[:, owner], tolerance=1e-4)
    rough = rough.take(2 * everyone + rough.value.reshape(-1, 2).argmax(axis=1))
    top = maximise(
        sprung, rough.params, rough.datasets, rough.guess.T, rough.hessian, tolerance=1e-5
    )
    return np.sqrt(2 * np.maximum(peak.value - top.value, 0))


@np.errstate(all="ignore")
def profile_limits(
    likelihood: MixedLikelihood,
    params: Array,
    cov: Array,
    datasets: Array,
    functions: Functions,
    root: float,
) -> Array:
    """Where the log-likelihood has fallen by root² / 2, as (functions, 2); it may be infinite.

    Function i belongs to `datasets[i]`, whose maximum is `params[i]` with covariance `cov[i]`.
    """
    count, everyone = len(params), np.arange(len(params))
    peak = evaluate(likelihood, params, datasets, likelihood.start()[1][:, datasets])
    centre, gradient = functions(params, everyone)
    along = np.einsum("nab,nb->na", cov, gradient)
    se, unit = np.sqrt((along * gradient).sum(axis=1)), np.linalg.norm(gradient, axis=1)

    owner, sign = everyone.repeat(4), np.tile([-1.0, -1.0, 1.0, 1.0], count)
    target = np.minimum(root * se, 5 * unit)[owner]
    wald = np.clip((sign * target / se[owner] ** 2)[:, None] * along[owner], -5, 5)
    start = _two_starts(likelihood, (params[owner] + wald)[::2])
    stiffness = _STIFFNESS / np.minimum(se, 2 * unit)[owner] ** 2
    distance = np.full(4 * count, np.nan)
    inner, outer = np.zeros(4 * count), np.full(4 * count, np.inf)
    going = np.flatnonzero(np.isfinite(start).all(axis=1) & np.isfinite(stiffness))
    start, guess = start[going], peak.guess[:, owner[going]]
    targets = centre[owner] + sign * target
    sprung = _Sprung(likelihood, functions, datasets[owner], owner, stiffness, targets)
    top = maximise(sprung.by_laplace(), start, going, guess, tolerance=1e-4)
    start, guess, hessian = top.params, top.guess.T, top.hessian
    for _ in range(_MOST_STEPS):
        if not len(going):
            break
        sprung = replace(sprung, target=centre[owner] + sign * target)
        top, mine = maximise(sprung, start, going, guess, hessian, tolerance=1e-6), owner[going]
        here = sign[going] * (functions(top.params, mine)[0] - centre[mine])
        stretch = target[going] - here
        pull = stiffness[going] * stretch
        fall = np.sqrt(2 * np.maximum(peak.value[mine] - top.value - pull * stretch / 2, 0))

        # Newton's method on the root of the fall, which is nearly linear; bisection guards it.
        inner[going] = np.where(fall < root, np.maximum(here, inner[going]), inner[going])
        outer[going] = np.where(fall < root, outer[going], here)
        newton, met = here + (root - fall) * fall / pull, np.abs(fall - root) < 2e-3
        safe = (newton > inner[going]) & (newton < np.minimum(outer[going], 2 * here))
        guarded = np.where(outer[going] < np.inf, (inner[going] + outer[going]) / 2, 2 * here)
        following = np.where(safe | met, newton, guarded)
        distance[going] = np.where(inner[going] > _FARTHEST * unit[mine], np.inf, following)
        target[going] = following + stretch
        more = ~met & np.isfinite(distance[going])
        going, start, guess = going[more], top.params[more], top.guess[more].T
        hessian = top.hessian[more]
    farthest = np.fmax(distance[::2], distance[1::2]).reshape(count, 2)
    return centre[:, None] + farthest * [-1, 1]


def _two_starts(likelihood: MixedLikelihood, params: Array) -> Array:
    """Each row, then a wider twin of opposite correlation, since the profile can change hills."""
    structure, fixed = likelihood.structure, likelihood.predictor.fixed
    identity = np.eye(structure.effects)
    sigma = structure.covariance(params[:, fixed:]) * (2 * identity - 1)
    start = params.repeat(2, axis=0)
    start[1::2, fixed:] = structure.parameters(np.nan_to_num(sigma) + 0.3 * identity)
    return start
