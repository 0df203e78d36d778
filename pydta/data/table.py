"""A table as it was saved, with typed access whose errors name the file, row and column."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, NoReturn

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.choices import Conditions
from pydta.data.account import CHOOSES, NOT_USED, UNUSED, Account, Role
from pydta.data.cells import MISSING_TEXT, as_text, fold, parse_numbers
from pydta.data.names import find_name, listing, matching
from pydta.data.origin import after, after_take
from pydta.errors import InputError

IGNORED = "ignored on request"
MAX_COUNT = 1_000_000_000
_COMPARISONS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}

IN_MEMORY = "The table"


@dataclass(frozen=True, eq=False)
class Table:
    """Cells under unique column names. Every accessor finds its column in any letter case.

    `rows` holds each row's number as a spreadsheet shows it, or its position counted from 1
    where the source has no header row. `typed` says that the source declares its columns'
    types, and so has no rows of headings. `codes` gives, for each labelled column of a statistical
    file, the number behind each label. `merged` gives, for a workbook's column, the rows whose
    cell is merged with the one above. `weights` gives the participants that each row stands for,
    in a frequency table. `assume` has the rules that the caller switched, `ignore` the columns to
    pass over, and `named` those that the caller gave a role.
    """

    frame: pd.DataFrame
    rows: Array
    source: str
    notes: tuple[str, ...] = ()
    separator: str = ""
    typed: bool = False
    codes: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    merged: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    weights: Array | None = None
    assume: Mapping[str, bool] = field(default_factory=dict)
    ignore: tuple[str, ...] = ()
    named: frozenset[str] = frozenset()
    _account: Account | None = None
    # Every row that was read, so that those not chosen can still be counted. It is never saved.
    _file: pd.DataFrame | None = None

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, source: str = IN_MEMORY) -> "Table":
        """A named index, or one of text, becomes a column."""
        index = frame.index
        if any(name is not None and name not in frame.columns for name in index.names):
            frame = frame.reset_index(allow_duplicates=True)
        elif index.inferred_type == "string" and not index.astype(str).str.isdigit().all():
            frame = frame.reset_index(names="", allow_duplicates=True)
        frame = frame.reset_index(drop=True).set_axis(unique_names(frame.columns), axis=1)
        return cls(frame, np.arange(1, len(frame) + 1), source, typed=True)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def columns(self) -> list[str]:
        return self.frame.columns.tolist()

    @property
    def people(self) -> Array:
        """The number of participants in each row."""
        return np.ones(len(self), dtype=np.int64) if self.weights is None else self.weights

    @property
    def account(self) -> Account:
        """What became of the file. Until it is `opened`, a table is all of it."""
        if self._account is not None:
            return self._account
        roles = dict.fromkeys(self.columns, UNUSED)
        return Account.opening(self.source, roles, self.rows, self.weights)

    def opened(self) -> "Table":
        """The table, from now on keeping account of its columns and rows."""
        if self._account is not None:
            return self
        return replace(self, _account=self.account, _file=self.frame)

    def with_account(self, account: Account) -> "Table":
        return replace(self, _account=account)

    def placed(self, **parts: object) -> "Table":
        """With these parts of the cells' place in their file, in the account."""
        return self.with_account(self.account.placed(**parts))

    def using(self, roles: Mapping[str, str], why: str = "named in the call") -> "Table":
        """With the role of each of these columns in the account."""
        given = {name: Role(role, why) for name, role in roles.items()}
        return self.with_account(self.account.with_roles(given))

    def counting(self, names: Sequence[str]) -> "Table":
        """With the sum of these columns as each row's participants, in the account."""
        account, entries, cells = self.account, self.account.held, self
        if self._file is not None and len(self._file) == len(account.numbers):
            entries = np.arange(len(self._file))
            cells = replace(self, frame=self._file, rows=account.numbers)
        people = np.nansum([cells.any_numbers(name).clip(0, MAX_COUNT) for name in names], axis=0)
        return self.with_account(account.describing(entries, people))

    def renamed(self, names: Mapping[str, str]) -> "Table":
        file = None if self._file is None else self._file.rename(columns=names)
        return replace(self, frame=self.frame.rename(columns=names), _file=file)

    def assumes(self, rule: str) -> bool:
        return self.assume.get(rule, True)

    def ignoring(self, *, last: bool = True) -> "Table":
        """Without the columns to `ignore`. Unless this is the `last` chance, some may be absent."""
        names = [self.find(name) for name in self.ignore if last or self.has(name)]
        if not names:
            return self
        rest = tuple(name for name in self.ignore if not self.has(name))
        account = self.account.with_roles(dict.fromkeys(names, Role(NOT_USED, IGNORED)))
        return replace(self, frame=self.frame.drop(columns=names), ignore=rest, _account=account)

    def has(self, name: str) -> bool:
        return bool(matching(name, self.columns))

    def find(self, name: str) -> str:
        """The column's name as the table spells it."""
        return find_name(name, self.columns, self.source)

    def take(self, rows: Array, note: str | None = None, why: str = "") -> "Table":
        """The rows at these positions, or under this mask. `why` the others are not chosen."""
        frame = self.frame.iloc[rows].reset_index(drop=True)
        notes = (*self.notes, note) if note else self.notes
        source = after_take(self.source, rows, len(self))
        weights = None if self.weights is None else self.weights[rows]
        account = self._account and self._account.take(rows, len(self), why)
        taken = replace(self, frame=frame, rows=self.rows[rows], weights=weights, _account=account)
        return replace(taken, notes=notes, source=source)

    def marked(self, reasons: Mapping[str, Array]) -> "Table":
        """With the rows under each mask left out for that reason, but in the account only."""
        return self.with_account(self.account.leaving_out(reasons))

    def without(self, reasons: Mapping[str, Array], note: str | None = None) -> "Table":
        """Leave out the rows under each mask, for that reason."""
        lost = np.logical_or.reduce([np.zeros(len(self), dtype=bool), *reasons.values()])
        return self.marked(reasons).take(~lost, note) if lost.any() else self

    def where(self, conditions: Mapping[str, object] | None) -> "Table":
        """The rows that meet every condition; see `choose_rows`."""
        if not conditions:
            return self
        choice = choose_rows(self, conditions)
        chosen = self.with_account(self.account.using(choice.columns, CHOOSES))
        chosen = chosen.take(choice.keep, choice.note, choice.why)
        return replace(chosen, source=after(self.source, "where", conditions))

    def require_rows(self) -> None:
        if not len(self):
            raise InputError(f"{self.source} has column names but no rows of data.")

    def refuse(self, position: int, name: str, problem: str) -> NoReturn:
        """Raise an error about one cell; `problem` continues a sentence that begins with it."""
        name = self.find(name)
        cell = listing([as_text(self.frame[name].iloc[position])])
        place = f"{self.source}, row {self.rows[position]}, column {name!r}"
        raise InputError(f"{place}: {cell} {problem}.")

    def text(self, name: str, *, missing: Iterable[str] = MISSING_TEXT) -> Array:
        """An object array of stripped strings, with None where the cell is missing."""
        codes, cells = self._distinct(name)
        absent = {"", *missing}
        texts = [None if text in absent else text for text in map(as_text, cells)]
        return np.array(texts, dtype=object)[codes]

    def numbers(self, name: str) -> Array:
        """Finite floats, with NaN where the cell is missing."""
        return self._numbers(name, whole=False)

    def any_numbers(self, name: str) -> Array:
        """The cells that are numbers, and NaN for the others, none of which is refused."""
        return self._numbers(name, whole=True, strict=False)

    def counts(self, name: str, advice: str = "") -> Array:
        """Whole numbers from 0 up, as floats so that a missing cell can be NaN.

        `advice` ends the message about a fraction.
        """
        values = self._numbers(name, whole=True)
        nearest = np.rint(values)
        for wrong, problem in (
            (values < 0, "is negative. A count is a whole number from 0 up"),
            (values > MAX_COUNT, f"is above the limit of {MAX_COUNT:,} for a count"),
            # A spreadsheet formula such as 0.07 * 100 misses 7 by rounding error alone.
            (
                np.abs(values - nearest) > 1e-9,
                "is not a whole number. Give counts of people, with no continuity correction"
                + advice,
            ),
        ):
            if wrong.any():
                self.refuse(int(wrong.argmax()), name, problem)
        return nearest

    def values(self, name: str) -> pd.Series:
        """The column as numbers if every cell is a number or missing, else as text."""
        column = self.frame[self.find(name)]
        if self.typed and not is_text(column):
            return column.infer_objects()
        codes, cells = self._distinct(name)
        numbers, faults = parse_numbers(cells, separator=self.separator)
        if faults or np.isnan(numbers).all():
            return pd.Series(self.text(name), name=column.name).infer_objects()
        numbers = numbers[codes]
        whole = ((numbers == np.rint(numbers)) & (np.abs(numbers) < 2**53)).all()
        return pd.Series(numbers.astype(np.int64) if whole else numbers, name=column.name)

    def to_frame(self) -> pd.DataFrame:
        """Every column as `values` gives it."""
        columns = {name: self.values(name) for name in self.columns}
        return pd.DataFrame(columns, index=pd.RangeIndex(len(self)))

    def _distinct(self, name: str) -> tuple[Array, list[object]]:
        """Codes into the distinct cells, so that a long column is parsed once a value."""
        column = self.frame[self.find(name)]
        if column.dtype == object and pd.api.types.infer_dtype(column) != "string":
            # Among mixed cells True would pass for 1, and a list cannot be hashed.
            return np.arange(len(column)), column.tolist()
        codes, cells = pd.factorize(column)
        return codes, [*cells.tolist(), None]

    def _numbers(self, name: str, whole: bool, strict: bool = True) -> Array:
        column = self.frame[self.find(name)]
        if column.name in self.codes:
            column = column.astype(object).map(self.codes[column.name]).astype(float)
        if column.dtype.kind in "iuf":
            values = column.to_numpy(dtype=float, na_value=np.nan, copy=True)
            if not np.isinf(values).any():
                return values
        codes, cells = self._distinct(name)
        values, faults = parse_numbers(cells, separator=self.separator, whole=whole)
        values[list(faults)] = np.nan
        if faults and strict:
            position = int(np.isin(codes, list(faults)).argmax())
            self.refuse(position, name, faults[codes[position]])
        return values[codes]


