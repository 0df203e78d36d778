"""The probabilities of a staging model, as functions of its parameters."""

from functools import lru_cache

import numpy as np

from pydta.arrays import Array
from pydta.engine.rules import gauss_hermite
from pydta.engine.sampling import normal_points
from pydta.inference.estimation import Estimation
from pydta.models.staging.design import StagingDesign
from pydta.models.staging.measures import softmax, symmetric_root

_AVERAGING_NODES = {1: 105, 2: 67, 3: 29}
# A posterior averages at each of its draws, whose Monte Carlo error is far above these rules'.
_COARSE_NODES, _COARSE_DRAWS = {1: 43, 2: 21, 3: 13}, 2**11
_DRAWS = 2**15


class Probabilities:
    """From parameters (n, P) to matrices (n, results, stages), at the covariates `x`.

    They are the typical study's, or if `averaged` the mean over studies.
    """

    def __init__(
        self, design: StagingDesign, estimation: Estimation, x: Array, averaged: bool
    ) -> None:
        self.design, self.estimation, self.averaged = design, estimation, averaged
        self.transform = np.kron(np.eye(len(design.logits)), x) @ estimation.transform
        # Under separation a logit is minus infinity, or undefined.
        self.limits = np.array(
            [each.basis.limit(x) if each.basis.free.size else 0.0 for each in design.logits]
        )
        self._last: dict[int, tuple[Array, Array]] = {}

    @np.errstate(invalid="ignore")
    def __call__(self, params: Array) -> Array:
        # Every cell and every share of cells asks for the same parameters in turn.
        if len(params) not in self._last or not np.array_equal(params, self._last[len(params)][0]):
            logits = params @ self.transform.T + self.limits
            between = self.estimation.between(params) if self.averaged else None
            stages = range(len(self.design.baselines))
            columns = [self._column(stage, logits, between) for stage in stages]
            self._last[len(params)] = params.copy(), np.stack(columns, axis=-1)
        return self._last[len(params)][1]

    @np.errstate(invalid="ignore")
    def new_studies(self, stage: int, cov: Array, widen: float) -> Array:
        """One stage's probabilities in new studies, (results, draws), from N(mean, Σ + V)."""
        own, params = self.design.of_stages([stage]), self.estimation.params
        spread = self.estimation.between(params) + self.transform @ cov @ self.transform.T
        points = normal_points(_DRAWS, max(len(own), 1), 0)[: len(own)]
        centre = (self.transform @ params + self.limits)[own, None]
        root = symmetric_root(spread[np.ix_(own, own)])
        return self._of_logits(stage, centre + widen * root @ points)

    def in_new_study(self, result: int, stage: int, params: Array) -> Array:
        """A cell's log odds, where the last parameters are a study's standardised effects."""
        own = self.design.of_stages([stage])
        params, effects = params[:, : -len(own)], params[:, -len(own) :]
        root = symmetric_root(self.estimation.between(params)[:, own][:, :, own])
        logits = (params @ self.transform.T + self.limits)[:, own]
        p = self._of_logits(stage, (logits + (root @ effects[..., None])[..., 0]).T)
        return np.log(p[result] / np.delete(p, result, axis=0).sum(axis=0))

    def predictive(self, stage: int, draws: Array) -> Array:
        """As `new_studies`, from a posterior's draws, each with several new studies."""
        own = self.design.of_stages([stage])
        values, axes = np.linalg.eigh(self.estimation.between(draws)[:, own][:, :, own])
        normal = np.random.default_rng(0).standard_normal((*values.shape, 8))
        effects = axes @ (np.sqrt(np.maximum(values, 0))[..., None] * normal)
        logits = (draws @ self.transform[own].T)[..., None] + effects
        return self._of_logits(stage, logits.swapaxes(0, 1).reshape(len(own), -1))

    def _column(self, stage: int, logits: Array, between: Array | None) -> Array:
        own = self.design.of_stages([stage])
        if self.design.baselines[stage] < 0:
            return np.full((len(logits), len(self.design.tables.scale.results)), np.nan)
        if between is None or not between[:, own, own].any():
            return self._of_logits(stage, logits[:, own].T).T
        points, weights = _averaging_rule(len(own), self.design.bounded)
        known: dict[bytes, Array] = {}
        keys = []
        for centre, sigma in zip(logits[:, own], between[:, own][:, :, own], strict=True):
            keys.append(key := centre.tobytes() + sigma.tobytes())
            if key not in known:
                spread = symmetric_root(sigma) @ points
                known[key] = self._of_logits(stage, centre[:, None] + spread) @ weights
        return np.array([known[key] for key in keys])

    def _of_logits(self, stage: int, logits: Array) -> Array:
        design = self.design
        rows = [
            design.baselines[stage],
            *(design.logits[i].result for i in design.of_stages([stage])),
        ]
        p = np.zeros((len(design.tables.scale.results), logits.shape[1]))
        p[rows] = softmax(np.vstack([np.zeros(logits.shape[1]), logits]))
        return np.where(np.isnan(p[rows[0]]), np.nan, p)


def cell_totals(design: StagingDesign, x: Array) -> Array:
    """The participants among whom each cell could have been seen."""
    by_study = design.tables.counts.sum(axis=1)
    totals = np.tile(by_study.sum(axis=0), (len(design.tables.scale.results), 1))
    for logit in design.logits:
        separated = logit.basis.side != 0
        alike = separated & (design.x == x).all(axis=1)
        if separated.any():
            chosen = alike if alike.any() else separated
            totals[logit.result, logit.stage] = by_study[chosen, logit.stage].sum()
    return totals


@lru_cache(maxsize=4)
def _averaging_rule(dimensions: int, coarse: bool) -> tuple[Array, Array]:
    """Standard normal points and their weights."""
    nodes, count = (_COARSE_NODES, _COARSE_DRAWS) if coarse else (_AVERAGING_NODES, _DRAWS // 2)
    if dimensions not in nodes:
        return normal_points(count, dimensions, 0), np.full(count, 1 / count)
    rule = gauss_hermite(nodes[dimensions], dimensions)
    assert rule is not None
    points = rule.features[1 : dimensions + 1]
    weights = np.exp(rule.log_weights - (points**2).sum(axis=0) / 2)
    matter = weights > (1e-7 if coarse else 1e-11)
    return points[:, matter], weights[matter] / weights[matter].sum()
