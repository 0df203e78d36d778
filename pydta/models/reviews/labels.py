"""The words that a review prints for its columns, their values and its groups."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from pydta.choices import CovariateValues
from pydta.data.cells import as_text, fold
from pydta.data.groups import group_name, heading_of
from pydta.data.names import is_year, listing
from pydta.data.studies import Studies
from pydta.data.table import split_condition
from pydta.errors import InputError
from pydta.report.words import SIGNS, within_sentence

T = TypeVar("T")
_IN_TIME = {"<": "was before", ">": "was after"}
EVERY_STUDY = "All studies"
_NEEDS_COLUMN = re.compile(r"(?i)[\W\d]+|yes|no|true|false|low|high|unclear|not stated")


@dataclass(frozen=True)
class Labels:
    """`given` has the label of a "column", of a "value" in any column, or of a "column=value"."""

    given: Mapping[str, str]

    @classmethod
    def of(cls, given: Mapping[str, str] | None) -> "Labels":
        return cls({_key(*str(name).split("=", 1)): text for name, text in (given or {}).items()})

    def check(self, studies: Studies) -> None:
        columns = studies.covariates
        pairs = [(n, group_name(v)) for n in columns for v in (*columns[n].dropna().unique(), None)]
        known = {_key(*part) for pair in pairs for part in (pair, pair[:1], pair[1:])}
        known |= {_key(*value.split("=", 1)) for _, value in pairs}
        for name, text in self.given.items():
            if name not in known:
                raise InputError(
                    f"labels has {name!r}, which is neither a column nor a value in the rows that "
                    f"are analysed. The columns are {listing(columns)}."
                )
            if not isinstance(text, str):
                raise InputError(f"The label of {name!r} must be text; got {text!r}.")

    def has(self, name: str) -> bool:
        return _key(name) in self.given

    def column(self, name: str) -> str:
        return self.given.get(_key(name), heading_of(name))

    def noun(self, name: str) -> str:
        """A column within a sentence."""
        return within_sentence(self.column(name))

    def value(self, column: str, level: object) -> str:
        name = group_name(level)
        keys = _key(column, name), _key(*name.split("=", 1))
        return next((self.given[key] for key in keys if key in self.given), name)

    def group(self, values: CovariateValues) -> str:
        """A word stands alone, as "MRI" does; a number, or yes or no, follows its column."""
        words = {column: self.value(column, level) for column, level in values.items()}
        first, *rest = [
            f"{self.column(column)}: {word}" if _NEEDS_COLUMN.fullmatch(word) else word
            for column, word in words.items()
        ] or [EVERY_STUDY]
        return f"{first} ({', '.join(rest)})" if rest else first

    def condition(self, key: str, choice: object, studies: Studies) -> str:
        """One entry of `without`, such as "year was below 2000"."""
        name, sign = split_condition(key, studies.covariates)
        name = str(studies.column(name).name)
        values = (
            choice if isinstance(choice, Iterable) and not isinstance(choice, str) else [choice]
        )
        words = " or ".join(self.value(name, as_text(value)) for value in values)
        verb = (_IN_TIME if is_year(name) else {}).get(sign, SIGNS[sign])
        return f"{self.noun(name)} {verb} {words}"


def for_groups(
    option: str, given: Mapping[str, T], groups: Sequence[CovariateValues]
) -> list[list[T]]:
    """The entries that name each group, the most specific last.

    "IgA-tTG" names every group that has this value, and "IgA-tTG, Adults" those that have both.
    """
    names = [[group_name(level) for level in each.values()] or [EVERY_STUDY] for each in groups]
    found: list[list[tuple[int, T]]] = [[] for _ in groups]
    for key, entry in given.items():
        parts = {fold(part.strip()) for part in str(key).split(",")}
        hits = 0
        for own, values in zip(found, names, strict=True):
            folded = set(map(fold, values))
            whole = fold(str(key)) == fold(", ".join(values))
            if whole or fold(str(key)) in folded or parts <= folded:
                own.append((len(values) if whole else len(parts & folded), entry))
                hits += 1
        if not hits:
            known = "; ".join(", ".join(values) for values in names[:40])
            raise InputError(f"{option} has {key!r}, which names no group. The groups are {known}.")
    return [[entry for _, entry in sorted(own, key=lambda pair: pair[0])] for own in found]


def _key(*parts: str) -> str:
    return "=".join(fold(part.strip()) for part in parts)
