"""One row a subject, from arrays or from the columns of a table."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.data import model_frame
from pydta.data.cells import as_text
from pydta.data.formula.terms import level_name, levels_of
from pydta.data.frequencies import counted, participant_rows
from pydta.data.model_frame import complete_rows as complete_rows
from pydta.data.model_frame import lacking as lacking
from pydta.data.outcomes import binary
from pydta.data.reading import Data, open_table, to_read
from pydta.data.table import Table
from pydta.errors import InputError

_INFINITE = {
    sign + word: float(f"{sign}inf") for sign in ("", "+", "-") for word in ("inf", "infinity", "∞")
}


def subject_table(
    data: Data, given: Mapping[str, Any], count: Any = None, **reading: object
) -> tuple[Table, dict[str, str]]:
    """A table, and the column in it for each role in `given`. A role that is None is skipped.

    With `data`, each role is a column's name. Without, it is the values, matched by position.
    """
    given = {role: value for role, value in given.items() if value is not None}
    if data is None:
        if to_read(None, reading) is not None:
            raise InputError("The reading options apply to data=, not to values.")
        has_counts = count is not None and count is not False
        table, names = _from_arrays(given | {"count": count} if has_counts else given)
        table = table.opened().using({name: role for role, name in names.items()})
        return counted(table, names.pop("count", False), names.values()), names
    for role, name in given.items():
        if not isinstance(name, str | int):
            raise InputError(f"With data, {role} must be a column's name, not its values.")
    table = open_table(data, [str(name) for name in given.values()], **reading)
    names = {role: table.find(name) for role, name in given.items()}
    for role, name in names.items():
        if role != "truth" and name == names["truth"]:
            raise InputError(f"{table.source}: {name!r} is given as both truth and {role}.")
    return participant_rows(
        table, count, {name: role.strip() for role, name in names.items()}
    ), names


def _from_arrays(given: Mapping[str, object]) -> tuple[Table, dict[str, str]]:
    columns: dict[str, pd.Series] = {}
    names = {}
    for role, values in given.items():
        try:
            if isinstance(values, Mapping | pd.DataFrame) or not hasattr(values, "__getitem__"):
                raise TypeError
            column = pd.Series(values if pd.api.types.is_list_like(values) else [])
        except (TypeError, ValueError):
            column = pd.Series([])
        if column.empty:
            raise InputError(
                f"{role} must hold one value for each subject, or name a column of data=."
            )
        own = as_text(column.name) if isinstance(column.name, str) else ""
        names[role] = own if own and own not in {*columns, *given} else role
        columns[names[role]] = column.reset_index(drop=True)
    if len({len(column) for column in columns.values()}) > 1:
        sizes = ", ".join(f"{role} has {len(columns[name]):,}" for role, name in names.items())
        raise InputError(f"Give one value for each subject: {sizes}.")
    indexes = [values.index for values in given.values() if isinstance(values, pd.Series)]
    if not all(index.equals(indexes[0]) for index in indexes):
        raise InputError(
            "The Series have different indexes, so their rows may be different subjects. "
            "Put them in one DataFrame, or pass .to_numpy() to match them by position."
        )
    frame = pd.DataFrame(columns)
    return Table(frame, np.arange(1, len(frame) + 1), "The data", typed=True), names


def status(table: Table, name: str, positive: object, option: str = "truth_positive") -> Array:
    """`binary`, without its pass through text where the column is plainly 0 and 1."""
    column = table.frame[name]
    if positive is None and isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        values = column.to_numpy(dtype=float)
        if ((values == 0) | (values == 1)).all():
            return values
    return binary(table, name, positive, option)


def marker_values(table: Table, name: str) -> tuple[Array, tuple[str, ...]]:
    """Floats, which may be infinite, with NaN where missing; and any note on their coding."""
    column = table.frame[name]
    if name in table.codes:
        coding = ", ".join(f"{label} = {code:g}" for label, code in table.codes[name].items())
        return table.numbers(name), (f"Coded {name} as {coding}.",)
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = column.cat.categories
        if column.cat.ordered and not pd.api.types.is_numeric_dtype(levels):
            coding = ", ".join(f"{level} = {i}" for i, level in enumerate(levels, 1))
            codes = column.cat.codes.to_numpy()
            return np.where(codes < 0, np.nan, codes + 1.0), (f"Coded {name} as {coding}.",)
        column = column.astype(object)
    if column.dtype.kind in "biuf":
        values = column.to_numpy(dtype=float, na_value=np.nan, copy=True)
        if column.dtype.kind in "iu" and (huge := np.abs(values) >= 2.0**53).any():
            problem = "has more digits than can be kept apart. Subtract a constant, or give ranks"
            table.refuse(int(huge.argmax()), name, problem)
        if str(column.dtype).lower() == "float32":
            # Widened as it is, a stored 0.7 would fall short of the threshold 0.7.
            codes, distinct = pd.factorize(values, use_na_sentinel=False)
            values = distinct.astype(np.float32).astype(str).astype(float)[codes]
        return values, ()
    codes, texts = pd.factorize(table.text(name))
    infinite = np.array([*(_INFINITE.get(text.casefold(), 0.0) for text in texts), 0.0])[codes]
    finite = replace(table, frame=column.mask(infinite != 0).to_frame(name))
    return np.where(infinite != 0, infinite, finite.numbers(name)), ()


def group_codes(table: Table, name: str) -> tuple[Array, list[str], tuple[str, ...]]:
    """Each row's position among the sorted labels, or -1 where missing; the labels; any note."""
    values, notes = category_values(table, name)
    levels = levels_of(values)
    codes = pd.Index(levels, dtype=object).get_indexer(values.astype(object))
    return codes, [level_name(level) for level in levels], notes


def category_values(table: Table, name: str) -> tuple[pd.Series, tuple[str, ...]]:
    """A column with its spellings merged. True and false among missing cells become text."""
    values, notes = model_frame.category_values(table, name)
    return values.map(str, na_action="ignore") if values.dtype == object else values, notes


def require_both_classes(source: str, name: str, diseased: Array) -> None:
    if diseased.all() or not diseased.any():
        raise InputError(
            f"{source}, column {name!r}: only one class. All {len(diseased):,} usable rows are "
            f"{'positive' if diseased.any() else 'negative'}; both classes are needed, subjects "
            "with the condition and subjects without it."
        )
