"""A DataFrame that needs no parsing and no notes, read at a fraction of the cost."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from pydta.data import layout, names
from pydta.data.account import UNUSED, Account, Role
from pydta.data.cells import as_text
from pydta.data.model_frame import author_and_year, is_clean
from pydta.data.names import CELLS
from pydta.data.quadas import heading_parts, holds_judgements, is_about_quality
from pydta.data.study_rows import MAX_STUDIES, StudyRows
from pydta.data.table import IN_MEMORY, MAX_COUNT, unique_names

_NO_COVARIATES = pd.DataFrame()
_COPY_ON_WRITE = not pd.__version__.startswith("2.")


class _Layout(NamedTuple):
    """Positions of the counts, the labels and any year that completes them; and the covariates."""

    counts: list[int]
    label: int | None
    year: int | None
    covariates: tuple[str, ...]
    roles: Mapping[str, Role]


def from_clean_frame(frame: pd.DataFrame) -> StudyRows | None:
    """What `study_rows` gives, or None if the frame needs it."""
    index = frame.index
    if not 0 < len(index) <= MAX_STUDIES or index.dtype.kind != "i" or index.name is not None:
        return None
    header = tuple(frame.columns.tolist())
    if (plan := _clean_layout(header)) is None:
        return None
    positions, label, year, others, roles = plan
    cells = frame.to_numpy()
    flat = cells[:, positions].ravel().tolist()
    if set(map(type, flat)) != {int} or min(flat) < 0 or max(flat) > MAX_COUNT:
        return None
    counts = np.array(flat).reshape(-1, 4)
    if label is None:
        labels = _numbered(len(index))
    else:
        labels = tuple(map(as_text, cells[:, label].tolist()))
    if year is not None:
        years = cells[:, year].tolist()
        if set(map(type, years)) != {int} or set(map(type, cells[:, label].tolist())) != {str}:
            return None
        labels = tuple(map(author_and_year, labels, map(str, years)))
    people = counts.sum(axis=1)
    if not people.all() or _doubtful(labels):
        return None
    for name in others:
        column = cells[:, header.index(name)].tolist()
        if _need_parsing(frozenset(cell for cell in column if isinstance(cell, str))):
            return None
    kept = frame.copy(deep=not _COPY_ON_WRITE) if others else _NO_COVARIATES
    name = "study" if label is None or year is None else header[label]
    rows = np.arange(1, len(index) + 1)
    account = Account.opening(IN_MEMORY, roles, rows, people, labels)
    return StudyRows(
        labels, counts, (), IN_MEMORY, kept, others, name, tuple(rows.tolist()), account
    )


# The frames of a simulation or a bootstrap share their headings and labels.
@lru_cache(maxsize=64)
def _numbered(count: int) -> tuple[str, ...]:
    return tuple(f"Study {row}" for row in range(1, count + 1))


@lru_cache(maxsize=64)
def _doubtful(labels: tuple[str, ...]) -> bool:
    return any(not text or text[0] == "#" or names.is_total(text) for text in labels)


@lru_cache(maxsize=64)
def _need_parsing(texts: frozenset[str]) -> bool:
    return not is_clean(texts) or holds_judgements(texts) or any("/" in text for text in texts)


@lru_cache(maxsize=64)
def _clean_layout(header: tuple[str, ...]) -> _Layout | None:
    """Where things stand, if the names leave no doubt."""
    if list(header) != unique_names(header) or any(map(_needs_its_values, header)):
        return None
    found = [layout.role_of(name) for name in header]
    if sorted(filter(None, found)) != sorted(CELLS):
        return None
    positions = [found.index(cell) for cell in CELLS]
    others = [name for i, name in enumerate(header) if i not in positions]
    roles = {
        name: Role(role, "by its heading") if role else UNUSED
        for name, role in zip(header, found, strict=True)
    }
    roles |= dict.fromkeys(
        filter(names.is_test_column, others), Role("test", "by its heading and its cells")
    )
    if not others:
        return _Layout(positions, None, None, (), roles)
    labels = [name for name in others if names.label_rank(name) is not None]
    surest = [name for name in labels if names.label_rank(name) == 0]
    if [name.casefold() for name in surest] == ["study"]:
        others.remove(surest[0])
        roles[surest[0]] = Role("study", "by its heading")
        return _Layout(positions, header.index(surest[0]), None, tuple(others), roles)
    year = next(filter(names.is_year, others), None)
    if len(labels) == 1 and names.is_author(labels[0]) and year:
        roles[labels[0]] = Role("study", "by its heading")
        roles[year] = Role("year", "joined to the author, to name the study")
        return _Layout(positions, header.index(labels[0]), header.index(year), tuple(others), roles)
    return None


def _needs_its_values(name: str) -> bool:
    """Whether the heading's role, if any, depends on what the column holds."""
    tests = names.tagged_role, names.is_threshold, names.is_non_evaluable, is_about_quality
    return (
        any(test(name) for test in tests)
        or "unit" in names.key(name)
        or names.key(name) in ("sample", "index")
        or (names.is_test_column(name) and heading_parts(name)[1] is not None)
    )
