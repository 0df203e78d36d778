"""The difference between two areas."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from pydta.arrays import Array
from pydta.data.account import LEFT_OUT, Account, Role
from pydta.data.subjects import require_both_classes
from pydta.document.blocks import Document, Section, Table, notes_section
from pydta.document.numbers import fill
from pydta.errors import FitError, InputError
from pydta.measures.empirical import z_test
from pydta.measures.estimate import Estimate, wald
from pydta.measures.roc_score import area_difference
from pydta.models.calls import Call, call_for, made_by
from pydta.models.result import Result, Views
from pydta.models.single_study.named import NamedResult

if TYPE_CHECKING:
    from pydta.models.single_study.plots import CurvePlots
    from pydta.models.single_study.roc import Roc


@dataclass(frozen=True, eq=False, repr=False)
class RocComparison(NamedResult):
    """`difference` is `first` - `second`. The statistic is z, or Welch's t if there is a `df`."""

    first: Estimate
    second: Estimate
    difference: Estimate
    statistic: float
    df: float | None
    p: float
    _curves: tuple[Roc, Roc]

    @property
    def curves(self) -> tuple[Roc, Roc]:
        """The two curves, on the subjects that are compared."""
        return self._curves

    def views(self) -> Views[Result]:
        from pydta.models.single_study.views import CurveViews

        return CurveViews(self)

    @property
    def plot(self) -> CurvePlots:
        """The figures, each a method that takes `ax=`."""
        from pydta.models.single_study.plots import CurvePlots

        return CurvePlots(self)

    def _accounts(self) -> list[Account]:
        """Curves of the same subjects have one, in which both markers are used."""
        curves: Any = call_for(self).inputs
        first, second = curves if len(curves) == 2 else self._curves
        if not self._settings["paired"] or first.account is None:
            return []
        account = first.account.with_roles({second.name: Role("marker", "named in the call")})
        lacking = np.isnan(second._marker) & ~np.isnan(first._marker + first._truth)
        return [account.marking(lacking, LEFT_OUT, f"missing {second.name}")]

    def _method(self) -> str:
        paired = self._settings["paired"]
        design = "in the subjects who had both markers" if paired else "as from independent samples"
        if self._settings["ci"] == "score":
            how = (
                "The difference has a score test and interval, in a form that is pydta's own: the "
                "variance of each area is taken at the difference that is being tested"
            )
            how += ", and their correlation (DeLong 1988) is shrunk towards 0." if paired else "."
        else:
            how = "The test and interval use DeLong's variance (DeLong 1988), with "
            how += "the normal distribution." if paired else "Welch's t distribution."
        return f"The areas under the empirical ROC curves were compared {design}. {how}"

    def _summary(self) -> Document:
        rows = [(c.name, c.n_diseased, c.n_healthy, c.auc) for c in self._curves]
        keys = {"With the condition": "{row}.n_diseased", "Without it": "{row}.n_healthy"}
        keys["AUC"] = "{row}"
        areas = Table(
            pd.DataFrame(rows, ["first", "second"], ["Marker", *keys]),
            keys=keys,
            title="The area under each curve (AUC)",
        )
        text = fill(
            "Difference, first minus second, with its {level}% interval: {difference}. "
            "{method} {test} = {statistic}, p = {p}.",
            method="Score" if self._settings["ci"] == "score" else "DeLong's",
            level=f"{100 * self._settings['level']:g}",
            difference=self.difference,
            test="z" if self.df is None else fill("t({df:.1f})", df=self.df),
            statistic=self.statistic,
            p=self.p,
        )
        title = f"{'Paired' if self._settings['paired'] else 'Unpaired'} comparison of two areas"
        blocks: list[Table | str] = [areas, text]
        return Document(title, [Section("", blocks), *notes_section(self.notes)])


