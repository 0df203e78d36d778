"""The subgroup and sensitivity analyses of one group of studies."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pydta.arrays import Array
from pydta.data.groups import masks_of
from pydta.data.studies import Studies
from pydta.measures.estimate import Estimate
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.reviews.analysis import Analysis, analyse

LEFT_OUT = "left out"


@dataclass(frozen=True, eq=False)
class Split:
    """A column's levels in one group, and the meta-regression on it.

    For a sensitivity analysis, the column says which studies are left out, and `kept` is the
    analysis of the others. It is None if there are none.
    """

    column: str
    regression: Analysis
    kept: Analysis | None = None

    def levels(self) -> Iterator[tuple[Any, Studies, dict[str, Estimate]]]:
        """Each level, with its studies and its accuracy. Those with no value have no accuracy."""
        studies = self.regression.studies
        for level, mask in masks_of(studies.column(self.column)).items():
            fitted = Analysis(studies, None) if level is None else self.regression
            yield level, studies.take(mask), fitted.rates(**{self.column: level})

    @cached_property
    def p(self) -> float:
        """Of the test that sensitivity and specificity are the same at every level."""
        fit = self.regression.fit
        return float(fit.covariate_tests()["p"][0]) if isinstance(fit, AccuracyFit) else np.nan


def subgroups(studies: Studies, column: str, options: Mapping[str, object]) -> Split | None:
    """None if the column does not vary among these studies."""
    if studies.column(column).nunique() < 2:
        return None
    return Split(column, analyse(studies, options, column))


def leaving_out(studies: Studies, mask: Array, options: Mapping[str, object]) -> Split | None:
    """None if no study is left out."""
    if not mask.any():
        return None
    marked = studies.with_column(LEFT_OUT, np.where(mask, "yes", "no"))
    if mask.all():
        return Split(LEFT_OUT, Analysis(marked, None, "No study is left."))
    kept = analyse(studies.take(~mask), options)
    return Split(LEFT_OUT, analyse(marked, options, LEFT_OUT), kept)