def is_text(values: pd.Series) -> bool:
    return pd.api.types.infer_dtype(values) in ("string", "mixed", "mixed-integer")


def unique_names(header: Iterable[object]) -> list[str]:
    """A blank name becomes "column 3"; a second "TP" becomes "TP (2)"."""
    names: dict[str, None] = {}
    for position, cell in enumerate(header, 1):
        name = stem = " ".join(as_text(cell).split()) or f"column {position}"
        copy = 1
        while name in names:
            copy += 1
            name = f"{stem} ({copy})"
        names[name] = None
    return list(names)


def split_condition(key: object, columns: Collection[str]) -> tuple[str, str]:
    """The column and the comparison in a key of `where`, such as "year>=" or "test"."""
    found = None if key in columns else re.fullmatch(r"(.+?)\s*(!=|<=|>=|<|>)\s*", str(key))
    return (found[1], found[2]) if found else (str(key), "=")


class Choice(NamedTuple):
    """The mask of rows that are chosen, the note of it, why the others are not, and by what."""

    keep: Array
    note: str
    why: str
    columns: list[str]


def choose_rows(table: Table, conditions: Mapping[str, object]) -> Choice:
    """The rows that meet every condition.

    Text matches in any letter case, and "0.50" matches the number 0.5.
    """
    keep, said = rows_meeting(table, conditions)
    note = f"Chose the {keep.sum():,} of {len(table):,} rows with {said}."
    columns = [table.find(split_condition(key, table.columns)[0]) for key in conditions]
    for name in dict.fromkeys(columns):
        if blank := int((pd.isna(table.text(name, missing=())) & ~keep).sum()):
            note += f" Of the others, {blank:,} have no {name}."
    return Choice(keep, note, f"not {said}" if len(columns) == 1 else f"not ({said})", columns)


