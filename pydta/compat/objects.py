"""Results that read like R's lists: `fit$vcov` is `fit.vcov` or `fit["vcov"]`."""

import inspect
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from keyword import iskeyword
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from pydta.compat.arguments import python_name
from pydta.document.blocks import Document, Section, Table, notes_section
from pydta.document.text import Summary
from pydta.models.contract import Provenance
from pydta.models.result import Result

_MOST_ROWS_SHOWN = 200


class DiffersFromR(UserWarning):
    """The value read is the right one, and R gives another."""


@dataclass(frozen=True, eq=False, repr=False)
class RList(Result):
    """Named components. `shown` names those that print; by default, all.

    `native` is the pydta result behind them, if there is one. Each read gives a copy. Where R's
    component is an error, `in_r` has R's figure; it prints too, and the first read warns.
    """

    title: str
    _values: Mapping[str, Any]
    shown: Sequence[str] = ()
    notes: tuple[str, ...] = ()
    native: Any = None
    in_r: Mapping[str, Any] = field(default_factory=dict)
    order: Sequence[str] = ()
    _warned: set[str] = field(default_factory=set, init=False)

    def __post_init__(self) -> None:
        differing = {
            name: theirs
            for name, theirs in self.in_r.items()
            if not np.allclose(self._values[name], theirs, rtol=1e-9, atol=0, equal_nan=True)
        }
        object.__setattr__(self, "in_r", differing)

    @property
    def provenance(self) -> Provenance:
        return self.native.provenance if isinstance(self.native, Result) else super().provenance

    def keys(self) -> list[str]:
        return list(self._values)

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    @property
    def quiet(self) -> Self:
        """The same result without R's figures, and so without warnings."""
        return replace(self, in_r={})

    def having(self, **components: object) -> Self:
        """The same result with other values for some components, and without R's figures."""
        return replace(self, _values={**self._values, **components}, in_r={})

    def __getitem__(self, name: str | int) -> Any:
        """By name; or by position from 1, for the components whose places `order` gives."""
        if isinstance(name, int) and 1 <= name <= len(self.order):
            name = self.order[name - 1]
        plain = python_name(str(name))
        value = self._values[plain]
        if plain in self.in_r and plain not in self._warned:
            self._warned.add(plain)
            warnings.warn(
                f"{self.title}: R's {plain} is in error, so this value differs from it. R's own is "
                f"in .in_r[{plain!r}], and .notes says why.",
                DiffersFromR,
                stacklevel=3 if inspect.stack(0)[1].function == "__getattr__" else 2,
            )
        return value.copy() if isinstance(value, np.ndarray | pd.Series | pd.DataFrame) else value

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if (f"{name}_" if iskeyword(name) else name) not in self._values:
            raise AttributeError(f"No component {name!r}. There are: {', '.join(self._values)}.")
        return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._values]

    def tidy(self) -> pd.DataFrame:
        """The first table that prints."""
        return self._frames()[0][1]

    def document(self, digits: int | None = None) -> Document:
        tables = []
        for caption, frame in self._frames():
            if len(frame) > _MOST_ROWS_SHOWN:
                caption += f" (the first {_MOST_ROWS_SHOWN} of {len(frame):,} rows)"
            frame = frame.head(_MOST_ROWS_SHOWN)
            tables.append(Table(rounded(frame, digits), caption))
        return Document(self.title, [Section("", tables), *notes_section(self.notes)])

    def _summary(self) -> Document:
        return self.document()

    def _content(self) -> Mapping[str, Any]:
        values = {name: _exported(value) for name, value in self._values.items()}
        values |= {"in_r": dict(self.in_r)} if self.in_r else {}
        return values | ({"notes": self.notes} if self.notes else {})

    def _frames(self) -> list[tuple[str, pd.DataFrame]]:
        tables, numbers, vectors = [], {}, {}
        entries = []
        for name in self.shown or self._values:
            entries.append((name, self._values[name]))
            if name in self.in_r:
                entries.append((f"{name} in R (an error)", self.in_r[name]))
        for name, value in entries:
            if isinstance(value, RList):
                tables += [(f"{name} {caption}".strip(), t) for caption, t in value._frames()]
            elif isinstance(value, pd.DataFrame):
                named = not isinstance(value.index, pd.RangeIndex)
                tables.append((name, value.reset_index(names="", drop=not named)))
            elif isinstance(value, pd.Series):
                tables.append((name, pd.DataFrame([value])))
            elif isinstance(value, np.ndarray):
                vectors[name] = pd.Series(value)
            elif isinstance(value, Real):
                numbers[name] = [value]
        return tables + [("", pd.DataFrame(part)) for part in (numbers, vectors) if part]


class Summarised(Summary):
    """The text of a summary, through which the components of `result` can be read."""

    result: RList

    @classmethod
    def about(cls, result: RList, document: Document) -> "Summarised":
        text = cls(Summary.of(document))
        text.document, text.result = document, result
        return text

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "result":
            raise AttributeError(name)
        return getattr(self.result, name)


def rounded(frame: pd.DataFrame, digits: int | None) -> pd.DataFrame:
    if digits is None:
        return frame
    return frame.map(lambda v: f"{v:.{digits}f}" if isinstance(v, float) and not np.isnan(v) else v)


def _exported(value: object) -> object:
    if isinstance(value, RList):
        return value.views().content()
    if isinstance(value, pd.DataFrame) and not value.index.is_unique:
        return value.reset_index(names="study")
    return value
