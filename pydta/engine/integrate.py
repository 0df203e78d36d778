"""One group's marginal log-likelihood and its exact gradient, for many groups at once.

With u standard normal in q dimensions, a group's m linear predictors are eta = offset + Aᵀu.
`offset` is shaped (m, N) and `loadings` A (q, m, N), where N runs over groups and data sets.
The integral is taken around the mode of u, scaled by H = I + A W Aᵀ. The gradient follows the
mode and the scale as they move, so it is the gradient of the approximation itself.

Under a `Nesting`, N runs over arms, as engine/precision.py explains.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from pydta.arrays import Array
from pydta.engine.families import Family
from pydta.engine.line_search import climb
from pydta.engine.precision import NestedPrecision, Nesting, Precision
from pydta.engine.rules import Rule, gauss_hermite
from pydta.engine.stacked import (
    cross,
    product,
    times,
    transposed_times,
    upper_root,
)

_MOST_ITERATIONS = 100
_LAST_STEP = 3e-5  # Newton's method then leaves an error of about its square.
_LAST_ROUGH_STEP = 3e-3
_NODE_ELEMENTS = 16_000  # Keeps the arrays over nodes in the processor's cache.


class Groups(NamedTuple):
    family: Family
    y: Array
    n: Array
    offset: Array
    loadings: Array
    nesting: Nesting | None = None

    def take(self, chosen: slice) -> "Groups":
        """Some of the groups, which must not be nested."""
        y, n, offset = (each[:, chosen] for each in (self.y, self.n, self.offset))
        return Groups(self.family, y, n, offset, self.loadings[..., chosen])

    def prior(self) -> Array:
        """The precision of u before the counts are seen."""
        identity = _identity(len(self.loadings))
        if self.nesting is None:
            return identity
        return identity * self.nesting.share(self.y.shape[1])

    def precision(self, weighted: Array, prior: Array) -> Precision | NestedPrecision:
        """From the loadings times W."""
        matrix = cross(weighted, self.loadings)
        matrix += prior
        return Precision(matrix) if self.nesting is None else NestedPrecision(matrix, self.nesting)


class Integral(NamedTuple):
    """The log-likelihood without its constant, its derivatives, and the mode as eta and u."""

    value: Array
    d_offset: Array
    d_loadings: Array
    eta: Array
    mode: Array
    spread: Array


class _Peak:
    """Laplace's approximation. Without a `gradient`, the mode is found to fewer digits."""

    def __init__(self, groups: Groups, guess: Array, gradient: bool) -> None:
        family, y, n, _, loadings, nesting = groups
        self.groups, self.prior = groups, groups.prior()
        self.eta, self.mode, lost = _find_mode(groups, guess, self.prior, gradient)
        self.local = local = (family.local if gradient else family.steering)(y, n, self.eta)
        self.weighted = family.weigh(n, local.determinant_weight, loadings)
        self.precision = groups.precision(self.weighted, self.prior)
        self.pull = self.mode if nesting is None else times(self.prior, self.mode)
        penalty = (self.mode * self.pull).sum(axis=0) + self.precision.log_determinant()
        self.value = local.log_density - 0.5 * penalty
        if lost is not None:
            self.value[lost] = -np.inf


class _Nodes:
    """At u = mode + root z, eta is linear in z, and the log of the prior is quadratic."""

    def __init__(self, peak: _Peak, turns: Array | None = None) -> None:
        root = upper_root(peak.precision.spread)
        if turns is not None:
            # The mode's later digits pick the turn, so that the same input gives the same value.
            digits = np.nan_to_num(peak.mode.sum(axis=0) * 1e7 % turns.shape[-1])
            root = product(root, turns.take(digits.astype(int), axis=-1, mode="wrap"))
        self.root, root_t = root, root.transpose(1, 0, 2)
        self.reach = product(root_t, peak.groups.loadings)
        self.prior_root = product(peak.prior, root)
        self.slope, self.gram = transposed_times(root, peak.pull), product(root_t, self.prior_root)
        self.plane = np.vstack([peak.eta[None], self.reach])
        halved = 0.5 * self.gram.reshape(len(root) ** 2, -1)
        self.exponent = -np.vstack([peak.local.log_density, self.slope, halved])


