"""The league table of a network: every pair of tests in one square."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from pydta.document.blocks import Table
from pydta.document.numbers import Text, fill, numbers_in
from pydta.measures.estimate import Estimate

# A test's position, its reference's and the margin give their difference, with its key.
Difference = Callable[[int, int, int], tuple[Estimate, str]]
# A difference that rounds to zero is written so, since zero is no limit of its range.
SIGNED = "z.3f"
_MOST_COLUMNS = 7


def league_tables(tests: Sequence[str], difference: Difference, caption: str) -> list[Table]:
    """In as many parts as fit a page. Every difference is a later test's less an earlier one's."""

    def cell(row: int, column: int) -> str:
        if row == column:
            return "·"
        value, key = difference(max(row, column), min(row, column), int(row < column))
        return (
            Text.of(text := format(value, SIGNED), numbers_in(value, key, text))
            if value.defined
            else "–"
        )

    parts = np.array_split(np.arange(len(tests)), -(-len(tests) // _MOST_COLUMNS))
    note = (
        "Below the diagonal: the sensitivity of the row's test minus that of the column's. Above "
        "it: the specificity of the column's test minus that of the row's."
    )
    tables = []
    for number, part in enumerate(parts, 1):
        lines = [
            [fill("{name}", name=name), *(cell(row, column) for column in part)]
            for row, name in enumerate(tests)
        ]
        names = [tests[column] for column in part]
        frame = pd.DataFrame(lines, columns=["", *names], dtype=object)
        more = f" Part {number} of {len(parts)}." if len(parts) > 1 else ""
        tables.append(Table(frame, fill("{text}", text=caption + more), note=note, shares=names))
    return tables
