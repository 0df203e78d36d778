"""One model fitted to a block of reviews of one size, through the batched engine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.choices import Settings
from pydta.data.studies import Studies
from pydta.errors import PydtaError
from pydta.inference.estimation import Estimation, Part
from pydta.inference.methods import INFORMED_BELOW_DF, from_likelihood
from pydta.inference.normal import NormalModel
from pydta.measures.moments import MARGINS
from pydta.models.accuracy.exact import exact_limits
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.accuracy.normal import as_rows, responses
from pydta.models.accuracy.tables.bivariate import bivariate
from pydta.models.accuracy.tables.reitsma import reitsma

MODELS: dict[str, Callable[..., AccuracyFit]] = {"bivariate": bivariate, "reitsma": reitsma}
NUMBERS = (
    *(f"{name}{end}" for name in MARGINS for end in ("", "_lower", "_upper")),
    *("mean_sens", "mean_spec", "se_sens", "se_spec", "cov_means"),
    *("var_sens", "var_spec", "cov", "llf"),
)
FAILED = dict.fromkeys(NUMBERS, np.nan) | {"converged": False, "boundary": False}


@dataclass(frozen=True)
class Batch:
    """A model with its options, and the kinds of interval wanted from each fit."""

    model: str
    options: Settings
    intervals: Sequence[str]

    def fit(self, counts: Array) -> list[pd.DataFrame]:
        """A table for each kind of interval, for counts shaped (reviews, studies, 4)."""
        parts = []
        kinds = self._kinds(counts)
        for kind in np.unique(kinds):
            index = np.flatnonzero(kinds == kind)
            parts += self._together(counts, index) if kind >= 0 else self._singly(counts, index)
        return [pd.concat(tables).sort_index() for tables in zip(*parts, strict=True)]

    def check(self) -> None:
        """Refuse bad options at once, instead of failing every review with them."""
        for ci in self.intervals:
            self._fit_one(_template(3, np.zeros(2)), ci)

    def _kinds(self, counts: Array) -> Array:
        """Reviews with the same margins at 0 or 1 share a model; -1 marks one to fit alone."""
        right, wrong = counts[..., [0, 3]].sum(axis=1), counts[..., [2, 1]].sum(axis=1)
        alone = ~counts.sum(axis=2).all(axis=1) | ~(right + wrong).all(axis=1)
        if self.model == "reitsma":
            uncorrected = (
                self.options.get("correction_control") == "none"
                or self.options.get("correction") == 0
            )
            alone |= uncorrected & ~counts.all(axis=(1, 2))
            alone |= self.options.get("method") in ("mm", "vc")
        sides = (1 + (wrong == 0) - (right == 0)) @ [3, 1] * (self.model == "bivariate")
        if "auto" in self.intervals:
            informing = (counts[..., :2] + counts[..., 2:] > 0).sum(axis=1).min(axis=1)
            alone |= informing - 1 < INFORMED_BELOW_DF
        return np.where(alone | bool({"bootstrap", "informed"} & {*self.intervals}), -1, sides)

    def _fit_one(self, counts: Array, ci: str) -> AccuracyFit:
        return MODELS[self.model](Studies.from_counts(*counts.T), **{**self.options, "ci": ci})

    def _singly(self, counts: Array, index: Array) -> list[list[pd.DataFrame]]:
        def row(review: Array, ci: str) -> dict[str, Any]:
            try:
                return row_of(self._fit_one(review, ci))
            except PydtaError as error:
                return FAILED | {"error": str(error)}

        if not len(index):
            return []
        return [[pd.DataFrame([row(counts[i], ci) for i in index], index) for ci in self.intervals]]

    def _together(self, counts: Array, index: Array) -> list[list[pd.DataFrame]]:
        first = counts[index[0]].sum(axis=0)
        sides = (first[[2, 1]] == 0).astype(int) - (first[[0, 3]] == 0)
        try:
            template = self._fit_one(
                _template(counts.shape[1], sides * (self.model == "bivariate")), "wald"
            )
        except PydtaError:
            return self._singly(counts, index)
        model = template.estimation.model
        tables, constant = counts[index].transpose(1, 2, 0).astype(float), np.zeros(len(index))
        y, n = as_rows(tables)
        if isinstance(model, NormalModel):
            y, n, constant = responses(tables, template.settings)
        if not (finite := model.has_maximum(y, n)).all():
            rest = self._together(counts, index[finite]) if finite.any() else []
            return rest + self._singly(counts, index[~finite])
        estimation = Estimation.of(Part.of(model, (y, n)))
        found = (_table(template, estimation, tables, constant, ci) for ci in self.intervals)
        return [[table.set_index(index) for table in found]]


def row_of(fit: AccuracyFit) -> dict[str, object]:
    point, v = fit.point, fit.point.cov_mean
    limits = [(e.estimate, e.lower, e.upper) for e in (point.sensitivity, point.specificity)]
    numbers = [
        *np.ravel(limits),
        *point.mean,
        *np.sqrt(np.diag(v)),
        v[0, 1],
        *point.moments[2:],
        fit.llf,
    ]
    state = {"converged": fit.converged, "boundary": fit.boundary, "error": ""}
    return dict(zip(NUMBERS, numbers, strict=True)) | state


def _template(studies: int, sides: Array) -> Array:
    """A review that is quick to fit, with the same margins at 0 or 1."""
    (tp, tn), (fn, fp) = 5 + 5 * sides, 5 - 5 * sides
    return np.tile([tp, fp, fn, tn], (studies, 1))


@np.errstate(all="ignore")
def _table(
    template: AccuracyFit, estimation: Estimation, tables: Array, constant: Array, ci: str
) -> pd.DataFrame:
    """The template's own measures and intervals, for every data set of `estimation`."""
    solution, finite = estimation.part.solution, estimation.coefficient_limits == 0
    ci = "adjusted" if ci == "auto" else ci
    inference = from_likelihood(estimation, ci, template.level, template.freedom())
    rates = inference.table(list(template.measures().values()))[..., [0, 2, 3]]
    right, total = (counts.reshape(2, len(tables), -1).sum(axis=1) for counts in as_rows(tables))
    rates[~finite, :, 1:] = exact_limits(right, total, template.level)[~finite]
    transform = np.where(finite[:, None], estimation.transform, np.nan)
    v = np.where(np.outer(finite, finite), transform @ estimation.all_cov @ transform.T, np.nan)
    moments = template.point.locate(solution.params)
    columns = [
        *rates.swapaxes(1, 2).reshape(6, -1),
        *moments[:2],
        *np.sqrt([v[:, 0, 0], v[:, 1, 1]]),
        v[:, 0, 1],
        *moments[2:],
        solution.value + constant,
    ]
    boundary = solution.boundary | ~finite.all()
    state = {"converged": solution.converged, "boundary": boundary, "error": ""}
    return pd.DataFrame(dict(zip(NUMBERS, columns, strict=True)) | state)
