"""A marker's accuracy in subgroups: the spectrum effect."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from pydta.arrays import Array
from pydta.data import table as source
from pydta.data.subjects import group_codes
from pydta.document.blocks import Block, Document, Section, notes_section
from pydta.document.numbers import fill, join
from pydta.errors import InputError
from pydta.measures.estimate import UNDEFINED, Estimate
from pydta.measures.pooling import cochran_q
from pydta.measures.roc_score import Area
from pydta.measures.score import proportion
from pydta.models.calls import Call, made_by
from pydta.models.result import Result, Views
from pydta.models.single_study.named import NamedResult, measure_name, records_table, wide_frame
from pydta.models.single_study.pooled_auc import pooled_auc

if TYPE_CHECKING:
    from pydta.models.single_study.plots import CurvePlots
    from pydta.models.single_study.roc import Roc

MOST_SUBGROUPS = 200
_MEASURES = ("auc", "sensitivity", "specificity")
Test = tuple[float, int, float]


@dataclass(frozen=True, eq=False)
class Grouping:
    """`codes` are positions in `labels`, or -1 for a row that belongs to no subgroup."""

    name: str
    codes: Array
    labels: list[str]
    notes: tuple[str, ...]


def grouping_of(table: source.Table, name: str, used: Array) -> Grouping:
    codes, labels, notes = group_codes(table, name)
    if not 0 < len(labels) <= MOST_SUBGROUPS:
        raise InputError(
            f"{table.source}, column {name!r} has {len(labels):,} values. Give a column with 1 to "
            f"{MOST_SUBGROUPS} subgroups, grouping a measurement into bands first."
        )
    if unknown := int((used & (codes < 0)).sum()):
        notes += (f"{unknown:,} rows lack {name}: they are in the whole curve but no subgroup.",)
    return Grouping(name, np.where(used, codes, -1), labels, notes)


@dataclass(frozen=True, eq=False, repr=False)
class Subgroups(NamedResult):
    """Each subgroup's area, and its sensitivity and specificity at one common cut-off.

    `pooled_auc` is the typical subgroup's area, under random effects.
    """

    _EXPORTED = ("table", "tests")

    by: str
    cutoff: str
    pooled_auc: Estimate
    _rows: tuple[dict[str, Any], ...]
    _tests: dict[str, Test]
    _curves: tuple[Roc, ...]
    _whole: Roc

    @property
    def table(self) -> pd.DataFrame:
        return wide_frame(self._rows, _MEASURES)

    @property
    def tests(self) -> pd.DataFrame:
        """χ² tests that the subgroups are alike: Pearson's, but for the area as `ci` has it."""
        rows = [(name, *test) for name, test in self._tests.items()]
        return pd.DataFrame(rows, columns=["measure", "statistic", "df", "p"])

    @property
    def curves(self) -> dict[str, Roc]:
        """The curve of each subgroup that has both classes."""
        return {curve.name: curve for curve in self._curves}

    def views(self) -> Views[Result]:
        from pydta.models.single_study.views import CurveViews

        return CurveViews(self)

    @property
    def plot(self) -> CurvePlots:
        """The figures, each a method that takes `ax=`."""
        from pydta.models.single_study.plots import CurvePlots

        return CurvePlots(self)

    @property
    def whole(self) -> Roc:
        """The curve of all subjects together."""
        return self._whole

    def tidy(self) -> pd.DataFrame:
        return self.table

    def _blocks(self, prefix: str = "") -> list[Block]:
        header = [self.by, "TP", "FP", "FN", "TN", "AUC", "Sensitivity", "Specificity"]
        caption = fill("Cut-off: {label}.", label=self._whole.cutoff()._label("cutoff"))
        tests = self.tests.assign(measure=self.tests["measure"].map(measure_name))
        each = records_table(pd.DataFrame(self._rows), header, join(prefix, "table"), caption)
        pooled = {"AUC pooled with random effects": self.pooled_auc}
        return [
            replace(each, title="Each subgroup's counts, area under the curve (AUC) and accuracy"),
            *(
                [self._listed(pooled, [join(prefix, "pooled_auc")], "The pooled area")]
                if self._curves[1:]
                else []
            ),
            records_table(
                tests,
                ["Measure", "χ²", "df", "p"],
                join(prefix, "tests"),
                "χ² tests that the subgroups are alike.",
            ),
        ]

    def _summary(self) -> Document:
        sections = [Section("", self._blocks()), *notes_section(self.notes)]
        return Document(f"Subgroups by {self.by}", sections)


