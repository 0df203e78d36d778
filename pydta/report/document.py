"""What a summary or report says, apart from how it is rendered. All strings are plain text."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pydta.measures.estimate import number

if TYPE_CHECKING:
    import matplotlib.figure


@dataclass(frozen=True)
class Table:
    """Cells may be text, numbers or estimates. The frame's index is not shown."""

    frame: pd.DataFrame
    caption: str = ""

    @property
    def header(self) -> list[str]:
        return [str(name) for name in self.frame.columns]

    @property
    def rows(self) -> list[list[str]]:
        return [[_cell(value) for value in row] for row in self.frame.itertuples(index=False)]


@dataclass(frozen=True)
class Figure:
    """A figure that is drawn only when a page needs it."""

    draw: Callable[[], matplotlib.figure.Figure]
    caption: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Code:
    text: str


Block = str | Table | Figure | Bullets | Code


@dataclass(frozen=True)
class Section:
    heading: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    title: str
    sections: Sequence[Section]


def notes_section(notes: Sequence[str]) -> list[Section]:
    return [Section("Notes", [Bullets(notes)])] if notes else []


def _cell(value: object) -> str:
    if value is None or value is pd.NA:
        return ""
    return number(float(value)) if isinstance(value, float | np.floating) else str(value)
