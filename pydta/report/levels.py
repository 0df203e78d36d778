"""The levels of a fit's study-level categories, each of which a report gives its results for."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from pydta.arrays import Array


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
