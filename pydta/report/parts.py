"""What the sections of a review's report are built with."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from pydta.document.blocks import Block, Figure, Table
from pydta.errors import PydtaError
from pydta.measures.estimate import Estimate

MOST_ROWS = 1_000
NOT_AVAILABLE = ": not available. "


def attempt(subject: str, build: Callable[[], Sequence[Block]]) -> list[Block]:
    """The blocks, or a sentence that says why the data do not define them."""
    try:
        return list(build())
    except PydtaError as error:
        return [f"{subject}{NOT_AVAILABLE}{error}"]


def figure(plot: Callable[..., Any], caption: str, **options: object) -> Figure:
    return Figure(lambda: plot(**options).figure, caption)


def titled(blocks: Iterable[Block], title: str) -> list[Block]:
    """With this title for each table that has none."""
    return [replace(b, title=b.title or title) if isinstance(b, Table) else b for b in blocks]


def cited(blocks: Iterable[Block], words: str) -> list[Block]:
    """With `words` for the text to cite each table and figure by, unless it has its own."""
    return [
        replace(b, cited=b.cited or words) if isinstance(b, Table | Figure) else b for b in blocks
    ]


def wide_keys(columns: Iterable[str], row: str) -> dict[str, str]:
    """Keys for a table in which `name`, `name_lower` and `name_upper` are one estimate."""
    keys = {name: f"{row}.{name}" for name in columns}
    for name in [name for name in keys if f"{name}_lower" in keys]:
        keys[name] += ".estimate"
        keys |= {f"{name}_{end}": f"{row}.{name}.{end}" for end in ("lower", "upper")}
    return keys


def long_table(frame: pd.DataFrame, caption: str, keys: str | Mapping[str, str] = "") -> Table:
    """A table that is cut, and says so, where a page could not hold it."""
    if len(frame) > MOST_ROWS:
        caption += f" The first {MOST_ROWS:,} of {len(frame):,} rows; the exported tables have all."
    return Table(frame.head(MOST_ROWS), caption, keys)


def with_limits(frame: pd.DataFrame, names: Mapping[str, str]) -> dict[str, list[Estimate]]:
    """The columns `name`, `name_lower` and `name_upper` as one, under each new heading."""
    return {
        heading: [
            Estimate(estimate, float("nan"), lower, upper)
            for estimate, lower, upper in frame[[name, f"{name}_lower", f"{name}_upper"]].to_numpy()
        ]
        for name, heading in names.items()
    }
