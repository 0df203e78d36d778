"""Tables in which a row stands for several participants."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.data.cells import as_text
from pydta.data.io.grid import MAX_ROWS
from pydta.data.names import is_frequency, is_test_column, is_total, listing
from pydta.data.origin import read_by
from pydta.data.pooling import Pooled, mixture_notes, total_notes
from pydta.data.stages import rank
from pydta.data.table import MAX_COUNT, Table, is_text
from pydta.data.totals import TOTAL, named_totals
from pydta.data.typed_thresholds import one_unit, unit_columns
from pydta.errors import InputError

Count = str | bool | None
_MOST_STRATA = 12
_MOST_CELLS = 10_000_000


def count_column(table: Table, count: Count, used: Collection[str]) -> str | None:
    """The column of counts: the one named, none for False, and otherwise the evident one.

    `used` are the columns that the analysis reads. Counts taken for participants, or the reverse,
    give a plausible but wrong answer, so a doubtful case is refused.
    """
    if count is False:
        return None
    if count is True:
        raise InputError("count must name a column, or be False if each row is one participant.")
    if count is not None:
        if (name := table.find(count)) in used:
            raise InputError(f"{table.source}: {name!r} cannot be the count and have another role.")
        return name
    others = [name for name in table.columns if name not in used]
    named = [name for name in others if is_frequency(name) and _could_count(table, name)]
    if not others or (not named and len(table) > 100_000):
        return None
    cells, possible = _cells(table, used)
    repeats = np.bincount(cells)
    crossed = len(repeats) == possible and not np.ptp(repeats)
    if len(named) == 1 and (crossed or _is_cross_table(table, used, others)):
        return named[0]
    varied = all(table.frame[name].nunique() > 1 for name in used)
    if crossed and varied and not named and repeats[0] <= _MOST_STRATA:
        named = [name for name in others if _could_count(table, name)]
    if named:
        raise InputError(
            f"{table.source}: column {listing(named, 5)} may count the participants of each row. "
            f"If so, give count={named[0]!r} (--count); if each row is one participant, give "
            "count=False (--participants)."
        )
    return None


def row_weights(table: Table, name: str) -> Array:
    """The participants that each row stands for."""
    counts = table.counts(name)
    if (copied := np.isin(table.rows, table.merged.get(name, ()))).any():
        table.refuse(
            int(copied.argmax()), name, "is merged with the cell above. Give each row its own count"
        )
    if (blank := np.isnan(counts)).any():
        table.refuse(int(blank.argmax()), name, "is missing. Write 0 for an empty cell")
    if not counts.any():
        raise InputError(f"{table.source}: every count in column {name!r} is 0.")
    return counts.astype(np.int64)


def participant_rows(table: Table, count: Count, used: Mapping[str, str]) -> Table:
    """`counted`, with a note if a column that is not `used` shows several tests.

    `used` gives the role of each column that the analysis reads.
    """
    table = table.using(used)
    for marker in (name for name, role in used.items() if role == "marker"):
        table = _in_one_unit(table, marker, used)
    tests = [name for name in table.columns if name not in used and is_test_column(name)]
    values = {name: table.values(name) for name in tests}
    # A column of numbers, or of positives and negatives, is another test's result.
    named = {
        name: column
        for name, column in values.items()
        if is_text(column) and not any(map(_is_result, column.dropna().unique()))
    }
    notes = dict.fromkeys([*table.notes, *mixture_notes(named)])
    return counted(replace(table, notes=tuple(notes)), count, used)


def counted(table: Table, count: Count, used: Collection[str] = ()) -> Table:
    """The table with its `weights`, and without the rows that count nobody."""
    if table.weights is not None or (name := count_column(table, count, used)) is None:
        return table
    source = read_by(
        "pydta.data.frequencies.counted", table.source, table, count=name, used=sorted(used)
    )
    why = "named in the call" if count else "by its heading, in a cross-table"
    table = _without_margins(table.using({name: "count"}, why).counting([name]), name, used)
    weights = row_weights(table, name)
    if (total := weights.sum()) > MAX_COUNT:
        raise InputError(f"{table.source} counts {total:,} people; the limit is {MAX_COUNT:,}.")
    note = f"Column {name!r} counts the participants: {total:,} in {len(table):,} rows."
    table = replace(table, weights=weights, notes=(*table.notes, note))
    return replace(table.without({"counting nobody": weights == 0}), source=source)


def one_row_each(table: Table) -> Table:
    """Each row as often as it is counted, for the few methods that need the individuals."""
    if table.weights is None:
        return table
    each = table.take(each_person(table.weights))
    return replace(each, weights=np.ones(len(each), dtype=np.int64), source=table.source)


def each_person(weights: Array) -> Array:
    """The row of each participant."""
    if (total := weights.sum()) > MAX_ROWS:
        raise InputError(
            f"This needs a row for each of {total:,} people; the limit is {MAX_ROWS:,}."
        )
    return np.arange(len(weights)).repeat(weights)


def _in_one_unit(table: Table, marker: str, used: Collection[str]) -> Table:
    named = [name for name in table.columns if "unit" in name.casefold() and name not in used]
    columns = {name: table.values(name) for name in named}
    units = {name: columns[name] for name in unit_columns(columns, marker)}
    if table.assumes("units"):
        one_unit(table.source, units)
    return table.using(dict.fromkeys(units, "unit"), "by its heading and its cells")


def _is_result(cell: object) -> bool:
    return (rank(as_text(cell)) or [""])[0] == "binary"


def _without_margins(table: Table, count: str, used: Collection[str]) -> Table:
    """Leave out a study or stratum that is called a total, and is that of the others.

    One that is so by its numbers alone is refused, as it is among 2x2 tables.
    """
    for name in table.columns if table.assumes("totals") else ():
        if name == count or not is_text(table.values(name)):
            continue
        levels, labels = pd.factorize(table.text(name, missing=()), use_na_sentinel=False)
        cells = _cells(table, [other for other in used if other != name])[0]
        if len(labels) < 3 or len(labels) * (cells.max() + 1) > _MOST_CELLS:
            continue
        counts = np.zeros((len(labels), cells.max() + 1))
        np.add.at(counts, (levels, cells), row_weights(table, count))
        texts = list(map(as_text, labels))
        totals = named_totals(counts, np.array([*map(is_total, texts)]))
        if totals.any():
            note = f"Left out for {TOTAL}: {name} {listing(labels[totals])}."
            table = replace(table.without({TOTAL: totals[levels]}, note), source=table.source)
        elif counts.shape[1] >= 4:  # Fewer cells could add up by chance.
            total_notes(Pooled(table.source, texts, counts, pd.DataFrame(), label_name=name))
    return table


def _could_count(table: Table, name: str) -> bool:
    """Whole numbers from 0 up, other than the rows' serial numbers or a column of ones."""
    values = table.values(name)
    if values.dtype.kind not in "iuf":
        # One mistyped count must not hide the column.
        return is_frequency(name) and pd.to_numeric(values, errors="coerce").notna().mean() > 0.5
    numbers = values.dropna().to_numpy(dtype=float)
    serial = len(numbers) > 3 and (np.diff(np.sort(numbers)) == 1).all()
    if serial or (numbers == 1).all():
        return False
    whole = (numbers >= 0) & (numbers == np.rint(numbers))
    return is_frequency(name) or bool(whole.all() and numbers.max() > 1)


def _cells(table: Table, columns: Collection[str]) -> tuple[Array, float]:
    """A number for each row's combination of values, and how many combinations are possible."""
    cells, possible = np.zeros(len(table), dtype=np.int64), 1.0
    for name in columns:
        codes, distinct = pd.factorize(table.text(name), use_na_sentinel=False)
        cells, possible = pd.factorize(cells * len(distinct) + codes)[0], possible * len(distinct)
    return cells, possible


def _is_cross_table(table: Table, used: Collection[str], others: Collection[str]) -> bool:
    """Whether no cell is listed twice in a stratum, and most of the possible cells are listed."""
    strata = [
        name
        for name in others
        if not is_frequency(name) and len(set(table.text(name))) <= len(table) / 2
    ]
    cells, possible = _cells(table, used)
    distinct = _cells(table, [*used, *strata])[0].max() + 1 == len(table)
    return bool(distinct and cells.max() + 1 > possible / 2)
