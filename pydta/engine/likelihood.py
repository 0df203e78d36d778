"""The likelihood of a mixed model with one grouping factor, for many data sets at once."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import NamedTuple, Self

import numpy as np

from pydta.arrays import Array
from pydta.engine.covariance import Structure
from pydta.engine.families import Family
from pydta.engine.integrate import Groups, Integral, integrate, log_integral
from pydta.engine.layout import Rectangle, arrange
from pydta.engine.optimise import Point
from pydta.engine.predictors import Predictor
from pydta.engine.ridges import ridge_integral
from pydta.engine.rules import Rule


class Posterior(NamedTuple):
    """At one set of parameters: each group's log-likelihood, mode of u and its covariance.

    Also each source row's linear predictor at the mode, and its conditional variance.
    """

    value: Array
    mode: Array
    spread: Array
    eta: Array
    eta_variance: Array


class MixedLikelihood:
    """An objective for `maximise`. Counts `y` and totals `n` are (rows, data sets).

    The data sets share the design; `group` numbers each row's group from zero.
    """

    def __init__(
        self, family: Family, predictor: Predictor, y: Array, n: Array, group: Array
    ) -> None:
        self.family = family
        self.layout = layout = arrange(group)
        self.predictor = predictor.take(layout.rows)
        real = layout.real[:, None].astype(float)
        self.y, self.n = y[layout.rows] * real, n[layout.rows] * real
        self.rule: Rule | None = None
        self.cheaper: MixedLikelihood | None = None
        self.cells, self.datasets = self.y.shape
        self._rows, self._groups = len(group), int(group.max()) + 1
        self._constants = [family.constant(y, n) for y, n in self._counts()]
        self._constant = np.concatenate(self._constants).reshape(-1, self.datasets).sum(axis=0)

    @property
    def structure(self) -> Structure:
        return self.predictor.structure

    @property
    def fixed(self) -> int:
        return self.predictor.fixed

    def restructured(self, structure: Structure) -> Self:
        other = copy(self)
        other.predictor = self.predictor.restructured(structure)
        return other

    def using(
        self, rule: Rule | None, cheaper: "MixedLikelihood | None" = None
    ) -> "MixedLikelihood":
        """Hessians are then those of any `cheaper` likelihood."""
        other = copy(self)
        other.rule, other.cheaper = rule, cheaper
        return other

    def start(self) -> tuple[Array, Array]:
        """Rough parameters for each data set, and a first guess of the modes."""
        modes, weights = self.first_modes(), []
        for (y, n), where in zip(self._counts(), self.layout.rectangles, strict=True):
            eta = modes[where.cells].reshape(y.shape)
            weight = self.family.weigh(n, self.family.slopes(y, n, eta)[1], np.ones_like(eta))
            weights.append(weight.reshape(-1, self.datasets))
        paired = [where.height for where in self.layout.rectangles] == [2]
        return self.predictor.start(modes, np.concatenate(weights), paired), modes

    def counts(self) -> tuple[Array, Array]:
        """`y` and `n` as they were given."""
        real, (y, n) = self.layout.real, np.empty((2, self._rows, self.datasets))
        y[self.layout.rows[real]], n[self.layout.rows[real]] = self.y[real], self.n[real]
        return y, n

    def first_modes(self) -> Array:
        etas = (self.family.start(y, n).reshape(-1, self.datasets) for y, n in self._counts())
        return np.concatenate(list(etas))

    def __call__(self, params: Array, datasets: Array, guess: Array) -> Point:
        count = len(params)
        value = self._constant.take(datasets)
        d_offset, d_loadings, eta = [], [], []
        for _, _, integral in self._integrals(params, datasets, guess):
            value += integral.value.reshape(-1, count).sum(axis=0)
            d_offset.append(integral.d_offset.reshape(-1, count))
            d_loadings.append(integral.d_loadings.reshape(len(integral.d_loadings), -1, count))
            eta.append(integral.eta.reshape(-1, count))
        gradient = self.predictor.pull_back(params, _join(d_offset, 0), _join(d_loadings, 1))
        return Point(value, gradient, _join(eta, 0))

    def value(self, params: Array, guess: Array, ridge_points: int = 0) -> Array:
        """The first data set's log-likelihood alone, at each row of `params`, from one `guess`.

        With `ridge_points`, it is the log of the estimate of engine/ridges.py, and not the rule's.
        """
        first = np.zeros(len(params), dtype=int)
        value = self._constant.take(first)
        for _, groups, eta in self._groups_at(params, first, guess[:, first]):
            groups = self._integrated_over(groups)
            if ridge_points:
                found = ridge_integral(groups, eta, ridge_points)
            else:
                found = log_integral(groups, eta, self.rule)
            value += found.reshape(-1, len(params)).sum(axis=0)
        return value

    def posterior(self, params: Array) -> Posterior:
        """Details for the first data set, at one vector of parameters."""
        guess = self.first_modes()[:, :1]
        with np.errstate(all="ignore"):
            parts = list(self._integrals(params[None], np.zeros(1, dtype=int), guess))
        q = len(parts[0][1])
        value, mode = np.zeros(self._groups), np.zeros((self._groups, q))
        spread = np.tile(np.eye(q), (self._groups, 1, 1))
        eta, variance = np.empty((2, self.cells))
        for (where, loadings, integral), constant in zip(parts, self._constants, strict=True):
            value[where.groups] = integral.value + constant[:: self.datasets]
            mode[where.groups] = integral.mode.T
            spread[where.groups] = integral.spread.transpose(2, 0, 1)
            eta[where.cells] = integral.eta.ravel()
            spreads = np.einsum("amn,abn,bmn->mn", loadings, integral.spread, loadings)
            variance[where.cells] = spreads.ravel()
        by_row = np.empty((2, self._rows))
        real = self.layout.real
        by_row[:, self.layout.rows[real]] = eta[real], variance[real]
        return Posterior(value, mode, spread, *by_row)

    def row_scores(self, params: Array) -> Array:
        """Each row's part of the first data set's gradient. A group's rows sum to its score."""
        first, guess = np.zeros(1, dtype=int), self.first_modes()[:, :1]
        integrals = [integral for *_, integral in self._integrals(params[None], first, guess)]
        d_offset = np.concatenate([each.d_offset.ravel() for each in integrals])
        d_loadings = np.hstack([e.d_loadings.reshape(len(e.d_loadings), -1) for e in integrals])
        real, scores = self.layout.real, np.zeros((self._rows, len(params)))
        for index, step in enumerate(1e-5 * np.eye(len(params))):
            moved = self.predictor.predict(np.stack([params - step, params + step]))
            offset, loadings = (np.diff(each)[..., 0] / 2e-5 for each in moved)
            by_cell = d_offset * offset + (d_loadings * loadings).sum(axis=0)
            scores[self.layout.rows[real], index] = by_cell[real]
        return scores

    def information(self, params: Array) -> Array:
        """Fisher's, about the fixed effects of each data set, with the random effects at zero."""
        count, fixed = self.datasets, self.fixed
        offset, steps = self.predictor.predict(params)[0], 1e-5 * np.eye(fixed, params.shape[1])
        moved = [self.predictor.predict(params + step)[0] for step in (*steps, *-steps)]
        slopes = (
            np.reshape(np.subtract(moved[:fixed], moved[fixed:]), (fixed, *offset.shape)) / 2e-5
        )
        information = np.zeros((count, fixed, fixed))
        for (y, n), (cells, height, _) in zip(self._counts(), self.layout.rectangles, strict=True):
            eta, own = offset[cells].reshape(height, -1), slopes[:, cells].reshape(fixed, *y.shape)
            weighted = self.family.weigh(n, self.family.expected_weight(n, eta), own)
            pair = (each.reshape(fixed, y.size // count, count) for each in (own, weighted))
            information += np.einsum("amd,bmd->dab", *pair)
        return information

    def _counts(self) -> Iterator[tuple[Array, Array]]:
        for cells, height, _ in self.layout.rectangles:
            yield self.y[cells].reshape(height, -1), self.n[cells].reshape(height, -1)

    def _integrals(
        self, params: Array, datasets: Array, guess: Array
    ) -> Iterator[tuple[Rectangle, Array, Integral]]:
        for where, groups, eta in self._groups_at(params, datasets, guess):
            groups = self._integrated_over(groups)
            yield where, groups.loadings, self._integral(groups, eta)

    def _groups_at(
        self, params: Array, datasets: Array, guess: Array
    ) -> Iterator[tuple[Rectangle, Groups, Array]]:
        offset, loadings = self.predictor.predict(params)
        y, n = self.y.take(datasets, axis=1), self.n.take(datasets, axis=1)
        for where in self.layout.rectangles:
            cells, shape = where.cells, (where.height, -1)
            groups = Groups(
                self.family,
                y[cells].reshape(shape),
                n[cells].reshape(shape),
                offset[cells].reshape(shape),
                loadings[:, cells].reshape(len(loadings), *shape),
            )
            yield where, groups, guess[cells].reshape(shape)

    def _integrated_over(self, groups: Groups) -> Groups:
        """With the loadings of the effects that the integral is taken over."""
        return groups

    def _integral(self, groups: Groups, guess: Array) -> Integral:
        return integrate(groups, guess, self.rule)


class Penalised(MixedLikelihood):
    """With a normal penalty, about zero, of this `precision` on each fixed effect."""

    def __init__(self, likelihood: MixedLikelihood, precision: Array) -> None:
        vars(self).update(vars(likelihood))
        self.precision = precision

    def __call__(self, params: Array, datasets: Array, guess: Array) -> Point:
        value, gradient, guess = super().__call__(params, datasets, guess)
        means = params[:, : self.fixed]
        gradient[:, : self.fixed] -= means * self.precision
        return Point(value - means**2 @ self.precision / 2, gradient, guess)

    def information(self, params: Array) -> Array:
        return super().information(params) + np.diag(self.precision)


class JointLikelihood:
    """The sum of independent likelihoods, whose parameters follow one another."""

    def __init__(self, parts: Sequence[MixedLikelihood]) -> None:
        self.parts, self.cells = parts, sum(part.cells for part in parts)
        self._params = np.cumsum([part.fixed + part.structure.size for part in parts])[:-1]
        self._cells = np.cumsum([part.cells for part in parts])[:-1]

    def __call__(self, params: Array, datasets: Array, guess: Array) -> Point:
        pieces = self.parts, np.hsplit(params, self._params), np.vsplit(guess, self._cells)
        points = [part(own, datasets, modes) for part, own, modes in zip(*pieces, strict=True)]
        values, gradients, guesses = zip(*points, strict=True)
        return Point(np.sum(values, axis=0), np.hstack(gradients), np.vstack(guesses))


def _join(parts: list[Array], axis: int) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=axis)
