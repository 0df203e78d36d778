"""Comparisons of tests within a review: by the studies that gave both, and by all of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.choices import CovariateValues
from pydta.data.groups import masks_of
from pydta.data.studies import Studies
from pydta.measures.estimate import UNDEFINED, estimates_in
from pydta.measures.moments import MARGINS
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.accuracy.network.pairs import between
from pydta.models.reviews.analysis import Analysis, analyse, fewest_pooled
from pydta.models.reviews.options import ReviewOptions
from pydta.progress import progress_bar

Pair = tuple[object, object]
# In the order of a fit's own `compare`.
CONTRASTS = tuple(f"{margin}_{kind}" for margin in MARGINS for kind in ("difference", "ratio"))


@dataclass(frozen=True, eq=False)
class Comparison:
    """The tests, in `column`, among the rows with these `values` of the other grouping columns.

    `whole` is one model of all those rows. `direct` has the model of the studies that gave both
    tests of a pair, where any did.
    """

    values: CovariateValues
    column: str
    whole: Analysis
    direct: Mapping[Pair, Analysis]

    @property
    def tests(self) -> list[object]:
        """The most studied first."""
        return list(_tests(self.whole.studies, self.column))

    @property
    def pairs(self) -> list[Pair]:
        """Each test with its reference, which has more studies."""
        return [(test, reference) for reference, test in combinations(self.tests, 2)]

    def rows_of(self, pair: Pair, analysis: Analysis) -> Studies:
        return analysis.studies.take(analysis.studies.column(self.column).isin(pair).to_numpy())

    def contrasts(self, pair: Pair, analysis: Analysis) -> dict[str, object]:
        """Differences and ratios, and the p-value of each margin's difference."""
        found: dict[str, object] = dict.fromkeys(CONTRASTS, UNDEFINED)
        p = [np.nan, np.nan]
        if isinstance(analysis.fit, AccuracyFit):
            frame = between(analysis.fit, self.column, *pair, None)
            found, p = dict(zip(CONTRASTS, estimates_in(frame), strict=False)), [*frame["p"][:3:2]]
        return found | {f"p_{margin}": value for margin, value in zip(MARGINS, p, strict=True)}


def comparison(
    values: CovariateValues, studies: Studies, column: str, review: ReviewOptions
) -> Comparison | None:
    """None unless there are two tests with enough studies."""
    masks = _tests(studies, column).values()
    enough = [mask for mask in masks if mask.sum() >= fewest_pooled(review)]
    if len(enough) < 2:
        return None
    studies = studies.take(np.any(enough, axis=0))
    whole, tests = analyse(studies, review, column, paired=True), _tests(studies, column)
    labels, direct = pd.Index(studies.labels), dict[Pair, Analysis]()
    found = Comparison(values, column, whole, direct)
    with progress_bar("Comparing", "pair", len(tests) * (len(tests) - 1) // 2) as bar:
        for reference, test in combinations(tests, 2):
            rows = labels.isin(labels[tests[test]]) & labels.isin(labels[tests[reference]])
            rows &= tests[test] | tests[reference]
            if rows.any():
                own = whole if rows.all() else analyse(studies.take(rows), review, column, True)
                direct[test, reference] = own
            # The intervals are found now, while the progress bar shows.
            for each in (whole, direct.get((test, reference), whole)):
                found.contrasts((test, reference), each)
            bar.update()
    return found


def people(studies: Studies) -> dict[str, int]:
    """Each study counts once, by its largest table, since its tables may hold the same people."""
    counts = pd.DataFrame({"all": studies.counts.sum(axis=1), "ill": studies.tp + studies.fn})
    largest = counts.loc[counts.groupby(list(studies.labels))["all"].idxmax()]
    total, diseased = largest.sum().tolist()
    return {"studies": len(largest), "participants": total, "diseased": diseased}


def _tests(studies: Studies, column: str) -> dict[object, Array]:
    masks = [pair for pair in masks_of(studies.column(column)).items() if pair[0] is not None]
    return dict(sorted(masks, key=lambda pair: -int(pair[1].sum())))
