"""The family of a 2x2 table whose reference standard is itself imperfect.

A study's six rows of eta are the logits of the index test's sensitivity and specificity, of the
prevalence, of the reference's sensitivity and specificity, and of the dependence's place in its
range. The first four rows of `y` are TP, FP, FN and TN, and every row of `n` is their total.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy.special import gammaln, logit

from pydta.arrays import Array
from pydta.engine.families import Family, Local
from pydta.engine.stacked import cross

ROWS = 6
RATE_ROWS = 3
_INDEX, _REFERENCE = slice(0, 2), slice(3, 5)
_LARGEST_LOGIT = 40.0
_DIFFERENCE = 1e-6
# The share of `steering`'s weight in the curvature that steers the search for a mode.
_DAMPING = 0.15


class _Table:
    """The probabilities of TP, FP, FN and TN.

    In each class the two tests' covariance is the dependence times the most that it could be, which
    is the smaller discordant probability under independence. Unless `exact`, that minimum is
    rounded off. An array with a first axis of two is for the diseased and then the others.
    """

    def __init__(self, eta: Array, ends: tuple[float, float], exact: bool = False) -> None:
        self.ends = ends
        self.right = right = np.exp(eta.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT))
        self.wrong = wrong = 1 / (1 + right)
        right *= wrong
        self.classes = np.stack([right[2], wrong[2]])
        # Both tests right, only the index test, only the reference, neither.
        self.within = within = np.empty((4, 2, *eta.shape[1:]), right.dtype)
        for cell, (index, reference) in zip(within, product((right, wrong), repeat=2), strict=True):
            np.multiply(index[_INDEX], reference[_REFERENCE], out=cell)
        if ends[1]:
            self.dependence = ends[0] + (ends[1] - ends[0]) * right[5]
            # `share` is the slope of the log of the minimum in that of its first argument.
            if exact:
                self.most, self.share = np.minimum(within[1], within[2]), within[1] < within[2]
            else:
                self.share = 1 / (1 + np.square(np.square(within[1] / within[2])))
                self.most = within[1] * np.sqrt(np.sqrt(self.share))
            covariance = self.dependence * self.most
            within[::3] += covariance
            within[1:3] -= covariance
        self.cells = right[2] * within[:, 0]
        self.cells += wrong[2] * within[::-1, 1]

    def log_density(self, y: Array) -> Array:
        return (y[:4] * np.log(self.cells)).sum(axis=0)

    def score(self, y: Array) -> Array:
        return np.einsum("ac...,c...->a...", self.jacobian, y[:4] / self.cells)

    @cached_property
    def jacobian(self) -> Array:
        """The slopes of the cells in eta, (rows, cells, ...)."""
        right, wrong, classes = self.right, self.wrong, self.classes
        slopes, signed = np.zeros((ROWS, *self.cells.shape)), classes.copy()
        signed[1] *= -1
        bend = right * wrong
        shared: list[Array] | list[float] = [0.0, 0.0]
        if self.ends[1]:
            most = self.most * classes
            pull = self.dependence * most
            shared = [pull * (self.share - right[_INDEX]), pull * (wrong[_REFERENCE] - self.share)]
            slopes[5, ::3] = (self.ends[1] - self.ends[0]) * bend[5] * most.sum(axis=0)
            slopes[5, 1:3] = -slopes[5, 0]
        # A test's accuracy moves people between its own results, and not between the other's.
        for own, other, cell, extra in (
            (_INDEX, _REFERENCE, 1, shared[0]),
            (_REFERENCE, _INDEX, 2, shared[1]),
        ):
            scale = signed * bend[own]
            slopes[own, 0] = scale * np.stack([right[other][0], wrong[other][1]]) + extra
            slopes[own, cell] = scale - slopes[own, 0]
            slopes[own, 3 - cell], slopes[own, 3] = -slopes[own, 0], -slopes[own, cell]
        slopes[2] = bend[2] * (self.within[:, 0] - self.within[::-1, 1])
        return slopes

    def local(self, y: Array, n: Array) -> Local:
        """The weight is Fisher's information, plus the main parts of the rest that are positive.

        Those are from each logit's own curvature, and from the rounded minimum.
        """
        score, expected, rows = self.score(y), self.information(n), np.arange(ROWS)
        weight = expected.copy()
        weight[rows, rows] += np.maximum((self.right - self.wrong) * score, 0)
        if self.ends[1]:
            ratio = y[:4] / self.cells
            gain = np.maximum(ratio[0] - ratio[1] - ratio[2] + ratio[3], 0) * self.dependence
            kink = 4 * gain * self.classes * self.most * self.share * (1 - self.share)
            for first, second in product((_INDEX, _REFERENCE), repeat=2):
                weight[rows[first], rows[second]] += kink if first == second else -kink
        return Local(self.log_density(y), score, weight, expected, None)

    def information(self, n: Array) -> Array:
        """Fisher's, as (rows, rows, N)."""
        return cross(self.jacobian, self.jacobian * (n[0] / self.cells))


