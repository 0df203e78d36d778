"""Seeing the calls that a Python program makes to `pydta.compat`, and what it prints."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import wraps
from numbers import Real
from unittest.mock import patch

import numpy as np
import pandas as pd

from pydta.compat.lme4_fit import GlmerSummary
from pydta.compat.objects import RList as Components
from pydta.compat.objects import Summarised
from pydta.migration.comparison import aligned, matrix
from pydta.migration.packages import modules, python_name
from pydta.migration.translator.scope import Value
from pydta.parity.calls import RList

# Makes a call, given its module's name, its own, the function and the arguments.
Caller = Callable[[str, str, Callable[..., Value], Sequence[Value], Mapping[str, Value]], Value]


@contextmanager
def watching(caller: Caller) -> Iterator[None]:
    """Within this, `caller` makes each call to `pydta.compat` that does not come from another."""
    depth = 0

    def stand_in(package: str, name: str, function: Callable[..., Value]) -> Callable[..., Value]:
        @wraps(function)
        def call(*args: Value, **options: Value) -> Value:
            nonlocal depth
            if depth:
                return function(*args, **options)
            depth += 1
            try:
                return caller(package, name, function, args, options)
            finally:
                depth -= 1

        return call

    with ExitStack() as stack:
        for package, module in modules().items():
            for name in module.__all__:
                watched = stand_in(package, name, getattr(module, name))
                stack.enter_context(patch.object(module, name, watched))
        yield


def collecting(printed: list[Value]) -> Callable[..., None]:
    """A `print` that also keeps what it is given."""

    def collect(*values: Value, **options: Value) -> None:
        if len(values) == 1 and type(values[0]) is not str and not isinstance(values[0], np.str_):
            printed.append(
                copy.copy(values[0]) if isinstance(values[0], pd.DataFrame) else values[0]
            )
        else:
            printed.append(" ".join(map(str, values)) + options.get("end", "\n"))
        print(*values, **options)

    return collect


def with_rs_numbers(result: Value, call: RList) -> Value:
    """pydta's result with R's numbers in it, so that what follows can be compared exactly."""
    for leaf in call["leaves"]:
        try:
            result = _replaced(result, leaf["path"], leaf)
        except (LookupError, AttributeError, TypeError, ValueError):
            continue
    return result


def _replaced(value: Value, path: Sequence[str], leaf: RList) -> Value:
    if isinstance(value, Summarised):
        return Summarised.about(_replaced(value.result, path, leaf), value.document)
    if not path:
        return _filled(value, leaf)
    name = python_name(path[0])
    if isinstance(value, Components):
        parts = {key: value.quiet[key] for key in (name,)}
        parts[name] = _replaced(parts[name], path[1:], leaf)
        return value.having(**parts)
    changed = copy.copy(value)
    if isinstance(value, GlmerSummary):
        setattr(changed, name, _replaced(getattr(value, name), path[1:], leaf))
    else:
        changed[path[0]] = _replaced(value[path[0]], path[1:], leaf)
    return changed


def _filled(value: Value, leaf: RList) -> Value:
    theirs = matrix(leaf).ravel()
    if isinstance(value, Components):
        return value.having(
            **dict(zip(map(python_name, leaf["columns"] or leaf["rows"]), theirs, strict=True))
        )
    if isinstance(value, Real):
        (number,) = theirs
        return value if number == value else float(number)
    if np.array_equal(aligned(value, leaf).ravel(), theirs, equal_nan=True):
        return value
    # Aligning the numbers of the cells shows where each of R's belongs.
    places = np.arange(np.size(value), dtype=float).reshape(np.shape(value))
    numbers = np.array(value, dtype=float)
    if isinstance(value, pd.DataFrame):
        order = aligned(pd.DataFrame(places, value.index, value.columns), leaf)
    else:
        order = aligned(
            pd.Series(places, value.index) if isinstance(value, pd.Series) else places, leaf
        )
    numbers.flat[order.ravel().astype(int)] = theirs.reshape(order.size)
    if isinstance(value, pd.DataFrame):
        return pd.DataFrame(numbers, value.index, value.columns)
    return pd.Series(numbers, value.index) if isinstance(value, pd.Series) else numbers
