"""Staging tables with stages across the columns."""

import re
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from pydta.data.cells import as_text
from pydta.data.names import key, listing
from pydta.data.stages import MOST_STAGES, is_unstaged, span
from pydta.data.table import Table
from pydta.errors import InputError

_TRUTH = r"truth|true|reference(?:[ _]standard)?|ref|pathology|histology"
_RESULT = r"result|test|index"
_ROLE_WORDS = re.compile(rf"(?<![a-z])(?:by[ _])?(?:{_TRUTH}|{_RESULT})(?![a-z])[ _=:]*", re.I)
_PAPER = re.compile(r"n_?(\d)_?(\d)", re.I)
_BLANK = re.compile(r"column \d+|Unnamed: \d+")
_COPY = re.compile(r" \(\d+\)$")


class Wide(NamedTuple):
    """The true stage and result of each column of counts."""

    table: Table
    cells: dict[str, tuple[str, str]]


def is_stage(text: str) -> bool:
    return span(text) is not None or is_unstaged(text)


def is_wide_header(row: Sequence[str]) -> bool:
    named = sum(bool(_halves(cell)) or is_stage(_bare(cell)) for cell in row if len(cell) < 80)
    return named >= 2 and len(row) >= 4 and not any(map(str.isdigit, row))


def flatten(frame: pd.DataFrame) -> pd.DataFrame:
    """Two levels of column names become the two header rows of a file."""
    levels = [as_text(name) for name in frame.columns.names]
    pairs = [tuple(map(as_text, column[-2:])) for column in frame.columns]
    if _role(levels[-2]) == "result" or _role(levels[-1]) == "truth":
        pairs = [(lower, upper) if lower else (upper, "") for upper, lower in pairs]
    names = [f"truth {upper} | result {lower}" if lower else upper for upper, lower in pairs]
    return frame.set_axis(names, axis=1)


def wide_cells(table: Table, first: str | None) -> Wide | None:
    """One row a study, under two header rows or names such as "T1_T2"; None if it is neither."""
    halves = {name: found for name in table.columns if (found := _halves(name))}
    outer_first = True
    if len(halves) > MOST_STAGES**2:
        raise InputError(f"{table.source} has columns for more than {MOST_STAGES} stages.")
    if len(halves) < 4:
        halves = _two_rows(table)
        if len(halves) < 4:
            return None
        # pandas writes the names of the two header rows in their first cells.
        corner = key(table.columns[0]), key(as_text(table.frame.iloc[0, 0]))
        if first is None and (re.fullmatch(_RESULT, corner[0]) or re.fullmatch(_TRUTH, corner[1])):
            first = "result"
        table = table.without({"being a second row of headings": np.arange(len(table)) == 0})
    else:
        (a, _), (b, _), *_ = halves.values()
        outer_first = a == b and not any(map(_PAPER.fullmatch, halves))
    left, right = next(iter(halves.values()))
    first = first or _role(left) or {"truth": "result", "result": "truth"}.get(_role(right))
    if first is None and not outer_first:
        raise InputError(
            f"{table.source}: the names {listing(halves, 3)} do not show which part is the true "
            'stage. Give first="truth" or first="result" (--first).'
        )
    step = -1 if first == "result" else 1
    cells = {
        name: (_bare(pair[::step][0]), _bare(pair[::step][1])) for name, pair in halves.items()
    }
    truths, results = (dict.fromkeys(side) for side in zip(*cells.values(), strict=True))
    for pair in product(truths, results):
        if (copies := list(cells.values()).count(pair)) != 1:
            raise InputError(
                f"{table.source} has {copies} columns for true stage {pair[0]} with result "
                f"{pair[1]}. Give one, named like the others, with zeros if the cell is empty."
            )
    name, (truth, result) = list(cells.items())[1]
    note = f"Read one study a row: column {name!r} is true stage {truth} with result {result}."
    return Wide(table.take(np.arange(len(table)), note), cells)


def _halves(name: str) -> tuple[str, str] | None:
    if found := _PAPER.fullmatch(name):
        return found[1], found[2]
    if found := re.fullmatch(r"(truth .+) \| (result .+)", name):
        return found[1], found[2]
    for gap in re.finditer(r"[ _/|:.>→-]+", name[:80]):
        pair = name[: gap.start()], name[gap.end() :]
        if all(is_stage(_bare(half)) for half in pair):
            return pair
    return None


def _two_rows(table: Table) -> dict[str, tuple[str, str]]:
    """The header names each run of columns, as a merged cell does; the next row, each column."""
    halves, upper = {}, ""
    for name, cell in zip(table.columns, table.frame.head(1).to_numpy().ravel(), strict=False):
        if not _BLANK.fullmatch(name):
            upper = _COPY.sub("", name)
        lower = as_text(cell)
        if is_stage(_bare(upper)) and is_stage(_bare(lower)):
            halves[name] = upper, lower
    runs = pd.Series([lower for _, lower in halves.values()]).groupby(
        [u for u, _ in halves.values()]
    )
    orders = {tuple(run) for _, run in runs}
    regular = len(orders) == 1 and all(len(set(order)) == len(order) > 1 for order in orders)
    return halves if regular else {}


def _role(text: str) -> str:
    if re.search(rf"(?<![a-z])({_TRUTH})(?![a-z])|^y?p[tnm]\d", text, re.I):
        return "truth"
    return (
        "result" if re.search(rf"(?<![a-z])({_RESULT})(?![a-z])|^y?[cu][tnm]\d", text, re.I) else ""
    )


def _bare(text: str) -> str:
    return _ROLE_WORDS.sub("", text).strip(" _") or text
