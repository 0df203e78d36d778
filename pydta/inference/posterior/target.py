"""The log posterior that both samplers draw from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pydta.arrays import Array
from pydta.engine.integration import CUBATURE, LAPLACE, SAMPLING, Integration
from pydta.engine.likelihood import MixedLikelihood
from pydta.engine.optimise import Point, maximise
from pydta.errors import FitError
from pydta.inference.model import Model
from pydta.inference.posterior.prior import AnyPrior
from pydta.measures.quantities import STEP

_CHUNK_CELLS = 16_000
_MOST_GRID_DIMENSIONS, _MOST_CUBATURE_DIMENSIONS = 3, 6
_WIDEST = 2.0  # As a multiple of the prior's standard deviation.


@dataclass(frozen=True, eq=False)
class Target:
    """The prior times the marginal likelihood, by position. It is an objective for `maximise`.

    `guess` is the rows' predictor near the mode, and `count` is told of each evaluation.
    `correction` is added to the log density, for the error of a coarse `integration`. With
    `ridge_points`, `log_density` samples the integrals instead.
    """

    prior: AnyPrior
    integration: Integration
    guess: Array
    count: Callable[[int], object]
    correction: Callable[[Array], Array] | None = None
    ridge_points: int = 0

    @classmethod
    def at_mode(
        cls, prior: AnyPrior, count: Callable[[int], object]
    ) -> tuple["Target", Array, Array]:
        """With the posterior's mode, and a root of the covariance of its normal approximation."""
        model = prior.model
        rough, guess = model.likelihood.start()
        target = cls(prior, LAPLACE if is_costly(model) else rules_of(model)[:2][-1], guess, count)
        starts = np.array([prior.near(model.coefficients(rough[0])), np.zeros(model.size)])
        with np.errstate(all="ignore"):
            best = maximise(
                target, starts, np.zeros(2, dtype=int), guess.repeat(2, 1), tolerance=1e-2
            ).best()
        if not np.isfinite(best.value[0]):
            raise FitError("The posterior could not be computed. Try narrower priors.")
        values, axes = np.linalg.eigh(-best.hessian[0])
        root = np.linalg.cholesky(axes / np.maximum(values, _WIDEST**-2) @ axes.T)
        return (
            replace(target, integration=_cheapest(model), guess=best.guess.T),
            best.params[0],
            root,
        )

    @property
    def cells(self) -> int:
        return self._likelihood.cells

    def __call__(self, params: Array, datasets: Array, guess: Array) -> Point:
        """Here the optimiser's `params` are positions."""
        positions, (count, size) = params, params.shape
        # The prior's map is cheap, so differences serve for its part of the chain rule.
        steps = STEP * np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])
        moved = (positions[:, None] + steps).reshape(-1, size)
        params = self.prior.params(moved).reshape(count, -1, size)
        value, gradient, guess = self._likelihood(params[:, 0], datasets, guess)
        added = self._added(moved).reshape(count, -1)
        linear = np.einsum("nab,nb->na", params - params[:, :1], gradient) + added
        gradient = (linear[:, 1 : size + 1] - linear[:, size + 1 :]) / (2 * STEP)
        return Point(value + added[:, 0], gradient, guess)

    @np.errstate(all="ignore")
    def log_density(self, positions: Array) -> Array:
        """To a constant; minus infinity where it cannot be computed."""
        params, step = self.prior.params(positions), max(1, _CHUNK_CELLS // self.cells)
        values = []
        for chunk in np.split(params, range(step, len(params), step)):
            values.append(self._likelihood.value(chunk, self.guess, self.ridge_points))
            self.count(len(chunk))
        value = np.concatenate(values) + self._added(positions)
        return np.where(np.isfinite(value), value, -np.inf)

    def _added(self, positions: Array) -> Array:
        """The log prior, with any correction."""
        prior = -0.5 * (positions**2).sum(axis=1)
        return prior if self.correction is None else prior + self.correction(positions)

    @cached_property
    def _likelihood(self) -> MixedLikelihood:
        model = self.prior.model
        return model.likelihood.using(self.integration.rule(model.structure.dimensions))


def is_costly(model: Model) -> bool:
    """Whether a grid over its random effects would be too slow to sample with."""
    return model.structure.dimensions > _MOST_GRID_DIMENSIONS and model.arm is None


def is_ridged(model: Model) -> bool:
    """Whether a group has more random effects than its counts determine."""
    return model.family.has_ridges and is_costly(model)


def _cheapest(model: Model) -> Integration:
    """That of tuning. A costly model keeps it, so there it must also follow the tails."""
    q = model.structure.dimensions
    if is_costly(model) and len(rules_of(model)) > 1 and q <= _MOST_CUBATURE_DIMENSIONS:
        return Integration(CUBATURE, 2**q + 2 * q)
    return LAPLACE


def rules_of(model: Model) -> list[Integration]:
    """From Laplace's upward. A posterior needs fewer digits than a maximum does."""
    first = model.rules[0]
    if first == LAPLACE:
        return [first]
    coarse = [] if first.method == SAMPLING else [n for n in (3, 5) if n < first.nodes]
    most = {1: 6, 2: 5, 3: 4}.get(model.structure.dimensions, 3)
    return [LAPLACE, *(first._replace(nodes=n) for n in coarse), *model.rules[:most]]
