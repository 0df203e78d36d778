"""The same model as the evidence accrued."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pydta.data.formula.terms import levels_of
from pydta.data.names import is_year
from pydta.errors import InputError, PydtaError
from pydta.measures.estimate import UNDEFINED, Estimate
from pydta.measures.moments import MARGINS
from pydta.models.refits import Estimates, check_count, main_estimates, refits

if TYPE_CHECKING:
    from pydta.models.accuracy.fit import AccuracyFit


class Rates:
    """All that a forest plot shows of each refit: "0.sensitivity" is that of the first point."""

    any_informed = False

    def __call__(self, part: AccuracyFit, whole: AccuracyFit) -> dict[str, Estimate]:
        self.any_informed |= part.ci == "informed"
        found: dict[str, Estimate] = {}
        for index, point in enumerate(whole.points):
            try:
                own = part.at(point.values)
                found |= {f"{index}.{name}": getattr(own, name) for name in MARGINS}
            except PydtaError:
                found |= {f"{index}.{name}": UNDEFINED for name in MARGINS}
        return found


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
