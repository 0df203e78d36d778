"""The same model on parts of a review: without each study, and as the evidence accrued."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.data.formula.terms import levels_of
from pydta.data.names import is_year
from pydta.errors import InputError, PydtaError
from pydta.measures.estimate import UNDEFINED, Estimate, estimate_columns
from pydta.measures.moments import MARGINS
from pydta.progress import progress_bar

if TYPE_CHECKING:
    from pydta.models.accuracy.fit import AccuracyFit
    from pydta.models.base import Fit

MOST_REFITS = 1_000
# From the fit of a part and that of the whole review, to the estimates that are compared.
Estimates = Callable[[Any, Any], dict[str, Estimate]]


def _main_estimates(part: Fit, whole: Fit) -> dict[str, Estimate]:
    return part._estimates_like(whole)


def rates_only(part: AccuracyFit, whole: AccuracyFit) -> dict[str, Estimate]:
    """All that a forest plot shows."""
    return part._estimates_like(whole, MARGINS)


def leave_one_out(fit: Fit, estimates: Estimates = _main_estimates) -> pd.DataFrame:
    pair = fit._pair
    _check_count(fit._study_count)
    first = np.unique(pair, return_index=True)[1]
    parts = (({"study": fit._data.labels[row]}, pair != pair[row]) for row in first)
    return _refits(fit, list(parts), estimates)


def cumulative(fit: Fit, by: str | None, estimates: Estimates = _main_estimates) -> pd.DataFrame:
    by = by or next((name for name in fit._data.covariates if is_year(name)), None)
    if by is None:
        raise InputError("There is no year column. Name the column to accumulate by, with by=.")
    order = fit._data.column(by)
    if order.isna().any():
        lost = ", ".join(fit._data.labels[row] for row in np.flatnonzero(order.isna()))
        raise InputError(f"{order.name} is missing for {lost}. Fill it in, or leave those out.")
    steps = levels_of(order)
    _check_count(len(steps))
    parts = []
    for count, step in enumerate(steps, 1):
        kept = order.isin(steps[:count]).to_numpy()
        studies = len(np.unique(fit._pair[kept]))
        parts.append(({order.name: step, "studies": studies}, kept))
    return _refits(fit, parts, estimates)


def _refits(
    fit: Fit, parts: Sequence[tuple[dict[Any, Any], Array]], estimates: Estimates
) -> pd.DataFrame:
    """Each part has its labels, and the mask of its rows."""
    rows = []
    with progress_bar("Refitting", "fit", len(parts)) as bar:
        for labels, kept in parts:
            rows.append(labels | _refit(fit, kept, estimates))
            bar.update()
    return pd.DataFrame(rows)


def _refit(fit: Fit, kept: Array, estimates: Estimates) -> dict[str, Any]:
    """A part that cannot be fitted keeps its row, with the reason in `note`."""
    try:
        part = fit.subset(kept)
        found = estimates(part, fit)
    except PydtaError as error:
        return {
            **estimate_columns(dict.fromkeys(estimates(fit, fit), UNDEFINED)),
            "note": str(error),
        }
    note = "did not converge" if not part.converged else "boundary" if part.boundary else ""
    return {**estimate_columns(found), "note": note}


def _check_count(refits: int) -> None:
    if refits > MOST_REFITS:
        raise InputError(
            f"This would take {refits:,} refits; the limit is {MOST_REFITS:,}. "
            "Cook's distance, in diagnostics(), shows influence without any."
        )
