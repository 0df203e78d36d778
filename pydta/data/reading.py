"""The one way in: the reading options that every analysis takes, and the table that they give.

A public function ends its signature with `**reading: Unpack[Reading]`. `fit_model` applies the
options; any other function passes `to_read(data, reading)` on in place of `data`.
"""

import os
from collections.abc import Collection, Mapping, Sequence, Sized
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias, TypedDict, cast

import pandas as pd

from pydta.choices import Conditions, Rounding
from pydta.data.io.formats import read_table
from pydta.data.io.grid import HeaderTest
from pydta.data.names import find_name, matching
from pydta.data.origin import read_by
from pydta.data.rules import checked_rules
from pydta.data.table import Table, unique_names
from pydta.data.totals import without_last_total
from pydta.errors import InputError

# A file, a table in memory, or data that a reader of pydta has already read.
Data: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Mapping[str, Any] | Sized


class Reading(TypedDict, total=False):
    """The options of `pydta.read`."""

    sheet: str | int | None
    encoding: str | None
    where: Conditions | None
    columns: Mapping[str, str | None] | None
    rounding: Rounding | None
    ignore: Sequence[str] | None
    assume: Mapping[str, bool] | None


READING_OPTIONS = tuple(Reading.__annotations__)


class Unread(NamedTuple):
    """Data with their reading options, on the way to the reader that knows their layout."""

    data: Any
    reading: Reading


def to_read(data: object, reading: Mapping[str, object]) -> Any:
    """What to pass on as the data: they themselves, unless an option was given."""
    for name in reading.keys() - set(READING_OPTIONS):
        raise TypeError(f"got an unexpected keyword argument {name!r}")
    data, earlier = unpacked(data)
    given = {name: value for name, value in reading.items() if not _is_unset(value)}
    return Unread(data, cast(Reading, {**earlier, **given})) if given or earlier else data


def _is_unset(value: object) -> bool:
    return value is None or (isinstance(value, dict | tuple | list) and not value)


def unpacked(data: object) -> Unread:
    return data if isinstance(data, Unread) else Unread(data, {})


def only_where(reading: Reading) -> Mapping[str, object] | None:
    """The one option that applies to data which are already read."""
    for name in reading.keys() - {"where"}:
        raise InputError(f"The data are already read, so {name}= does not apply.")
    return reading.get("where")


def any_table(data: object, reading: Reading, expect: Collection[str] | HeaderTest) -> Table:
    """The cells of a file, a DataFrame or a mapping of columns, under the caller's rules."""
    table = _cells(data, reading, expect).opened()
    if not reading.keys() & {"ignore", "assume"}:
        return table
    ignore, assume = reading.get("ignore") or (), checked_rules(reading.get("assume"))
    if not isinstance(ignore, str | list | tuple):
        raise InputError(f"ignore must be a list of columns; got {ignore!r}.")
    names, assume = (
        (ignore,) if isinstance(ignore, str) else tuple(ignore),
        {**table.assume, **assume},
    )
    table = replace(table, ignore=names, assume=assume)
    return table.with_account(replace(table.account, assume=assume)).ignoring(last=False)


def _cells(data: object, reading: Reading, expect: Collection[str] | HeaderTest) -> Table:
    if isinstance(data, Table):
        for name in reading.keys() & {"sheet", "encoding"}:
            raise InputError(f"The data are already read, so {name}= does not apply.")
        return data
    if isinstance(data, Mapping):
        data = frame_of(data)
    if not isinstance(data, pd.DataFrame | str | os.PathLike):
        raise InputError(
            "Give the data as a DataFrame, a mapping of columns or the path of a file; "
            f"got {type(data).__name__}."
        )
    sheet, encoding = reading.get("sheet"), reading.get("encoding")
    return read_table(data, sheet=sheet, expect=expect, encoding=encoding)


def open_table(data: object, expect: Collection[str] | HeaderTest = (), **options: object) -> Table:
    """The chosen rows of a table of participants or cells, with its columns under their new names.

    `expect` is as in `read_table`, in the new names.
    """
    data, reading = unpacked(to_read(data, options))
    if "rounding" in reading:
        raise InputError("rounding applies only to the counts of 2x2 tables.")
    columns = checked_columns(reading.get("columns"))
    table = any_table(data, reading, _in_file(expect, columns)).ignoring()
    table.require_rows()
    if not isinstance(data, Table):
        table = without_last_total(table)
    if not reading.keys() & {"where", "columns", "ignore", "assume"}:
        return table
    where = _in_new_names(reading.get("where"), columns)
    chosen = _renamed(table, columns).where(where)
    names = None if callable(expect) or isinstance(data, Table) else list(expect) or None
    call = read_by("pydta.data.reading.open_table", table.source, data, expect=names, **reading)
    return replace(chosen, source=call)


def checked_columns(columns: object) -> dict[str, str]:
    if not isinstance(columns, Mapping | None):
        raise InputError(f"columns must be like {{'study': 'its name'}}; got {columns!r}.")
    return {str(new): "" if own is None else str(own) for new, own in (columns or {}).items()}


def frame_of(columns: Mapping[str, Any]) -> pd.DataFrame:
    """Columns matched by position."""
    by_position = {}
    for name, values in columns.items():
        if isinstance(values, Mapping):
            values = list(values.values())
        if not pd.api.types.is_list_like(values):
            values = [values]
        if getattr(values, "ndim", 1) != 1:
            raise InputError(f"Column {name!r} must be a flat sequence, one value a row.")
        by_position[name] = values.array if isinstance(values, pd.Series) else list(values)
    if len({len(values) for values in by_position.values()}) > 1:
        sizes = ", ".join(f"{name} has {len(values)}" for name, values in by_position.items())
        raise InputError(f"Every column needs one value a row, but {sizes}.")
    return pd.DataFrame(by_position)


def _in_file(
    expect: Collection[str] | HeaderTest, columns: Mapping[str, str]
) -> Collection[str] | HeaderTest:
    """What to expect of the header, before its columns are renamed."""
    if not columns:
        return expect
    kept = [] if callable(expect) else [n for n in expect if not matching(n, list(columns))]
    return [*columns.values(), *kept]


def _in_new_names(where: object, columns: Mapping[str, str]) -> Any:
    if not isinstance(where, Mapping):
        return where
    new = {own: name for name, own in columns.items() if not matching(own, list(columns))}
    return {new.get(name, name): value for name, value in where.items()}


def _renamed(table: Table, columns: Mapping[str, str]) -> Table:
    """A column that had one of the new names gives way, as "truth (2)"."""
    new = {find_name(own, table.columns, table.source): name for name, own in columns.items()}
    if len(new) < len(columns):
        raise InputError(f"{table.source}: each name needs a column of its own; got {columns}.")
    others = [name for name in table.columns if name not in new]
    new |= dict(zip(others, unique_names([*new.values(), *others])[len(new) :], strict=True))
    codes = {new[name]: labels for name, labels in table.codes.items()}
    merged = {new[name]: rows for name, rows in table.merged.items()}
    aliases = {name: (own,) for own, name in new.items() if name != own}
    return replace(table.renamed(new), codes=codes, merged=merged).with_account(
        table.account.with_aliases(aliases)
    )
