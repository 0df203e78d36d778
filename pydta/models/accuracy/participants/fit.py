"""The result of a participant-level model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pydta.arrays import Array
from pydta.choices import CovariateValues
from pydta.data.account import Account
from pydta.data.participants import Participants
from pydta.data.reading import Data
from pydta.errors import FitError, InputError
from pydta.inference.estimation import Estimation
from pydta.measures.moments import MARGINS
from pydta.measures.point import OperatingPoint
from pydta.models.accuracy import covariates
from pydta.models.accuracy.comparison import nesting_notes
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.accuracy.participants.design import ParticipantDesign
from pydta.models.accuracy.participants.point import ParticipantPoint
from pydta.models.accuracy.participants.terms import mean_name
from pydta.models.base import Fit
from pydta.models.result import Result, Views
from pydta.models.spreads import StudySpreads

if TYPE_CHECKING:
    from pydta.models.accuracy.participants.plots import ParticipantPlots

STUDIES_FOR_ACROSS = 10  # The Cochrane Handbook's least for a meta-regression.
_EXTRAPOLATED = ", the range of the data, so the summary is an extrapolation."


@dataclass(frozen=True, eq=False, repr=False)
class ParticipantFit(AccuracyFit):
    """A fit to participant rows. `studies` holds every study's 2x2 table.

    `point.values` gives the participant's covariates and the study's means of them in each
    disease group, such as `age`, `mean_age_diseased` and `mean_age_healthy`. `at()` sets any of
    them, and `mean_age` sets both means.
    """

    layout: ParticipantDesign

    def views(self) -> Views[Result]:
        from pydta.models.accuracy.participants.views import ParticipantViews

        return ParticipantViews(self)

    @property
    def plot(self) -> ParticipantPlots:
        """The figures, each a method that takes `ax=`."""
        from pydta.models.accuracy.participants.plots import ParticipantPlots

        return ParticipantPlots(self)

    @property
    def participants(self) -> Participants:
        """The rows that were analysed; `refit` takes them."""
        return self.layout.sample.people

    @property
    def study_means(self) -> pd.DataFrame:
        """Each study's 2x2 table and covariate means, as `tables=` and `bivariate` take them."""
        frame, sample = self.studies.to_frame(), self.layout.sample
        known = self.layout.has_means
        for margin, terms in enumerate(sample.terms):
            for term, means in zip(terms.inner.names[1:], self.layout.means[margin].T, strict=True):
                frame[mean_name(term, margin)] = np.where(known[margin], means, np.nan)
        return frame

    @property
    def nobs(self) -> int:
        """The sample size in BIC: the participants, and each table's non-empty groups."""
        groups = self.layout.tables.n.reshape(2, -1)[:, len(self.participants.labels) :]
        return len(self.participants) + int((groups > 0).sum())

    def at(self, values: CovariateValues | None = None, /, **more: object) -> OperatingPoint:
        """Accuracy at chosen values: `fit.at(age=70, mean_age=60).sensitivity`."""
        point = super().at(values, **more)
        counts = partial(self.layout.counts_alike, point.values)
        return ParticipantPoint(**vars(point), category_counts=counts)

    def reported_at(self, values: Mapping[str, object] | None = None, /, **more: object) -> Self:
        """The same fit, whose summary, plots and report describe these covariate values."""
        chosen = tuple(self.at(values, **more).values.items())
        kept = (note for note in self._notes if not note.endswith(_EXTRAPOLATED))
        notes = (*kept, *self._extrapolation_notes(dict(chosen)))
        return replace(self, layout=replace(self.layout, defaults=chosen), _notes=notes)

    @cached_property
    def points(self) -> tuple[OperatingPoint, ...]:
        """`point`, then every other combination of the categories."""
        if not self.layout.defaults:
            return super().points
        usual = replace(self, layout=replace(self.layout, defaults=())).points
        every = (self.at({name: p.values[name] for name in self.layout.levels}) for p in usual)
        return self.point, *(point for point in every if point.values != self.point.values)

    def ecological_bias(self) -> pd.DataFrame:
        """The across-study less the within-study effect of each covariate, on the link scale.

        `p` tests that they are equal, by the method of the interval.
        """
        columns, rows = self.layout.columns, []
        places = {(c.margin, c.kind, c.term): place for place, c in enumerate(columns)}
        inference = self.inference()
        for (margin, kind, term), across in places.items():
            if kind != "across" or (within := places.get((margin, "within", term))) is None:
                continue
            quantity = partial(_gap, self.estimation, across, within)
            gap = inference.estimate(quantity)
            rows.append(
                {
                    "margin": MARGINS[margin],
                    "term": term,
                    "within": self.params.iloc[within],
                    "across": self.params.iloc[across],
                    "difference": gap.estimate,
                    **{name: getattr(gap, name) for name in ("se", "lower", "upper")},
                    "p": inference.p_value(quantity),
                }
                | ({"undetermined": ", ".join(gap.undetermined)} if gap.undetermined else {})
            )
        if not rows:
            raise FitError(
                'The test of ecological bias needs effects="mixed", and a covariate that varies '
                "both within and across studies."
            )
        return pd.DataFrame(rows)

    def subset(self, kept: ArrayLike, **changes: object) -> Self:
        chosen = np.zeros(len(self.studies), dtype=bool)
        self.studies.take(kept)
        chosen[np.asarray(kept)] = True
        people, tables = self.participants, self.layout.sample.tables
        only_tables = chosen[len(people.labels) :]
        tables = tables.take(only_tables) if tables is not None and only_tables.any() else None
        if not chosen[people.study].any():
            raise FitError("None of these studies has participant rows. Use pydta.bivariate.")
        changes = {"tables": tables, "effects": self.layout.effects} | changes
        return self.refit(people.table.take(chosen[people.study]), **changes)

    def refit(self, data: Data | None = None, **changes: object) -> Self:
        """The same model with other options, or on other rows. `tables` stay unless changed."""
        table, tables = self.layout.source
        return super().refit(table if data is None else data, **{"tables": tables} | changes)

    @cached_property
    def covariate_constraints(self) -> dict[str, Array]:
        """A participant's covariate is tested within studies, and its study mean across them."""
        sources = [part for terms in self.layout.sample.terms for part in (terms.own, terms.shared)]
        numbers = [name for name in self.point.values if name not in self.layout.levels]
        observed = {n: source[n].to_numpy() for source in sources for n in numbers if n in source}
        found = covariates.constraints(self, observed)
        across = np.array([c.term if c.kind == "across" else "" for c in self.layout.columns])
        for term in dict.fromkeys(filter(None, across)):
            found[f"{term}, across studies"] = np.eye(len(across))[across == term]
        return found

    @property
    def _study_spreads(self) -> StudySpreads:
        return self.layout.spreads

    def _nested_pair(self, other: Any) -> tuple[Any, Any]:
        return Fit._nested_pair(self, other)

    def _counts_in(self, values: Mapping[str, object]) -> Array:
        return self.layout.counts_alike(values)

    def _model_options(self) -> dict[str, Any]:
        return super()._model_options() | {"effects": self.layout.effects}

    def _own_notes(self) -> list[str]:
        notes = super()._own_notes()
        if self.options["effects"] is None and self.layout.effects == "within":
            notes.append(
                f"With fewer than {STUDIES_FOR_ACROSS} studies, the covariates have within-study "
                'effects only. effects="mixed" also fits a slope through the studies\' means.'
            )
        return notes

    def _reported_values(self) -> Mapping[str, object]:
        return dict(self.layout.defaults)

    def _reporting(self, values: Mapping[str, object]) -> Self:
        return self.reported_at(values)

    def _accounts(self) -> list[Account]:
        sample = self.layout.sample
        return [data.account for data in (sample.people.table, sample.tables) if data is not None]

    def _arguments(self) -> Mapping[str, Any]:
        table, tables = self.layout.source
        return {"data": table, "tables": tables}

    def _nesting_notes(self, larger: Any) -> tuple[str, ...] | None:
        """With one row a participant, since two models merge identical rows differently."""
        a, b = (replace(fit.layout, merged=False).rows for fit in (self, larger))
        notes = nesting_notes(self, larger, a, b)
        offsets = (0 * a.y if rows.offset is None else rows.offset for rows in (a, b))
        if not np.allclose(next(offsets), next(offsets)):
            raise InputError(
                "The fits differ in which rows lack a covariate, so their likelihoods do not "
                'compare. Use covariate_tests(), or fit the larger model with missing="drop" '
                "and the smaller one to its participants."
            )
        if set(a.effects) <= set(b.effects):
            places = [b.effects.index(name) for name in a.effects]
            allowed = b.structure(larger.covariance).possible[np.ix_(places, places)]
            if (a.structure(self.covariance).possible & ~allowed).any():
                return None
        return notes

    def _extrapolation_notes(self, values: Mapping[str, object]) -> Iterator[str]:
        sources = [part for terms in self.layout.sample.terms for part in (terms.own, terms.shared)]
        for name, value in values.items():
            seen = [source[name] for source in sources if name in source]
            if seen and name not in self.layout.levels:
                low, high = min(map(np.min, seen)), max(map(np.max, seen))
                if not low <= value <= high:
                    yield f"{name} = {value:g} is outside {low:g} to {high:g}{_EXTRAPOLATED}"


def _gap(estimation: Estimation, first: int, second: int, params: Array) -> Array:
    return estimation.coefficient(first, params) - estimation.coefficient(second, params)
