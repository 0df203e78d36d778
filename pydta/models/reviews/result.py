"""The result of `pydta.review`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pydta.data.account import Account
from pydta.data.groups import group_name
from pydta.data.studies import Studies
from pydta.errors import InputError
from pydta.measures.clinical import checked_prevalences
from pydta.measures.prevalence import observed_prevalence
from pydta.models.accuracy.quadas import quadas_columns
from pydta.models.contract import Provenance
from pydta.models.result import Result, Savable, Views
from pydta.models.reviews import grade, rows
from pydta.models.reviews.analysis import Analysis
from pydta.models.reviews.changes import Version, changes_frame
from pydta.models.reviews.comparisons import Comparison
from pydta.models.reviews.group import Group
from pydta.models.reviews.labels import Labels
from pydta.models.reviews.notes import review_notes
from pydta.models.reviews.options import ReviewOptions
from pydta.models.reviews.plan import Plan
from pydta.models.reviews.rows import Row

if TYPE_CHECKING:
    from pydta.models.reviews.plots import ReviewPlots

_TABLES = {
    "typical_study": rows.typical_study,
    "other_priors": rows.other_priors,
    "heterogeneity": rows.heterogeneity,
    "comparisons": rows.comparisons,
    "subgroups": rows.subgroups,
    "sensitivity_analyses": rows.sensitivity_analyses,
    "non_evaluable": rows.non_evaluable_results,
    "evidence_profile": rows.evidence_profile,
}
TABLES = ("findings", *_TABLES)
_OF_A_VERSION = (
    *("studies", "participants", "sensitivity", "specificity"),
    *("certainty_sensitivity", "certainty_specificity"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Review(Savable):
    """Every group of a review, fitted. Make one with `pydta.review`."""

    studies: Studies
    groups: tuple[Group, ...]
    _settings: ReviewOptions
    compared: tuple[Comparison, ...] = ()
    plan: Plan | None = None
    previous: Version | None = None

    def views(self) -> Views[Result]:
        from pydta.models.reviews.views import ReviewViews

        return ReviewViews(self)

    @property
    def plot(self) -> ReviewPlots:
        """The figures, each a method that takes `ax=`."""
        from pydta.models.reviews.plots import ReviewPlots

        return ReviewPlots(self)

    @property
    def options(self) -> ReviewOptions:
        """`settings`, with the types of a review's options."""
        return cast(ReviewOptions, self.settings)

    @property
    def provenance(self) -> Provenance:
        """The call that gives this result, with its data."""
        own = {k: v for k, v in self.settings.items() if k not in ("model", "each") and v}
        if self.previous and self.previous.source:
            own["previous"] = self.previous.source
        arguments = {"data": self.studies, **own, **self.options["each"]}
        fitted = (group.main.studies.account for group in self.groups if group.main.curves)
        account = reduce(Account.after, fitted, self.studies.account)
        return replace(super().provenance, arguments=arguments, accounts=[account])

    @property
    def fits(self) -> Mapping[Any, Any]:
        """Each group's fit, under its value, or its tuple of values if `by` has several columns.

        A single study has a `TwoByTwo`. A group that is not pooled has None.
        """
        keys = (tuple(group.values.values()) for group in self.groups)
        fits = zip(keys, (group.main.fit for group in self.groups), strict=True)
        return MappingProxyType({key[0] if len(key) == 1 else key: fit for key, fit in fits})

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What was left out of the data, then each note with the groups that it is about."""
        return review_notes(self)

    def prevalences(self, prevalence: ArrayLike | None = None) -> list[float]:
        """Those given, or else those of the call, or else the studies' median."""
        for given in (prevalence, self.options["prevalence"]):
            if given is not None and np.size(given):
                return checked_prevalences(given)
        counts = np.vstack([group.main.independent.counts for group in self.groups])
        return [observed_prevalence(counts)]

    def findings(self, prevalence: ArrayLike | None = None) -> pd.DataFrame:
        """The summary of findings: one row for each group, threshold of `at` and prevalence.

        TP, FN, FP and TN are per 1000 people tested. `certainty` is the lower of the two margins'.
        """
        return rows.frame_of(self.rows("findings", prevalence))

    def typical_study(self) -> pd.DataFrame:
        """What each group of one study says of the typical study, given earlier reviews."""
        return rows.frame_of(self.rows("typical_study"))

    def heterogeneity(self) -> pd.DataFrame:
        """Each group's range, between-study SDs, prediction intervals and Deeks' test."""
        return rows.frame_of(self.rows("heterogeneity"))

    def comparisons(self) -> pd.DataFrame:
        """Each test, `level`, against its `reference`, by direct and by indirect `evidence`."""
        return rows.frame_of(self.rows("comparisons"))

    def subgroups(self) -> pd.DataFrame:
        """Each level of each column of `subgroups`. `p` tests that the levels do not differ."""
        return rows.frame_of(self.rows("subgroups"))

    def sensitivity_analyses(self) -> pd.DataFrame:
        """Each group without the studies of `without`. `p` compares those with the others."""
        return rows.frame_of(self.rows("sensitivity_analyses"))

    def non_evaluable(self) -> pd.DataFrame:
        """The non-evaluable results, and the accuracy with them left out and counted as errors."""
        return rows.frame_of(self.rows("non_evaluable"))

    def evidence_profile(self) -> pd.DataFrame:
        """GRADE's judgements and certainty: one row for each group and margin."""
        return rows.frame_of(self.rows("evidence_profile"))

    def changes(self) -> pd.DataFrame:
        """The studies that were added, removed or corrected since the `previous` review."""
        if self.previous is None:
            raise InputError('There is no earlier review. Give previous="last_year.pydta".')
        return changes_frame(self.previous, self.version())

    def tidy(self) -> pd.DataFrame:
        found = (
            {**group.values, **({} if at is None else {"at": at}), "term": name, **value.to_dict()}
            for group in self.groups
            for at in group.cutoffs
            for name, value in group.main.rates(at).items()
        )
        return pd.DataFrame(found)

    def rows(self, table: str, prevalence: ArrayLike | None = None) -> list[Row]:
        """The rows of one of `TABLES`, with the analyses that they come from."""
        if table == "findings":
            return list(rows.findings(self, self.prevalences(prevalence)))
        if table not in self._rows:
            self._rows[table] = list(_TABLES[table](self))
        return self._rows[table]

    def analyses(self) -> Iterator[tuple[str, Analysis]]:
        """Every analysis once, under a name that says what it is."""
        for group in self.groups:
            yield from ((group.name + words, analysis) for words, analysis in group.analyses())
        for each in self.compared:
            place = "".join(f"{group_name(level)}, " for level in each.values.values())
            yield f"{place}every {each.column}", each.whole
            for pair, analysis in each.direct.items():
                if analysis is not each.whole:
                    yield place + " against ".join(map(group_name, pair)), analysis

    def informed_analyses(self) -> list[Analysis]:
        """Those that draw on earlier reviews and have a number in the tables."""
        splits = [s for g in self.groups for s in (*g.subgroups.values(), *g.without.values())]
        unseen = {split.regression for split in splits if np.isnan(split.p)}
        unseen -= {row.analysis for row in self.rows("subgroups")}
        return [each for _, each in self.analyses() if each.is_informed and each not in unseen]

    def version(self, source: str = "") -> Version:
        """What a later review needs, to say what has changed."""
        found = [
            {"group": self.groups.index(row.group), "at": row.cells.get("at")}
            | {name: row.cells[name] for name in _OF_A_VERSION}
            for row in rows.findings(self, self.prevalences()[:1])
        ]
        return Version(source, [(group.values, group.main.studies) for group in self.groups], found)

    @cached_property
    def labels(self) -> Labels:
        return Labels.of(self.options["labels"])

    @cached_property
    def ratings(self) -> list[dict[str, grade.Rating]]:
        """Each group's GRADE judgements, by margin."""
        return grade.ratings(self.options["grade"], [group.values for group in self.groups])

    @property
    def is_rated(self) -> bool:
        """Whether the authors gave any GRADE judgement."""
        return any(each.judgements for rating in self.ratings for each in rating.values())

    @cached_property
    def quadas(self) -> dict[str, str]:
        """The column of each QUADAS domain. A few rows alone might not show which they are."""
        found = quadas_columns(self.studies, self.options["quadas"])
        return {f"{aspect}: {domain}": name for name, (aspect, domain) in found.items()}

    @cached_property
    def _rows(self) -> dict[str, list[Row]]:
        return {}

    def __getstate__(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}
