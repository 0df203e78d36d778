"""Draws of each group's random effects given its counts, for many parameter vectors at once."""

import numpy as np

from pydta.arrays import Array
from pydta.engine.families import Family
from pydta.engine.integrate import Groups, integrate
from pydta.engine.layout import arrange
from pydta.engine.ridges import ridge_draws
from pydta.engine.stacked import times, transposed_times, upper_root

_STEPS = 15
_DF = 6


@np.errstate(all="ignore")
def draw_effects(
    family: Family,
    y: Array,
    n: Array,
    group: Array,
    offset: Array,
    loadings: Array,
    rng: np.random.Generator,
) -> Array:
    """u as (dimensions, groups, B), for offsets (rows, B) and loadings (dimensions, rows, B).

    Each is the end of a short Metropolis chain, unless the family has ridges.
    """
    draw = ridge_draws if family.has_ridges else _about_mode
    layout, (q, _, count) = arrange(group), loadings.shape
    effects = rng.standard_normal((q, group.max() + 1, count))
    for cells, height, members in layout.rectangles:
        rows, real = layout.rows[cells], layout.real[cells]
        own, totals = ((each[rows] * real).repeat(count).reshape(height, -1) for each in (y, n))
        shift, reach = offset[rows].reshape(height, -1), loadings[:, rows].reshape(q, height, -1)
        drawn = draw(Groups(family, own, totals, shift, reach), family.start(own, totals), rng)
        effects[:, members] = drawn.reshape(q, -1, count)
    return effects


def _about_mode(groups: Groups, guess: Array, rng: np.random.Generator) -> Array:
    """The chain's proposals are t about the group's mode."""
    family, y, n, offset, loadings, _ = groups
    found, q = integrate(groups, guess, None), len(loadings)
    root, state, weight = upper_root(found.spread), found.mode, np.full(y.shape[1], -np.inf)
    for _ in range(_STEPS):
        t = rng.standard_normal(state.shape) * np.sqrt(_DF / rng.chisquare(_DF, len(weight)))
        u = found.mode + times(root, t)
        new = family.log_density(y, n, offset + transposed_times(loadings, u))
        new += (_DF + q) / 2 * np.log1p((t * t).sum(axis=0) / _DF) - (u * u).sum(axis=0) / 2
        moves = new + rng.exponential(size=len(new)) > weight
        state, weight = np.where(moves, u, state), np.where(moves, new, weight)
    return state
