"""The mixed model of a marker's location and scale, from counts between thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pydta.arrays import Array
from pydta.engine.integration import HERMITE, LAPLACE, Integration
from pydta.engine.likelihood import MixedLikelihood
from pydta.engine.predictors import Linear
from pydta.engine.search import FEW_GROUPS, search
from pydta.engine.solve import (
    Found,
    Search,
    Settled,
    Solution,
    covariance_of,
    solve,
    with_positive_root,
)
from pydta.engine.starts import NearbySearch
from pydta.inference.model import Model
from pydta.models.thresholds.engine.cumulative import Cumulative

# Three nodes are no more accurate in order than Laplace's one; four are (Jin and Andersson 2020).
_NODES = (4, 6, 8)
# In four dimensions the log-likelihood settles far more slowly than the estimates do.
_SETTLED = Settled(value=np.inf, params=5e-3)


@dataclass(frozen=True, eq=False, kw_only=True)
class CumulativeModel(Model):
    """`y` and `n` are the cells' counts and totals; `x`, `z` and `group` are of the rows of eta.

    Those rows run over the studies within each kind of row that `Cumulative` lists.
    """

    family: Cumulative

    @cached_property
    def used(self) -> Array:
        return np.ones(len(self.x), dtype=bool)

    @cached_property
    def rules(self) -> list[Integration]:
        if self.nagq is not None or self.structure.dimensions <= 2:
            return super().rules
        return [Integration(HERMITE, nodes) for nodes in _NODES]

    @property
    def limit_rules(self) -> Sequence[Integration] | None:
        """Laplace's approximation comes near a limit cheaply, and the first rule finishes."""
        if self.structure.dimensions <= 2:
            return None
        return list(dict.fromkeys([LAPLACE, self.rules[0]]))

    def likelihood_of(self, y: Array, n: Array) -> MixedLikelihood:
        family = replace(self.family, counts=y)
        dataset, study = np.broadcast_arrays(np.arange(y.shape[1]), self.group[:, None])
        return MixedLikelihood(family, self.predictor(self.x, self.z), dataset, study, self.group)

    def predictor(
        self, x: Array, z: Array, scale: Array | None = None, offset: Array | None = None
    ) -> Linear:
        return _FromRoughRows(x @ self.basis.transform, z @ self.rotation, self.structure)

    def solve(
        self, likelihood: MixedLikelihood, rules: list[Integration], search: Search
    ) -> tuple[Solution, Array]:
        settled = _SETTLED if self.structure.dimensions > 2 else Settled()
        solution = solve(likelihood, rules, search, settled)
        if rules[0] != LAPLACE and self.structure.dimensions > 2:
            # The grid turns with the root of Sigma, so the estimate must have the positive one.
            theta = solution.params[:, self.fixed :]
            positive = self.structure.parameters(self.structure.covariance(theta))
            if likelihood.datasets == 1 and np.abs(positive - theta).max() > 1e-3:
                again = NearbySearch(solution.params[0], solution.hessian[0])
                solution = solve(likelihood, rules, again, settled)._replace(maxima=solution.maxima)
        return solution, covariance_of(solution.hessian, self.fixed)

    def has_maximum(self, y: Array, n: Array) -> Array:
        cells = self.family.cells
        below = cells.cumulative(y)
        divided = (below > 0) & (below < cells.totals(y)[:, cells.study])
        return divided[0].any(axis=0) & divided[1].any(axis=0)

    def simulate(self, params: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        n = np.broadcast_to(self.n[:, None], (len(self.n), count))
        eta = self.draw_predictors(params, count, rng)
        return self.family.draw(n, eta.reshape(-1, self.group.max() + 1, count), rng), n


class _FromRoughRows(Linear):
    def start(self, eta: Array, weight: Array, paired: bool) -> Array:
        """Least squares, and independent effects with the spread of the residuals."""
        beta = np.linalg.lstsq(self.x, eta)[0]
        effects = self.z.T @ (eta - self.x @ beta) ** 2 / (self.z**3).sum(axis=0)[:, None]
        sigma = np.clip(effects.T, 0.04, 4)[..., None] * np.eye(len(effects))
        return np.hstack([beta.T, self.structure.parameters(sigma)])


def search_by_size(likelihood: MixedLikelihood, rules: Sequence[Integration]) -> Found:
    """A small review is searched from many starts, and so is one whose first run fails."""
    few = np.full(likelihood.datasets, likelihood.layout.group_count < FEW_GROUPS)
    found = search(likelihood, *likelihood.start(), few, lambda first: first.datasets < 0)
    # A run that ends beside a mode about to split is higher only by Laplace's error.
    settled = np.isin(found.datasets, found.datasets[found.converged])
    found = found.take(found.converged | ~settled).distinct(within=np.inf)
    maxima = np.bincount(found.datasets)
    if rules[0] == LAPLACE:
        return Found(found, maxima, 1)
    return Found(with_positive_root(likelihood, found), maxima, 0)
