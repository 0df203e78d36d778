"""A document with its proportions of people as percentages."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace

import pandas as pd

from pydta.document.blocks import Block, Bullets, Document, Figure, Table
from pydta.document.numbers import Text, numbers_in
from pydta.measures.digits import as_percent

_KINDS = "averaged|prediction|bivariate|lowest|highest|fitted|reference"
_NAMES = f"(({_KINDS})_)?(sensitivity|specificity)|ppv|npv|correct|over|under|prevalence"
# The same names also label the variance and other properties of a margin.
_PROPORTION = re.compile(
    rf"((?!.*\b(variance|sd|cov|weights?|se|ratio)\b).*\.)?({_NAMES})(\.(estimate|lower|upper))?"
    r"|prevalence\..+|(.*table\.)?accuracy\.(estimate|lower|upper)"
)
_IN_FIGURES = ContextVar("percent", default=False)


class Shares(Text):
    """A sentence whose numbers are all proportions, though their keys do not say so."""


def as_percentages(document: Document) -> Document:
    sections = [replace(s, blocks=list(map(_block, s.blocks))) for s in document.sections]
    return Document(document.title, sections)


@contextmanager
def drawing_percentages(wanted: bool = True) -> Iterator[None]:
    """Within this, every figure shows proportions as percentages."""
    token = _IN_FIGURES.set(wanted)
    try:
        yield
    finally:
        _IN_FIGURES.reset(token)


def draws_percentages() -> bool:
    return _IN_FIGURES.get()


def in_figure(text: str) -> str:
    """A figure's text whose decimals are all proportions, as the report asks for them."""
    if not draws_percentages():
        return text
    return re.sub(r"\d\.\d+", lambda found: as_percent(found[0]), text)


def signed_percent(digits: str) -> str:
    """A printed proportion, or a difference of two, as a percentage."""
    return "-" * digits.startswith("-") + as_percent(digits.removeprefix("-"))


def _block(block: Block) -> Block:
    match block:
        case Table():
            shares = [heading in block.shares for heading in block.header]
            cells = [list(map(_text, row, shares)) for row in block.texts()]
            frame = pd.DataFrame(cells, block.frame.index, block.frame.columns, dtype=object)
            return replace(block, frame=frame, caption=_text(block.caption), keys="", shares=())
        case Figure():
            draw = drawing_percentages()(block.draw)
            return replace(block, draw=draw, caption=_text(block.caption))
        case Bullets():
            return Bullets(list(map(_text, block.items)))
        case str():
            return _text(block, isinstance(block, Shares))
    return block


def _text(text: str, is_share: bool = False) -> Text:
    pieces, numbers, rest = [], [], str(text)
    for number in numbers_in(text):
        if number.digits and number.digits in rest:
            before, _, rest = rest.partition(number.digits)
            if is_share or _PROPORTION.fullmatch(number.key):
                number = number._replace(digits=signed_percent(number.digits))
            pieces += [before, str(number.digits)]
        numbers.append(number)
    return Text.of("".join([*pieces, rest]), numbers)
