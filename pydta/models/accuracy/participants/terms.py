"""Which covariates a participant-level model has, on which level, and who has values for them."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.data.cells import fold
from pydta.data.formula.terms import Coding, Factor, Formula, learn, levels_of, parse
from pydta.data.model_frame import (
    complete_rows,
    lacking,
    merge_spellings,
    model_frame,
    table_of_studies,
)
from pydta.data.names import listing, matching
from pydta.data.participants import Participants, constant_within, repeat_notes
from pydta.data.studies import Studies, pooling_notes
from pydta.errors import FitError, InputError
from pydta.measures.moments import MARGINS
from pydta.models.accuracy.options import Covariates

GROUPS = ("diseased", "healthy")
PEOPLE = ("diseased", "non-diseased")


@dataclass(frozen=True, eq=False)
class Terms:
    """One margin's covariates.

    `inner` codes those of participants, with the values `own` for those of this margin's people
    who are `complete`.
    `outer` codes those of studies, with the values `shared` for every study.
    """

    inner: Coding
    own: Mapping[str, pd.Series]
    outer: Coding
    shared: Mapping[str, pd.Series]
    complete: Array


@dataclass(frozen=True, eq=False)
class Sample:
    """The participants and tables that are analysed; `studies` is all their 2x2 tables."""

    people: Participants
    tables: Studies | None
    studies: Studies
    terms: tuple[Terms, Terms]


def formulas(given: Covariates, option: str) -> list[Formula]:
    """One for each margin, from column names, a formula that has "~", or a mapping of these."""
    if not isinstance(given, Mapping):
        return [_formula(given, option)] * 2
    if not given.keys() <= set(MARGINS):
        raise InputError(f"{option} may map only {listing(MARGINS)}; got {listing(given)}.")
    return [_formula(given.get(margin), option) for margin in MARGINS]


def complete_sample(
    people: Participants,
    tables: Studies | None,
    inner: list[Formula],
    outer: list[Formula],
    across: bool,
    keep_incomplete: bool,
) -> Sample:
    """`across` says that the model needs each table's covariate means.

    With `keep_incomplete`, a row is left out only if it lacks a covariate of its whole study.
    """
    real = {name: people.table.find(name) for f in (*inner, *outer) for name in f.variables}
    inner, outer = ([f.renamed(real) for f in pair] for pair in (inner, outer))
    columns, spellings = model_frame(people.table, [*inner, *outer])
    notes, absent = [*repeat_notes(people), *spellings], {}
    for name, values in columns.items():
        if name in people.roles:
            raise InputError(f"{name!r} is the study, the truth or the result, so not a covariate.")
        if pd.api.types.is_bool_dtype(values):
            columns[name] = values.astype(object)
        elif pd.api.types.is_numeric_dtype(values):
            columns[name] = pd.Series(people.table.numbers(name), name=name)
        if any(name in f.variables for f in outer):
            columns[name] = _study_level(people, columns[name], name, notes)
        wanted = [name in a.variables + b.variables for a, b in zip(inner, outer, strict=True)]
        absent[name] = columns[name].isna().to_numpy() & np.take(wanted, people.margin)
        for margin in (0, 1):
            if len(among := absent[name][people.margin == margin]) and among.all():
                raise InputError(_one_sided(name, margin, "is missing for"))
    keep, _ = complete_rows(people.table, absent)
    needed = dict(absent)
    if keep_incomplete:
        for name in absent:
            lacks, columns[name] = _needed(people, columns[name], name, keep, inner, outer)
            needed[name] = absent[name] & lacks
    keep, _ = complete_rows(people.table, needed)
    people = people.without(needed)
    columns = {name: values[keep].reset_index(drop=True) for name, values in columns.items()}
    absent = {name: rows[keep] & columns[name].isna().to_numpy() for name, rows in absent.items()}
    people = people.incomplete(absent)
    complete = complete_rows(people.table, absent)[0]

    for margin in (0, 1):
        here = (people.margin == margin) & complete
        if not here.any():
            raise FitError(
                f"No participant is {PEOPLE[margin]}, so there is no {MARGINS[margin]} to "
                f"estimate. Check column {people.roles[1]!r}, or use pydta.univariate."
            )
        flat = [
            name
            for name in inner[margin].variables
            if constant_within(columns[name][here], people.study[here])
        ]
        moved = [t for t in inner[margin].terms if {v for f in t for v in f.variables} <= set(flat)]
        notes += [
            f"{name} does not vary within any study's {PEOPLE[margin]}, so it has no within-study "
            f"effect on {MARGINS[margin]} and enters as a study-level covariate."
            for name in Formula(True, tuple(moved)).variables
        ]
        inner[margin] = Formula(True, tuple(t for t in inner[margin].terms if t not in moved))
        labels = {tuple(f.label for f in t): t for t in (*outer[margin].terms, *moved)}
        outer[margin] = Formula(True, tuple(sorted(labels.values(), key=len)))

    known = {name: values[complete].reset_index(drop=True) for name, values in columns.items()}
    own = [
        {n: known[n][people.margin[complete] == m].reset_index(drop=True) for n in f.variables}
        for m, f in enumerate(inner)
    ]
    codings = [_learnt(inner[m], own[m], m, known) for m in (0, 1)]
    if tables is not None:
        tables = _complete_tables(people, tables, outer, codings if across else [], notes)
    terms = []
    for m, formula in enumerate(outer):
        shared = {n: _by_study(people, tables, columns[n], n, m, notes) for n in formula.variables}
        coding = _learnt(formula, shared, m, {})
        terms.append(Terms(codings[m], own[m], coding, shared, complete[people.margin == m]))
    shown = {n: v for t in terms for n, v in t.shared.items()}
    return Sample(people, tables, _joined(people, tables, shown, notes), (terms[0], terms[1]))


def mean_name(column: str, margin: int) -> str:
    return f"mean_{column}_{GROUPS[margin]}"


def reported_means(tables: Studies, column: str, margin: int) -> pd.Series:
    """The mean that each table reports for one disease group, or failing that for both."""
    names = [mean_name(column, margin), f"mean_{column}", column]
    for name in names:
        if matching(name, list(tables.covariates)):
            values = tables.column(name)
            if not pd.api.types.is_numeric_dtype(values) and values.notna().any():
                raise InputError(f"{tables.source}: column {values.name!r} must hold numbers.")
            if column.endswith("]") and ":" not in column and ((values < 0) | (values > 1)).any():
                raise InputError(
                    f"{tables.source}: column {values.name!r} must hold proportions, from 0 to 1."
                )
            return values.astype(float)
    raise InputError(
        f"{tables.source} needs each study's mean of {column}: give a column {names[0]!r}, or "
        f'{names[1]!r} for both groups. effects="within" needs neither.'
    )


def _formula(given: Any, option: str) -> Formula:
    if isinstance(given, str) and "~" in given:
        formula = parse(given)
        if not formula.intercept:
            raise InputError(f"{option} must keep the intercept; got {given!r}.")
        return formula
    names = [given] if isinstance(given, str) else [] if given is None else given
    if not pd.api.types.is_list_like(names) or not all(isinstance(n, str) for n in names):
        raise InputError(f'{option} must be column names, or like "~ age + sex"; got {given!r}.')
    return Formula(True, tuple((Factor(n, ast.Name("_0"), (n,)),) for n in dict.fromkeys(names)))


def _study_level(people: Participants, values: pd.Series, name: str, notes: list[str]) -> pd.Series:
    """A study's one value on all its rows, even if only some rows give it."""
    filled = values.groupby(people.study).transform("first")
    known = values.notna().to_numpy()
    differs = np.flatnonzero(known)[(values[known] != filled[known]).to_numpy(dtype=bool)]
    if len(differs):
        problem = "differs from an earlier row of its study. Give it in covariates, not in mods"
        people.table.refuse(int(differs[0]), name, problem)
    if gaps := int(filled.notna().sum() - known.sum()):
        notes.append(f"{gaps:,} rows without {name} take the value of their study.")
    return filled


