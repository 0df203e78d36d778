"""The 2x2 tables of a review: what every study-level model takes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from html import escape
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pydta.arrays import Array, frozen
from pydta.choices import Rounding
from pydta.data import layout
from pydta.data.account import CHOOSES, NOT_CHOSEN, UNUSED, Account, Role
from pydta.data.cells import as_text
from pydta.data.clean_frames import from_clean_frame
from pydta.data.formula.terms import Formula
from pydta.data.model_frame import complete_rows, lacking, missing_in, model_frame, table_of_studies
from pydta.data.names import CELLS, find_name, is_threshold, matching
from pydta.data.origin import after, after_take, read_by
from pydta.data.pooling import Pooled, repeat_notes, total_notes
from pydta.data.reading import Data, Reading, any_table, frame_of, only_where, unpacked
from pydta.data.study_rows import MAX_STUDIES as MAX_STUDIES
from pydta.data.study_rows import account_notes, study_rows
from pydta.data.table import Table, choose_rows, is_text, split_condition
from pydta.data.typed_thresholds import one_unit, read_thresholds, threshold_columns, unit_columns
from pydta.errors import InputError, check_choice

if TYPE_CHECKING:
    from pydta.models.accuracy.plots.fit import StudyPlots


@dataclass(frozen=True, eq=False, repr=False)
class Studies:
    """Checked, immutable counts, one row a study, with labels and covariates.

    Make one with `pydta.read`, `pydta.example` or `Studies.from_counts`. `counts` has the
    columns TP, FP, FN, TN. `account` says what became of every column and row of the file, and
    `notes` what a reader must know of that.

    >>> studies = Studies.from_counts(tp=[9, 20], fp=[2, 5], fn=[1, 4], tn=[30, 41])
    >>> studies.tp.tolist()
    [9, 20]
    """

    labels: tuple[str, ...]
    counts: Array
    notes: tuple[str, ...]
    source: str
    # A private frame and which of its columns are covariates: most fits never ask for them.
    _frame: pd.DataFrame
    _covariate_names: tuple[str, ...]
    _label_name: str = "study"
    # Where each study stood in its source, for messages.
    _rows: tuple[int, ...] = ()
    _account: Account | None = None
    # The cells of the rows that the reader left out, so that `where` can choose among them too.
    _left_out: pd.DataFrame | None = None
    _separator: str = ""

    def __post_init__(self) -> None:
        # Only compat.mada makes fractional counts; every reader refuses them.
        is_whole = np.asarray(self.counts).dtype.kind == "i" or not np.any(np.mod(self.counts, 1))
        object.__setattr__(self, "counts", frozen(self.counts, np.int64 if is_whole else float))

    def __reduce__(self) -> tuple[Any, ...]:
        # Through __init__, since an unpickled array is writeable.
        return Studies, tuple(vars(self).values())

    @classmethod
    def from_counts(
        cls,
        tp: ArrayLike,
        fp: ArrayLike,
        fn: ArrayLike,
        tn: ArrayLike,
        labels: Sequence[object] | None = None,
        covariates: pd.DataFrame | Mapping[str, object] | None = None,
    ) -> "Studies":
        """Studies from four sequences of counts. Everything is matched by position."""
        columns: dict[str, object] = {} if labels is None else {"study": labels}
        columns.update(zip(CELLS, (tp, fp, fn, tn), strict=True))
        for name, values in ({} if covariates is None else covariates).items():
            if name in columns:
                raise InputError(f"A covariate cannot be named {name!r}. Rename it.")
            columns[name] = values
        return as_studies(columns)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def tp(self) -> Array:
        return self.counts[:, 0]

    @property
    def fp(self) -> Array:
        return self.counts[:, 1]

    @property
    def fn(self) -> Array:
        return self.counts[:, 2]

    @property
    def tn(self) -> Array:
        return self.counts[:, 3]

    @property
    def covariate_names(self) -> tuple[str, ...]:
        """The names of `covariates`."""
        return self._covariate_names

    @property
    def covariates(self) -> pd.DataFrame:
        """A copy of every column other than the labels and counts."""
        if not self._covariate_names:
            return pd.DataFrame(index=pd.RangeIndex(len(self)))
        chosen = self._frame[list(self._covariate_names)]
        return chosen.reset_index(drop=True).infer_objects().copy()

    @property
    def account(self) -> Account:
        """What became of every column, row and participant of the file."""
        if self._account is not None:
            return self._account
        roles = {name: Role(name, "as given") for name in ("study", *CELLS)}
        roles |= dict.fromkeys(self._covariate_names, UNUSED)
        numbers = np.array(self._rows or range(1, len(self) + 1))
        account = Account.opening(self.source, roles, numbers, self.counts.sum(axis=1), self.labels)
        return account.with_remarks("These rows were not read from a file with an account.")

    def with_account(self, account: Account) -> "Studies":
        """The studies with another account, and with the notes that follow from it."""
        stale = account_notes(self.account)
        notes = (*(note for note in self.notes if note not in stale), *account_notes(account))
        return replace(self, notes=notes, _account=account)

    def using(self, names: Collection[str], role: str) -> "Studies":
        """The studies, with these columns in this role in the account, unless they have one."""
        return self.with_account(self.account.using(names, role)) if names else self

    @property
    def covariate_table(self) -> Table:
        """The covariates, to be read by the file's rules and with errors that name its rows."""
        return self._table(self.covariates)

    def to_frame(self) -> pd.DataFrame:
        """The columns study, TP, FP, FN, TN, then the covariates."""
        own = pd.DataFrame({"study": self.labels, **dict(zip(CELLS, self.counts.T, strict=True))})
        return pd.concat([own, self.covariates], axis=1) if self._covariate_names else own

    def column(self, name: str) -> pd.Series:
        """One column, in any letter case; the labels are "study", or their name in the file."""
        found = self._find(name)
        if found in self._covariate_names:
            return self._frame[found].reset_index(drop=True).infer_objects().copy()
        if found in CELLS:
            return pd.Series(self.counts[:, CELLS.index(found)], name=found, copy=True)
        return pd.Series(self.labels, name=found)

    def take(self, indices_or_mask: ArrayLike, note: str | None = None, why: str = "") -> "Studies":
        """The rows at these positions, or under this mask, with `note` added to `notes`.

        The account gives `why`, or else the note, as the reason that the others are not chosen.
        """
        chosen = np.asarray(indices_or_mask)
        try:
            rows = np.arange(len(self))[chosen if chosen.size else []].reshape(-1)
        except IndexError as error:
            raise InputError(f"Cannot take these rows of {len(self)} studies: {error}.") from error
        if not rows.size:
            raise InputError("No studies are left. Choose at least one row.")
        account = self.account.take(rows, len(self), why or note or "")
        if account.place and len(np.unique(rows)) < len(rows):
            account = replace(account, place=None)
        return replace(
            self.with_notes(*filter(None, [note])).with_account(account),
            labels=tuple(self.labels[row] for row in rows.tolist()),
            counts=self.counts[rows],
            _rows=tuple(self._rows[row] for row in rows) if len(self._rows) == len(self) else (),
            source=after_take(self.source, rows, len(self)),
            _frame=self._frame.take(rows) if len(self._frame) else self._frame,
        )

    def without(self, reasons: Mapping[str, Array], note: str | None = None) -> "Studies":
        """Leave out the rows under each mask, for that reason, with `note` added to `notes`."""
        lost = np.logical_or.reduce([np.zeros(len(self), dtype=bool), *reasons.values()])
        if not lost.any():
            return self
        return replace(self, _account=self.account.leaving_out(reasons)).take(~lost, note)

    def where(self, mapping: Mapping[str, object] | None = None, **values: object) -> "Studies":
        """The rows with these values: `where(test="CT")`, `where({"cut-off": [20, 40]})`."""
        if not isinstance(mapping, Mapping | None):
            raise InputError("Give column values, as in where(test='CT'); for a mask use take().")
        conditions = {**(mapping or {}), **values}
        if not conditions:
            return self
        keys = [split_condition(key, list(self._frame.columns))[0] for key in conditions]
        frame = pd.DataFrame({column.name: column for column in map(self._any_column, keys)})
        if (left_out := self._left_out) is not None:
            frame = pd.concat([frame, left_out.reindex(columns=frame.columns)], ignore_index=True)
        choice = choose_rows(self._table(frame), conditions)
        keep, also = np.split(choice.keep, [len(self)])
        account = self.account.using(choice.columns, CHOOSES)
        if left_out is not None:
            account = account.marking_entries(left_out.index[~also], NOT_CHOSEN, choice.why)
            left_out = left_out[also]
        if not keep.any():
            raise InputError(f"{self.source}: no row that is chosen has all four counts.")
        chosen = self.with_account(account).take(keep, choice.note, choice.why)
        # Among the rows that are chosen, text may be only numbers, and numbers only whole ones.
        cells = chosen._table(chosen._frame.reset_index(drop=True))
        texts = [name for name in self._covariate_names if is_text(cells.frame[name])]
        frame = cells.frame.assign(**{name: cells.values(name) for name in texts})
        whole = [
            n
            for n in self._covariate_names
            if self._frame[n].dtype == float and _is_whole(frame[n]) > _is_whole(self._frame[n])
        ]
        frame = frame.astype(dict.fromkeys(whole, np.int64))
        source = after(self.source, "where", conditions)
        return replace(chosen, source=source, _frame=frame, _left_out=left_out)

    def for_model(self, formulas: Sequence[Formula], groups: Sequence[str] = ()) -> "Studies":
        """The studies that have these variables, each as `model_frame` reads it."""
        names = [*(name for formula in formulas for name in formula.variables), *groups]
        if not names:
            return self
        given = {column.name: column for column in map(self.column, names)}
        table = table_of_studies(given, self.labels, self.source, self._rows, self.account.assume)
        self._check_units(formulas)
        columns, spellings = model_frame(table, formulas, groups)
        lost = complete_rows(table, absent := missing_in(columns))[1]
        frame, labels = self.covariates, self.labels
        for name, values in columns.items():
            if name in frame:
                frame[name] = values
            elif name not in CELLS:
                labels = tuple(map(as_text, values))
        cleaned = replace(self, labels=labels, _frame=frame).with_notes(*spellings)
        return cleaned.using(list(columns), "covariate").without(lacking(absent), *lost)

    def _check_units(self, formulas: Sequence[Formula]) -> None:
        """A threshold is a covariate only in one unit, unless the model adjusts for the unit."""
        used = {self._find(name) for formula in formulas for name in formula.variables}
        if any(map(is_threshold, used)):
            for name in used.intersection(threshold_columns(dict(self.covariates.items()))):
                check_one_unit(self, name, used, typed=False)

    def with_column(self, name: str, values: ArrayLike) -> "Studies":
        """The studies with one covariate added or replaced. Values are matched by position."""
        frame = self.covariates.assign(**{name: values})
        return replace(self, _frame=frame, _covariate_names=tuple(frame.columns))

    @property
    def plot(self) -> "StudyPlots":
        """The plots that need no fit: forest, roc, crosshair, quadas and traffic_lights."""
        from pydta.models.accuracy.plots.fit import StudyPlots

        return StudyPlots(self)

    def with_notes(self, *notes: str) -> "Studies":
        return replace(self, notes=(*self.notes, *notes))

    def __repr__(self) -> str:
        table = self.to_frame().to_string(index=False, max_rows=20, max_cols=10)
        return "\n".join([self._title(), table, *(f"Note: {note}" for note in self.notes)])

    def _repr_html_(self) -> str:
        table = self.to_frame().to_html(index=False, max_rows=20, max_cols=20, border=0)
        notes = "".join(f"<p>Note: {escape(note)}</p>" for note in self.notes)
        return f"<div><p><b>{escape(self._title())}</b></p>{table}{notes}</div>"

    def _table(self, frame: pd.DataFrame) -> Table:
        numbers = list(self._rows)
        if self._left_out is not None and len(frame) > len(self):
            numbers += self.account.numbers[self._left_out.index].tolist()
        rows = np.array(numbers) if len(numbers) == len(frame) else np.arange(1, len(frame) + 1)
        assume = self.account.assume
        return Table(frame, rows, self.source, separator=self._separator, typed=True, assume=assume)

    def _any_column(self, name: str) -> pd.Series:
        """Also a column of the file from which the counts were taken."""
        known = ["study", self._label_name, *CELLS, *self._covariate_names]
        if not matching(name, known) and (found := matching(name, list(self._frame.columns))):
            return self._frame[found[0]].reset_index(drop=True)
        return self.column(name)

    def _title(self) -> str:
        return f"{self.source}: {len(self):,} {'study' if len(self) == 1 else 'studies'}"

    def _find(self, name: str) -> str:
        names = dict.fromkeys(["study", self._label_name, *CELLS, *self._covariate_names])
        return find_name(name, list(names), self.source)