def subgroups(whole: Roc, grouping: Grouping) -> Subgroups:
    cutoff, level = whole.cutoff(), whole.settings["level"]
    positives = whole._tally.values[: cutoff._position]
    rows, curves, notes = [], {}, list(grouping.notes)
    low, high = (positives.min(), positives.max()) if len(positives) else (math.nan, math.nan)
    for code, label in enumerate(grouping.labels):
        members = np.flatnonzero(grouping.codes == code)
        truth, marker, weights = whole._rows(members)
        called = (marker >= low) & (marker <= high)
        tn, fn, fp, tp = np.bincount(2 * called + truth, weights, 4).astype(int).tolist()
        if tp + fn and fp + tn:
            curves[label] = whole._among(members, label)
            notes += [f"{label}: {note}" for note in curves[label].notes]
        else:
            notes.append(f"{label} lacks one class or both, so it has no area.")
        rows.append(
            {"group": label, "TP": tp, "FP": fp, "FN": fn, "TN": tn}
            | {"auc": curves[label].auc if label in curves else UNDEFINED}
            | {"sensitivity": proportion(tp, tp + fn, level)}
            | {"specificity": proportion(tn, tn + fp, level)}
        )
    areas = [curve._area for curve in curves.values()]
    tests = {"auc": _equal_areas(areas, whole.settings["ci"], notes)}
    for name, cells in (("sensitivity", ("TP", "FN")), ("specificity", ("TN", "FP"))):
        tests[name] = _pearson(np.array([[row[c] for c in cells] for row in rows]), name, notes)
    found = Subgroups(
        by=grouping.name,
        cutoff=cutoff.label,
        pooled_auc=pooled_auc(areas, level),
        notes=tuple(notes),
        _given=whole._given,
        _settings={"model": "roc_subgroups", "level": level},
        _rows=tuple(rows),
        _tests=tests,
        _curves=tuple(curves.values()),
        _whole=whole,
    )
    for label, curve in curves.items():
        made_by(curve, Call(f".curves[{label!r}]", (found,)))
    return made_by(found, Call(".subgroups", (whole,)))


def _equal_areas(areas: list[Area], ci: str, notes: list[str]) -> Test:
    """The score test takes each variance at the mean area, and Wald's at the subgroup's own."""
    if len(areas) < 2:
        return math.nan, 0, math.nan
    seen, variances, sizes = np.array([(a.estimate, a.variance, a.size) for a in areas]).T
    if ci == "score":
        mean = float(np.average(seen, weights=sizes))
        variances = np.array([area.variance_at(mean) for area in areas])
    usable = variances > 0
    if not usable.all():
        notes.append("The test of equal areas leaves out subgroups with no standard error above 0.")
    if (df := int(usable.sum()) - 1) < 1:
        return math.nan, 0, math.nan
    statistic = cochran_q(seen[usable], variances[usable])
    return statistic, df, float(chdtrc(df, statistic))


def _pearson(counts: Array, name: str, notes: list[str]) -> Test:
    from scipy.stats import chi2_contingency  # Slow to import, and only subgroups need it.

    counts = counts[counts.any(axis=1)]
    if len(counts) < 2 or not counts.any(axis=0).all():
        return math.nan, 0, math.nan
    statistic, p, df, expected = chi2_contingency(counts, correction=False)
    if expected.min() < 5:
        notes.append(f"The test of equal {name} is rough: an expected count is below 5.")
    return float(statistic), int(df), float(p)
