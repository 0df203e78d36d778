"""Staging tables drawn from the multinomial model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pydta.arrays import Array
from pydta.data.table import MAX_COUNT
from pydta.errors import InputError, check_whole
from pydta.models.staging.data import MOST_STUDIES, read_staging
from pydta.models.staging.fit import StagingFit
from pydta.models.staging.measures import softmax, symmetric_root


def simulate_staging(
    typical: ArrayLike | pd.DataFrame,
    *,
    sd: ArrayLike = 0.5,
    covariance: ArrayLike | None = None,
    studies: int = 20,
    sizes: ArrayLike = 30,
    stages: Sequence[object] | None = None,
    results: Sequence[object] | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Draw staging tables.

    Parameters:
        typical: (results, stages), with columns that sum to 1.
        sd: Between studies, of each cell's logit: one number, or a matrix like `typical`. The
            baseline is the diagonal of a square matrix, and else each stage's likeliest result.
        covariance: In place of `sd`. It runs over the other cells, stage by stage.
        studies, sizes: How many studies; and the participants, which broadcast to (studies,
            stages).
        stages, results, seed: The labels, and the seed.

    Returns:
        One row a cell: study, truth, result, n.

    >>> len(simulate_staging([[0.9, 0.2], [0.1, 0.8]], studies=5))
    20
    """
    check_whole("studies", studies, 1, MOST_STUDIES)
    if isinstance(typical, pd.DataFrame):
        stages, results = stages or list(typical.columns), results or list(typical.index)
    p = _numbers("typical", typical)
    if p.ndim != 2 or not np.allclose(p.sum(axis=0), 1, atol=1e-6):
        raise InputError("typical must be a matrix of probabilities whose columns sum to 1.")
    base = np.arange(len(p)) if len(p) == p.shape[1] else p.argmax(axis=0)
    other = np.arange(len(p)) != base[:, None]
    if covariance is None:
        root = np.diag(_numbers("sd", sd, p.shape).T[other])
    else:
        sigma = np.asarray(covariance, dtype=float)
        fits = sigma.shape == (other.sum(),) * 2 and np.isfinite(sigma).all()
        if not fits or not np.allclose((root := symmetric_root(sigma)) @ root, sigma, atol=1e-8):
            raise InputError(f"covariance must be positive semi-definite, with {other.sum()} rows.")
    totals = _numbers("sizes", sizes, (studies, p.shape[1]))
    if (totals != np.rint(totals)).any() or totals.max() > MAX_COUNT:
        raise InputError(f"sizes must be whole numbers up to {MAX_COUNT:,}.")
    with np.errstate(divide="ignore"):
        logits = np.tile(np.log(p.T), (studies, 1, 1))
    counts = _draw(logits, np.nonzero(other), root, totals.astype(np.int64), seed)
    return read_staging(counts, stages=stages, results=results).to_frame()


def simulate_from(fit: StagingFit, seed: int = 0) -> pd.DataFrame:
    """New counts for the fit's own studies, with their sizes and covariates."""
    design, tables = fit.layout, fit.tables
    finite = (fit.estimation.transform @ fit.estimation.params).reshape(-1, design.x.shape[1])
    logits = np.full((len(tables), len(fit.stages), len(fit.results)), -np.inf)
    logits[:, range(len(fit.stages)), design.baselines] = 0
    for logit, coefficients in zip(design.logits, finite, strict=True):
        logits[logit.live, logit.stage, logit.result] = design.x[logit.live] @ coefficients
    cells = tuple(np.array([each[axis] for each in design.logits], dtype=int) for axis in (0, 1))
    own = np.arange(len(design.effects)).reshape(design.spreads.spreads.count, -1)
    roots = symmetric_root(np.array([fit.cov_re.to_numpy()[np.ix_(each, each)] for each in own]))
    counts = _draw(logits, cells, roots[design.spreads.block], tables.counts.sum(axis=1), seed)
    return tables.to_frame().assign(n=counts.swapaxes(1, 2).ravel())


def _draw(logits: Array, cells: tuple[Array, ...], root: Array, totals: Array, seed: int) -> Array:
    """From logits (studies, stages, results) to counts (studies, results, stages).

    `root` is that of the logits' covariance, for all the studies or for each.
    """
    check_whole("seed", seed, 0, 2**32 - 1)
    random = np.random.default_rng(seed)
    effects = random.standard_normal((len(logits), 1, root.shape[-1])) @ root
    logits[:, cells[0], cells[1]] += effects[:, 0]
    return random.multinomial(totals, softmax(logits.T).T).swapaxes(1, 2)


def _numbers(name: str, values: ArrayLike, shape: tuple[int, ...] | None = None) -> Array:
    try:
        array = np.asarray(values, dtype=float)
        array = np.broadcast_to(array, shape or array.shape)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must hold numbers{f' that fit {shape}' if shape else ''}."
        ) from error
    if not (np.isfinite(array) & (array >= 0)).all():
        raise InputError(f"{name} must hold finite numbers from 0 up.")
    return array
