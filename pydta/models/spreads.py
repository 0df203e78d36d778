"""Which levels of the covariates have a covariance of their own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.data.formula.terms import level_name
from pydta.data.names import is_test_column
from pydta.errors import InputError
from pydta.inference.methods import SMALL_LEVEL

AUTO = "auto"
MOST_SEPARATE = 7  # Of more levels than this, the small ones share a covariance.
_MOST_CROSSED = 4
_LEAST_DF = 2  # For a covariance of a level's own.
Levels = Mapping[str, Sequence[object]]
ByCategory = bool | Literal["auto"] | None


@dataclass(frozen=True)
class Spreads:
    """`blocks` numbers the covariance of each combination of the levels of the `columns`."""

    columns: tuple[str, ...]
    blocks: Mapping[tuple[object, ...], int]

    @classmethod
    def of_each(cls, levels: Levels) -> "Spreads":
        return cls(tuple(levels), {cell: i for i, cell in enumerate(product(*levels.values()))})

    @property
    def count(self) -> int:
        return max(self.blocks.values()) + 1

    @property
    def names(self) -> list[str]:
        """What follows the name of each block's effects."""
        if self.count == 1:
            return [""]
        return [
            "".join(
                f":{column}[{', '.join(map(level_name, dict.fromkeys(own)))}]"
                for column, own in zip(self.columns, zip(*cells, strict=True), strict=True)
            )
            for cells in self.members
        ]

    @property
    def members(self) -> list[list[tuple[object, ...]]]:
        return [[cell for cell, b in self.blocks.items() if b == i] for i in range(self.count)]

    def of_rows(self, columns: Mapping[str, pd.Series], count: int) -> Array:
        if not self.columns:
            return np.zeros(count, dtype=int)
        cells = zip(*(columns[name] for name in self.columns), strict=True)
        return np.array([self.blocks[cell] for cell in cells])


COMMON = Spreads.of_each({})


def of_categories(
    levels: Levels, columns: Mapping[str, pd.Series], study: Array, has_arms: bool
) -> Spreads:
    """Each test of paired studies; or each combination of the first categories."""
    if has_arms:
        varying = [n for n in levels if columns[n].groupby(study).nunique().max() > 1]
        levels = {n: levels[n] for n in sorted(varying, key=lambda n: not is_test_column(n))[:1]}
    found = _crossed(levels, columns, len(study))
    if found.count > MOST_SEPARATE:
        found = _with_small_ones_joined(found, found.of_rows(columns, len(study)), study)
    return found if found.count > 1 else COMMON


@dataclass(frozen=True, eq=False)
class StudySpreads:
    """For a model with one row of covariates a study, which no earlier reviews steady.

    Small levels count as one. If that is too small for a covariance, it takes the largest's, and
    few degrees of freedom. `level` numbers each study's among `levels`, and `df` and `means` have
    an entry for each level.
    """

    levels: Spreads
    spreads: Spreads
    level: Array
    df: Array
    means: Array

    @classmethod
    def of(cls, levels: Levels, columns: Mapping[str, pd.Series], studies: int) -> "StudySpreads":
        each = _crossed(levels, columns, studies)
        sizes = np.bincount(level := each.of_rows(columns, studies))
        group = pd.factorize(np.where(sizes < SMALL_LEVEL, -1, np.arange(len(sizes))))[0]
        size, means = np.bincount(group, sizes)[group], np.bincount(group)[group]
        block = np.where(size - means < _LEAST_DF, group[(size - means).argmax()], group)
        blocks = dict(zip(each.blocks, pd.factorize(block)[0].tolist(), strict=True))
        df = np.where((size > 1) & group.any(), np.maximum(size - means, _LEAST_DF), np.inf)
        return cls(each, Spreads(each.columns, blocks), level, df, means)

    @classmethod
    def chosen(
        cls,
        variance_by: "ByCategory | StudySpreads",
        levels: Levels,
        columns: Mapping[str, pd.Series],
        studies: int,
    ) -> "StudySpreads":
        if not isinstance(variance_by, StudySpreads):
            return cls.of(levels if variance_by else {}, columns, studies)
        return variance_by

    @property
    def block(self) -> Array:
        """Of each study."""
        return np.array([*self.spreads.blocks.values()])[self.level]

    def level_at(self, values: Mapping[str, object]) -> int:
        """A model without the categories, as in a test of them, is at the first level."""
        return self.levels.blocks.get(tuple(map(values.get, self.levels.columns)), 0)

    def block_at(self, values: Mapping[str, object]) -> int:
        return [*self.spreads.blocks.values()][self.level_at(values)]

    def freedom(
        self, df: int, studies: int, values: Mapping[str, object] | None = None
    ) -> tuple[int, int]:
        """The degrees of freedom at these values, or the least, and the studies behind them.

        Neither is more than the whole review's, which are given.
        """
        level = self.df.argmin() if values is None else self.level_at(values)
        own = self.df[level]
        return (int(own), int(own + self.means[level])) if own < df else (df, studies)

    def settled(self, asked: "ByCategory | StudySpreads") -> "ByCategory | StudySpreads":
        """With "auto" resolved, so that other intervals or priors are for this same model."""
        return True if asked == AUTO and self.levels.columns else asked

    def refines(self, other: "StudySpreads") -> bool:
        """Whether studies that share a covariance here do so in the other too."""
        return len(set(zip(self.block, other.block, strict=True))) == self.spreads.count


def by_category(
    options: Mapping[str, object], usual_covariance: bool
) -> "bool | StudySpreads | None":
    """What `variance_by` comes to, beside the other options."""
    asked = options["variance_by"]
    if asked not in (AUTO, True, False, None) and not isinstance(asked, StudySpreads):
        raise InputError(
            f'variance_by must be "auto", True or None; got {asked!r}. Name the category in mods.'
        )
    if not usual_covariance or not asked or (asked == AUTO and options["ci"] != "adjusted"):
        return None
    return asked if isinstance(asked, StudySpreads) else True


def _crossed(levels: Levels, columns: Mapping[str, pd.Series], rows: int) -> Spreads:
    """Each combination of the first categories, while they are few and all occur."""
    found = COMMON
    for count in range(1, len(levels) + 1):
        wider = Spreads.of_each(dict(list(levels.items())[:count]))
        if count > 1 and not (
            wider.count <= _MOST_CROSSED and len(set(wider.of_rows(columns, rows))) == wider.count
        ):
            break
        found = wider
    return found


def _with_small_ones_joined(spreads: Spreads, block: Array, study: Array) -> Spreads:
    """Together they need enough studies, so the next smallest levels may join them."""
    sizes = np.array([len(set(study[block == index])) for index in range(spreads.count)])
    joined = sizes < SMALL_LEVEL
    if joined.any() and len(set(study[joined[block]])) < SMALL_LEVEL:
        joined |= sizes == sizes[~joined].min(initial=sizes.max())
    numbers = pd.factorize(np.where(joined, -1, np.arange(spreads.count)))[0].tolist()
    return Spreads(spreads.columns, dict(zip(spreads.blocks, numbers, strict=True)))