def rows_meeting(table: Table, conditions: Conditions) -> tuple[Array, str]:
    """The same mask, and the conditions in words."""
    if not isinstance(conditions, Mapping):
        raise InputError(f"where must be like {{'test': 'CT'}}; got {conditions!r}.")
    keep = np.ones(len(table), dtype=bool)
    made: list[str] = []
    for key, choice in conditions.items():
        column, sign = split_condition(key, table.columns)
        name = table.find(column)
        wanted = list(choice) if pd.api.types.is_list_like(choice) else [choice]
        among = f" among the rows with {' and '.join(made)}" if made else ""
        if sign == "=":
            keep = keep & _equal_rows(table, name, wanted, keep, among)
        elif sign == "!=":
            keep = keep & ~_equal_rows(table, name, wanted, np.ones_like(keep), "")
        else:
            limit = parse_numbers(wanted)[0]
            if len(limit) != 1 or np.isnan(limit[0]):
                raise InputError(f"{name} {sign} needs one number; got {choice!r}.")
            keep[keep] = _COMPARISONS[sign](table.take(keep).numbers(name), limit[0])
        joint = " and " if sign == "!=" else " or "
        made.append(f"{name} {sign} {joint.join(map(as_text, wanted))}")
        if not keep.any():
            raise InputError(f"{table.source}: no row has {made[-1]}{among}.")
    return keep, " and ".join(made)


def _equal_rows(table: Table, name: str, wanted: list[object], keep: Array, among: str) -> Array:
    """A value that none of the rows in `keep` has is a slip, and is refused."""
    codes, distinct = pd.factorize(table.text(name, missing=()))
    texts = [*distinct, ""]
    spelt = fold if table.assumes("spellings") else str
    folded = np.array([spelt(text) for text in texts], dtype=object)
    numbers = parse_numbers(texts, separator=table.separator)[0]
    if coded := table.codes.get(name):
        numbers = np.array([coded.get(text, np.nan) for text in texts])
    chosen = np.zeros(len(table), dtype=bool)
    for value in wanted or [[]]:
        same = (folded == spelt(as_text(value))) | (numbers == parse_numbers([value])[0])
        if not (same[codes] & keep).any():
            present = listing(texts[code] for code in pd.unique(codes[keep]))
            raise InputError(
                f"{table.source}: no row has {name} = {value!r}{among}. The values are {present}."
            )
        chosen |= same[codes]
    return chosen
