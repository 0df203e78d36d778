"""The subgroup and sensitivity analyses of one group of studies."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pydta.arrays import Array
from pydta.data.groups import masks_of
from pydta.data.studies import Studies
from pydta.data.study_counts import NON_EVALUABLE
from pydta.data.table import Table, rows_meeting
from pydta.measures.estimate import Estimate
from pydta.measures.moments import MARGINS
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.reviews.analysis import Analysis, analyse, fewest_pooled, one_study
from pydta.models.reviews.options import ReviewOptions

LEFT_OUT, HIGH_RISK = "left out", "high risk of bias"


@dataclass(frozen=True, eq=False)
class Split:
    """A column's levels in one group, and the meta-regression on it.

    For a sensitivity analysis, the column says which studies are left out, and `kept` is the
    analysis of the others. It is None if there are none.
    """

    column: str
    regression: Analysis
    kept: Analysis | None = None

    def levels(
        self, review: ReviewOptions
    ) -> Iterator[tuple[object, Studies, Analysis, Mapping[str, Estimate]]]:
        """Each level with its studies, the analysis that speaks for it, and its accuracy.

        One study speaks for itself, since a model's interval for it could be narrower than its own.
        """
        fit = self.regression.fit
        for level, mask in masks_of(self.regression.studies.column(self.column)).items():
            studies = self.regression.studies.take(mask)
            if len(studies) == 1:
                own = one_study(studies, review["each"]["level"])
            elif level is None or len(studies) < fewest_pooled(review):
                own = Analysis(studies, None, listed=True)
            elif isinstance(fit, AccuracyFit):
                point = fit.at({self.column: level})
                yield level, studies, self.regression, {m: getattr(point, m) for m in MARGINS}
                continue
            else:
                own = self.regression
            yield level, studies, own, own.rates()

    @cached_property
    def p(self) -> float:
        """Of the test that sensitivity and specificity are the same at every level."""
        fit = self.regression.fit
        return float(fit.covariate_tests()["p"][0]) if isinstance(fit, AccuracyFit) else np.nan


def subgroups(studies: Studies, column: str, review: ReviewOptions) -> Split | None:
    """None if the column does not vary among these studies."""
    if studies.column(column).nunique() < 2:
        return None
    return Split(column, analyse(studies, review, column))


def left_out_by(studies: Studies, key: str, choice: object) -> tuple[Array, str]:
    """The rows that one entry of `without` names, and the name of that analysis."""
    return rows_meeting(Table.from_frame(studies.to_frame(), studies.source), {key: choice})


def leaving_out(studies: Studies, mask: Array, review: ReviewOptions) -> Split | None:
    """None if no study is left out."""
    if not mask.any():
        return None
    marked = studies.with_column(LEFT_OUT, np.where(mask, "yes", "no"))
    if mask.all():
        return Split(LEFT_OUT, Analysis(marked, None, "No study is left."))
    kept = replace(analyse(studies.take(~mask), review), typical=None)
    if kept.curves:
        return Split(LEFT_OUT, Analysis(marked, None, listed=True, curves=True), kept)
    return Split(LEFT_OUT, analyse(marked, review, LEFT_OUT), kept)


def non_evaluable(studies: Studies) -> Array:
    """Each row's non-evaluable results: of the diseased, of the healthy, and of either."""
    found = np.zeros((len(studies), len(NON_EVALUABLE)), dtype=np.int64)
    table = studies.covariate_table
    for place, role in enumerate(NON_EVALUABLE.values()):
        for name in studies.account.having(role):
            if name in studies.covariate_names:
                found[:, place] += np.nan_to_num(table.any_numbers(name)).astype(np.int64)
    # A column of totals includes those of the column for one group.
    found[:, 2] = (found[:, 2] - found[:, :2].sum(axis=1)).clip(0)
    return found


def with_errors(studies: Studies, review: ReviewOptions) -> Analysis | None:
    """With each non-evaluable result as a false one. None unless each is known by its group."""
    found = non_evaluable(studies)
    if not found.any() or found[:, 2].any():
        return None
    counts = studies.counts.copy()
    counts[:, [2, 1]] += found[:, :2]
    return replace(analyse(replace(studies, counts=counts), review), typical=None)
