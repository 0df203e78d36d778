"""From a table in any staging layout to one row a cell."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.choices import Conditions
from pydta.data import names
from pydta.data.account import Account
from pydta.data.cells import as_text
from pydta.data.merged import joined_rows
from pydta.data.model_frame import (
    Notes,
    complete_rows,
    covariate_frame,
    lacking,
    merge_spellings,
    study_labels,
)
from pydta.data.names import is_total, listing, matching
from pydta.data.stages import is_unstaged, natural_order, spelling
from pydta.data.table import Table
from pydta.errors import InputError
from pydta.models.staging.wide_layout import is_stage, is_wide_header, wide_cells

_USUAL = {
    "truth": r"(truth|true|ref(erence)?|(reference|gold)standard|(path|hist)ology)(stage)?",
    "result": r"(test|index|indextest)?result|(test|index)stage",
}


@dataclass(frozen=True)
class Columns:
    """The caller's names for the columns; None looks for a usual name."""

    study: str | None
    truth: str | None
    result: str | None
    count: str | bool | None

    def find(self, role: str, header: Sequence[str]) -> list[str]:
        given = getattr(self, role)
        if given is not None:
            return [] if given is False else matching(given, header)
        if role == "study":
            ranked = [(r, name) for name in header if (r := names.label_rank(name)) is not None]
            sites = [name for name in header if names.key(name) in ("centre", "center", "site")]
            # A column "id" or "name" may be the participant's.
            return (
                [name for r, name in sorted(ranked) if r < 5] or sites or matching("trial", header)
            )[:1]
        if role == "count":
            return matching("n", header) or list(filter(names.is_frequency, header))
        usual = [name for name in header if re.fullmatch(_USUAL[role], names.key(name))]
        return matching(role, header) or usual

    def is_header(self, row: Sequence[str]) -> bool:
        named = any(self.find(role, row) for role in ("study", "truth", "result"))
        return (named and sum(map(bool, row)) >= 3) or is_wide_header(row)

    def column(self, role: str, table: Table) -> str | None:
        found = self.find(role, table.columns)
        if len(found) > 1:
            raise InputError(
                f"{table.source}: {role} could be {listing(found)}. Name it in {role}= (--{role})."
            )
        if not found and getattr(self, role):
            return table.find(getattr(self, role))
        return found[0] if found else None


class CellRows(NamedTuple):
    """`cells` has study (a position in `labels`), truth, result, n, and the row in the source.

    `declared` is the order of the truth and of the result, where an ordered category gives it.
    """

    cells: pd.DataFrame
    labels: tuple[str, ...]
    covariates: pd.DataFrame
    declared: list[list[str] | None]
    notes: tuple[str, ...]
    account: Account


