"""Arguments that R looks up in `data`: a column, arithmetic on columns, or a vector."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.data.formula.factors import expression
from pydta.data.names import listing
from pydta.data.studies import Studies
from pydta.errors import InputError

MOST_COUNT = 1e9


def frame_of(data: object) -> pd.DataFrame:
    """With rows matched by position, as in R, whatever the index."""
    if isinstance(data, Studies):
        return data.to_frame()
    try:
        return (data if isinstance(data, pd.DataFrame) else pd.DataFrame(data)).rename(columns=str)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"data must be a DataFrame or a dict of equally long columns; got {str(data)[:60]!r}."
        ) from error


def columns_of(frame: pd.DataFrame, names: Iterable[str]) -> dict[str, pd.Series]:
    columns = {}
    for name in names:
        if (count := list(frame.columns).count(name)) != 1:
            raise InputError(
                f"data has {count or 'no'} columns named {name!r}. "
                f"Its columns are {listing(frame.columns) or 'none'}."
            )
        columns[name] = frame[name].reset_index(drop=True).infer_objects()
    return columns


def vector(name: str, value: Any, frame: pd.DataFrame, length: int | None = None) -> pd.Series:
    """Text is a column of `frame`, or arithmetic on its columns that is missing where they are."""
    if isinstance(value, str) and value in frame.columns:
        found = columns_of(frame, [value])[value]
    elif isinstance(value, str):
        factor = expression(value)
        columns = columns_of(frame, factor.variables)
        found = factor.values(columns).where(pd.DataFrame(columns).notna().all(axis=1))
    elif np.ndim(value) > 1:
        raise InputError(f"{name} must be a column's name or one value a row, not a table.")
    else:
        found = pd.Series(value).reset_index(drop=True)
    if length is not None and len(found) != length:
        raise InputError(f"{name} has {len(found):,} values for {length:,} rows. Give one a row.")
    return found


def chosen_rows(subset: object, frame: pd.DataFrame, length: int, name: str = "subset") -> Array:
    if subset is None:
        return np.ones(length, dtype=bool)
    mask = vector(name, subset, frame)
    numbered = mask.dtype.kind in "iuf" and mask.is_unique and not isinstance(subset, str)
    for sign in (1, -1) if numbered else ():
        if (sign * mask).isin(range(1, length + 1)).all():
            return np.isin(np.arange(length) + 1, sign * mask, invert=sign < 0)
    if pd.api.types.infer_dtype(vector(name, mask, frame, length), skipna=True) != "boolean":
        raise InputError(
            f"{name} must be True or False for each row, as in data.test == 'CT', or different "
            "row numbers from 1."
        )
    return mask.astype("boolean").fillna(False).to_numpy(dtype=bool)


def numbers_of(name: str, values: pd.Series) -> Array:
    """NaN where missing. The index holds each row's position."""
    numbers = pd.to_numeric(values, errors="coerce").to_numpy(dtype=float, copy=True)
    if (bad := np.flatnonzero(values.notna() & np.isnan(numbers))).size:
        raise InputError(
            f"Row {values.index[bad[0]] + 1}: {name} is {values.iloc[bad[0]]}, which is not a "
            "number. Correct it."
        )
    return numbers


def counts_of(name: str, values: pd.Series) -> Array:
    """Whole numbers, or NaN where missing. The index holds each row's position."""
    numbers = pd.to_numeric(values, errors="coerce").to_numpy(dtype=float)
    with np.errstate(invalid="ignore"):
        whole = (np.abs(numbers - numbers.round()) < 1e-6) & (numbers >= 0)
    if (bad := np.flatnonzero(values.notna() & ~(whole & (numbers <= MOST_COUNT)))).size:
        raise InputError(
            f"Row {values.index[bad[0]] + 1}: {name} is {values.iloc[bad[0]]}, but a count must be "
            f"a whole number from 0 to {MOST_COUNT:,.0f}. Correct it."
        )
    return numbers.round()
