"""The values that R recorded, as Python's, and whether a twin's are the same."""

import os
import re
from collections.abc import Callable, Sequence
from itertools import groupby

import numpy as np
import pandas as pd

from pydta.compat.objects import RList as Components
from pydta.migration.frames import values_of
from pydta.migration.translator.scope import Value, is_single
from pydta.parity.calls import RList
from pydta.parity.values import lookup

_TOKEN = re.compile(r"-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[^\W\d_]+|[^\s\"',;]")
_WORDS = {"nan": "na", "none": "na"}
# The proof gives the twin R's own estimates, so only rounding is left.
_CLOSE, _CLOSE_IN_TEXT = 1e-8, 2e-6
# But its random draws are not R's.
_CLOSE_IF_SAMPLED = 0.02


def restored(snapshot: RList) -> Value:
    """None stands for what Python cannot hold."""
    match snapshot["kind"]:
        case "frame":
            columns = dict(zip(snapshot["names"], map(_column, snapshot["columns"]), strict=True))
            table = pd.DataFrame(columns)
            rows = snapshot["rows"]
            numbered = all(label.isdigit() for label in rows)
            return (
                table.set_axis([int(k) - 1 for k in rows] if numbered else rows) if rows else table
            )
        case "vector":
            values, rows = _column(snapshot["column"]), snapshot["rows"] or None
            if width := int(snapshot["width"]):
                matrix = values.to_numpy().reshape(-1, width)
                labelled = rows or snapshot["names"]
                return pd.DataFrame(matrix, rows, snapshot["names"] or None) if labelled else matrix
            if len(values) == 1:
                return values.tolist()[0]
            return values.set_axis(rows) if rows else values
        case "list":
            items = list(map(restored, snapshot["items"]))
            return dict(zip(snapshot["names"], items, strict=True)) if snapshot["names"] else items
    return None


def _column(column: RList) -> pd.Series:
    values = [np.nan if value is None else value for value in values_of(column)]
    if column["type"] == "factor":
        return pd.Series(pd.Categorical(values, column["levels"], bool(column["ordered"])))
    return pd.Series(values, dtype=None if values else float)


def tokens(text: str) -> list[str | float]:
    """Words and numbers, without the spacing and the quotes in which R and pandas differ."""
    found = (token.lower() for token in _TOKEN.findall(text))
    return [float(t) if t[-1].isdecimal() or t[0].isdecimal() else _WORDS.get(t, t) for t in found]


def same_text(theirs: str, ours: str, close: float = 0) -> bool:
    return _same_cells(tokens(theirs), tokens(ours), max(close, _CLOSE_IN_TEXT))


def same_table(theirs: str, ours: str, close: float = 0) -> bool:
    """Of two saved files. R makes row names up in ways of its own, so they are not compared."""
    if theirs.startswith('"",') and ours.startswith(","):
        theirs, ours = (re.sub(r'(?m)^("[^"]*"|[^,\n]*),', "", text) for text in (theirs, ours))
    return same_text(theirs, ours, close)


def _same_cells(theirs: Sequence[Value], ours: Sequence[Value], close: float = _CLOSE) -> bool:
    def alike(a: Value, b: Value) -> bool:
        if not is_single(b):
            return False
        if pd.isna(a) or pd.isna(b):
            return bool((pd.isna(a) or a == "") and (pd.isna(b) or b == ""))
        if isinstance(a, str) or isinstance(b, str):
            return a == b or _same_words(str(a), str(b), close)
        return bool(a == b or abs(float(a) - float(b)) <= close * abs(a) + 1e-13)

    return len(theirs) == len(ours) and all(map(alike, theirs, ours))


def _same_words(theirs: str, ours: str, close: float) -> bool:
    """Of two cells, in which numbers may be written differently."""
    numbers = [[t for t in tokens(text) if isinstance(t, float)] for text in (theirs, ours)]
    words = [[t for t in tokens(text) if isinstance(t, str)] for text in (theirs, ours)]
    return words[0] == words[1] and _same_cells(numbers[0], numbers[1], max(close, _CLOSE_IN_TEXT))


class Judge:
    """`is_result` says whether a value stands for the result of a recorded call."""

    def __init__(self, root: str, is_result: Callable[[Value, int], bool]) -> None:
        self._root, self._is_result = root, is_result
        self.is_sampled = False

    @property
    def close(self) -> float:
        return _CLOSE_IF_SAMPLED if self.is_sampled else _CLOSE

    def same(self, snapshot: RList, value: Value) -> bool:
        match snapshot["kind"]:
            case "null":
                return value is None or (isinstance(value, list) and not value)
            case "result":
                return self._is_result(value, int(snapshot["call"]))
            case "frame":
                return self._same_frame(snapshot, value)
            case "vector":
                return _same_cells(values_of(snapshot["column"]), self._cells(value), self.close)
            case "list":
                return self._same_list(snapshot, value)
        return False

    def _cells(self, value: Value) -> list[Value]:
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        value = list(value.values()) if isinstance(value, dict) else value
        cells = np.ravel(np.asarray(value, dtype=object)).tolist()
        return [each.replace(self._root, "") if isinstance(each, str) else each for each in cells]

    def _same_frame(self, snapshot: RList, value: Value) -> bool:
        if isinstance(value, Components):
            value = pd.Series({name: value.quiet[name] for name in value})
        if isinstance(value, pd.Series):
            value = pd.DataFrame([value])
        if not isinstance(value, pd.DataFrame):
            return False
        columns = list(map(values_of, snapshot["columns"]))
        if not len(value) and not any(columns):
            return True
        return list(map(str, value.columns)) == snapshot["names"] and all(
            _same_cells(theirs, self._cells(value.iloc[:, place]), self.close)
            for place, theirs in enumerate(columns)
        )

    def _same_list(self, snapshot: RList, value: Value) -> bool:
        items = [each for each in snapshot["items"] if each["kind"] != "null"]
        if isinstance(value, dict | list | pd.Series):
            ours = [
                v for v in (value.values() if isinstance(value, dict) else value) if v is not None
            ]
            return len(items) == len(ours) and all(map(self.same, items, ours))
        try:
            pairs = zip(snapshot["names"], snapshot["items"], strict=True)
            return bool(items) and all(self.same(each, lookup(value, (k,))) for k, each in pairs)
        except (LookupError, ValueError):
            return False

    def same_printing(self, events: Sequence[RList], printed: Sequence[Value]) -> bool:
        """Text must have the same words and numbers, and any other value must be the same."""
        theirs, ours = _merged(map(_event, events)), _merged(printed)
        return len(theirs) == len(ours) and all(
            isinstance(b, str) and same_text(a, b.replace(self._root, ""), self.close)
            if isinstance(a, str)
            else self.same(a, b)
            for a, b in zip(theirs, ours, strict=True)
        )


def _event(event: RList) -> RList | str:
    if "text" in event:
        return str(event["text"])
    value = event["value"]
    is_text = value["kind"] == "vector" and value["column"]["type"] == "text"
    return f"{restored(value)}\n" if is_text and len(values_of(value["column"])) == 1 else value


def _merged(printed: Value) -> list[Value]:
    found: list[Value] = []
    for is_text, run in groupby(printed, lambda each: type(each) is str):
        items = list(run)
        found += filter(str.strip, ["".join(items)]) if is_text else items
    return found
