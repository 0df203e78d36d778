"""The same model on parts of a review: without each study, and as the evidence accrued."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.errors import InputError, PydtaError
from pydta.measures.estimate import UNDEFINED, Estimate, estimate_columns
from pydta.progress import progress_bar

if TYPE_CHECKING:
    from pydta.models.base import Fit

MOST_REFITS = 1_000
# From the fit of a part and that of the whole review, to the estimates that are compared.
Estimates = Callable[[Any, Any], dict[str, Estimate]]


def main_estimates(part: Fit, whole: Fit) -> dict[str, Estimate]:
    return part.contract.estimates_like(whole)


def leave_one_out(fit: Fit, estimates: Estimates = main_estimates) -> pd.DataFrame:
    contract = fit.contract
    pair = contract.study_of_row
    check_count(contract.study_count)
    first = np.unique(pair, return_index=True)[1]
    parts = (({"study": contract.data.labels[row]}, pair != pair[row]) for row in first)
    return refits(fit, list(parts), estimates)


def refits(
    fit: Fit, parts: Sequence[tuple[dict[Any, object], Array]], estimates: Estimates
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


def check_count(refits: int) -> None:
    if refits > MOST_REFITS:
        raise InputError(
            f"This would take {refits:,} refits; the limit is {MOST_REFITS:,}. "
            "Cook's distance, in diagnostics(), shows influence without any."
        )
