"""The rules by which the reader interprets a file. `assume=` switches each of them on or off."""

import re
from collections.abc import Mapping

from pydta.errors import InputError, check_choice

RULES = {
    "totals": "a row may be the total of other rows",
    "same_people": "rows with equal group sizes may be the same participants",
    "names_down": "a row with no study name belongs to the study above",
    "author_year": "an author and a year together name a study",
    "merged_rows": "rows whose counts are merged cells are one row",
    "spellings": "labels that differ only in case or a last full stop are one label",
    "missing_marks": "NR, ? and - among categories mean missing",
    "percentages": "headings and totals can show that counts are percentages",
    "dropped_zeros": "a rate has the digits of its column",
    "signs": "mixed signs on whole thresholds are the rules of a score",
    "units": "thresholds or markers in different units cannot be pooled",
    "non_evaluable_in_totals": "the totals of the groups include the non-evaluable results",
}


def checked_rules(assume: object) -> dict[str, bool]:
    if not isinstance(assume, Mapping | None):
        raise InputError(f"assume must be like {{'totals': False}}; got {assume!r}.")
    for name, value in (assume or {}).items():
        check_choice("A key of assume", name, RULES)
        if not isinstance(value, bool):
            raise InputError(f"assume[{name!r}] must be True or False; got {value!r}.")
    return dict(assume or {})


def switch(rule: str, on: bool = False) -> str:
    """The option that switches a rule, as a message spells it."""
    return f"assume={{{rule!r}: {on}}} (--assume {rule}={'yes' if on else 'no'})"


def where_option(name: str, sign: str, value: object) -> str:
    """A choice of rows, as a message spells it."""
    key = name if sign == "=" else name + sign
    return f"where={ {key: value}!r} (--where {typed(f'{name}{sign}{value}')})"


def ignore_option(name: str) -> str:
    return f"ignore=[{name!r}] (--ignore {typed(name)})"


def typed(argument: str) -> str:
    """In double quotes where a shell needs them, since Windows knows no others."""
    return argument if re.fullmatch(r"[\w=.-]+", argument) else f'"{argument}"'
