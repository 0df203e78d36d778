"""The groups that a column makes, in the order that a reader expects."""

import re
from typing import Any

import pandas as pd

from pydta.arrays import Array
from pydta.data.formula.terms import level_name, levels_of

NOT_STATED = "Not stated"
_NUMBER = re.compile(r"((?:(?<![\w-])-)?\d+(?:\.\d+)?)")
_SIGN = re.compile(r"\s*(<=?|≤|>=?|≥)?\s*")
_SIDES = {"<": -2, "<=": -1, "≤": -1, None: 0, ">=": 1, "≥": 1, ">": 2}


def natural_levels(column: pd.Series) -> list[Any]:
    """A Categorical's own order; else numbers in text sort by value, and "<5" before "5".

    >>> natural_levels(pd.Series(["10 U/mL", ">20 U/mL", "7 U/mL", "<7 U/mL"]))
    ['<7 U/mL', '7 U/mL', '10 U/mL', '>20 U/mL']
    """
    levels = list(levels_of(column))
    if isinstance(column.dtype, pd.CategoricalDtype) or pd.api.types.is_numeric_dtype(column):
        return levels
    return sorted(levels, key=_natural_key)


def masks_of(column: pd.Series) -> dict[object, Array]:
    """Each level's rows. Those with no value come last, under None."""
    masks = {level: column.isin([level]).to_numpy() for level in natural_levels(column)}
    missing = column.isna().to_numpy()
    return masks | {None: missing} if missing.any() else masks


def group_name(level: object) -> str:
    return NOT_STATED if level is None else level_name(level)


def heading_of(column: object) -> str:
    """A column's name as a table prints it: "age_group" becomes "Age group"."""
    words = str(column).replace("_", " ").strip()
    return words[:1].upper() + words[1:] if words.split(" ")[0].islower() else words


def _natural_key(level: object) -> tuple[list[object], int]:
    text = level_name(level).casefold()
    sign = _SIGN.match(text)
    assert sign, "The pattern matches the empty string."
    pieces = _NUMBER.split(text[sign.end() :])
    return [float(piece) if i % 2 else piece for i, piece in enumerate(pieces)], _SIDES[sign[1]]
