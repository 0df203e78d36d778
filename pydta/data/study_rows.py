"""From a table of one 2x2 table a row to its labels, counts and covariates, with its account."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.data import layout, names
from pydta.data.account import NOT_USED, Account, Role
from pydta.data.labels import every_label, with_labels
from pydta.data.merged import joined_rows
from pydta.data.model_frame import covariate_frame
from pydta.data.names import CELLS, GROUPS
from pydta.data.pooling import names_a_test
from pydta.data.quadas import find_domains
from pydta.data.rules import switch, where_option
from pydta.data.side_by_side import stacked
from pydta.data.study_counts import (
    check_against,
    counts_of,
    group_sizes,
    non_evaluable_columns,
    non_evaluable_counts,
)
from pydta.data.table import Table, unique_names
from pydta.data.totals import TOTAL, named_totals
from pydta.data.typed_thresholds import threshold_columns, unit_columns
from pydta.errors import InputError

MAX_STUDIES = 100_000
MISSING, ZEROS = "missing counts", "four zero counts"
_LONGEST_NOTE, _MOST_NOTES = 300, 5


class StudyRows(NamedTuple):
    """The fields of `Studies`."""

    labels: tuple[str, ...]
    counts: Array
    notes: tuple[str, ...]
    source: str
    frame: pd.DataFrame
    covariate_names: tuple[str, ...]
    label_name: str
    rows: tuple[int, ...]
    account: Account
    left_out: pd.DataFrame | None = None
    separator: str = ""


def study_rows(
    table: Table,
    mapping: Mapping[str, str],
    nearest: bool,
    where: Mapping[str, object] | None = None,
) -> StudyRows:
    """The studies of a table. With `where`, the cells of the other rows are not checked."""
    table.require_rows()
    table, sets = _with_count_columns(table, mapping)
    used = {name for found in sets for name in found.values()}
    spare = layout.spare_columns(table, mapping, sets[0]) if len(sets) == 1 else {}
    if not where:
        _check_size(table)
    sizes = np.fmax.reduce([group_sizes(table, found) for found in sets])
    table, label, spent = with_labels(table, mapping.get("study"), used, sizes)
    columns, roles = non_evaluable_columns(table)
    table = _described(table, sizes, non_evaluable_counts(table, columns)).where(where)
    _check_size(table)
    counts, aside = np.full((len(table), 4), np.nan), non_evaluable_counts(table, columns)
    for found in sets:
        own, said = counts_of(table, found, nearest, aside)
        counts, table = np.fmax(counts, own), replace(table, notes=(*table.notes, *said))
    whole, reasons = table, _reasons_to_leave_out(table, counts, used)
    keep = ~np.any(list(reasons.values()), axis=0)
    if not keep.any():
        raise InputError(f"{table.source} has no row with all four counts, not all zero.")
    table, counts = table.without(reasons), counts[keep]
    checks, doubts = check_against(
        table, counts, spare, int(nearest), {g: n[keep] for g, n in aside.items()}
    )
    labels, unnamed = every_label(table)

    kept = used - {found.get(layout.TOTAL) for found in sets}
    others = [name for name in table.columns if name not in {*kept, *spent}]
    frame, spellings = covariate_frame(table, others)
    roles = _covariate_roles(dict(frame.items())) | roles | checks
    account = table.account.filling(roles)
    account = account.describing(account.held, counts.sum(axis=1), labels)
    frame.columns = covariates = unique_names([*CELLS, *others])[4:]
    # `where` can also name the file's own columns of counts.
    frame = frame.assign(
        **{n: table.any_numbers(n) for n in kept if n not in (*CELLS, *covariates)}
    )
    remarks = (*table.notes, *unnamed, *doubts, *spellings)
    account = account.with_remarks(*remarks)
    left_out = None if keep.all() else _cells_left_out(whole, ~keep, frame, label)
    notes = (*brief(remarks), *account_notes(account))
    rows = tuple(table.rows.tolist())
    return StudyRows(
        labels,
        counts,
        notes,
        table.source,
        frame,
        tuple(covariates),
        label,
        rows,
        account,
        left_out,
        table.separator,
    )


def account_notes(account: Account) -> tuple[str, ...]:
    """The notes that change with the rows that are chosen, or the columns that are used."""
    left_out = map(account.left_out_note, (MISSING, ZEROS, TOTAL))
    return tuple(filter(None, [*left_out, *account.cautions()]))


def brief(notes: tuple[str, ...]) -> tuple[str, ...]:
    """A few short lines. The account has the notes in full."""
    short = [
        note if len(note) <= _LONGEST_NOTE else f"{note[:_LONGEST_NOTE].rpartition(', ')[0]}, ..."
        for note in notes[:_MOST_NOTES]
    ]
    if short == list(notes):
        return notes
    return *short, "The account has all that was changed in reading (pydta inspect FILE)."


def _with_count_columns(
    table: Table, mapping: Mapping[str, str]
) -> tuple[Table, list[dict[str, str]]]:
    """The table with one 2x2 table a row, and the columns of each set of counts, by role."""
    named = {role: table.find(name) for role, name in mapping.items() if name}
    counted = [n for n in table.columns if names.count_role(n) or names.tagged_role(n)]
    counted = [name for role, name in named.items() if role in CELLS] or counted
    table = joined_rows(table, [name for name in counted if names.count_role(name) not in GROUPS])
    table, sets = (table, []) if mapping.keys() & set(CELLS) else stacked(table)
    sets = sets or [layout.count_columns(table, mapping)]
    if len(sets) == 1:
        roles = {
            name: Role(role, "named in the call" if role in named else "by its heading")
            for role, name in sets[0].items()
        }
        table = table.with_account(table.account.with_roles(roles))
    return replace(table.ignoring(), named=frozenset(named.values())), sets


def _described(table: Table, sizes: Array, aside: Mapping[str, Array]) -> Table:
    account, labels = table.account.uncounted(), table.text("study", missing=())
    people = np.rint(np.nansum(sizes.clip(0, 2**40), axis=1))
    labels[pd.isna(labels)] = ""
    return table.with_account(
        account.describing(account.held, people, labels, aside.get(layout.TOTAL))
    )


def _check_size(table: Table) -> None:
    if len(table) > MAX_STUDIES:
        raise InputError(
            f"{table.source} has {len(table):,} rows; the limit is {MAX_STUDIES:,} studies."
        )


def _reasons_to_leave_out(table: Table, counts: Array, used: set[str]) -> dict[str, Array]:
    missing, zeros = np.isnan(counts).any(axis=1), (counts == 0).all(axis=1)
    reasons, labels = {MISSING: missing, ZEROS: zeros}, table.text("study", missing=())
    named, blank = np.array([*map(names.is_total, labels)]), pd.isna(labels)
    if not table.assumes("totals") or not (named | blank).any():
        return reasons
    known, others = np.nan_to_num(counts), [table.text(n) for n in table.columns if n not in used]
    # A row with no label may say "Total" in another column.
    beside = blank & np.array([any(map(names.is_total, row)) for row in zip(*others, strict=True)])
    totals = named_totals(known, named | (beside & (beside.sum() == 1)), others)
    if (doubtful := named & ~(totals | missing | zeros)).any():
        at = int(doubtful.argmax())
        problem = (
            "looks like a total, but is not the sum of other rows. Leave it out with "
            f"{where_option('study', '!=', labels[at])}; if it is a study, give {switch('totals')}"
        )
        table.refuse(at, "study", problem)
    return reasons | {TOTAL: totals}


def _covariate_roles(columns: Mapping[str, pd.Series]) -> dict[str, Role]:
    """What the other columns are known for. Any of them can also be named in a model."""
    why = "by its heading and its cells"
    roles = {name: Role("test", why) for name in columns if names_a_test(name, columns[name])}
    roles |= {
        n: Role(NOT_USED, "another column has the exact name")
        for n in roles
        if names.is_threshold(n)
    }
    thresholds = threshold_columns(columns)
    roles |= dict.fromkeys(thresholds, Role("threshold", why))
    unit = (
        Role("unit", why)
        if thresholds
        else Role(NOT_USED, "it holds units, but no column holds thresholds", True)
    )
    roles |= dict.fromkeys(unit_columns(columns), unit)
    quality = find_domains(columns)
    for name, domain in quality.domains.items():
        roles[name] = Role(f"{domain.aspect}: {domain.name}".casefold(), why)
    for name, problem in quality.unused.items():
        remedy = "a review takes it as in quadas={'rob_PS': NAME} (--quadas rob_PS=NAME)"
        roles[name] = Role(
            NOT_USED, f"it may hold QUADAS judgements, but {problem}; {remedy}", True
        )
    return roles


def _cells_left_out(table: Table, rows: Array, like: pd.DataFrame, label: str) -> pd.DataFrame:
    """The cells of these rows, typed as in `like` and indexed by their entries in the account."""
    entries, table = table.account.held[rows], table.take(rows)
    cells = {
        name: table.any_numbers(name)
        if name in CELLS or (name in like and like[name].dtype.kind in "iuf")
        else table.text(name, missing=())
        for name in table.columns
    }
    return pd.DataFrame(cells if label in like else cells | {label: cells["study"]}, entries)
