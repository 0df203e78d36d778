"""The names of a model's parameters in words."""

import re
from collections.abc import Mapping
from dataclasses import replace

from pydta.data.model_frame import values_label
from pydta.document.blocks import Table
from pydta.document.numbers import cells, fill

_WORDS = {"sens": "sensitivity", "spec": "specificity"}
_GROUPS = {"diseased": "in the diseased", "healthy": "in the non-diseased"}
_EFFECTS = {"within": "within studies", "across": "across studies"}


def term_words(name: str) -> str:
    """A name as a sentence has it. What follows a colon is the user's, and keeps its spelling.

    >>> term_words("logit_sens:age_group[Adults]"), term_words("sd(location_healthy)")
    ('logit sensitivity: age_group = Adults', 'SD of location in the non-diseased')
    """
    if found := re.fullmatch(r"sd\((.+)\)", name):
        return f"SD of {term_words(found[1])}"
    # A comma within brackets is in a list of levels.
    if found := re.fullmatch(r"cor\(((?:[^[]|\[[^]]*\])+?), (.+)\)", name):
        (first, _, at), second = term_words(found[1]).partition(": "), term_words(found[2])
        is_shared = not at or second.endswith(f": {at}")
        return f"correlation of {first if is_shared else f'{first}: {at}'} and {second}"
    if name == "logit_dependence":
        return "logit of the dependence's place in its range"
    own, colon, term = name.partition(":")
    own, bracket, level = own.partition("[")
    words = " ".join((_WORDS | _GROUPS).get(word, word) for word in own.split("_"))
    if found := re.fullmatch(r"(within|across)\((.+)\)", term):
        term = f"{found[2]}, {_EFFECTS[found[1]]}"
    return f"{words}{f' ({level[:-1]})' if bracket else ''}{': ' * bool(colon)}{level_words(term)}"


def spaced(column: str) -> str:
    """ "age_group" as "age group"."""
    return column.replace("_", " ").strip()


def label_words(values: Mapping[str, object]) -> str:
    """The covariates' values, as a figure gives them."""
    return values_label({spaced(name): value for name, value in values.items()})


def level_words(term: str) -> str:
    """ "site[b]" as "site = b"."""
    return re.sub(r"\[([^][]*)\](?=$|:|,)", r" = \1", term)


def term_heading(name: str) -> str:
    words = term_words(name)
    return words[:1].upper() + words[1:]


def with_words(table: Table) -> Table:
    """A table whose first column names parameters, as a report prints it."""
    frame = table.frame.copy()
    names = (fill("{name}", name=term_heading(str(name))) for name in frame.iloc[:, 0])
    frame[frame.columns[0]] = cells(names).set_axis(frame.index)
    return replace(table, frame=frame)