def cell_rows(
    table: Table, columns: Columns, first: str | None, pool: bool, where: Conditions | None
) -> CellRows:
    study, truth, result = (columns.column(role, table) for role in ("study", "truth", "result"))
    table.require_rows()
    if not (truth and result) and (wide := wide_cells(table, first)):
        roles = {n: f"true stage {t}, result {r}" for n, (t, r) in wide.cells.items()}
        table = wide.table.using(roles, "by its heading").counting(list(roles))
        return _one_row_a_study(
            joined_rows(table, list(roles)).where(where), wide.cells, study, pool
        )
    across = [] if truth and result else list(filter(is_stage, table.columns))
    if natural_order([name for name in across if not is_unstaged(name)]) is None:
        across = []
    if not study or not (truth and result or (truth or result) and len(across) > 1):
        role = "study" if not study else "truth" if not truth else "result"
        raise InputError(
            f"{table.source} has no column for the {role}. Name it in {role}= "
            f"(--{role}). Its columns are {listing(table.columns)}."
        )
    count = None if across else columns.column("count", table)
    axes = {role: name for role, name in (("truth", truth), ("result", result)) if name}
    for role, name in {"study": study, **axes, "count": count}.items():
        why = "named in the call" if getattr(columns, role) else "by its heading"
        table = table.using({name: role} if name else {}, why)
    table = table.using({name: f"count of {name}" for name in across}, "by its heading")
    table = table.counting([count] if count else across) if count or across else table
    table = _complete(table.where(where), study, list(axes.values()), [count] if count else across)
    index, labels, merged = merge_spellings(study_labels(table, study), study)
    texts = {role: table.text(name) for role, name in axes.items()}
    cell = _cell_numbers(index, texts.values())
    n = table.counts(count) if count else np.ones(len(table))
    cells = pd.DataFrame({"study": index, "row": table.rows, "n": n, **texts})
    covariates, varying, said = _covariates(table, index, {study, count, *axes.values(), *across})
    notes = [*merged, *said]
    if across:
        numeric = [name for name in varying if table.values(name).dtype.kind in "iuf"]
        if stray := [name for name in numeric if not is_total(name)]:
            raise InputError(
                f"{table.source}: column {stray[0]!r} holds numbers, but is not named as a stage. "
                "Rename or delete it, or give one row a cell."
            )
        notes += _repeats(table, cell, varying, pool, None)
        other = "result" if truth else "truth"
        cells = pd.concat([cells.assign(**{other: c, "n": table.counts(c)}) for c in across])
    else:
        if count and not n.all():
            _check_split_study(table, study, index, texts["truth"])
        if columns.count is None:
            _check_layout(table, np.bincount(cell), count, varying)
        notes += _repeats(table, cell, varying, pool, None if count else "participants")
    declared = [_declared(table, name) for name in (truth, result)]
    return CellRows(
        cells, labels, covariates, declared, (*table.notes, *notes), table.account.grouped(index)
    )


def _one_row_a_study(
    table: Table, roles: Mapping[str, tuple[str, str]], study: str | None, pool: bool
) -> CellRows:
    table.require_rows()
    counts = np.column_stack([table.counts(name) for name in roles])
    blank = np.isnan(counts).all(axis=1)
    if blank.any():
        lost = complete_rows(table, {"all counts": blank})[1]
        table = table.without({"missing counts": blank}, *lost)
    _refuse_blank_counts(table, list(roles))
    study = study or next((name for name in table.columns[:1] if name not in roles), None)
    texts = table.text(study, missing=()) if study else [None] * len(table)
    labels = [text or f"Row {row}" for text, row in zip(texts, table.rows, strict=True)]
    same, distinct, merged = merge_spellings(np.array(labels, dtype=object), study or "study")
    notes = list(merged)
    if len(distinct) < len(labels):
        _refuse_tests(table, _covariates(table, same, {*roles})[1], pool)
        notes.append("Some study names repeat; each row is a study of its own.")
        copy = pd.Series(same).groupby(same).cumcount()
        labels = [f"{a} ({n + 1})" if n else a for a, n in zip(labels, copy, strict=True)]
    index = np.arange(len(table))
    parts = [
        pd.DataFrame({"study": index, "row": table.rows, "truth": truth, "result": result, "n": n})
        for (truth, result), n in zip(roles.values(), counts[~blank].T, strict=True)
    ]
    covariates, _, said = _covariates(table, index, {study, *roles})
    notes += said
    account = table.using({study: "study"} if study else {}, "by its heading or its place").account
    notes = [*table.notes, *notes]
    return CellRows(pd.concat(parts), tuple(labels), covariates, [None] * 2, tuple(notes), account)


def _complete(table: Table, study: str, axes: list[str], counts: list[Any]) -> Table:
    """Participants without a stage are left out; a count without its cell is an error."""
    absent = {name: pd.isna(table.text(name)) for name in (study, *axes)}
    if counts:
        held = np.any([table.counts(name) > 0 for name in counts], axis=0)
        for name, gaps in absent.items():
            if (gaps & held).any():
                problem = "is missing. Fill it in on every row, or delete the row"
                table.refuse(int((gaps & held).argmax()), name, problem)
    table = table.without(lacking(absent), *complete_rows(table, absent)[1])
    _refuse_blank_counts(table, counts)
    return table


def _refuse_blank_counts(table: Table, counts: Sequence[str]) -> None:
    for name in counts:
        if (blank := np.isnan(table.counts(name))).any():
            problem = "is missing. Write 0 for an empty cell, or leave the study out"
            table.refuse(int(blank.argmax()), name, problem)


