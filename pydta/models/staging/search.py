"""The search for a model with many random effects a group, some of them of rare categories."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pydta.arrays import Array
from pydta.engine.integration import MOST_GRID_DIMENSIONS, SAMPLE_SIZES, Integration
from pydta.engine.likelihood import MixedLikelihood
from pydta.engine.optimise import Optima, evaluate, maximise
from pydta.engine.patterns import LowRank, in_blocks
from pydta.engine.sampling import quasi_random
from pydta.engine.search import FEW_GROUPS
from pydta.engine.solve import Found

_SCATTERED = 12
_RARE = 0.3
_TINY_SD = 0.01
_NARROW_SD = 0.2
_MIDDLE_SD = 1.3
_WIDE_SD = 6.0
_COMPETING_GAP = 1.0
_ROUGH = 2e-5  # Enough to tell local maxima apart; a higher one is then found exactly.


@dataclass(frozen=True, eq=False)
class SparseSearch:
    """For one data set, under the coarsest rule. `starts`, (runs, P), replace the search.

    It avoids Laplace's approximation, which runs to a wide distribution in a rare category.
    `by_effect` says that each effect has a variance of its own, whose maxima are then sought.
    """

    starts: Array | None = None
    by_effect: bool = True

    def __call__(self, likelihood: MixedLikelihood, rules: Sequence[Integration]) -> Found:
        coarse = likelihood.using(rules[0].rule(likelihood.structure.dimensions))
        if self.starts is None:
            found = _search(coarse, self.by_effect)
        else:
            found = _maximise_from(coarse, self.starts, coarse.first_modes())
        return Found(
            found.distinct(_COMPETING_GAP), np.array([len(found.distinct(np.inf).value)]), 1
        )


@np.errstate(all="ignore")
def _on_fresh_points(likelihood: MixedLikelihood, found: Optima) -> Optima:
    """Sampled maxima, valued again by points that their runs never saw.

    A run can end where one point carries a huge weight, far above any true maximum.
    """
    q = likelihood.structure.dimensions
    if likelihood.rule is None or q <= MOST_GRID_DIMENSIONS:
        return found
    rule = quasi_random(SAMPLE_SIZES[1], q, 0)
    value = evaluate(likelihood.using(rule), found.params, found.datasets, found.guess.T).value
    return found._replace(value=np.nan_to_num(value, nan=-np.inf))


def _search(likelihood: MixedLikelihood, by_effect: bool) -> Optima:
    """Start from a few covariance matrices, then try each sparse effect's other local maxima.

    A sparse category can peak at a variance of zero, at a moderate one and, under Laplace, at a
    very large one.
    """
    structure, fixed = likelihood.structure, likelihood.predictor.fixed
    start, guess = likelihood.start()
    if not structure.size:
        return _maximise_from(likelihood, start, guess)
    identity = np.eye(structure.effects)
    many = structure.dimensions > MOST_GRID_DIMENSIONS
    linked = max(map(len, structure.blocks)) > 1
    shapes = [identity if many or linked else structure.covariance(start[0, fixed:])]
    if many or linked:
        shapes.append(_NARROW_SD**2 * identity)
    if linked:
        signs = np.where(np.arange(structure.effects) % 2, -1.0, 1.0)
        shapes += [0.1 * identity + 0.5 * np.outer(s, s) for s in (signs, np.abs(signs))]
    thetas = structure.parameters(np.array(shapes))
    if isinstance(structure, LowRank):
        # Each pattern of signs among the loadings can be a local maximum.
        scattered = np.random.default_rng(0).standard_normal((_SCATTERED, structure.size))
        thetas = np.vstack([thetas, scattered])
    starts = np.hstack([start[:, :fixed].repeat(len(thetas), axis=0), thetas])
    if not by_effect:
        return _maximise_from(likelihood, starts, guess)
    sparse, rare = _sparse_effects(likelihood)
    wide = _WIDE_SD if likelihood.rule is None else _WIDE_SD / 2
    if len(rare) and (many or linked):
        starts[0] = _with_sd(likelihood, starts[0], rare, wide)
    found = _maximise_from(likelihood, starts, guess)
    if many or not len(sparse):
        return found
    unvarying = likelihood.using(None).restructured(in_blocks(structure.effects, []))
    pooled = _maximise_from(unvarying, start[:, :fixed], guess, tolerance=0.01).params[0]
    usual = {e: [_TINY_SD, _MIDDLE_SD, *([wide] if e in rare else [])] for e in sparse.tolist()}
    for _ in sparse:
        best = found.best()
        moves = _other_spreads(likelihood, best.params[0], usual, pooled)
        tried = _maximise_from(likelihood, moves, best.guess.T, _ROUGH)
        competing = tried.take(np.abs(tried.value - best.value) > 10 * _ROUGH)
        if not (competing.value > best.value).any():
            return Optima.join([found, competing])
        found = Optima.join([found, _maximise_from(likelihood, competing.params, guess)])
    return found


def _other_spreads(
    likelihood: MixedLikelihood, params: Array, usual: dict[int, list[float]], pooled: Array
) -> Array:
    """Each effect in turn, moved to each of its `usual` spreads that is far from its own."""
    fixed = likelihood.predictor.fixed
    sigma, moves = likelihood.structure.covariance(params[fixed:]), []
    for effect, spreads in usual.items():
        own = max(np.sqrt(sigma[effect, effect]), _TINY_SD)
        for sd in (sd for sd in spreads if not sd / 2 < own < 2 * sd):
            # A large group makes the maximum at zero narrow, and puts it at the pooled mean.
            mean = pooled if sd == _TINY_SD else None
            moves.append(_with_sd(likelihood, params, [effect], sd, mean))
    return np.array(moves)


def _sparse_effects(likelihood: MixedLikelihood) -> tuple[Array, Array]:
    """The effects that few groups inform; and the rare ones, all or nothing in most groups."""
    z = likelihood.predictor.z  # type: ignore[attr-defined]
    y, n = likelihood.y[:, 0], likelihood.n[:, 0]
    varies, mixed = likelihood.structure.same_block.diagonal(), ((y > 0) & (y < n)) @ z
    rare = varies & (mixed < _RARE * ((n > 0) @ z))
    return np.flatnonzero(rare | (varies & (mixed < FEW_GROUPS))), np.flatnonzero(rare)


def _with_sd(
    likelihood: MixedLikelihood,
    params: Array,
    effects: ArrayLike,
    sd: float,
    mean: Array | None = None,
) -> Array:
    """These effects made independent with another spread, at the coefficients `mean`.

    Without those, a wider spread gets a lower mean.
    """
    structure, predictor = likelihood.structure, likelihood.predictor
    x, z, used = predictor.x, predictor.z, likelihood.n[:, 0] > 0  # type: ignore[attr-defined]
    beta, sigma = params[: predictor.fixed], structure.covariance(params[predictor.fixed :])
    chosen = np.isin(np.arange(len(sigma)), effects)
    fall = 0.8 * z @ (sd - np.sqrt(np.diag(sigma))) if mean is None else x @ (beta - mean)
    beta = beta - np.linalg.lstsq(x[used], (fall * (z @ chosen))[used])[0]
    sigma = sigma * np.outer(~chosen, ~chosen) + np.diag(sd**2 * chosen)
    return np.concatenate([beta, structure.parameters(sigma)])


def _maximise_from(
    likelihood: MixedLikelihood, starts: Array, guess: Array, tolerance: float = 1e-9
) -> Optima:
    first = np.zeros(len(starts), dtype=int)
    guess = guess[:, first]
    if starts.shape[1] > 12:
        # Secant steps do most of the work, at a fraction of the cost of exact Hessians.
        rough = -np.eye(starts.shape[1])[None].repeat(len(starts), axis=0) * 10
        near = maximise(likelihood, starts, first, guess, rough)
        near = _on_fresh_points(likelihood, near).distinct(_COMPETING_GAP)
        starts, first, guess = near.params, near.datasets, near.guess.T
    return maximise(likelihood, starts, first, guess, tolerance=tolerance)