def _is_whole(values: pd.Series) -> bool:
    return bool(((values % 1 == 0) & (values.abs() < 2**53)).all())


def as_studies(data: Data) -> Studies:
    """Studies from Studies, a DataFrame, a mapping of columns or a path, or `to_read` of one."""
    data, reading = unpacked(data)
    if isinstance(data, Studies):
        return data.where(only_where(reading)) if reading else data
    data = frame_of(data) if isinstance(data, Mapping) else data
    if not reading and isinstance(data, pd.DataFrame) and (clean := from_clean_frame(data)):
        return Studies(*clean)
    studies = _read(data, reading)
    return replace(studies, source=read_by("pydta.read", studies.source, data, **reading))


def _read(data: Data, reading: Reading) -> Studies:
    """Every row is read before any is chosen, so that choosing later gives the same studies."""
    mapping, where = layout.checked_mapping(reading.get("columns")), reading.get("where")
    table = any_table(data, reading, lambda row: layout.is_header(row, mapping))
    if (rounding := reading.get("rounding")) is not None:
        check_choice("rounding", rounding, get_args(Rounding))
    try:
        return Studies(*study_rows(table, mapping, rounding is not None)).where(where)
    except InputError:
        if not where:
            raise
    # The fault may be in a row that is not chosen.
    return Studies(*study_rows(table, mapping, rounding is not None, where))


