"""The family of a 2x2 table whose reference standard is itself imperfect.

A study's six rows of eta are the logits of the index test's sensitivity and specificity, of the
prevalence, of the reference's sensitivity and specificity, and of the dependence's place in its
range. The first four rows of `y` are TP, FP, FN and TN, and every row of `n` is their total.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, logit

from pydta.arrays import Array
from pydta.engine.families import Local

ROWS = 6
RATE_ROWS = 3
_LARGEST_LOGIT = 40.0
_DIFFERENCE = 1e-6
# The share of Fisher's information in the curvature that steers the search for a mode.
_DAMPING = 0.15


class _Agreement:
    """Two tests' results in one true class: both right, only the first, only the second, neither.

    Their covariance is `dependence` times the most that it could be, which is the smaller
    discordant probability under independence. Unless `exact`, that minimum is rounded off.
    """

    def __init__(self, right: Array, wrong: Array, dependence: Array | None, exact: bool) -> None:
        self.right, self.wrong, self.dependence = right, wrong, dependence
        first, second = right[0] * wrong[1], wrong[0] * right[1]
        self.cells = np.stack([right[0] * right[1], first, second, wrong[0] * wrong[1]])
        if dependence is not None:
            least = np.minimum(first, second)
            if exact:
                self.share = first < second
            else:
                powers = [np.square(np.square(least / each)) for each in (first, second)]
                total = powers[0] + powers[1]
                self.share, least = powers[0] / total, least / np.sqrt(np.sqrt(total))
            self.most, self.covariance = least, dependence * least
            self.cells[::3] += self.covariance
            self.cells[1:3] -= self.covariance

    def slopes(self, r: Array) -> list[Array]:
        """Of the sum of the cells times `r`, in the two tests' logits and in the dependence."""
        (a, b), (not_a, not_b) = self.right, self.wrong
        first = a * not_a * (b * (r[0] - r[2]) + not_b * (r[1] - r[3]))
        second = b * not_b * (a * (r[0] - r[1]) + not_a * (r[2] - r[3]))
        if self.dependence is None:
            return [first, second, 0 * first]
        gain = self.most * (r[0] - r[1] - r[2] + r[3])
        pull = self.dependence * gain
        return [first + pull * (self.share - a), second + pull * (not_b - self.share), gain]


class _Table:
    """The probabilities of TP, FP, FN and TN."""

    def __init__(self, eta: Array, ends: tuple[float, float], exact: bool = False) -> None:
        odds = np.exp(eta.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT))
        wrong = 1 / (1 + odds)
        right = odds * wrong
        self.ill, self.well = right[2], wrong[2]
        span = ends[1] - ends[0]
        dependence = ends[0] + span * right[5] if ends[1] else None
        self.dependence_slope = span * right[5] * wrong[5]
        self.classes = [_Agreement(right[i:5:3], wrong[i:5:3], dependence, exact) for i in (0, 1)]
        self.cells = self.ill * self.classes[0].cells + self.well * self.classes[1].cells[::-1]

    def slopes(self, r: Array) -> Array:
        """Of the sum of the cells times `r`, in eta."""
        diseased, healthy = self.classes
        ill, well = diseased.slopes(r), healthy.slopes(r[::-1])
        gap = diseased.cells - healthy.cells[::-1]
        prevalence = self.ill * self.well * sum(r[i] * gap[i] for i in range(4))
        ill, well = [self.ill * each for each in ill], [self.well * each for each in well]
        dependence = self.dependence_slope * (ill[2] + well[2])
        return np.stack([ill[0], well[0], prevalence, ill[1], well[1], dependence])

    def information(self, n: Array) -> Array:
        """Fisher's, as (rows, rows, N)."""
        jacobian = self.slopes(np.eye(4)[:, :, None])
        return np.einsum("acn,bcn->abn", jacobian, jacobian * (n[0] / self.cells))


@dataclass(frozen=True)
class LatentClass:
    """`dependence` bounds the tests' covariance within each class, as a share of the most possible.

    That has a kink where the two tests are equally accurate. The integral's centre and scale come
    from a rounded form, and the values at its nodes from the exact one. No row after the first
    `random_rows` varies between studies.
    """

    dependence: tuple[float, float] = (0.0, 0.0)
    random_rows: int = RATE_ROWS
    concave = False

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
        return (y[:4] * np.log(table.cells)).sum(axis=0), table.slopes(y[:4] / table.cells)

    def slopes(self, y: Array, n: Array, eta: Array) -> tuple[Array, Array]:
        table = _Table(eta, self.dependence)
        return table.slopes(y[:4] / table.cells), table.information(n)

    def local(self, y: Array, n: Array, eta: Array) -> Local:
        """The observed curvature is by differences of the score, in the rows that are random."""
        table = _Table(eta, self.dependence)
        score, expected = table.slopes(y[:4] / table.cells), table.information(n)
        moved = _Table(
            eta[:, None] + _DIFFERENCE * np.eye(ROWS, self.random_rows)[..., None], self.dependence
        )
        observed = (score[:, None] - moved.slopes(y[:4, None] / moved.cells)) / _DIFFERENCE
        weight = expected.copy()
        random = np.s_[:, : self.random_rows]
        weight[random] += (1 - _DAMPING) * (observed - expected[random])
        return Local((y[:4] * np.log(table.cells)).sum(axis=0), score, weight, expected, eta)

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
