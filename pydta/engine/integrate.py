"""One group's marginal log-likelihood and its exact gradient, for many groups at once.

With u standard normal in q dimensions, a group's m linear predictors are eta = offset + Aᵀu.
`offset` is shaped (m, N) and `loadings` A (q, m, N), where N runs over groups and data sets.
The integral is taken around the mode of u, scaled by H = I + A W Aᵀ. The gradient follows the
mode and the scale as they move, so it is the gradient of the approximation itself.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from pydta.arrays import Array
from pydta.engine.families import Family
from pydta.engine.rules import Rule
from pydta.engine.stacked import (
    cross,
    inverse,
    log_determinant,
    product,
    times,
    transposed_times,
    upper_root,
)

_MOST_ITERATIONS = 100
_LAST_STEP = 3e-5  # Newton's method then leaves an error of about its square.
_NODE_ELEMENTS = 16_000  # Keeps the arrays over nodes in the processor's cache.


class Groups(NamedTuple):
    family: Family
    y: Array
    n: Array
    offset: Array
    loadings: Array


class Integral(NamedTuple):
    """The log-likelihood without its constant, its derivatives, and the mode as eta and u."""

    value: Array
    d_offset: Array
    d_loadings: Array
    eta: Array
    mode: Array
    spread: Array


def integrate(groups: Groups, guess: Array, rule: Rule | None) -> Integral:
    """Laplace's approximation if `rule` is None. `guess` is any eta near the mode."""
    family, y, n, _, loadings = groups
    identity = _identity(len(loadings))
    eta, mode, lost = _find_mode(groups, guess, identity)
    local = family.local(y, n, eta)
    weighted = family.weigh(n, local.determinant_weight, loadings)
    precision = cross(weighted, loadings) + identity
    spread = inverse(precision)
    value = local.log_density - 0.5 * ((mode * mode).sum(axis=0) + log_determinant(precision))

    d_loadings: Array | float
    if rule is None:
        score, d_precision, d_loadings = local.score, -0.5 * spread, 0.0
        d_mode = times(loadings, score) - mode
    else:
        gain, score, d_precision, d_loadings, d_mode = _beyond_laplace(
            groups, eta, mode, local.log_density, upper_root(spread), rule
        )
        value += gain

    # Through H to the loadings and to eta, then through the mode's own equation A s = u.
    d_loadings = d_loadings + 2 * product(d_precision, weighted)
    d_eta = family.trace_slope(n, local, product(d_precision, loadings), loadings)
    inverse_hessian = spread
    if local.weight is not local.determinant_weight:
        weighted = family.weigh(n, local.weight, loadings)
        inverse_hessian = inverse(cross(weighted, loadings) + identity)
    shift = times(inverse_hessian, d_mode + times(loadings, d_eta))
    d_offset = score + d_eta - transposed_times(weighted, shift)
    d_loadings = d_loadings + mode[:, None] * d_offset + shift[:, None] * local.score
    if lost is not None:
        value[lost] = -np.inf
    return Integral(value, d_offset, d_loadings, eta, mode, spread)


def _find_mode(groups: Groups, eta: Array, identity: Array) -> tuple[Array, Array, Array | None]:
    """Penalised reweighted least squares. Also returns the groups where it failed, if any."""
    family, y, n, offset, loadings = groups
    for _ in range(_MOST_ITERATIONS):
        score, weight = family.slopes(y, n, eta)
        weighted = family.weigh(n, weight, loadings)
        score += family.weigh(n, weight, eta - offset)
        mode = times(inverse(cross(weighted, loadings) + identity), times(loadings, score))
        target = transposed_times(loadings, mode)
        target += offset
        step = target - eta
        size = np.abs(step)
        largest = size.max()
        if largest < _LAST_STEP:
            return target, mode, None
        if largest < 1:
            eta = target
        else:
            # A logistic weight changes at most e-fold per unit of eta, so this step gains.
            size = np.maximum(size.max(axis=0) - 1, 1e-8)
            eta = eta + step * ((1 + np.log1p(size)) / (1 + size))
    return eta, mode, ~(np.abs(step).max(axis=0) < 100 * _LAST_STEP)


def _beyond_laplace(
    groups: Groups, eta: Array, mode: Array, peak: Array, root: Array, rule: Rule
) -> tuple[Array, ...]:
    """The log ratio of the rule's integral to Laplace's, with the nodes at u = mode + root z.

    Also the mean score, and the derivatives in H, the loadings and the mode.
    """
    loadings = groups.loadings
    q = len(mode)
    root_t = root.transpose(1, 0, 2)
    reach = product(root_t, loadings)
    pull, gram = transposed_times(root, mode), product(root_t, root)
    exponent = -np.vstack([peak, pull, 0.5 * gram.reshape(q * q, -1)])
    moments, score_moments = _node_sums(groups, np.vstack([eta[None], reach]), exponent, rule)

    total = moments[0]
    mean_z, mean_zz = moments[1 : q + 1] / total, moments[q + 1 :].reshape(q, q, -1) / total
    score, score_z = score_moments[0] / total, score_moments[1:] / total

    d_root = cross(reach, score_z) - pull[:, None] * mean_z - product(gram, mean_zz)
    mirrored = np.where(_upper(q), d_root, d_root.transpose(1, 0, 2)) + _identity(q)
    d_precision = -0.5 * cross(product(root, mirrored), root)
    d_mode = times(loadings, score) - mode - times(root, mean_z)
    return np.log(total), score, d_precision, product(root, score_z), d_mode


def _node_sums(groups: Groups, plane: Array, exponent: Array, rule: Rule) -> tuple[Array, Array]:
    """Weighted sums over the nodes of the rule's features, and of the score times 1 and z.

    The integrand is scaled by its peak, so no term can overflow.
    """
    terms, rows, count = plane.shape
    points = len(rule.log_weights)
    point_step = min(points, max(1, 16 * _NODE_ELEMENTS // rows))
    step = max(1, _NODE_ELEMENTS // (rows * point_step))
    moments, score_moments = np.zeros((count, len(exponent))), np.zeros((rows, count, terms))
    plane = plane.transpose(1, 2, 0)
    for first_point in range(0, points, point_step):
        chosen = slice(first_point, first_point + point_step)
        features = rule.features[:, chosen]
        for first in range(0, count, step):
            part = slice(first, first + step)
            eta = plane[:, part].reshape(-1, terms) @ features[:terms]
            weight, score = groups.family.density(
                groups.y[:, part, None],
                groups.n[:, part, None],
                eta.reshape(rows, -1, features.shape[1]),
            )
            weight += exponent[:, part].T @ features
            weight += rule.log_weights[chosen]
            np.exp(weight, out=weight)
            score *= weight
            moments[part] += weight @ features.T
            summed = score.reshape(len(eta), -1) @ features[:terms].T
            score_moments[:, part] += summed.reshape(rows, -1, terms)
    return moments.T, score_moments.transpose(2, 0, 1)


@cache
def _identity(q: int) -> Array:
    return np.eye(q)[:, :, None]


@cache
def _upper(q: int) -> Array:
    return np.triu(np.ones((q, q), dtype=bool))[:, :, None]