def numbered_studies(data: Data) -> tuple[Studies, Array | None]:
    """With each row's number in its source, if that is known."""
    studies = as_studies(data)
    return studies, np.array(studies._rows) if len(studies._rows) == len(studies) else None


def pooling_notes(
    studies: Studies, *, explained: Collection[str] = (), curve: str = ""
) -> tuple[str, ...]:
    """Notes that studies repeat, and that different tests or thresholds are pooled.

    Raises InputError where a row is the total of others; and where studies repeat because a test or
    threshold varies within them, unless the columns in `explained` (those the model adjusts for)
    account for that. `curve` is the column of thresholds, if the model takes the rows of one label
    for one study.
    """
    data = studies.source, studies.labels, studies.counts, studies._frame
    rows = Pooled(*data, studies._covariate_names, studies._rows, studies.account.assume)
    return *total_notes(rows), *repeat_notes(rows, explained, curve)


def threshold_of(studies: Studies) -> str | None:
    """The column that states each row's threshold, if only one could."""
    named = filter(is_threshold, studies._covariate_names)
    found = threshold_columns({name: studies.column(name) for name in named})
    return found[0] if len(found) == 1 else None


def check_one_unit(
    studies: Studies, threshold: str, adjusted: Collection[str] = (), typed: bool = True
) -> None:
    """Refuse thresholds in several units, given in a column or, if `typed`, after the numbers."""
    columns = dict(studies.covariates.items())
    names = unit_columns(columns, threshold)
    if studies.account.assume.get("units", True) and not set(names) & set(adjusted):
        after_number = (
            {threshold: read_thresholds(columns[threshold].tolist()).units} if typed else {}
        )
        one_unit(studies.source, after_number | {name: columns[name] for name in names})