def _needed(
    people: Participants,
    values: pd.Series,
    name: str,
    complete: Array,
    inner: Sequence[Formula],
    outer: Sequence[Formula],
) -> tuple[Array, pd.Series]:
    """The rows that cannot do without this column, since for them it describes the study.

    Also the column, in which such a row has the value that the rest of its study and group share.
    """
    of_study = np.zeros(len(values), dtype=bool)
    if not values.isna().any():
        return of_study, values
    for margin in (0, 1):
        here = people.margin == margin
        if name in outer[margin].variables:
            of_study |= here
        elif name in inner[margin].variables and (known := here & complete).any():
            of_study |= here & constant_within(values[known], people.study[known])
    shared = values.groupby(2 * people.study + people.margin).transform("first")
    values = values.mask(of_study & values.isna(), shared)
    return of_study & values.isna().to_numpy(), values


def _one_sided(name: str, margin: int, problem: str) -> str:
    return (
        f"{name} {problem} all the {PEOPLE[margin]} participants. Leave it out, or use it for one "
        f"margin, as in {{{MARGINS[1 - margin]!r}: [{name!r}]}}."
    )


def _learnt(
    formula: Formula,
    values: Mapping[str, pd.Series],
    margin: int,
    everyone: Mapping[str, pd.Series],
) -> Coding:
    for name, column in values.items():
        if column.nunique() < 2:
            raise FitError(_one_sided(name, margin, "is the same for"))
    coding = learn(formula, values)
    for factor in formula.factors:
        if everyone and factor.label in coding.levels:
            levels = levels_of(factor.values(everyone))
            if absent := [v for v in levels if v not in coding.levels[factor.label]]:
                raise FitError(
                    f"No {PEOPLE[margin]} participant has {factor.label} = {listing(absent, 5)}, "
                    f"so {MARGINS[margin]} there is unknown. Merge that level with another."
                )
    return coding


