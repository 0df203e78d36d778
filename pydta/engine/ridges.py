"""Importance sampling of a group's random effects, where their posterior is a bent ridge.

If the counts determine fewer directions than there are effects, no normal distribution about one
mode covers the posterior. So the prior's centre is moved at random several times, and the mode is
followed each time (Oliver, He and Reynolds 1996). That scatters centres along the ridge. Points are
drawn about each centre and from the prior, and weighted against the whole mixture, which estimates
the integral however roughly the centres were found.
"""

from collections.abc import Iterator

import numpy as np

from pydta.arrays import Array
from pydta.engine.integrate import Groups
from pydta.engine.line_search import climb
from pydta.engine.stacked import (
    cross,
    inverse,
    product,
    solved,
    times,
    transposed_times,
    upper_root,
)

POINTS_A_CENTRE = 16
POINTS_STEP, FEWEST_POINTS = 2 * POINTS_A_CENTRE, 5 * POINTS_A_CENTRE
_POINTS_FOR_A_DRAW = FEWEST_POINTS + 3 * POINTS_STEP
_STEPS_TO_MODE, _STEPS, _LONGEST_STEP = 5, 2, 1.5
_SCATTER = 1.3  # Of the prior's centre, in its standard deviations.
_WIDE_INFORMATION = 0.05  # The share of that at the mode.
_MOST_OVER_REST = 2.0
_FAR_SQUARE = 120.0  # Smaller densities are slow to compute, and count for nothing.
_CENTRES_AT_ONCE, _POINTS_AT_ONCE = 4_000, 8_000  # Both keep the arrays in the processor's cache.


def ridge_integral(groups: Groups, guess: Array, points: int) -> Array:
    """The log of each group's estimate. The same input gives the same value.

    `points` is `FEWEST_POINTS` and any number of `POINTS_STEP`. About once in a thousand times a
    point from the prior strikes a far, thin part of the ridge and outweighs all the rest. Its
    weight is bounded, since among many groups such strikes would decide the posterior.
    """
    rng = np.random.default_rng(int(np.nan_to_num(groups.offset).sum() * 1e5 % 2**32))
    found = []
    for _, logs in _weighted(groups, guess, points, rng):
        top = logs.max(axis=1)
        rest = np.exp(logs - top[:, None]).sum(axis=1) - 1
        found.append(top + np.log((rest + np.minimum(_MOST_OVER_REST * rest, 1)) / points))
    return np.concatenate(found)


def ridge_draws(groups: Groups, guess: Array, rng: np.random.Generator) -> Array:
    """One u for each group, (q, N), chosen among its points by their weights."""
    return np.vstack(
        [
            u[np.arange(len(u)), :, (logs + rng.gumbel(size=logs.shape)).argmax(axis=1)]
            for u, logs in _weighted(groups, guess, _POINTS_FOR_A_DRAW, rng)
        ]
    ).T


def _weighted(
    groups: Groups, guess: Array, points: int, rng: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """For some groups at a time, points (N, q, points) and the logs of their weights.

    Single precision halves the cost of the points, and its error is far below that of sampling.
    """
    count, few = points // POINTS_A_CENTRE, max(1, _POINTS_AT_ONCE // points)
    many = few * max(1, _CENTRES_AT_ONCE // count // few)
    for first in range(0, guess.shape[1], many):
        some = groups.take(slice(first, first + many))
        centre, precision = _parts(some, guess[:, first : first + many], count, rng)
        # With z standard normal, a point is u = centre + root z, and z = back (u - centre).
        back = upper_root(precision).swapaxes(0, 1)
        root = product(inverse(precision), back.swapaxes(0, 1))
        heights = np.diagonal(back).prod(axis=1).reshape(-1, count).astype(np.float32)
        forward, backward = (
            np.hstack([shift[:, None], slope]).transpose(2, 0, 1).astype(np.float32, order="C")
            for shift, slope in ((centre, root), (-times(back, centre), back))
        )
        for start in range(0, len(heights), few):
            part, parts = slice(start, start + few), slice(start * count, (start + few) * count)
            u = _points(forward[parts], count, rng)
            ratio = _over_prior(u, backward[parts], heights[part])
            logs = _log_density(some.take(part), u) - np.log(ratio)
            yield u[:, 1:], np.where(np.isnan(logs), -np.inf, logs)


def _parts(
    groups: Groups, guess: Array, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The centres and precisions of `count` normal distributions for each group, side by side.

    All but three are scattered, in opposite pairs. Then come one about the mode, a wide one about
    it, and the prior.
    """
    family, y, n, offset, loadings, _ = groups
    q, _, size = loadings.shape
    identity = np.eye(q)[:, :, None]
    eta, mode, _ = climb(family, y, n, offset, loadings, guess, False, _STEPS_TO_MODE)
    information = cross(family.weigh(n, family.slopes(y, n, eta)[1], loadings), loadings)

    half = _SCATTER * rng.standard_normal((q, size, (count - 3) // 2))
    moved = np.concatenate([half, -half], axis=2).reshape(q, -1)
    y, n, offset, loadings, spread, u = (
        each.repeat(count - 3, axis=-1)
        for each in (y, n, offset, loadings, inverse(information + identity), mode)
    )
    u += times(spread, moved)
    for _ in range(_STEPS):
        score, weight = family.slopes(y, n, offset + transposed_times(loadings, u))
        precision = cross(family.weigh(n, weight, loadings), loadings) + identity
        step = solved(precision, times(loadings, score) + moved - u)
        u += step / np.maximum(np.abs(step).max(axis=0) / _LONGEST_STEP, 1)

    centres = np.concatenate([u.reshape(q, size, -1), mode[..., None] * [1, 1, 0]], axis=-1)
    others = information[..., None] * [1, _WIDE_INFORMATION, 0] + identity[..., None]
    precisions = np.concatenate([precision.reshape(q, q, size, -1), others], axis=-1)
    return centres.reshape(q, -1), precisions.reshape(q, q, -1)


def _points(forward: Array, count: int, rng: np.random.Generator) -> Array:
    """In opposite pairs about each centre, and below a row of ones: (N, 1 + q, points)."""
    parts, q, _ = forward.shape
    normal, half = np.ones((parts, 1 + q, POINTS_A_CENTRE), np.float32), POINTS_A_CENTRE // 2
    normal[:, 1:, :half] = drawn = rng.standard_normal((parts, q, half), np.float32)
    normal[:, 1:, half:] = -drawn
    u = np.ones((parts // count, 1 + q, count, POINTS_A_CENTRE), np.float32)
    u[:, 1:] = (forward @ normal).reshape(len(u), count, q, -1).swapaxes(1, 2)
    return u.reshape(len(u), 1 + q, -1)


def _over_prior(u: Array, backward: Array, heights: Array) -> Array:
    """The mixture's density over that of its last part, which is the prior."""
    size, terms, points = u.shape
    z = (backward.reshape(size, -1, terms) @ u).reshape(size, -1, terms - 1, points)
    squares = np.einsum("ngap,ngap->ngp", z, z)
    relative = np.exp(np.maximum(squares[:, -1:] - squares, -_FAR_SQUARE) / 2)
    return (heights[:, None] @ relative)[:, 0] / heights.shape[1]


def _log_density(groups: Groups, u: Array) -> Array:
    plane = np.vstack([groups.offset[None], groups.loadings]).T.astype(np.float32, order="C")
    eta = np.ascontiguousarray((plane @ u).swapaxes(0, 1))
    return groups.family.log_density(groups.y[..., None], groups.n[..., None], eta)
