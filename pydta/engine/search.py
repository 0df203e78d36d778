"""Finding the highest of several maxima.

Small or sparse reviews often have rival maxima, so they are climbed from a spread of covariance
matrices. A large review is climbed once; it gets the spread only if its normal likeness rises
again on the way to some boundary of the covariance matrices, where rivals are found.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from pydta.arrays import Array
from pydta.engine.covariance import Structure
from pydta.engine.normal import NormalLikelihood
from pydta.engine.optimise import Objective, Optima, maximise

FEW_GROUPS = 15
_RIVAL_GAP = 6.0

# Standard deviations and correlation.
_PAIRS = (
    (0.02, 0.02, 0),
    (0.3, 0.3, 1),
    (0.3, 0.3, -1),
    (1.2, 1.2, 1),
    (1.2, 1.2, -1),
    (1.2, 0.05, 0),
    (0.05, 1.2, 0),
    (2, 2, 0),
    (8, 1, 0.9),
    (8, 1, -0.9),
    (1, 8, 0.9),
    (1, 8, -0.9),
    (8, 8, 0),
)


def search(
    objective: Objective,
    structure: Structure,
    start: Array,
    guess: Array,
    doubtful: Array,
    doubts: Callable[[Optima], Array],
) -> Optima:
    """Every maximum found, from one `start` a data set, whose last columns are covariance.

    Data sets that are `doubtful`, or that `doubts` picks after one climb, get the spread.
    """
    everyone = np.arange(len(start))
    if not structure.size:
        return maximise(objective, start, everyone, guess)
    found, doubtful = [], doubtful.copy()
    if not doubtful.all():
        easy = everyone[~doubtful]
        first = maximise(objective, start[easy], easy, guess[:, easy])
        doubtful[easy] = ~first.converged | doubts(first)
        found.append(first)
    if doubtful.any():
        hard = everyone[doubtful]
        every = np.ones(structure.size, dtype=bool)
        optima = _spread(objective, structure, start[hard], hard, guess[:, hard], every)
        # Each block has its own rivals, so try them one block at a time.
        for block in structure.blocks if len(structure.blocks) > 1 else ():
            best, owned = optima.best(), structure.owned_by(block)
            again = _spread(objective, structure, best.params, hard, best.guess.T, owned)
            optima = Optima.join([optima, again])
        found += [optima, *_mirrored(objective, structure, optima.best())]
    return Optima.join(found)


def rises_again(likeness: NormalLikelihood, theta: Array, datasets: Array) -> Array:
    """Whether each data set's likelihood has a second hill between `theta` and a boundary."""
    structure, count = likeness.predictor.structure, len(theta)
    if len(structure.blocks) > 1 or structure.effects > 2:
        return np.ones(count, dtype=bool)
    factor = structure.factor(theta)
    sigma = (factor @ factor.swapaxes(1, 2))[:, None]
    sd = np.sqrt(np.einsum("nkaa->nka", sigma))
    ends = sd[..., None] * sd[..., None, :] * _boundary_patterns(structure.effects)
    rays = ends.shape[1]
    places = np.concatenate([ends, 0.7 * ends + 0.3 * sigma, sigma], axis=1)
    thetas = structure.parameters(places).reshape(-1, structure.size)
    with np.errstate(all="ignore"):
        value = likeness.profile(thetas, datasets.repeat(2 * rays + 1)).value
    value = value.reshape(count, -1)
    end, between, top = value[:, :rays], value[:, rays:-1], value[:, -1:]
    return ((end > between + 1e-3) & (end > top - _RIVAL_GAP)).any(axis=1)


def _spread(
    objective: Objective,
    structure: Structure,
    start: Array,
    datasets: Array,
    guess: Array,
    changed: Array,
) -> Optima:
    thetas = _spread_of(structure)
    starts = start[:, None].repeat(len(thetas) + 1, axis=1)
    starts[:, 1:, -structure.size :][:, :, changed] = thetas[:, changed]
    each = starts.shape[1]
    return maximise(
        objective,
        starts.reshape(-1, start.shape[1]),
        datasets.repeat(each),
        guess.repeat(each, axis=1),
    )


def is_wide(structure: Structure, params: Array) -> Array:
    """Whether the random effects span so much that the counts are mostly all or nothing."""
    return np.abs(params[:, -structure.size :]).max(axis=1) > 2


def _mirrored(objective: Objective, structure: Structure, best: Optima) -> list[Optima]:
    """A wide maximum can have a twin with the opposite correlation, far from every start."""
    best = best.take(is_wide(structure, best.params))
    if not len(best.value) or structure.dimensions < 2:
        return []
    sign = (-1.0) ** np.arange(structure.effects)
    sigma = structure.covariance(best.params[:, -structure.size :]) * np.outer(sign, sign)
    start = np.hstack([best.params[:, : -structure.size], structure.parameters(sigma)])
    return [maximise(objective, start, best.datasets, best.guess.T)]


@lru_cache(maxsize=64)
def _spread_of(structure: Structure) -> Array:
    """Effects take the two roles of `_PAIRS` in turn, as sensitivity and specificity do."""
    role = np.zeros(structure.effects, dtype=int)
    for block in structure.blocks:
        role[list(block)] = np.arange(len(block)) % 2
    pair = np.zeros((structure.effects, structure.effects), dtype=bool)
    for block in structure.blocks:
        for a, b in zip(block[::2], block[1::2], strict=False):
            pair[a, b] = pair[b, a] = True
    matrices = []
    for *sds, rho in _PAIRS:
        sd = np.array(sds)[role]
        matrices.append(np.outer(sd, sd) * (np.eye(len(sd)) + rho * pair))
    return np.unique(structure.parameters(np.array(matrices)).round(6), axis=0)


def _boundary_patterns(effects: int) -> Array:
    if effects == 1:
        return np.zeros((1, 1, 1))
    directions = np.array([[0, 0], [1, 0], [0, 1], [1, 1], [1, -1]])
    return directions[:, :, None] * directions[:, None]
