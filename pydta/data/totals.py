"""Rows that add up other rows, and would count their participants twice.

Nothing here depends on the order of the rows. A row is left out only if it is called a total and
adds up as one; where its numbers alone say so, the user is asked.
"""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pydta.arrays import Array
from pydta.data.cells import as_text, fold
from pydta.data.names import is_total
from pydta.data.table import Table

TOTAL = "being the total of other rows"
# With fewer participants than these, a row may equal a sum by chance.
_FEWEST_PARTICIPANTS, _FEWEST_IN_ONE_STUDY = 30, 10
# Every subset of one study's rows is tried, up to this many rows.
_MOST_ROWS_OF_A_STUDY = 12
# A total, two subtotals and two rows under each.
_FEWEST_WITH_SUBTOTALS = 7
_SERIAL = re.compile(r"(study|trial|s)?[ _-]?([a-z]|\d+)", re.IGNORECASE)
_YEAR = re.compile(r"(?<!\d)(19|20)\d\d(?!\d)")
Grouping = Sequence[Hashable] | Array


class Sum(NamedTuple):
    """The rows `whole` have the same counts as the rows `parts`, in all."""

    whole: list[int]
    parts: list[int]


def named_totals(counts: Array, named: Array, groupings: Iterable[Grouping] = ()) -> Array:
    """Those of the `named` rows that sum all the others, or the others of one level of a column.

    So do subtotals that together cover every other row.
    """
    rows, others = _packed(counts), np.flatnonzero(~named).tolist()
    everything = sum(rows[i] for i in others)
    sums = {everything}
    for grouping in groupings:
        levels = (level for level in _levels(grouping, others) if len(level) > 1)
        sums |= {sum(rows[i] for i in level) for level in levels}
    found = named & np.array([row in sums for row in rows])
    for rest in (named & ~found, named & np.array([row != everything for row in rows])):
        if sum(rows[i] for i in np.flatnonzero(rest)) == everything:
            found |= rest
    return found & counts.any(axis=1)


def sums_among(
    counts: Array, labels: Sequence[str], groupings: Iterable[Grouping] = ()
) -> Iterator[Sum]:
    """Rows that add up others: of their study, of the whole table, or of a level of a column."""
    rows, sizes = _packed(counts), counts.sum(axis=1).tolist()
    everyone = list(range(len(rows)))
    for study in _levels(list(map(_stem, labels)), everyone):
        if 2 < len(study) <= _MOST_ROWS_OF_A_STUDY:
            yield from _subset_sums(rows, sizes, study)
    yield from _sum_of_the_rest(rows, sizes, everyone)
    half, odd = divmod(sum(rows), 2)
    for grouping in groupings:
        for level in _levels(grouping, everyone):
            if 2 < len(level) < len(rows):
                yield from _sum_of_the_rest(rows, sizes, level)
            few = 2 <= len(level) < len(rows) / 2
            if few and not odd and sum(rows[i] for i in level) == half:
                yield Sum(level, sorted(set(everyone) - set(level)))


def may_be_chance(found: Sum, labels: Sequence[str]) -> bool:
    """Whether a row that is named like any study merely equals two other studies."""
    label, stems = labels[found.whole[0]], {_stem(labels[i]) for i in found.whole + found.parts}
    like_a_study = _SERIAL.fullmatch(label) or _YEAR.search(label)
    return bool(like_a_study) and len(found.parts) == 2 and len(stems) > 1


def without_last_total(table: Table) -> Table:
    """Leave out a last row that is called a total and holds nothing but the columns' sums."""
    last = {name: as_text(cell) for name, cell in table.frame.iloc[-1].items()}
    sums = [name for name, text in last.items() if text and not is_total(text)]
    if len(table) < 3 or not any(map(is_total, last.values())) or not table.assumes("totals"):
        return table
    for name in sums:
        values = table.values(name)
        if values.dtype.kind not in "iuf" or not np.isclose(2 * values.iloc[-1], values.sum()):
            return table
    note = f"Left out row {table.rows[-1]}, which is the total of the other rows."
    rest = table.without({TOTAL: np.arange(len(table)) == len(table) - 1}, note)
    return replace(rest, source=table.source)


def _packed(counts: Array) -> list[int]:
    """Each row as one long integer, with 64 bits a cell, so that rows add and compare at once."""
    cells = np.ascontiguousarray(counts, dtype="<i8").view(f"V{8 * counts.shape[1]}")
    return [int.from_bytes(row, "little") for row in cells.ravel().tolist()]


def _levels(grouping: Grouping, among: Iterable[int]) -> Iterable[list[int]]:
    levels: dict[Hashable, list[int]] = {}
    for row in among:
        levels.setdefault(grouping[row], []).append(row)
    return levels.values()


@lru_cache(maxsize=4096)
def _stem(label: str) -> str:
    """What "Ames 2001", "Ames 2001 (adults)" and "Ames, overall" share."""
    first = re.match(r"[^\W\d_]{2,}", label)
    generic = not first or first[0].casefold() in ("study", "trial", "row", "centre", "center")
    return fold(label.partition(" (")[0] if generic or not first else first[0])


def _sum_of_the_rest(rows: list[int], sizes: list[int], among: list[int]) -> Iterator[Sum]:
    """Beside subtotals, a grand total is a third of the whole, not a half."""
    whole, largest = sum(rows[i] for i in among), max(among, key=sizes.__getitem__)
    shares = (2, 3) if len(among) >= _FEWEST_WITH_SUBTOTALS else (2,)
    if sizes[largest] >= _FEWEST_PARTICIPANTS and whole in (n * rows[largest] for n in shares):
        parts = [i for i in among if i != largest and rows[i]]
        yield from [Sum([largest], parts)] if len(parts) > 1 else []


def _subset_sums(rows: list[int], sizes: list[int], study: list[int]) -> Iterator[Sum]:
    for whole in study:
        if sizes[whole] < _FEWEST_IN_ONE_STUDY:
            continue
        sums: list[tuple[int, int, list[int]]] = [(0, 0, [])]
        for i in study:
            if 0 < sizes[i] < sizes[whole]:
                fitting = (each for each in sums if each[1] + sizes[i] <= sizes[whole])
                sums += [(total + rows[i], n + sizes[i], [*used, i]) for total, n, used in fitting]
        yield from (Sum([whole], used) for total, _, used in sums if total == rows[whole])
