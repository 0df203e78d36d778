"""Reitsma's estimates are biased by small counts, so the binomial model's stand beside them."""

from collections.abc import Mapping, Sequence

import pandas as pd

from pydta.document.blocks import Document, Section, Table
from pydta.document.numbers import fill, join
from pydta.measures.moments import MARGINS
from pydta.measures.point import MEASURES, OperatingPoint
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.accuracy.tables.reitsma import ReitsmaFit
from pydta.models.accuracy.views.accuracy import AccuracyViews
from pydta.models.accuracy.views.summary import key_of
from pydta.models.views import interval_heading

_TITLE = "Accuracy by the bivariate binomial model"
_WHY = (
    "Small counts pull the normal approximation towards one half. The binomial model (Chu and Cole "
    "2006) does not need that approximation."
)


class ReitsmaViews(AccuracyViews[ReitsmaFit]):
    def summary(self) -> Document:
        return self._beside(super().summary())

    def report(self, prevalence: Sequence[float] = (), by: str | None = None) -> Document:
        return self._beside(super().report(prevalence, by))

    def _beside(self, own: Document) -> Document:
        if (other := self.result.shown_beside) is None:
            return own
        beside = Section("The binomial model", [_WHY, *(_table(other, p) for p in other.points)])
        return Document(own.title, [*own.sections[:2], beside, *own.sections[2:]])

    def own_content(self) -> Mapping[str, object]:
        if (other := self.result.shown_beside) is None:
            return super().own_content()
        points = [{name: getattr(point, name) for name in MARGINS} for point in other.points]
        binomial = {**points[0], "points": points if other.point.values else []}
        return {**super().own_content(), "binomial": binomial}


def _table(fit: AccuracyFit, point: OperatingPoint) -> Table:
    heading = interval_heading(fit)
    rows = {name: {"Measure": MEASURES[name], heading: getattr(point, name)} for name in MARGINS}
    caption = fill("At {at}" if point.values else "", at=point.label)
    keys = {heading: join("binomial", key_of(fit, point), "{row}")}
    return Table(pd.DataFrame.from_dict(rows, orient="index"), caption, keys, title=_TITLE)
