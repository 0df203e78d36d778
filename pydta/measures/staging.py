"""Measures of a staging matrix: P(test result | true stage), shaped (results, stages)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from pydta.arrays import Array
from pydta.measures.estimate import UNDEFINED, Estimate, critical_value
from pydta.measures.proportion import proportion_interval

OUTCOMES = {"under": -1, "correct": 0, "over": 1}
_STEP = 1e-5


def outcome_cells(side: Array) -> dict[str, Array]:
    """Which cells understage, are correct, overstage, or give no stage."""
    cells = {name: side == value for name, value in OUTCOMES.items()}
    return cells | ({"unstaged": np.isnan(side)} if np.isnan(side).any() else {})


@dataclass(frozen=True, eq=False)
class StagingMatrix:
    """Probabilities with their uncertainty, for Wald intervals on the logit scale.

    The covariance of the cells is the sum of the outer products of `shifts`, (k, results,
    stages). `totals` counts the participants behind each cell, for the limit of an empty one.
    A true stage that no study has is NaN.
    """

    values: Array
    shifts: Array
    totals: Array
    level: float
    df: float | None = None

    def share(self, cells: Array, weights: Array, among: Array | None = None) -> Estimate:
        """The probability of `cells`, given `among`, where the true stages have these weights."""
        among = (np.ones_like(cells) if among is None else among) & (weights > 0)
        cells, rest = cells & among, among & ~cells
        if not among.any() or np.isnan(self.values[among]).any():
            return UNDEFINED
        mass = np.where(among, self.values * weights, 0)
        hit, miss = mass[cells].sum(), mass[rest].sum()
        if hit and miss:
            moved = self.shifts * weights
            slope = moved[:, cells].sum(axis=1) / hit - moved[:, rest].sum(axis=1) / miss
            return self._wald(np.log(hit / miss), float(np.linalg.norm(slope)))
        if not (hit or miss):
            return UNDEFINED
        reach = self._reach(rest if hit else cells, among, weights, hit + miss)
        return Estimate(1.0, np.nan, 1 - reach, 1.0) if hit else Estimate(0.0, np.nan, 0.0, reach)

    def cell(self, result: int, stage: int) -> Estimate:
        rows, columns = self.values.shape
        return self.share(np.eye(rows, dtype=bool)[:, [result] * columns], np.eye(columns)[stage])

    def _wald(self, centre: float, se: float) -> Estimate:
        half, p = critical_value(self.level, self.df) * se, expit(centre)
        values = p, p * (1 - p) * se, expit(centre - half), expit(centre + half)
        return Estimate(*map(float, values))

    def _reach(self, empty: Array, among: Array, weights: Array, mass: float) -> float:
        """The upper limit for a share that is zero because its cells are empty."""
        stages = empty.any(axis=0)
        if not stages.any():
            return 0.0
        totals = np.where(empty, self.totals, np.inf).min(axis=0)[stages]
        # Those participants who could have shown it, at the least sampled stage's rate.
        effective = (totals / weights[stages]).min()
        weight = weights[stages].sum()
        limit = (
            weight * proportion_interval(0, effective * weight, self.level, "clopper-pearson")[1]
        )
        whole_columns = among[:, stages].all()
        return float(limit / (mass if whole_columns else mass + limit))


def pooled_matrix(counts: Array, level: float) -> StagingMatrix:
    """All participants as one study, with multinomial errors."""
    table = counts.sum(axis=0)
    totals = np.broadcast_to(table.sum(axis=0), table.shape)
    with np.errstate(invalid="ignore"):
        p = table / totals
    shifts = np.zeros((*p.shape, *p.shape))
    for result, stage in np.argwhere(table > 0):
        away = np.eye(len(p))[result] - p[:, stage]
        shifts[result, stage, :, stage] = away * np.sqrt(p[result, stage] / totals[result, stage])
    return StagingMatrix(p, shifts.reshape(-1, *p.shape), totals, level)


def softmax(logits: Array) -> Array:
    """Along the first axis. A logit of minus infinity is a probability of 0."""
    odds = np.exp(logits - logits.max(axis=0))
    return odds / odds.sum(axis=0)


def symmetric_root(covariance: Array) -> Array:
    values, axes = np.linalg.eigh(covariance)
    return axes * np.sqrt(np.maximum(values, 0)) @ axes.T


def directional(function: Callable[[Array], Array], params: Array, directions: Array) -> Array:
    """The derivative along each direction, by central differences."""
    sizes = np.linalg.norm(directions, axis=1)
    steps = _STEP * directions / sizes[:, None]
    slopes = [function(params + step) - function(params - step) for step in steps]
    return np.array(slopes) * sizes[:, None] / (2 * _STEP)
