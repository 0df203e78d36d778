"""Thresholds as people type them, with a sign and a unit, and the columns that hold them."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.data.cells import as_text, missing_marks, parse_numbers
from pydta.data.names import is_exact_threshold, is_threshold, listing, phrase
from pydta.data.rules import switch, where_option
from pydta.errors import InputError

SIGNS = {"≥": ">=", "≤": "<=", "=>": ">=", "=<": "<=", "⩾": ">=", "⩽": "<=", "≧": ">=", "≦": "<="}
SIGNS |= {">/=": ">=", "</=": "<=", "=": ""}
_TYPED = re.compile(
    r"(?P<sign>[<>]/?=|=[<>]|[<>=≥≤⩾⩽≧≦])? ?"
    r"(?P<number>[+\-−]?(?:\d[\d.,]*|[.,]\d+)(?:[eE][+-]?\d+)?)"
    r" ?(?P<unit>\+|%|°? ?[^\W\d_][^\s]*(?: ?/ ?\S+)?(?: [A-Z]{2,3}| Hg)?)?"
)
_CONCENTRATION = re.compile(r"(([kmnpuµμf]?(g|mol|i?u|eq|au))|copies|cfu|cells)/[dmuµμ]?[lg]\b.*")
_OTHER_UNIT = re.compile(r"pp[bm]|%|[mc]m|kpa|mmhg|cmh2o|bpm|°?[cf]|m?s|[a-z]{1,4}/[a-z\d]{1,4}")
_ANSWERS = {"yes", "no", "y", "n", "true", "false", "unclear"}
SCORE_UNITS = {"", "point", "points", "pts"}


class Typed(NamedTuple):
    """Each cell's value, sign and unit, and what is wrong at each position that is unreadable."""

    values: Array
    signs: list[str]
    units: list[str]
    faults: dict[int, str]


def read_thresholds(cells: Sequence[object], separator: str = "") -> Typed:
    """ "≥20 mg/L" is 20 with the sign ">=" and the unit "mg/L"; "3+" is ">=3"."""
    numbers, signs, units = list(cells), [""] * len(cells), [""] * len(cells)
    for i, cell in enumerate(cells):
        if isinstance(cell, str) and (found := _TYPED.fullmatch(as_text(cell))):
            numbers[i], sign, unit = found["number"], found["sign"] or "", found["unit"] or ""
            signs[i], units[i] = (">=", "") if unit == "+" else (SIGNS.get(sign, sign), unit)
    values, faults = parse_numbers(numbers, separator=separator)
    return Typed(values, signs, units, faults)


def holds_thresholds(values: pd.Series) -> bool:
    """A column of yes and no answers a question about the threshold."""
    if values.dtype.kind != "O":
        return values.dtype.kind != "b"
    return not _ANSWERS.issuperset(as_text(cell).casefold() for cell in values.dropna().unique())


def threshold_columns(columns: Mapping[str, pd.Series]) -> list[str]:
    """The columns that could hold the thresholds; those with the exact name, if there are any."""
    found = [name for name in columns if is_threshold(name) and holds_thresholds(columns[name])]
    return list(filter(is_exact_threshold, found)) or found


def unit_key(unit: str) -> str:
    """What "µg/L", "ug/l" and "mcg / L" share."""
    text = unicodedata.normalize("NFKC", unit).casefold().replace(" ", "").removesuffix(".")
    return text.replace("μ", "u").replace("mcg", "ug")


def unit_columns(columns: Mapping[str, pd.Series], measured: str = "") -> list[str]:
    """The columns that give the unit of the threshold, or of the marker called `measured`."""
    found = []
    for name, values in columns.items():
        if values.dtype.kind != "O" or name == measured:
            continue
        parts = phrase(name).split()
        rest = " ".join(part for part in parts if part not in ("unit", "units", "uom", "of"))
        named = len(rest) < len(phrase(name)) and bool({"unit", "units", "uom"} & set(parts))
        own = named and bool(rest) and (is_threshold(rest) or rest in phrase(measured))
        keys = [unit_key(text) for text in _stated(values)]
        if not keys or (named and not own and rest not in ("", "measure", "measurement", "marker")):
            continue
        concentrations = [bool(_CONCENTRATION.fullmatch(each)) for each in keys]
        if own or all(concentrations) or (named and any(map(_is_unit, keys))):
            found.append(name)
    return found


def one_unit(source: str, columns: Mapping[str, Sequence[object] | pd.Series]) -> None:
    """Refuse values in several units. Each of `columns` gives the rows' units, or is blank."""
    stated = {name: _stated(pd.Series(values, dtype=object)) for name, values in columns.items()}
    units = {unit_key(text): text for texts in stated.values() for text in texts}
    if len(units) < 2:
        return
    name = max(stated, key=lambda name: len(stated[name]))
    choose = f", or choose one with {where_option(name, '=', stated[name][0])}"
    raise InputError(
        f"{source}, column {name!r}: the values are in different units, {listing(units.values())}. "
        f"Convert them to one unit{'' if is_threshold(name) else choose}. If the units are "
        f"equivalent, give {switch('units')}."
    )


def _is_unit(key: str) -> bool:
    return bool(_CONCENTRATION.fullmatch(key) or _OTHER_UNIT.fullmatch(key))


def _stated(values: pd.Series) -> list[str]:
    texts = list(dict.fromkeys(map(as_text, pd.unique(values.to_numpy(dtype=np.object_)))))
    absent = missing_marks(texts)
    return [text for text in texts if text not in absent]
