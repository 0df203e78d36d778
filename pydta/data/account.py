"""What became of every column, row and participant of a file."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from html import escape
from typing import NamedTuple

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.data.names import abridged

ANALYSED, NOT_CHOSEN, LEFT_OUT = STATUSES = "analysed", "not chosen", "left out"
NOT_USED = "not used"
_NAMED_IN_A_NOTE = 5


class Role(NamedTuple):
    """What a column is used for. `matters` marks one that is not used but looks as if it should."""

    name: str
    why: str
    matters: bool = False


CHOOSES = "chooses rows"
UNUSED = Role(NOT_USED, "no option or known heading gives it a role")


@dataclass(frozen=True)
class Place:
    """Where the cells stand in a file, so that another program can find them.

    The data begin below row `header`, and `positions` count the columns from 0; a file that names
    its columns has neither. `merged` has each column's rows that are merged with the one above, and
    `filled` the columns that are stated once for each study. Where tests stand side by side, `sets`
    has the columns of each, and `stacked` names the column that tells them apart.
    """

    sheet: str = ""
    separator: str = ""
    header: int = 0
    positions: Mapping[str, int] = field(default_factory=dict)
    merged: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    filled: tuple[str, ...] = ()
    sets: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    stacked: str = ""


@dataclass(frozen=True, eq=False, repr=False)
class Account:
    """Every column of a file with its role, and every row with what became of it.

    Read it as `columns`, `rows` and `totals`, or print it. `remarks` has everything that the reader
    worked out or changed, in full, and `assume` the rules that the caller switched on or off.

    >>> import pydta
    >>> pydta.example("pet").take(range(40)).account.totals[["status", "rows"]].values.tolist()
    [['analysed', 40], ['not chosen', 3]]
    """

    source: str
    _roles: Mapping[str, Role]
    # One value for each entry: a row of the file, or one of the tests side by side in it.
    _numbers: Array
    _people: Array
    # The entry's position in the data that hold this account, or -1 once it is gone from them.
    _holder: Array
    # The entry's position in `_fates`, each of which is a status and a reason.
    _fate: Array
    _fates: tuple[tuple[str, str], ...] = ((ANALYSED, ""),)
    _labels: tuple[str, ...] = ()
    _non_evaluable: Array | None = None
    # Where an entry is in several held rows: for each of those, the `_holder` that they share.
    _members: Array | None = None
    remarks: tuple[str, ...] = ()
    assume: Mapping[str, bool] = field(default_factory=dict)
    # The file's columns behind a name that the reader or the caller made.
    _aliases: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # None unless these are the rows of a file, each at most once.
    place: Place | None = None

    @classmethod
    def opening(
        cls,
        source: str,
        roles: Mapping[str, Role],
        numbers: Array,
        people: Array | None = None,
        labels: tuple[str, ...] = (),
    ) -> "Account":
        """The account of rows that are all still held. By default each is one participant."""
        size = len(numbers)
        people = np.ones(size, dtype=np.int8) if people is None else people
        held, fate = np.arange(size, dtype=np.int32), np.zeros(size, dtype=np.int16)
        return cls(str(source), roles, numbers, people, held, fate, _labels=labels)

    @property
    def columns(self) -> pd.DataFrame:
        """Each `column` of the file, with its `role` or "not used", and `why`."""
        rows = [(name, role.name, role.why) for name, role in self._roles.items()]
        return pd.DataFrame(rows, columns=["column", "role", "why"])

    @property
    def rows(self) -> pd.DataFrame:
        """Each `row`, as a spreadsheet numbers it, with its `status`, `why` and `participants`.

        Tables of studies also have the `study`, and any `non_evaluable` participants.
        """
        status, why = np.array(self._fates, dtype=object)[self._fate].T
        columns = {"row": self._numbers, **({"study": self._labels} if self._labels else {})}
        return pd.DataFrame(columns | {"status": status, "why": why, **self._sizes()})

    @property
    def totals(self) -> pd.DataFrame:
        """The `rows` and `participants` of each `status` and `why`. They add up to the file's."""
        sizes = {"rows": np.ones(len(self._fate)), **self._sizes()}
        frame = pd.DataFrame(list(self._fates), columns=["status", "why"])
        for name, values in sizes.items():
            frame[name] = np.bincount(self._fate, values, len(frame)).astype(np.int64)
        order = np.argsort([STATUSES.index(status) for status, _ in self._fates], kind="stable")
        return frame.iloc[order].query("rows > 0").reset_index(drop=True)

    def to_dict(self) -> dict[str, object]:
        """As JSON values. Of a table of participants, only the rows left out are listed."""
        rows = self.rows
        rows = rows if self._labels else rows[rows["status"] == LEFT_OUT]
        frames = {"columns": self.columns, "totals": self.totals, "rows": rows}
        return {
            "source": self.source,
            **{name: frame.to_dict("records") for name, frame in frames.items()},
            "remarks": list(self.remarks),
            "assume": dict(self.assume),
        }

    def having(self, *roles: str) -> list[str]:
        """The columns that have one of these roles."""
        return [name for name, role in self._roles.items() if role.name in roles]

    def with_roles(self, roles: Mapping[str, Role]) -> "Account":
        given = {
            own: role
            for name, role in roles.items()
            for own in self._aliases.get(name, (name,))
            if own in self._roles
        }
        return replace(self, _roles={**self._roles, **given}) if given else self

    def filling(self, roles: Mapping[str, Role]) -> "Account":
        """Give these roles to the columns that have none, or that only chose rows."""
        free = set(self.having(NOT_USED, CHOOSES))
        return self.with_roles(
            {n: r for n, r in roles.items() if free & {*self._aliases.get(n, (n,))}}
        )

    def using(self, names: Iterable[str], role: str, why: str = "named in the call") -> "Account":
        return self.filling(dict.fromkeys(names, Role(role, why)))

    def with_aliases(self, aliases: Mapping[str, tuple[str, ...]]) -> "Account":
        return replace(self, _aliases={**self._aliases, **aliases})

    def placed(self, **parts: object) -> "Account":
        """With these parts of its `place`, if it has one."""
        return replace(self, place=replace(self.place, **parts)) if self.place else self  # type: ignore[arg-type]

    @property
    def aliases(self) -> Mapping[str, tuple[str, ...]]:
        """The file's columns behind each name that the reader or the caller made."""
        return self._aliases

    def with_remarks(self, *remarks: str) -> "Account":
        return replace(self, remarks=tuple(dict.fromkeys((*self.remarks, *remarks))))

    @property
    def by_study(self) -> bool:
        """Whether each row of the file is a study's table, not a participant or a cell."""
        return bool(self._labels)

    @property
    def numbers(self) -> Array:
        """The row of each entry."""
        return self._numbers

    @property
    def held(self) -> Array:
        """The entry of each row that is held, where every such row is one entry."""
        entries = np.flatnonzero(self._holder >= 0)
        return entries[np.argsort(self._holder[entries])]

    def describing(
        self,
        entries: Array,
        people: Array,
        labels: Sequence[str] | Array = (),
        non_evaluable: Array | None = None,
    ) -> "Account":
        """With the participants of these entries, and their studies."""
        everyone = self._people.astype(np.int64)
        everyone[entries] = people
        described = replace(self, _people=everyone)
        if len(labels):
            named = np.array(self._labels or [""] * len(everyone), dtype=object)
            named[entries] = labels
            described = replace(described, _labels=tuple(named))
        if non_evaluable is not None:
            aside = np.zeros_like(everyone)
            aside[entries] = non_evaluable
            described = replace(described, _non_evaluable=aside)
        return described

    def uncounted(self) -> "Account":
        """With no participant in any entry, until `describing` gives them."""
        return replace(self, _people=np.zeros(len(self._people), dtype=np.int64))

    def side_by_side(self, copies: int) -> "Account":
        """For the held rows stacked this many times, once for each test."""
        held = self.held
        order = np.concatenate([np.flatnonzero(self._holder < 0), np.tile(held, copies)])
        holder = np.arange(len(order)) - (len(order) - copies * len(held))
        parts = {name: getattr(self, name)[order] for name in ("_numbers", "_people", "_fate")}
        return replace(self, _holder=holder.clip(min=-1), **parts)

    def grouped(self, group: Array, copies: int = 1) -> "Account":
        """For data that sum the held rows by `group`, in this many neighbouring rows for each."""
        members = None if copies == 1 else np.arange(group.max() + 1).repeat(copies)
        return replace(self, _holder=np.append(group, -1)[self._holder], _members=members)

    def marking(self, rows: Array, status: str, why: str) -> "Account":
        """Give a status and a reason to the held rows under this mask."""
        if self._members is not None:
            rows = np.bincount(self._members, ~rows) == 0
        return self.marking_entries(np.append(rows, False)[self._holder], status, why)

    def marking_entries(self, entries: Array, status: str, why: str) -> "Account":
        fates = tuple(dict.fromkeys((*self._fates, (status, why))))
        fate = self._fate.copy()
        fate[entries] = fates.index((status, why))
        return replace(self, _fate=fate, _fates=fates)

    def after(self, part: "Account") -> "Account":
        """With what became of those rows that an analysis of a `part` of these data chose."""
        account = self
        for fate, (status, why) in enumerate(part._fates):
            if status != NOT_CHOSEN and (entries := part._fate == fate).any():
                account = account.marking_entries(entries, status, why)
        return account

    def leaving_out(self, reasons: Mapping[str, Array]) -> "Account":
        """Mark the held rows under each mask as left out, for the first reason that applies."""
        account = self
        for why, rows in reversed(list(reasons.items())):
            account = account.marking(rows, LEFT_OUT, why) if rows.any() else account
        return account

    def take(self, rows: Array, size: int, why: str = "") -> "Account":
        """For the rows at these positions, or under this mask, of the `size` that are held.

        The others are not chosen, unless they were marked as left out.
        """
        positions = np.arange(size)[rows]
        members = self._members
        if members is not None:
            positions, members = np.unique(members[positions], return_inverse=True)
        moved = np.full(size + 1, -1, dtype=np.int32)
        moved[positions] = np.arange(len(positions))
        holder = moved[self._holder]
        analysed = np.array([status == ANALYSED for status, _ in self._fates])[self._fate]
        account, gone = replace(self, _holder=holder, _members=members), analysed & (holder < 0)
        if not gone.any():
            return account
        return account.marking_entries(gone, NOT_CHOSEN, why or "not among the rows taken")

    def left_out_note(self, why: str) -> str:
        """A line that names the first few rows left out for this reason, if there are any."""
        if (LEFT_OUT, why) not in self._fates:
            return ""
        entries = np.flatnonzero(self._fate == self._fates.index((LEFT_OUT, why)))
        places = ((self._labels[i], self._numbers[i]) for i in entries[:_NAMED_IN_A_NOTE])
        named = "; ".join(f"{label} (row {n})" if label else f"row {n}" for label, n in places)
        if (more := len(entries) - _NAMED_IN_A_NOTE) > 0:
            named += f"; and {more:,} more, which the account lists"
        return named and f"Left out for {why}: {named}."

    def cautions(self) -> list[str]:
        """Notes on what the analysis leaves aside, though it may matter."""
        notes = []
        if self._non_evaluable is not None:
            among = self._non_evaluable[self._holder >= 0]
            if lost := int(among.sum()):
                share = lost / (lost + self._people[self._holder >= 0].sum())
                notes.append(
                    f"Non-evaluable results: {lost:,} participants ({share:.1%}). They are in no "
                    "2×2 table, so accuracy is that among the others."
                )
        if names := [repr(name) for name, role in self._roles.items() if role.matters]:
            notes.append(
                f"Columns that may matter but are not used: {abridged(names, _NAMED_IN_A_NOTE)}. "
                "The account says why (pydta inspect FILE)."
            )
        return notes

    def _sizes(self) -> dict[str, Array]:
        sizes = {"participants": self._people.astype(np.int64)}
        if self._non_evaluable is not None:
            sizes["non_evaluable"] = self._non_evaluable
        return sizes

    def _frames(self) -> list[pd.DataFrame]:
        rows = self.rows
        left_out = rows[rows["status"] == LEFT_OUT].drop(columns="status")
        return [frame for frame in (self.totals, self.columns, left_out) if len(frame)]

    def __repr__(self) -> str:
        tables = (frame.to_string(index=False, max_rows=60) for frame in self._frames())
        return "\n\n".join([f"Account of {self.source}", *tables, *self.remarks])

    def _repr_html_(self) -> str:
        tables = (frame.to_html(index=False, max_rows=60, border=0) for frame in self._frames())
        remarks = "".join(f"<p>{escape(remark)}</p>" for remark in self.remarks)
        return (
            f"<div><p><b>Account of {escape(self.source)}</b></p>{''.join(tables)}{remarks}</div>"
        )
