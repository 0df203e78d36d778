"""The result of `pydta.review`, and its three tables."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pydta.choices import CovariateValues, Settings
from pydta.data.cells import as_text
from pydta.data.groups import group_name, natural_levels
from pydta.data.pooling import MIXED
from pydta.data.studies import Studies
from pydta.measures.clinical import checked_prevalences, counts_per_1000
from pydta.measures.estimate import Estimate, estimate_columns
from pydta.measures.prevalence import observed_prevalence
from pydta.models.result import Result, Savable, Views
from pydta.models.reviews.analysis import Analysis, sizes
from pydta.models.reviews.splits import Split

if TYPE_CHECKING:
    from pydta.models.reviews.plots import ReviewPlots

_MOST_THRESHOLDS = 3


@dataclass(frozen=True, eq=False)
class Group:
    """The studies with these `values` of the grouping columns, and their analyses by name."""

    values: CovariateValues
    main: Analysis
    subgroups: Mapping[str, Split]
    without: Mapping[str, Split]

    @property
    def name(self) -> str:
        return ", ".join(map(group_name, self.values.values())) or "All studies"

    def analyses(self) -> Iterator[tuple[str, Analysis]]:
        """Each one, under a name that says what it is."""
        yield self.name, self.main
        for name, split in self.subgroups.items():
            yield f"{self.name}, by {name}", split.regression
        for name, split in self.without.items():
            yield f"{self.name}, by {name} or not", split.regression
            if split.kept:
                yield f"{self.name}, without {name}", split.kept


class Row(NamedTuple):
    """A row of a table: its `cells`, and the studies and analyses that they come from."""

    group: Group
    studies: Studies | None
    analysis: Analysis
    split: Split | None
    cells: dict[str, Any]


@dataclass(frozen=True, eq=False, repr=False)
class Review(Savable):
    """Every group of a review, fitted. Make one with `pydta.review`."""

    studies: Studies
    groups: tuple[Group, ...]
    _settings: Settings

    def views(self) -> Views[Result]:
        from pydta.models.reviews.views import ReviewViews

        return ReviewViews(self)

    @property
    def plot(self) -> ReviewPlots:
        """The figures, each a method that takes `ax=`."""
        from pydta.models.reviews.plots import ReviewPlots

        return ReviewPlots(self)

    @property
    def fits(self) -> Mapping[Any, Any]:
        """Each group's fit, under its value, or its tuple of values if `by` has several columns.

        A single study has a `TwoByTwo`. A group that no model can fit has None.
        """
        keys = (tuple(group.values.values()) for group in self.groups)
        fits = zip(keys, (group.main.fit for group in self.groups), strict=True)
        return MappingProxyType({key[0] if len(key) == 1 else key: fit for key, fit in fits})

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What was left out of the data, then each note with the groups that it is about."""
        about: dict[str, list[str]] = {}
        # A review prints no area or HSROC parameters, and its findings state the thresholds.
        pooled = f"{MIXED} {self._settings['threshold']!r}"
        unneeded = "There is no SROC curve", "The SROC curve", pooled, "Non-evaluable"
        for group in self.groups:
            for name, analysis in group.analyses():
                own = analysis is group.main and len(analysis.studies) > 1
                for note in [analysis.problem, *getattr(own and analysis.fit, "notes", ())]:
                    if note and note not in self.studies.notes and not note.startswith(unneeded):
                        about.setdefault(note, []).append(name)
        return *self.studies.notes, *(f"{'; '.join(of)}: {note}" for note, of in about.items())

    def prevalences(self, prevalence: ArrayLike | None = None) -> list[float]:
        """Those given, or else those of the call, or else the studies' median."""
        for given in (prevalence, self._settings["prevalence"]):
            if given is not None and np.size(given):
                return checked_prevalences(given)
        return [observed_prevalence(self.studies.counts)]

    def findings(self, prevalence: ArrayLike | None = None) -> pd.DataFrame:
        """The summary of findings: one row for each group and prevalence.

        TP, FN, FP and TN are per 1000 people tested. `certainty` is empty, for GRADE.
        """
        return _frame(self.finding_rows(prevalence))

    def subgroups(self) -> pd.DataFrame:
        """Each level of each column of `subgroups`. `p` tests that the levels do not differ."""
        return _frame(self.subgroup_rows())

    def sensitivity_analyses(self) -> pd.DataFrame:
        """Each group without the studies of `without`. `p` compares those with the others."""
        return _frame(self.sensitivity_rows())

    def tidy(self) -> pd.DataFrame:
        rows = (
            {**group.values, "term": name, **value.to_dict()}
            for group in self.groups
            for name, value in group.main.rates().items()
        )
        return pd.DataFrame(rows)

    def finding_rows(self, prevalence: ArrayLike | None = None) -> list[Row]:
        rows = []
        for group, value in product(self.groups, self.prevalences(prevalence)):
            counts = counts_per_1000(prevalence=value, **group.main.rates())
            cells = {"threshold": self._threshold(group), **_cells(group.main)}
            cells |= {"prevalence": value, **counts, "certainty": ""}
            rows.append(Row(group, group.main.studies, group.main, None, cells))
        return rows

    def subgroup_rows(self) -> list[Row]:
        return [
            Row(
                group,
                studies,
                split.regression,
                split,
                {"subgroup": column, "level": level, **sizes(studies)}
                | {"model": split.regression.model, **rates, "p": split.p},
            )
            for column in self._settings["subgroups"]
            for group in self.groups
            if (split := group.subgroups.get(column))
            for level, studies, rates in split.levels()
        ]

    def sensitivity_rows(self) -> list[Row]:
        rows = []
        for group in (group for group in self.groups if group.without):
            cells = {"without": None, **_cells(group.main), "p": np.nan}
            rows.append(Row(group, group.main.studies, group.main, None, cells))
            for name, split in group.without.items():
                analysis = split.kept or split.regression
                cells = {"without": name, **_cells(analysis), "p": split.p}
                if split.kept is None:
                    cells |= dict.fromkeys(sizes(self.studies), 0)
                rows.append(
                    Row(group, analysis.studies if split.kept else None, analysis, split, cells)
                )
        return rows

    def _threshold(self, group: Group) -> str:
        if (name := self._settings["threshold"]) is None:
            return ""
        column = group.main.studies.column(name)
        found = list(map(as_text, natural_levels(column)))
        if len(found) > _MOST_THRESHOLDS or max(map(len, found), default=0) > 24:
            ranged = pd.api.types.is_numeric_dtype(column)
            found = [f"{found[0]} to {found[-1]}" if ranged else f"{len(found)} different"]
        if missing := int(column.isna().sum()):
            found.append(f"not stated in {missing}" if found else "Not stated")
        return "; ".join(found)


def _cells(analysis: Analysis) -> dict[str, Any]:
    return {**sizes(analysis.studies), "model": analysis.model, **analysis.rates()}


def _frame(rows: Sequence[Row]) -> pd.DataFrame:
    """The grouping columns come first, and each estimate takes three."""

    def flat(row: Row) -> dict[str, Any]:
        found = dict(row.group.values)
        for name, value in row.cells.items():
            if isinstance(value, Estimate):
                found |= estimate_columns({name: value})
            elif name not in found:
                found[name] = value
            elif name != "threshold":
                # A grouping column has this name.
                found[f"{name}_"] = value
        return found

    return pd.DataFrame(map(flat, rows))