def log_integral(groups: Groups, guess: Array, rule: Rule | None) -> Array:
    """The value of `integrate` alone, which is all that most sampling needs."""
    peak = _Peak(groups, guess, gradient=False)
    if rule is None:
        return peak.value
    nodes = _Nodes(peak, rule.turns)
    if groups.nesting is not None:
        return peak.value + _nested_sums(groups, nodes.plane, nodes.exponent, rule)[0]
    total = np.zeros(len(peak.value))
    for part, _, eta, logs in _node_blocks(nodes.plane, nodes.exponent, rule):
        logs += groups.family.log_density(groups.y[:, part, None], groups.n[:, part, None], eta)
        total[part] += np.exp(logs, out=logs).sum(axis=1)
    return peak.value + np.log(total)


def integrate(groups: Groups, guess: Array, rule: Rule | None) -> Integral:
    """Laplace's approximation if `rule` is None. `guess` is any eta near the mode."""
    family, _, n, _, loadings, _ = groups
    peak = _Peak(groups, guess, gradient=True)
    local, weighted, precision, value = peak.local, peak.weighted, peak.precision, peak.value
    spread = precision.spread

    d_loadings: Array | float
    if rule is None:
        score, d_precision, d_loadings = local.score, -0.5 * spread, 0.0
        d_mode = times(loadings, score) - peak.pull
    else:
        gain, score, d_precision, d_loadings, d_mode = _beyond_laplace(peak, rule)
        value += gain

    # Through H to the loadings and to eta, then through the mode's own equation A s = u.
    d_loadings = d_loadings + 2 * product(d_precision, weighted)
    d_eta = family.trace_slope(n, local, product(d_precision, loadings), loadings)
    if local.weight is not local.determinant_weight:
        weighted = family.weigh(n, local.weight, loadings)
        precision = groups.precision(weighted, peak.prior)
    shift = precision.solve(d_mode + times(loadings, d_eta))
    d_offset = score + d_eta - transposed_times(weighted, shift)
    d_loadings = d_loadings + peak.mode[:, None] * d_offset + shift[:, None] * local.score
    return Integral(value, d_offset, d_loadings, peak.eta, peak.mode, spread)


def _find_mode(
    groups: Groups, eta: Array, prior: Array, gradient: bool
) -> tuple[Array, Array, Array | None]:
    """Penalised reweighted least squares. Also returns the groups where it failed, if any."""
    family, y, n, offset, loadings, _ = groups
    if not family.concave:
        return climb(family, y, n, offset, loadings, eta, gradient)
    for _ in range(_MOST_ITERATIONS):
        score, weight = family.slopes(y, n, eta)
        weighted = family.weigh(n, weight, loadings)
        score += family.weigh(n, weight, eta - offset)
        mode = groups.precision(weighted, prior).solve(times(loadings, score))
        target = transposed_times(loadings, mode)
        target += offset
        step = target - eta
        size = np.abs(step)
        largest = size.max()
        if largest < (_LAST_STEP if gradient else _LAST_ROUGH_STEP):
            return target, mode, None
        if largest < 1:
            eta = target
        else:
            # A logistic weight changes at most e-fold per unit of eta, so this step gains.
            size = np.maximum(size.max(axis=0) - 1, 1e-8)
            eta = eta + step * ((1 + np.log1p(size)) / (1 + size))
    return eta, mode, ~(np.abs(step).max(axis=0) < 100 * _LAST_STEP)


def _beyond_laplace(peak: _Peak, rule: Rule) -> tuple[Array, ...]:
    """The log ratio of the rule's integral to Laplace's.

    Also the mean score, and the derivatives in H, the loadings and the mode.
    """
    groups, nodes, q = peak.groups, _Nodes(peak), len(peak.mode)
    loadings, nesting, root = groups.loadings, groups.nesting, nodes.root
    sums = _node_sums if nesting is None else _nested_sums
    gain, moments, score_moments = sums(groups, nodes.plane, nodes.exponent, rule)
    mean_z, mean_zz = moments[1 : q + 1], moments[q + 1 :].reshape(q, q, -1)
    score, score_z = score_moments[0], score_moments[1:]

    d_root = cross(nodes.reach, score_z) - nodes.slope[:, None] * mean_z
    d_root -= product(nodes.gram, mean_zz)
    if nesting is not None:
        shared = d_root[nesting.own :, nesting.own :]
        shared[:] = nesting.to_arms(nesting.total(shared))
    mirrored = np.where(_upper(q), d_root, d_root.transpose(1, 0, 2)) + _identity(q)
    d_precision = -0.5 * cross(product(root, mirrored), root)
    d_mode = times(loadings, score) - peak.pull - times(nodes.prior_root, mean_z)
    return gain, score, d_precision, product(root, score_z), d_mode


