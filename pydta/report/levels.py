"""The levels of a fit's study-level categories, each of which a report gives its results for."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.data.groups import group_name, heading_of
from pydta.document.blocks import Table
from pydta.document.numbers import fill


class Level(NamedTuple):
    """`values` has every covariate, and `studies` marks those with its categories.

    `is_main` says that the rest of the report is at these values.
    """

    values: dict[str, object]
    studies: Array
    is_main: bool


def levels_among(
    categories: Mapping[str, Sequence[object]],
    columns: Mapping[str, pd.Series],
    main: Mapping[str, object],
) -> list[Level]:
    """Each combination that some study has, and that of `main`, whose numbers they all take."""
    if not categories:
        return []
    places = np.column_stack(
        [pd.Index(own).get_indexer(columns[n]) for n, own in categories.items()]
    )
    chosen = [list(own).index(main[name]) for name, own in categories.items()]
    return [
        Level(
            {**main, **{n: categories[n][i] for n, i in zip(categories, cell, strict=True)}},
            (places == cell).all(axis=1),
            cell == chosen,
        )
        for cell in np.unique([*places, chosen], axis=0).tolist()
    ]


def with_levels(table: Table, categories: Mapping[str, pd.Series]) -> Table:
    """A listing of studies, with each row's levels after its name."""
    frame = table.frame.copy()
    for place, (name, column) in enumerate(categories.items(), 1):
        levels = [fill("{x}", x=group_name(value)) for value in column.iloc[: len(frame)]]
        own = pd.Series(levels, frame.index, dtype=object)
        frame.insert(place, heading_of(name), own, allow_duplicates=True)
    return replace(table, frame=frame)
