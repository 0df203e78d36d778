"""Two-valued columns: true status and test results, as 1, 0 and NaN."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pydta.arrays import Array
from pydta.choices import Direction
from pydta.data.cells import MISSING_TEXT, as_text, fold, missing_marks, parse_numbers
from pydta.data.names import listing
from pydta.data.stages import rank
from pydta.data.table import Table
from pydta.errors import InputError, check_choice

DIRECTIONS = get_args(Direction)
_BOOLEANS = {"true": 1.0, "false": 0.0}


def binary(
    table: Table, column: str, positive: object = None, option: str = "truth_positive"
) -> Array:
    """1 for a positive cell, 0 for a negative one and NaN for a missing one.

    0/1 and booleans stand as they are. Any other column needs `positive`: the positive label,
    in any letter case, or a list of them. One other value may occur, and is the negative one:
    a third, such as "equivocal", is never counted as negative. `option` is the caller's name
    for `positive`, for messages.
    """
    name = table.find(column)
    codes, texts = pd.factorize(table.text(name))
    # Beside 0 and 1, or two labels, a mark such as "NR" is a missing result.
    if marks := missing_marks(texts) if len(texts) > 2 else set():
        codes, texts = pd.factorize(table.text(name, missing={*MISSING_TEXT, *marks}))
    if name in table.codes:
        positive = _labels_of_codes(table.codes[name], positive)
    keys = _keys(list(texts), table.separator)
    spelling = dict(zip(keys[::-1], texts[::-1], strict=True))
    found = list(dict.fromkeys(keys))
    values = listing((spelling[key] for key in found), 12)
    place = f"{table.source}, column {name!r}"
    if not found:
        raise InputError(f"{place} is empty. Choose another.")

    def first_row(key: object) -> int:
        return int((codes == keys.index(key)).argmax())

    if positive is None:
        if others := [key for key in found if key not in (0, 1)]:
            problem = (
                f"is not 0, 1, true or false; the column holds {values}. Name the positive value "
                f"with {option}= or --{option.replace('_', '-')}"
            )
            table.refuse(first_row(others[0]), name, problem)
        wanted: list[object] = [1.0]
    else:
        given = list(positive) if pd.api.types.is_list_like(positive) else [positive]  # type: ignore[call-overload]
        wanted = _keys([as_text(value) for value in given], "")
        coded = {*found, *wanted} <= {0, 1}
        if not wanted or not (coded or any(key in found for key in wanted)):
            raise InputError(f"{place} never has {option} = {positive!r}. It holds {values}.")
        if len(others := [key for key in found if key not in wanted]) > 1:
            problem = (
                f"is neither positive nor the only other value; the column holds {values}. "
                "Recode it to two values, leaving empty the cells that are neither"
            )
            sizes = np.bincount(codes[codes >= 0])
            rarest = min(others[:12], key=lambda key: sizes[keys.index(key)])
            table.refuse(first_row(rarest), name, problem)
    return np.array([*(float(key in wanted) for key in keys), np.nan])[codes]


def dichotomise(marker: ArrayLike, threshold: float, direction: str = "higher") -> Array:
    """1 where the marker is at or beyond the threshold, else 0; NaN stays NaN.

    The threshold itself is positive: marker >= threshold for "higher", <= for "lower".

    >>> dichotomise([1, 2, 3], 2).tolist()
    [0.0, 1.0, 1.0]
    """
    check_choice("direction", direction, DIRECTIONS)
    if isinstance(threshold, bool) or not isinstance(threshold, Real) or np.isnan(float(threshold)):
        raise InputError(f"threshold must be a number; got {threshold!r}.")
    values = np.asarray(marker, dtype=float)
    beyond = values >= float(threshold) if direction == "higher" else values <= float(threshold)
    return np.where(np.isnan(values), np.nan, beyond)


def _labels_of_codes(coded: Mapping[str, float], positive: object) -> object:
    """The positive labels, where codes name them; by default 1, unless a label says otherwise."""
    if positive is not None:
        given: Any = positive if pd.api.types.is_list_like(positive) else [positive]
        labels = {as_text(code): label for label, code in coded.items()}
        return [labels.get(as_text(value), value) for value in given]
    if sorted(coded.values()) != [0, 1]:
        return None
    if any(rank(label, list(coded)) == ("binary", 1 - code, "") for label, code in coded.items()):
        return None
    return max(coded, key=coded.__getitem__)


def _keys(texts: list[str], separator: str) -> list[object]:
    """What spellings of one value share: "1", "1,0" and "TRUE" are all 1.0."""
    numbers = parse_numbers(texts, separator=separator)[0].tolist()
    return [
        _BOOLEANS.get(fold(text), fold(text)) if np.isnan(number) else number
        for text, number in zip(texts, numbers, strict=True)
    ]


def either_name(positive: object, name: str, label: object) -> object:
    """The label that was given as `name`, or as `positive`, which does not say whose it is."""
    if positive is not None and label is not None:
        raise InputError(f"Here positive means {name}. Give {name} alone.")
    return label if positive is None else positive
