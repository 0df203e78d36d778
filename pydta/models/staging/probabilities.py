"""The probabilities of a staging model, as functions of its parameters."""

from functools import lru_cache

import numpy as np

from pydta.arrays import Array
from pydta.engine.families import LARGEST_EXPONENT
from pydta.engine.rules import gauss_hermite
from pydta.engine.sampling import normal_points
from pydta.inference.estimation import Estimation
from pydta.models.staging.design import StagingDesign
from pydta.models.staging.measures import softmax, symmetric_root

_AVERAGING_NODES = {1: 105, 2: 67, 3: 29}
# A posterior averages at each of its draws, whose Monte Carlo error is far above these rules'.
_COARSE_NODES, _COARSE_DRAWS = {1: 43, 2: 21, 3: 13}, 2**11
_DRAWS = 2**15
_CACHED_ELEMENTS = 40_000


class Probabilities:
    """From parameters (n, P) and stages to matrices (n, results, stages), at the covariates `x`.

    They are the typical study's, or if `averaged` the mean over studies, which have these
    random `effects`.
    """

    def __init__(
        self,
        design: StagingDesign,
        estimation: Estimation,
        x: Array,
        effects: slice,
        averaged: bool,
    ) -> None:
        self.design, self.estimation, self.averaged = design, estimation, averaged
        self.effects = effects
        self.transform = np.kron(np.eye(len(design.logits)), x) @ estimation.transform
        # Under separation a logit is minus infinity, or undefined.
        self.limits = np.array(
            [each.basis.limit(x) if each.basis.free.size else 0.0 for each in design.logits]
        )
        self._last: dict[tuple[int, int], tuple[Array, Array]] = {}

    @np.errstate(invalid="ignore")
    def __call__(self, params: Array, stages: Array) -> Array:
        columns = []
        for stage in stages.tolist():
            # Every cell and every share of cells asks for the same parameters in turn.
            key = stage, len(params)
            if key not in self._last or not np.array_equal(params, self._last[key][0]):
                self._last[key] = params.copy(), self._column(stage, params)
            columns.append(self._last[key][1])
        return np.stack(columns, axis=-1)

    @np.errstate(invalid="ignore")
    def new_studies(self, stage: int, cov: Array, widen: float) -> Array:
        """One stage's probabilities in new studies, (results, draws), from N(mean, Σ + V)."""
        own, params = self.design.of_stages([stage]), self.estimation.params
        spread = self._between(params) + self.transform @ cov @ self.transform.T
        points = normal_points(_DRAWS, max(len(own), 1), 0)[: len(own)]
        centre = (self.transform @ params + self.limits)[own, None]
        root = symmetric_root(spread[np.ix_(own, own)])
        return self._of_logits(stage, centre + widen * root @ points)

    def in_new_study(self, result: int, stage: int, params: Array) -> Array:
        """A cell's log odds, where the last parameters are a study's standardised effects."""
        own = self.design.of_stages([stage])
        params, effects = params[:, : -len(own)], params[:, -len(own) :]
        root = symmetric_root(self._between(params)[:, own][:, :, own])
        logits = (params @ self.transform.T + self.limits)[:, own]
        p = self._of_logits(stage, (logits + (root @ effects[..., None])[..., 0]).T)
        return np.log(p[result] / np.delete(p, result, axis=0).sum(axis=0))

    def predictive(self, stage: int, draws: Array) -> Array:
        """As `new_studies`, from a posterior's draws, each with several new studies."""
        own = self.design.of_stages([stage])
        values, axes = np.linalg.eigh(self._between(draws)[:, own][:, :, own])
        normal = np.random.default_rng(0).standard_normal((*values.shape, 8))
        effects = axes @ (np.sqrt(np.maximum(values, 0))[..., None] * normal)
        logits = (draws @ self.transform[own].T)[..., None] + effects
        return self._of_logits(stage, logits.swapaxes(0, 1).reshape(len(own), -1))

    def _between(self, params: Array) -> Array:
        return self.estimation.between(params)[..., self.effects, self.effects]

    def _column(self, stage: int, params: Array) -> Array:
        own = self.design.of_stages([stage])
        if self.design.baselines[stage] < 0:
            return np.full((len(params), len(self.design.tables.scale.results)), np.nan)
        logits = params @ self.transform[own].T + self.limits[own]
        sigma = self._between(params)[:, own][:, :, own] if self.averaged else np.zeros(1)
        if not sigma.any():
            return self._of_logits(stage, logits.T).T
        planes = np.concatenate([logits[..., None], symmetric_root(sigma)], axis=2)
        means = _mean_shares(planes, *_averaging_rule(len(own), self.design.bounded))
        return self._placed(stage, means.T).T

    def _of_logits(self, stage: int, logits: Array) -> Array:
        return self._placed(stage, softmax(np.vstack([np.zeros(logits.shape[1]), logits])))

    def _placed(self, stage: int, shares: Array) -> Array:
        """From the baseline's share, and then each logit's, to every result's."""
        design = self.design
        rows = [
            design.baselines[stage],
            *(design.logits[i].result for i in design.of_stages([stage])),
        ]
        p = np.zeros((len(design.tables.scale.results), shares.shape[1]))
        p[rows] = shares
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


def _mean_shares(planes: Array, points: Array, weights: Array) -> Array:
    """Of the baseline and each logit, where the logits are `planes` times 1 and a point."""
    # Most rows of a gradient, and a chain's repeated draws, are the same as another.
    flat = planes.reshape(len(planes), -1)
    first: dict[bytes, int] = {}
    owner = [first.setdefault(row.tobytes(), index) for index, row in enumerate(flat)]
    distinct, step = np.array(list(first.values())), max(1, _CACHED_ELEMENTS // points.size)
    means = np.empty((len(planes), planes.shape[1] + 1))
    for rows in np.split(distinct, range(step, len(distinct), step)):
        odds = planes[rows, :, 1:] @ points
        odds += planes[rows, :, :1]
        np.exp(np.minimum(odds, LARGEST_EXPONENT, out=odds), out=odds)
        baseline = weights / (1 + odds.sum(axis=1))
        means[rows, 0], means[rows, 1:] = baseline.sum(axis=1), np.vecdot(odds, baseline[:, None])
    return means[owner]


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
