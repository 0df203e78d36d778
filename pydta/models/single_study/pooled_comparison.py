"""Two markers compared within each study or subgroup, and the differences pooled."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pydta.document.blocks import Document, Section, Table, notes_section
from pydta.document.numbers import fill
from pydta.errors import FitError
from pydta.measures.estimate import Estimate, critical_value
from pydta.models.calls import Call, made_by
from pydta.models.single_study.named import wide_frame
from pydta.models.single_study.pooled_auc import pooled_auc, pooled_inference
from pydta.models.single_study.roc_comparison import RocComparison, compare, shared_rows
from pydta.report.methods import interval_meaning

if TYPE_CHECKING:
    from pydta.models.single_study.roc import Roc
    from pydta.models.single_study.roc_subgroups import Grouping

_AREAS = ("first", "second", "difference")


@dataclass(frozen=True, eq=False, repr=False)
class PooledComparison(RocComparison):
    """`first`, `second` and `difference` are those of the typical group of `by`.

    Each is pooled on its own, with random effects, so `difference` need not be `first` - `second`.
    `as_one_sample` ignores the groups, and so mixes their differences with the markers'.
    """

    _EXPORTED = ("table",)

    by: str
    as_one_sample: RocComparison
    _groups: dict[str, RocComparison]

    @property
    def table(self) -> pd.DataFrame:
        """The two areas and their difference in each group."""
        return wide_frame(self._records, _AREAS)

    @property
    def groups(self) -> dict[str, RocComparison]:
        """The comparison within each group."""
        return dict(self._groups)

    @property
    def _records(self) -> list[dict[str, Any]]:
        return [
            {"group": label, **{name: getattr(each, name) for name in _AREAS}}
            for label, each in self._groups.items()
        ]

    def _method(self) -> str:
        return (
            f"The areas under the empirical ROC curves were compared within each {self.by}, in the "
            "subjects who had both markers. The differences were pooled with normal random "
            "effects, each with the variance that its score interval implies. The pooled "
            f"difference has the adjusted profile interval{interval_meaning('adjusted')} Each "
            "marker's areas were pooled apart, on the logit scale, so their difference need not "
            "be the pooled one."
        )

    def _summary(self) -> Document:
        typical = {"group": "Pooled", **{name: getattr(self, name) for name in _AREAS}}
        rows = [*(f"table.{i}." for i in range(len(self._groups))), ""]
        header = [self.by, *(f"AUC of {curve.name}" for curve in self._curves), "Difference"]
        frame = pd.DataFrame([*self._records, typical], rows).set_axis(header, axis=1)
        keys = {heading: f"{{row}}{name}" for heading, name in zip(header[1:], _AREAS, strict=True)}
        text = fill(
            "Differences within each {by}, pooled with random effects, with the {level}% interval: "
            "{difference}, p = {p}.",
            by=self.by,
            level=f"{100 * self._settings['level']:g}",
            difference=self.difference,
            p=self.p,
        )
        subjects = sum(
            c.n_diseased + c.n_healthy for c in (g._curves[0] for g in self._groups.values())
        )
        blocks: list[Table | str] = [
            fill("The comparison is in {subjects} subjects.", subjects=f"{subjects:,}"),
            Table(frame, keys=keys, title="The areas and their difference"),
            text,
        ]
        title = f"Comparison of two areas within each {self.by}"
        return Document(title, [Section("", blocks), *notes_section(self.notes)])


def compare_within(first: Roc, second: Roc, grouping: Grouping, ci: str) -> PooledComparison:
    """For curves of the same subjects. A group's variance is the one its score interval implies."""
    whole, level = compare(first, second, True, ci), first.settings["level"]
    shared, groups, notes = shared_rows(first, second), {}, []
    for code, label in enumerate(grouping.labels):
        members = np.flatnonzero(shared & (grouping.codes == code))
        truth, _, weights = first._rows(members)
        if min(weights[truth].sum(), weights[~truth].sum()) < 2:
            notes.append(f"{label} has under two subjects of a class with both markers.")
            continue
        a, b = (curve._among(members, curve.name) for curve in (first, second))
        groups[label] = compare(a, b, True, "score")
    if len(groups) < 2:
        raise FitError(
            f"Comparing within each {grouping.name} needs two of them with two subjects in each "
            "class. Leave out by, or give within=False."
        )
    differences = [each.difference for each in groups.values()]
    widths = np.array([each.upper - each.lower for each in differences])
    seen = np.array([each.estimate for each in differences])
    inference = pooled_inference(seen, (widths / (2 * critical_value(level))) ** 2, level)
    found = inference.estimate(lambda params: params[:, 0])
    areas = [[each._curves[i]._area for each in groups.values()] for i in (0, 1)]
    pooled = PooledComparison(
        pooled_auc(areas[0], level),
        pooled_auc(areas[1], level),
        Estimate(found.estimate, found.se, max(found.lower, -1.0), min(found.upper, 1.0)),
        statistic=math.nan,
        df=len(groups) - 1,
        p=inference.p_value(lambda params: params[:, 0]),
        by=grouping.name,
        as_one_sample=whole,
        notes=tuple(notes),
        _settings={**whole.settings, "model": "pooled_comparison"},
        _curves=whole._curves,
        _groups=groups,
    )
    for label, each in groups.items():
        made_by(each, Call(f".groups[{label!r}]", (pooled,)))
    return made_by(pooled, Call(".compare", (first, second), {"paired": True, "ci": ci}))
