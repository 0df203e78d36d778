"""A fit's raw counts, covariates and model terms, as r/design.R takes them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.data.formula import Coding, Factor, level_name

_SHORT = {"sensitivity": "sens", "specificity": "spec"}


@dataclass(frozen=True)
class Layout:
    """`spec` goes to R. `r_names` maps pydta's coefficient names to those R will give.

    `blocks` names the levels of `variance_by`, or is `("",)`. `data` is for the report.
    """

    spec: Mapping[str, Any]
    r_names: Mapping[str, str]
    blocks: tuple[str, ...]
    data: pd.DataFrame

    @property
    def leading(self) -> list[str]:
        """The first coefficient of each part of the model."""
        first: dict[str, str] = {}
        for name, r_name in self.r_names.items():
            first.setdefault(r_name.partition("|")[0], name)
        return list(first.values())


def layout_of(fit: Any, *options: str) -> Layout:
    """`options` are further settings for `spec`.

    R gets covariates as values under generated names, and the order of their levels. Only the
    reading of the formula, and arithmetic within a term such as log(age), are pydta's.
    """
    design, studies, settings = fit.layout, fit.studies, fit.settings
    data = pd.DataFrame(studies.counts, columns=["TP", "FP", "FN", "TN"])
    shown = pd.concat([data, *design.columns.values()], axis=1)
    shown.insert(0, "study", studies.labels, allow_duplicates=True)
    data["pair"], data["block"], blocks = np.arange(len(data)), 1, ("",)
    if settings["paired"] is not None:
        data["pair"] = pd.factorize(studies.column(settings["paired"]))[0]
        shown["pair"] = data["pair"] + 1
    if design.variance_by is not None:
        levels = design.levels[design.variance_by]
        data["block"] = [levels.index(v) + 1 for v in studies.column(design.variance_by)]
        blocks = tuple(map(level_name, levels))  # type: ignore[assignment]

    symbols: dict[str, str] = {}
    terms, r_names = {}, {}
    for part, coding in zip(design.form.parts, design.codings, strict=True):
        for factor in coding.formula.factors:
            symbol = symbols.setdefault(factor.label, f"x{len(symbols) + 1}")
            data[symbol] = covariate_for_r(factor, coding, design.columns)
        key = _SHORT.get(part.key, part.key)
        listed = [[symbols[factor.label] for factor in term] for term in coding.formula.terms]
        terms[key] = [["1"]] * coding.formula.intercept + listed
        for name, column in zip(coding.names, coding.columns, strict=True):
            pieces = sorted(
                symbols[f.label] + ("" if v is None else f"L{coding.levels[f.label].index(v)}")
                for f, v in column
            )
            r_name = ":".join(pieces) or "(Intercept)"
            r_names[f"{part.prefix}:{name}" if name else part.prefix] = f"{key}|{r_name}"
    spec = {"data": data, "terms": terms, "link": settings.get("link", "logit")}
    spec |= {name: settings[name] for name in ("covariance", "level", *options)}
    return Layout(spec, r_names, blocks, shown)


def covariate_for_r(factor: Factor, coding: Coding, columns: Mapping[str, pd.Series]) -> Any:
    values = factor.values(columns)
    if factor.label in coding.levels:
        levels = coding.levels[factor.label]
        codes = [levels.index(value) for value in values]
        return pd.Categorical.from_codes(codes, [f"L{index}" for index in range(len(levels))])
    values = values.astype(float)
    if factor.wrapper:
        values = (values - values.mean()) / (values.std() if factor.wrapper == "scale" else 1)
    return values.to_numpy()


def blocks_of(fit: Any) -> Array:
    """`cov_re` with one row a block: the first variance, the covariance, the second variance."""
    matrix = fit.cov_re.to_numpy()
    return np.column_stack(
        [matrix.diagonal()[::2], matrix.diagonal(1)[::2], matrix.diagonal()[1::2]]
    )


def cov_re_of(blocks: Array) -> Array:
    """The inverse of `blocks_of`."""
    matrix = np.zeros((2 * len(blocks),) * 2)
    for index, row in enumerate(blocks):
        matrix[2 * index : 2 * index + 2, 2 * index : 2 * index + 2] = row[[[0, 1], [1, 2]]]
    return matrix