@dataclass(frozen=True)
class LatentClass(Family):
    """`dependence` bounds the tests' covariance within each class, as a share of the most possible.

    That has a kink where the two tests are equally accurate. The integral's centre and scale come
    from a rounded form, and the values at its nodes from the exact one. No row after the first
    `random_rows` varies between studies.
    """

    dependence: tuple[float, float] = (0.0, 0.0)
    random_rows: int = RATE_ROWS
    concave = False
    has_ridges = True

    def cells(self, eta: Array) -> Array:
        """The probabilities of TP, FP, FN and TN."""
        return _Table(eta, self.dependence, exact=True).cells

    def start(self, y: Array, n: Array) -> Array:
        tp, fp, fn, tn = y[:4] + 0.5
        reference = np.full(tp.shape, logit(0.98))
        rates = np.log([tp / fn, tn / fp, (tp + fn) / (fp + tn)])
        return np.stack([*rates, reference, reference, 0 * reference])

    def constant(self, y: Array, n: Array) -> Array:
        return gammaln(n[0] + 1) - gammaln(y[:4] + 1).sum(axis=0)

    def density(self, y: Array, n: Array, eta: Array) -> tuple[Array, Array]:
        table = _Table(eta, self.dependence, exact=True)
        return table.log_density(y), table.score(y)

    def log_density(self, y: Array, n: Array, eta: Array) -> Array:
        return _Table(eta, self.dependence, exact=True).log_density(y)

    def slopes(self, y: Array, n: Array, eta: Array) -> tuple[Array, Array]:
        return self.steering(y, n, eta)[1:3]

    def steering(self, y: Array, n: Array, eta: Array) -> Local:
        return _Table(eta, self.dependence).local(y, n)

    def local(self, y: Array, n: Array, eta: Array) -> Local:
        """The observed curvature is by differences of the score, in the rows that are random."""
        local, random = self.steering(y, n, eta), np.s_[:, : self.random_rows]
        moved = _Table(
            eta[:, None] + _DIFFERENCE * np.eye(ROWS)[random][..., None], self.dependence
        )
        observed = (local.score[:, None] - moved.score(y[:, None])) / _DIFFERENCE
        weight = local.weight.copy()
        weight[random] += (1 - _DAMPING) * (observed - weight[random])
        return local._replace(weight=weight, bend=eta)

    def weigh(self, n: Array, weight: Array, x: Array) -> Array:
        return np.einsum("rcn,...cn->...rn", weight, x)

    def trace_slope(self, n: Array, local: Local, left: Array, right: Array) -> Array:
        inner = np.einsum("qan,qbn->abn", left, right)
        changes = (
            self.expected_weight(n, local.bend + step[:, None]) - local.determinant_weight
            for step in _DIFFERENCE * np.eye(ROWS)
        )
        return np.stack([np.einsum("abn,abn->n", inner, each) for each in changes]) / _DIFFERENCE

    def expected_weight(self, n: Array, eta: Array) -> Array:
        return _Table(eta, self.dependence).information(n)

    def draw(self, n: Array, eta: Array, rng: np.random.Generator) -> Array:
        """The rows run over the studies within each kind of row."""
        totals, eta = (each.reshape(ROWS, -1, eta.shape[-1]) for each in (n, eta))
        p = np.moveaxis(self.cells(eta), 0, -1) * (1 - 1e-12)
        counts = np.moveaxis(rng.multinomial(totals[0].astype(np.int64), p), -1, 0)
        return np.concatenate([counts, 0 * counts[: ROWS - 4]]).reshape(n.shape).astype(float)