def _covariates(
    table: Table, index: Array, used: set[object]
) -> tuple[pd.DataFrame, list[str], Notes]:
    """The columns that are constant within studies, the names of the others, and any notes."""
    frame, notes = covariate_frame(table, [name for name in table.columns if name not in used])
    groups = frame.groupby(index)
    varying = [name for name in frame.columns if groups[name].nunique().max() > 1]
    return groups.first().drop(columns=varying).reset_index(drop=True), varying, notes


def _cell_numbers(index: Array, labels: Iterable[Array]) -> Array:
    """One number for each study and cell, however its labels are spelt."""
    for texts in labels:
        codes, distinct = pd.factorize(texts, use_na_sentinel=False)
        same = pd.factorize(np.array([spelling(text) for text in distinct], dtype=object))[0]
        index = pd.factorize(index * len(distinct) + same[codes])[0]
    return index


def _check_layout(table: Table, repeats: Array, count: str | None, varying: list[str]) -> None:
    """Counts read as participants, or the reverse, would give a plausible but wrong answer."""
    if count is None and varying and not np.ptp(repeats):
        raise InputError(
            f"{table.source} lists each cell equally often, so its rows look like counts. Name "
            f"their column, among {listing(varying)}, in count= (--count); or give count=False "
            "(--participants) if each row is one participant."
        )
    if count and repeats.max() > 4 and len(set(repeats)) > 2 and np.ptp(table.counts(count)):
        raise InputError(
            f"{table.source} repeats cells as participants would, but has a column {count!r}. "
            f"Give count={count!r} (--count) if that holds counts, or count=False (--participants)."
        )


def _check_split_study(table: Table, study: str, index: Array, truth: Array) -> None:
    """In a table that lists every cell, a mistyped name leaves two parts of one true stage."""
    column = _cell_numbers(index, [truth])
    sizes = np.bincount(column)
    short = np.flatnonzero(sizes < sizes.max())
    if len(short) == 2 and len(sizes) > 4 and sizes[short].sum() == sizes.max():
        stray, rest = (int((column == each).argmax()) for each in short[np.argsort(sizes[short])])
        if index[stray] != index[rest] and truth[stray] == truth[rest]:
            other = table.text(study, missing=())[rest]
            problem = f"has just the cells that {other!r} lacks. Correct the name, or add the rest"
            table.refuse(stray, study, problem)


def _refuse_tests(table: Table, varying: Sequence[str], pool: bool) -> None:
    if not pool and (tests := [n for n in varying if names.is_test_column(n)]):
        raise InputError(
            f"{table.source}: {tests[0]!r} varies within studies, so participants may be counted "
            f"twice. Choose one with where={{{tests[0]!r}: ...}} (--where), or give "
            "pool=True (--pool)."
        )


def _repeats(
    table: Table, cell: Array, varying: list[str], pool: bool, rows: str | None
) -> list[str]:
    """Rows of one cell are added up only where another column shows them to be strata."""
    _refuse_tests(table, varying, pool)
    if rows:
        return [f"There is no column of counts, so each row is one of {len(table):,} {rows}."]
    if cell.max() + 1 == len(cell):
        return []
    strata = [name for name in varying if not names.is_year(name)]
    again = pd.Index(_cell_numbers(cell, map(table.text, strata))).duplicated()
    if again.any() and not pool:
        raise InputError(
            f"{table.source}, row {table.rows[again.argmax()]} repeats a cell of its study. Give "
            "each study its own name and delete duplicates, or add the rows up with "
            "pool=True (--pool)."
        )
    over = f", over {listing(strata)}" if strata else ""
    return [f"Rows of the same cell are added up{over}."]


def _declared(table: Table, name: str | None) -> list[str] | None:
    kind = table.frame[name].dtype if name else None
    if not isinstance(kind, pd.CategoricalDtype):
        return None
    labels = [as_text(label) for label in kind.categories]
    # Unordered categories in alphabetical order were not put so by anyone.
    return labels if kind.ordered or labels != sorted(labels) else None
