"""The bundled data sets. Each is a CSV file in bundled/, described by NAME.toml beside it."""

import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, overload

import pandas as pd

from pydta.data.origin import derived
from pydta.data.read import read
from pydta.data.studies import Studies
from pydta.errors import check_choice

_FOLDER = Path(__file__).with_name("bundled")


@dataclass(frozen=True)
class Example:
    """The keys of an example's TOML file. `kind` is "studies" for one 2x2 table a row."""

    version: int
    file: str
    kind: str
    description: str
    citation: str

    @property
    def path(self) -> Path:
        return _FOLDER / self.file


def examples() -> dict[str, Example]:
    """Every bundled example, by name."""
    return {
        path.stem: Example(**tomllib.loads(path.read_text(encoding="utf-8")))
        for path in sorted(_FOLDER.glob("*.toml"))
    }


def find_example(name: str) -> Example:
    known = examples()
    name = name.lower() if isinstance(name, str) else name
    check_choice("example", name, known)
    return known[name]


@overload
def example(name: Literal["pet", "coeliac", "simulated_thresholds"]) -> Studies: ...
@overload
def example(name: Literal["eus", "simulated_ipd"]) -> pd.DataFrame: ...
@overload
def example(name: str) -> Studies | pd.DataFrame: ...
def example(name: str) -> Studies | pd.DataFrame:
    """A bundled data set.

    Parameters:
        name: Such as "pet", "coeliac" or "eus".

    Returns:
        Studies, with the citation as their `source`, if it has one 2x2 table a row. Else a
        DataFrame, with the citation in `attrs`.

    >>> len(example("pet"))
    43
    """
    found = find_example(name)
    if found.kind == "studies":
        studies, title = read(found.path), f"Example {name} ({found.citation.rstrip('.')})"
        return replace(studies, source=derived(studies.source, f"pydta.example({name!r})", title))
    frame = pd.read_csv(found.path)
    frame.attrs.update(description=found.description, citation=found.citation)
    return frame
