"""Fitting thousands of reviews at once."""

from collections.abc import Iterable, Iterator, Sequence
from inspect import signature
from itertools import chain
from typing import Any, get_args

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs

from pydta.arrays import Array
from pydta.choices import BulkModel, TableCi
from pydta.data.studies import MAX_STUDIES, as_studies, pooling_notes
from pydta.errors import InputError, check_choice, check_whole
from pydta.progress import progress_bar
from pydta.simulation.batch import FAILED, MODELS, Batch

# In studies fitted by Laplace with Wald's intervals. Other fits take several times as long.
_CHUNK_STUDIES = 32_000
_STUDIES_FOR_ALL_CORES = 250_000
_SLOWER = 8
_LARGEST_COUNT = 1e12
_NEEDS_COVARIATES = ("data", "mods", "paired", "variance_by", "direct", "reading")


def fit_many(
    reviews: Array | Iterable[object],
    model: BulkModel = "bivariate",
    *,
    ci: TableCi = "auto",
    workers: int | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Fit one model to many reviews, with the answers of `pydta.bivariate` or `pydta.reitsma`.

    Parameters:
        reviews: An array of TP, FP, FN, TN shaped (reviews, studies, 4), or studies or DataFrames.
        model, ci, options: The model's name and its options, apart from covariates.
        workers: joblib's `n_jobs`. By default a large batch uses every core.

    Returns:
        One row a review: sensitivity and specificity with limits; then, on the link scale, the
        means and the between-study covariance. A review that fails has the reason in `error`.

    >>> from pydta import Scenario
    >>> fit_many(Scenario(studies=20).draw(50), nagq=1)["converged"].all().item()
    True
    """
    batch = checked_batch(model, options, [ci])
    check_workers(workers)
    if isinstance(reviews, pd.DataFrame | str) or not isinstance(reviews, Iterable):
        raise InputError("Give a sequence of reviews, or an array shaped (reviews, studies, 4).")
    reviews = reviews if isinstance(reviews, np.ndarray) else list(reviews)
    quick = ci in ("wald", "t") and (model == "reitsma" or options.get("nagq") == 1)
    effort = 1 if quick else _SLOWER
    refused: dict[int, str] = {}
    # Later reviews are read while the workers fit the earlier ones.
    chunks = _chunks(reviews, _CHUNK_STUDIES // effort, options.get("pool", False), refused)
    if (first := next(chunks, None)) is None:
        if refused:
            raise InputError(f"No review can be read. Review 0: {refused[0]}")
        raise InputError("There are no reviews to fit.")
    large = len(reviews) * first[1].shape[1] * effort >= _STUDIES_FOR_ALL_CORES
    jobs = (delayed(_fit_chunk)(batch, *chunk) for chunk in chain([first], chunks))
    placed = []
    with progress_bar("Fitting", "review", len(reviews)) as bar:
        for table in in_parallel(jobs, workers, large):
            placed.append(table)
            bar.update(len(table))
    if refused:
        rows = [FAILED | {"error": reason} for reason in refused.values()]
        placed.append(pd.DataFrame(rows, list(refused)))
    return pd.concat(placed).sort_index().reset_index(drop=True)


def checked_batch(model: str, options: dict[str, object], intervals: list[str]) -> Batch:
    check_choice("model", model, get_args(BulkModel))
    allowed = [
        name for name in signature(MODELS[model]).parameters if name not in _NEEDS_COVARIATES
    ]
    for name in options:
        check_choice(f"An option of {model} in bulk", name, allowed)
    batch = Batch(model, options, intervals)
    batch.check()
    return batch


def check_workers(workers: int | None) -> None:
    if workers not in (None, -1):
        check_whole("workers", workers, 1, 4096)


def in_parallel(jobs: Iterable[object], workers: int | None, large: bool) -> Iterator[Any]:
    """The results in order. Unless told otherwise, only `large` work repays starting processes."""
    if workers is None and large and effective_n_jobs(None) == 1:
        workers = -1
    return Parallel(workers, return_as="generator", batch_size=1)(jobs)


def _fit_chunk(batch: Batch, positions: Array, counts: Array) -> pd.DataFrame:
    return batch.fit(counts)[0].set_index(positions)


def _chunks(
    reviews: Array | Sequence[object], studies: int, pool: bool, refused: dict[int, str]
) -> Iterator[tuple[Array, Array]]:
    """Positions and counts of reviews of one size, about so many `studies` at a time.

    Why a review cannot be read is put in `refused`.
    """
    if isinstance(reviews, np.ndarray):
        _check_shape(reviews)
        if not _bad_counts(reviews).any():
            pieces = min(len(reviews), 1 + reviews[..., 0].size // studies)
            for positions in np.array_split(np.arange(len(reviews)), pieces):
                yield positions, reviews[positions].astype(np.int64, copy=False)
            return
    by_size: dict[int, dict[int, Array]] = {}
    for position, review in enumerate(reviews):
        try:
            counts = _counts_of(review, pool)
        except ValueError as error:
            refused[position] = str(error)
            continue
        waiting = by_size.setdefault(len(counts), {})
        waiting[position] = counts
        if len(waiting) * len(counts) >= studies:
            yield _stacked(by_size.pop(len(counts)))
    yield from map(_stacked, by_size.values())


def _stacked(by_position: dict[int, Array]) -> tuple[Array, Array]:
    return np.array(list(by_position)), np.array(list(by_position.values()))


def _counts_of(review: object, pool: bool) -> Array:
    if isinstance(review, np.ndarray | list):
        return _checked_counts(np.asarray(review))
    studies = as_studies(review)
    pooling_notes(studies, explained=list(studies.covariates) if pool else ())
    return studies.counts


def _check_shape(counts: Array) -> None:
    shaped = counts.ndim == 3 and counts.shape[2] == 4 and counts.size
    if not shaped or counts.dtype.kind not in "iuf" or counts.shape[1] > MAX_STUDIES:
        raise InputError(
            f"Give numbers shaped (reviews, studies, 4), with at most {MAX_STUDIES:,} studies, in "
            f"the order TP, FP, FN, TN; got {counts.dtype} shaped {counts.shape}."
        )


def _bad_counts(counts: Array) -> Array:
    return ~((counts >= 0) & (counts <= _LARGEST_COUNT) & (counts == np.floor(counts)))


def _checked_counts(counts: Array) -> Array:
    _check_shape(counts[None])
    for study, cell in np.argwhere(_bad_counts(counts))[:1]:
        raise InputError(
            f"Study {study}, {('TP', 'FP', 'FN', 'TN')[cell]} is {counts[study, cell]}. "
            "Counts are whole numbers, zero or more."
        )
    return counts.astype(np.int64, copy=False)
