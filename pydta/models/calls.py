"""The Python that gives a result again, for its audit trail."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from pydta.data.origin import call_of, literal
from pydta.models.contract import Provenance, Sourced

# A longer list is taken for data, which may be participants' and must not be printed.
_LONGEST_OPTION = 10
_RECORDED = "_call"
R = TypeVar("R", bound="Repeatable")


class Call(NamedTuple):
    """A `function` that begins with a dot is a method or a property of the first of `inputs`.

    A property has no `options`. A call that is not known has no `function`.
    """

    function: str
    inputs: tuple[object, ...] = ()
    options: Mapping[str, object] | None = None

    def __str__(self) -> str:
        inputs = [_source("data", value) for value in self.inputs]
        if not self.function or not all(inputs):
            return ""
        start = inputs.pop(0) + self.function if self.function.startswith(".") else self.function
        if self.options is None:
            return start
        options = (f"{name}={_source(name, value)}" for name, value in self.options.items())
        return f"{start}({', '.join([*inputs, *options])})"

    @property
    def data(self) -> Iterator[Sourced | pd.DataFrame]:
        """Each table that it was given, also by way of another result."""
        for value in (*self.inputs, *(self.options or {}).values()):
            if isinstance(value, Repeatable):
                yield from call_for(value).data
            elif isinstance(value, Sourced | pd.DataFrame):
                yield value


class Repeatable(ABC):
    @property
    @abstractmethod
    def provenance(self) -> Provenance:
        """The call that its settings give."""


def made_by(result: R, call: Call) -> R:
    """For a new result whose settings do not give its call. A changed copy forgets it."""
    vars(result)[_RECORDED] = call
    return result


def recorded_call(result: Repeatable) -> Call | None:
    return vars(result).get(_RECORDED)


def call_for(result: Repeatable) -> Call:
    return recorded_call(result) or Call((own := result.provenance).function, (), own.arguments)


def as_kept(value: object) -> object:
    """An argument that its owner may change later. A vector of data becomes a table."""
    is_long = isinstance(value, list | tuple) and len(value) > _LONGEST_OPTION
    if is_long or (isinstance(value, pd.DataFrame | pd.Series | np.ndarray) and value.ndim):
        return pd.DataFrame(value).copy()
    return value


def _source(name: str, value: Any) -> str:
    """A table in memory is written as the name of its argument."""
    if isinstance(value, Repeatable):
        return str(call_for(value))
    if isinstance(value, Sourced):
        return call_of(value.source)
    if isinstance(value, pd.DataFrame):
        return name
    if isinstance(value, list):
        return f"[{', '.join(_source(name, each) for each in value)}]"
    if is_dataclass(value):
        return f"pydta.{value!r}"
    return getattr(value, "__name__", "") or literal(value)