def _complete_tables(
    people: Participants,
    tables: Studies,
    outer: Sequence[Formula],
    inner: Sequence[Coding],
    notes: list[str],
) -> Studies:
    taken = set(map(fold, people.labels))
    if twice := [label for label in tables.labels if fold(label) in taken]:
        raise InputError(
            f"{listing(twice, 5)} would count twice: as participant rows and as a table in "
            f"{tables.source}. Remove the table, or rename it if it is another study."
        )
    study_level = [name for formula in outer for name in formula.variables]
    notes += pooling_notes(tables, explained=study_level)
    tables = tables.for_model(outer)
    needed: dict[str, Array] = {}
    for margin, coding in enumerate(inner):
        empty = tables.counts[:, margin::2].sum(axis=1) == 0
        for column in coding.names[1:]:
            means = reported_means(tables, column, margin)
            name = str(means.name)
            needed[name] = needed.get(name, False) | (means.isna().to_numpy() & ~empty)
            if not matching(mean_name(column, margin), [name]):
                notes.append(f"For the tables, {name} stands for both disease groups.")
    lost = complete_rows(table_of_studies({}, tables.labels, tables.source), needed)[1]
    return tables.using(list(needed), "covariate").without(lacking(needed), *lost)


def _by_study(
    people: Participants,
    tables: Studies | None,
    values: pd.Series,
    name: str,
    margin: int,
    notes: list[str],
) -> pd.Series:
    """A study without this margin's people has no say in it, so any of the values serves."""
    rows = np.flatnonzero(people.margin == margin)
    chosen = np.full(len(people.labels), rows[0])
    known = np.flatnonzero(values.notna())
    chosen[people.study[known]] = known
    chosen[people.study[rows]] = rows
    own = values.iloc[chosen].reset_index(drop=True)
    if tables is None:
        return own
    theirs, numeric = tables.column(name), pd.api.types.is_numeric_dtype
    if numeric(own) != (numeric(theirs) and theirs.dtype != bool):
        raise InputError(f"{name} must be numbers, or labels, in both the rows and the tables.")
    if numeric(own):
        return pd.concat([own, theirs], ignore_index=True)
    both = pd.concat([own, theirs.astype(object)], ignore_index=True)
    codes, _, spellings = merge_spellings(both.astype(object).map(str), name)
    notes += spellings
    first = np.unique(codes, return_index=True)[1]
    return both.iloc[first[codes]].reset_index(drop=True)


def _joined(
    people: Participants, tables: Studies | None, shared: Mapping[str, pd.Series], notes: list[str]
) -> Studies:
    studies = people.to_tables()
    frame = studies.covariates
    if tables is not None:
        common = [name for name in frame if name in tables.covariates]
        frame = pd.concat([frame[common], tables.covariates[common]], ignore_index=True)
        notes = [
            *tables.notes,
            *notes,
            f"Only a 2×2 table is used for {listing(tables.labels, 30)}.",
        ]
        labels, counts = studies.labels + tables.labels, np.vstack([studies.counts, tables.counts])
        studies = replace(studies, labels=labels, counts=counts)
    for name, values in shared.items():
        frame[name] = values
    notes = list(dict.fromkeys([*studies.notes, *notes]))
    return replace(studies, notes=tuple(notes), _frame=frame, _covariate_names=tuple(frame))
