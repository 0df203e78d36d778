"""The same model as the evidence accrued."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pydta.data.formula.terms import levels_of
from pydta.data.names import is_year
from pydta.errors import InputError
from pydta.measures.estimate import Estimate
from pydta.measures.moments import MARGINS
from pydta.models.refits import Estimates, check_count, main_estimates, refits

if TYPE_CHECKING:
    from pydta.models.accuracy.fit import AccuracyFit


def rates_only(part: AccuracyFit, whole: AccuracyFit) -> dict[str, Estimate]:
    """All that a forest plot shows."""
    return part._estimates_like(whole, MARGINS)


def cumulative(
    fit: AccuracyFit, by: str | None, estimates: Estimates = main_estimates
) -> pd.DataFrame:
    by = by or next((name for name in fit.studies.covariates if is_year(name)), None)
    if by is None:
        raise InputError("There is no year column. Name the column to accumulate by, with by=.")
    order = fit.studies.column(by)
    if order.isna().any():
        lost = ", ".join(fit.studies.labels[row] for row in np.flatnonzero(order.isna()))
        raise InputError(f"{order.name} is missing for {lost}. Fill it in, or leave those out.")
    steps = levels_of(order)
    check_count(len(steps))
    parts = []
    for count, step in enumerate(steps, 1):
        kept = order.isin(steps[:count]).to_numpy()
        studies = len(np.unique(fit.layout.pair[kept]))
        parts.append(({order.name: step, "studies": studies}, kept))
    return refits(fit, parts, estimates)
