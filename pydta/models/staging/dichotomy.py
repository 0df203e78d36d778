"""A staging table cut into a 2x2 table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.choices import CovariateValues
from pydta.data.names import listing
from pydta.data.stages import Scale
from pydta.data.studies import Studies
from pydta.errors import FitError, InputError, check_choice
from pydta.measures.estimate import UNDEFINED, Estimate
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.accuracy.tables.bivariate import bivariate
from pydta.models.registry import fitter_named
from pydta.models.staging.data import StagingTables
from pydta.models.staging.measures import Share, StagingMatrix

UNSTAGED = ("wrong", "excluded", "positive", "negative")


@dataclass(frozen=True, eq=False)
class Dichotomy:
    """True stages from `stage` up are diseased, and results from `result` up are positive.

    Sensitivity is Σ w(s) P(positive | s) / Σ w(s) over the diseased stages, with w `prevalence`.
    """

    stage: str
    result: str
    sensitivity: Estimate
    specificity: Estimate
    prevalence: Mapping[str, float]
    _cells: Array = field(repr=False)
    _tables: StagingTables = field(repr=False)
    _options: Mapping[str, Any] = field(repr=False)
    _values: CovariateValues = field(repr=False)

    @cached_property
    def studies(self) -> Studies:
        """Each study's 2x2 table."""
        tables = self._tables
        tp, fp, fn, tn = np.einsum("irs,crs->ci", tables.counts, self._cells)
        covariates = tables.covariates[list(self._values)] if self._values else None
        return Studies.from_counts(tp, fp, fn, tn, tables.labels, covariates)

    @cached_property
    def bivariate(self) -> AccuracyFit:
        """The bivariate model of those tables, with the same covariates and integration."""
        fitter = fitter_named("bayes") if "priors" in self._options else bivariate
        return fitter(self.studies, pool=True, **self._options)

    def beside(self) -> dict[str, Estimate]:
        """Both models' estimates. The bivariate ones are undefined where it cannot be fitted."""
        try:
            point = self.bivariate.at(self._values)
            others = point.sensitivity, point.specificity
        except FitError:
            others = UNDEFINED, UNDEFINED
        return {
            "sensitivity": self.sensitivity,
            "bivariate_sensitivity": others[0],
            "specificity": self.specificity,
            "bivariate_specificity": others[1],
        }


def all_cuts(scale: Scale) -> list[tuple[str, str]]:
    """The lowest diseased stage and the lowest positive result of every dichotomisation."""
    graded = [label for label, ranked in zip(scale.results, scale.graded, strict=True) if ranked]
    if not scale.matched:
        return [(stage, result) for stage in scale.stages[1:] for result in graded[1:]]
    reaching = pd.DataFrame(scale.side >= 0, scale.results, scale.stages).iloc[:, 1:]
    return [
        (str(stage), str(column.idxmax()))
        for stage, column in reaching.items()
        if column.any() and not scale.straddling(scale.stage(stage))
    ]


def dichotomy(
    tables: StagingTables,
    matrix: StagingMatrix,
    weights: Array,
    stage: object,
    result: object,
    unstaged: str,
    settings: Mapping[str, object],
    values: Mapping[str, object],
) -> Dichotomy:
    check_choice("unstaged", unstaged, UNSTAGED)
    scale = tables.scale
    cut = scale.stage(stage)
    if not cut:
        raise InputError(
            f"{scale.stages[0]!r} is the lowest stage, which leaves no one below it. Give one of "
            f"{listing(scale.stages[1:])}."
        )
    choices = [label for at, label in all_cuts(scale) if at == scale.stages[cut]]
    if result is None and (merged := scale.straddling(cut)):
        raise InputError(
            f"The result {listing(merged)} lies on both sides of the cut at {scale.stages[cut]!r}. "
            "Choose another stage, or give the lowest positive result too."
        )
    if result is None and len(choices) != 1:
        raise InputError(f"Give the lowest positive result too, one of {listing(scale.results)}.")
    threshold = scale.result(choices[0] if result is None else result)
    if not scale.graded[threshold]:
        raise InputError(f"{result!r} has no place in the order. Use unstaged= to count it.")
    rows, columns = np.indices(scale.side.shape)
    diseased, graded = columns >= cut, scale.graded[rows]
    vague = ~diseased if unstaged == "wrong" else unstaged == "positive"
    positive = np.where(graded, rows >= threshold, vague)
    counted = graded | (unstaged != "excluded")
    cells = (
        np.array([p & d for p in (positive, ~positive) for d in (diseased, ~diseased)]) & counted
    )
    shared = (
        "mods variance_by nagq level ci replicates seed priors burn_in draws thin chains sampler"
    )
    options = {name: settings[name] for name in shared.split() if name in settings}
    sensitivity, specificity = matrix.shares(
        [
            Share(positive, weights, diseased & counted),
            Share(~positive, weights, ~diseased & counted),
        ]
    )
    return Dichotomy(
        scale.stages[cut],
        scale.results[threshold],
        sensitivity,
        specificity,
        dict(zip(scale.stages, weights.tolist(), strict=True)),
        cells,
        tables,
        options | ({"covariance": "zero"} if settings["covariance"] == "zero" else {}),
        values,
    )
