"""Risk in each quantile of a marker, against the lowest."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from pydta.arrays import Array
from pydta.document.blocks import Block, Document, Section
from pydta.document.numbers import fill, join
from pydta.engine.basis import dependent_column
from pydta.measures.estimate import Estimate
from pydta.measures.score import ratio
from pydta.models.single_study.logistic import Logistic, fit_logistic
from pydta.models.single_study.named import NamedResult, records_table, wide_frame

_RATIOS = ("relative_risk", "odds_ratio")
_REFERENCE = Estimate(1.0, math.nan, math.nan, math.nan)


@dataclass(frozen=True, eq=False, repr=False)
class Quantiles(NamedResult):
    """Odds ratios are adjusted for the other terms; relative risks are crude."""

    _EXPORTED = ("table",)

    trend_statistic: float
    trend_p: float
    _rows: tuple[Mapping[str, Any], ...]

    @property
    def table(self) -> pd.DataFrame:
        return wide_frame(self._rows, _RATIOS)

    def tidy(self) -> pd.DataFrame:
        return self.table

    def _blocks(self, prefix: str = "") -> list[Block]:
        header = ["Group", "From", "To", "Diseased", "Healthy", "Relative risk", "Odds ratio"]
        text = fill(
            "Relative risks are crude, and need a cohort; odds ratios are adjusted for the model's "
            "other terms. Trend across the groups: likelihood-ratio "
            "χ² = {trend_statistic} on 1 df, p = {trend_p}.",
            prefix,
            trend_statistic=self.trend_statistic,
            trend_p=self.trend_p,
        )
        caption = (
            "The risk in each group of the marker, against that in the lowest, with "
            f"{100 * self._settings['level']:g}% Wald intervals."
        )
        return [
            records_table(pd.DataFrame(self._rows), header, join(prefix, "table"), caption),
            text,
        ]

    def _summary(self) -> Document:
        return Document("By quantile of the marker", [Section("", self._blocks())])


def likelihood_ratio(smaller: Logistic, larger: Logistic) -> float:
    return max(2 * (larger.llf - smaller.llf), 0.0)


def by_quantile(
    marker: Array, base: Logistic, x: Array, y: Array, count: int, level: float
) -> tuple[Quantiles | None, tuple[str, ...]]:
    """`base` is the fit of `x`. A value at a quantile belongs to the group below it."""
    # Each quantile is rounded down to an observed value, which leaves the groups as they are.
    cuts = np.sort(marker)[np.arange(1, count) * (len(marker) - 1) // count]
    found, group = np.unique(np.searchsorted(cuts, marker), return_inverse=True)
    size = len(found)
    design = np.column_stack([x, group[:, None] == np.arange(1, size)])
    if size < 2 or dependent_column(design) is not None:
        return None, (
            "No odds ratios by quantile: ties or the other terms leave none to estimate.",
        )
    fit = fit_logistic(design, y)
    ill, well = (np.bincount(group[rows], minlength=size).tolist() for rows in (y, ~y))
    rows = []
    for i in range(size):
        values, cells = marker[group == i], (ill[i], ill[0], well[i], well[0])
        risk = ratio(*cells, level, "wald" if all(cells) else "score", odds=False)
        rows.append(
            {"group": i + 1, "lowest": values.min(), "highest": values.max()}
            | {"diseased": ill[i], "healthy": well[i], "relative_risk": risk if i else _REFERENCE}
            | {"odds_ratio": fit.odds_ratio(x.shape[1] + i - 1, level) if i else _REFERENCE}
        )
    notes = []
    if size < count:
        notes.append(f"Ties in the marker leave {size} quantile groups, not {count}.")
    if fit.separated:
        notes.append(
            "By quantile, some subjects are predicted perfectly, so an odds ratio may be 0, "
            "infinite or undefined. A relative risk with a zero count has a score interval."
        )
    trend = likelihood_ratio(base, fit_logistic(np.column_stack([x, group]), y))
    result = Quantiles(
        trend,
        float(chdtrc(1, trend)),
        tuple(rows),
        notes=tuple(notes),
        _settings={"model": "marker_quantiles", "level": level},
    )
    return result, result.notes