def compare(first: Roc, second: Roc, paired: bool, ci: str) -> RocComparison:
    call = Call(".compare", (first, second), {"paired": paired, "ci": ci, "within": False})
    level = first.settings["level"]
    if second.settings["level"] != level:
        raise InputError("The two curves have different levels. Give both the same level.")
    if first.name == second.name:
        first, second = (
            replace(first, name=f"{first.name} 1"),
            replace(second, name=f"{first.name} 2"),
        )
    notes = [f"{curve.name}: {note}" for curve in (first, second) for note in curve.notes]
    if paired:
        shared = shared_rows(first, second)
        size = first._weights[shared].sum()
        if any(size < c.n_diseased + c.n_healthy for c in (first, second)):
            notes.append(f"Both areas are from the {size:,} subjects with both markers.")
            first, second = first._among(shared, first.name), second._among(shared, second.name)
    areas = first._area, second._area
    if math.isnan(variance := areas[0].variance + areas[1].variance):
        raise FitError("Comparing areas needs at least two subjects in each class.")
    variance, df = _paired_variance(first, second) if paired else variance, None
    if ci == "score":
        difference, statistic, p = area_difference(*areas, variance, level)
    else:
        if not paired and variance:
            df = variance**2 / sum(
                c._area.variance**2 / (c.n_diseased + c.n_healthy - 1) for c in (first, second)
            )
        difference, statistic, p = _delong(
            areas[0].estimate - areas[1].estimate, variance, df, level
        )
        if not variance:
            notes.append("The difference has a standard error of 0 here, which gives no interval.")
    found = RocComparison(
        first=first.auc,
        second=second.auc,
        difference=difference,
        statistic=statistic,
        df=df,
        p=p,
        notes=tuple(notes),
        _settings={"model": "roc_comparison", "paired": paired, "ci": ci, "level": level},
        _curves=(first, second),
    )
    return made_by(found, call)


def _delong(
    shift: float, variance: float, df: float | None, level: float
) -> tuple[Estimate, float, float]:
    statistic, p = z_test(shift, variance)
    if not variance:
        return Estimate(shift, 0.0, math.nan, math.nan), statistic, p
    if df is not None:
        p = float(2 * stdtr(df, -abs(statistic)))
    limits = wald(shift, math.sqrt(variance), level, df)
    return (
        replace(limits, lower=max(limits.lower, -1.0), upper=min(limits.upper, 1.0)),
        statistic,
        p,
    )


def shared_rows(first: Roc, second: Roc) -> Array:
    indexes = first._index, second._index
    reordered = (
        indexes[0] is not None and indexes[1] is not None and not indexes[0].equals(indexes[1])
    )
    recounted = not np.array_equal(first._weights, second._weights)
    if reordered or recounted or not np.array_equal(first._truth, second._truth, equal_nan=True):
        raise InputError(
            "Paired curves need the same subjects in the same order, but their truth values or "
            "indexes differ. Keep the rows with missing values, or give paired=False."
        )
    shared = ~np.any(np.isnan([first._truth, first._marker, second._marker]), axis=0)
    require_both_classes("The subjects with both markers", "truth", first._truth[shared] == 1)
    return shared


def _paired_variance(first: Roc, second: Roc) -> float:
    """From each subject's change in placement, which avoids subtracting a covariance."""
    changes = (a - b for a, b in zip(_placements(first), _placements(second), strict=True))
    truth, _, weights = first._rows()
    variance = 0.0
    for change, counts in zip(changes, (weights[truth], weights[~truth]), strict=True):
        spread = np.average((change - np.average(change, weights=counts)) ** 2, weights=counts)
        variance += float(spread) / (counts.sum() - 1)
    return variance if variance > 1e-28 else 0.0


def _placements(curve: Roc) -> tuple[Array, Array]:
    truth, marker, _ = curve._rows()
    at = np.unique(marker, return_inverse=True)[1]
    at = at.max() - at if curve.settings["direction"] == "higher" else at
    diseased, healthy = curve._tally.placements()
    return diseased[at[truth]], healthy[at[~truth]]