def _node_blocks(
    plane: Array, exponent: Array, rule: Rule
) -> Iterator[tuple[slice, Array, Array, Array]]:
    """Some groups and the features of some nodes, with eta and the log weights there.

    The weights scale the integrand by its peak, so no term can overflow.
    """
    terms, rows, count = plane.shape
    points = len(rule.log_weights)
    point_step = min(points, max(1, 16 * _NODE_ELEMENTS // rows))
    step = max(1, _NODE_ELEMENTS // (rows * point_step))
    plane = plane.transpose(1, 2, 0)
    for first_point in range(0, points, point_step):
        chosen = slice(first_point, first_point + point_step)
        features = rule.features[:, chosen]
        for first in range(0, count, step):
            part = slice(first, first + step)
            eta = plane[:, part].reshape(-1, terms) @ features[:terms]
            logs = exponent[:, part].T @ features
            logs += rule.log_weights[chosen]
            yield part, features, eta.reshape(rows, -1, features.shape[1]), logs


def _node_sums(groups: Groups, plane: Array, exponent: Array, rule: Rule) -> tuple[Array, ...]:
    """The log of the sum over the nodes; means of the features, and of the score times 1 and z."""
    terms, rows, count = plane.shape
    moments, score_moments = np.zeros((count, len(exponent))), np.zeros((rows, count, terms))
    for part, features, eta, logs in _node_blocks(plane, exponent, rule):
        weight, score = groups.family.density(groups.y[:, part, None], groups.n[:, part, None], eta)
        weight += logs
        np.exp(weight, out=weight)
        score *= weight
        moments[part] += weight @ features.T
        summed = score.reshape(-1, features.shape[1]) @ features[:terms].T
        score_moments[:, part] += summed.reshape(rows, -1, terms)
    total = moments[:, 0]
    return np.log(total), moments.T / total, score_moments.transpose(2, 0, 1) / total


def _nested_sums(groups: Groups, plane: Array, exponent: Array, rule: Rule) -> tuple[Array, ...]:
    """The same for arms. At each node of a group's effects, its arms' integrals multiply."""
    nesting, (terms, rows, count) = groups.nesting, plane.shape
    assert nesting is not None
    inner, outer, both = (
        gauss_hermite(rule.nodes, size) for size in (nesting.own, nesting.shared, terms - 1)
    )
    assert inner and outer and both
    features, datasets = both.features, count // len(nesting.owner)
    # Data set by data set, so that the arms of a group lie side by side.
    order = np.arange(count).reshape(-1, datasets).T.ravel()
    sizes = np.tile(nesting.sizes, datasets)
    edges = np.concatenate([[0], np.cumsum(sizes)])
    plane, exponent = plane.transpose(1, 2, 0)[:, order], exponent.T[order]
    y, n = groups.y[:, order, None], groups.n[:, order, None]
    gain, moments = np.empty(count), np.empty((count, len(features)))
    score_moments = np.empty((rows, count, terms))
    step = max(1, 2 * _NODE_ELEMENTS * len(sizes) // (rows * count * features.shape[1]))
    for first in range(0, len(sizes), step):
        own_sizes, own_edges = sizes[first : first + step], edges[first : first + step + 1]
        part = slice(own_edges[0], own_edges[-1])
        weight, score = groups.family.density(
            y[:, part], n[:, part], plane[:, part] @ features[:terms]
        )
        weight += exponent[part] @ features
        grid = weight.reshape(len(weight), len(inner.log_weights), -1)
        grid += inner.log_weights[:, None]
        top = grid.max(axis=1)
        grid -= top[:, None]
        np.exp(grid, out=grid)
        by_arm = grid.sum(axis=1)
        logs = np.add.reduceat(np.log(by_arm) + top, own_edges[:-1] - own_edges[0])
        mass = np.exp(logs + outer.log_weights)
        total = mass.sum(axis=1)
        grid *= ((mass / total[:, None]).repeat(own_sizes, axis=0) / by_arm)[:, None]
        score *= weight
        columns = order[part]
        gain[columns] = (np.log(total) / own_sizes).repeat(own_sizes)
        moments[columns] = weight @ features.T
        score_moments[:, columns] = score @ features[:terms].T
    return gain, moments.T, score_moments.transpose(2, 0, 1)


@cache
def _identity(q: int) -> Array:
    return np.eye(q)[:, :, None]


@cache
def _upper(q: int) -> Array:
    return np.triu(np.ones((q, q), dtype=bool))[:, :, None]
