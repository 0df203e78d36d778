"""The one rule on double counting: are the rows that a model pools different participants?"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from pydta.arrays import Array
from pydta.data.cells import as_text, fold
from pydta.data.names import (
    abridged,
    is_test_column,
    is_threshold,
    is_total,
    key,
    label_rank,
    listing,
    matching,
)
from pydta.data.quadas import heading_parts, holds_judgements
from pydta.data.rules import ignore_option, switch, typed, where_option
from pydta.data.totals import Sum, may_be_chance, sums_among
from pydta.data.typed_thresholds import holds_thresholds, unit_columns, unit_key
from pydta.errors import InputError

MIXED = "Rows that differ in"
Columns = Mapping[str, pd.Series]


@dataclass(frozen=True, eq=False)
class Pooled:
    """The rows of one model: `counts` is (rows, cells), and `numbers` are the rows' in the file.

    `names` are the columns of `frame` that are neither labels nor counts.
    """

    source: str
    labels: Sequence[str]
    counts: Array
    frame: pd.DataFrame
    names: Sequence[str] = ()
    numbers: Sequence[int] = ()
    assume: Mapping[str, bool] = field(default_factory=dict)
    label_name: str = "study"

    @cached_property
    def columns(self) -> Columns:
        return {name: self.frame[name] for name in self.names}

    @cached_property
    def cells(self) -> dict[str, list[object]]:
        """The same columns as lists, which is far quicker to get."""
        if not self.names:
            return {}
        every = dict(zip(self.frame.columns, self.frame.to_numpy(object).T.tolist(), strict=True))
        return {name: every[name] for name in self.names}

    @cached_property
    def sizes(self) -> Array:
        """Each 2x2 table's diseased and healthy participants."""
        return self.counts[:, :2] + self.counts[:, 2:]

    def name(self, rows: Sequence[int]) -> str:
        places = [
            f"{self.labels[i]!r}" + (f" (row {self.numbers[i]})" if self.numbers else "")
            for i in rows
        ]
        return abridged(places, 4)


def total_notes(rows: Pooled) -> tuple[str, ...]:
    """Refuse a row that is the sum of others. Where that may be chance, say so."""
    if not rows.assume.get("totals", True):
        return ()
    notes = []
    for found in sums_among(rows.counts, rows.labels, rows.cells.values()):
        if not may_be_chance(found, rows.labels):
            raise InputError(_total_refusal(rows, found))
        notes.append(
            f"The counts of {rows.name(found.whole)} are the sums of those of "
            f"{rows.name(found.parts)}. All are kept; check that they are different participants."
        )
    return tuple(notes[:1])


def repeat_notes(rows: Pooled, explained: Collection[str], curve: str = "") -> tuple[str, ...]:
    """See `pooling_notes`."""
    folded, study, labels = list(map(fold, rows.labels)), "study", rows.labels
    repeated = len(set(folded)) < len(folded)
    alike = rows.assume.get("same_people", True) and bool(rows.names) and _sizes_repeat(rows.sizes)
    if not (repeated or alike or any(map(is_test_column, rows.names))):
        return ()
    columns = rows.columns
    adjusted = {name for given in explained for name in matching(given, list(columns))}
    tests = [name for name in columns if names_a_test(name, columns[name])]
    # A curve's thresholds are not pooled. The caller has said which column holds them.
    others = [name for name in tests if not is_threshold(name) and name != curve]
    mixed = {name: columns[name] for name in others} if curve else columns
    if not repeated:
        hidden = study_column(columns, rows.sizes) if alike else None
        if alike and (curve or hidden is None):
            _check_unnamed_repeats(rows, [t for t in tests if curve or t not in adjusted], hidden)
        if hidden is None:
            return mixture_notes(mixed, adjusted)
        study, labels = hidden, list(map(as_text, columns[hidden]))
        folded = list(map(fold, labels))
    if curve:
        tests = others
    elif not tests and not adjusted and alike:
        tests = [n for n in columns if _parts_the_same_people(columns[n], folded, rows.sizes)]
    varying = []
    for name in tests:
        # A test accounts for its own threshold; a threshold does not account for the test.
        by = [t for t in tests if t in adjusted and (is_threshold(name) or not is_threshold(t))]
        by = [] if curve else by
        if _varies(columns[name], folded, *(_levels(columns[other]) for other in by)):
            varying.append(name)
    if varying:
        raise InputError(_refusal(rows.source, columns, varying, study, curve))
    if rows.assume.get("totals", True) and not curve:
        _check_whole_beside_parts(
            rows, folded, [n for n in columns if n not in {*tests, *adjusted}]
        )
    if curve:
        return mixture_notes(mixed, adjusted)
    spelling = dict(zip(folded, labels, strict=True))
    again = listing((spelling[label] for label, n in Counter(folded).items() if n > 1), 5)
    what = "Study labels repeat" if study == "study" else f"Studies repeat in column {study!r}"
    note = f"{what} ({again}); each row counts as its own study."
    twice = _repeated(list(zip(folded, map(tuple, rows.counts.tolist()), strict=True)))
    if twice and not adjusted:
        note += f" Check that {rows.name(twice[0])}, whose counts are equal, are not one table."
    return note, *mixture_notes(columns, adjusted)


def mixture_notes(columns: Columns, adjusted: Collection[str] = ()) -> tuple[str, ...]:
    """That a column of tests, thresholds or units, which the model does not use, varies."""
    notes = []
    tests = [name for name in columns if names_a_test(name, columns[name])]
    used = [name for name in tests if name in adjusted]
    units = unit_columns(columns) if any(map(is_threshold, tests)) else []
    for name in dict.fromkeys([*tests, *units]):
        same = unit_key if name in units else fold
        values = {same(text): text for text in map(as_text, columns[name].dropna().unique())}
        if len(values) < 2 or name in adjusted:
            continue
        if not used or _varies(columns[name], *(_levels(columns[other]) for other in used)):
            notes.append(f"{MIXED} {name!r} are pooled: {listing(values.values(), 6)}.")
    return tuple(notes)


def names_a_test(name: str, values: pd.Series) -> bool:
    """Whether the heading and the cells both say which test, or which threshold, a row is about."""
    if not is_test_column(name):
        return False
    if is_threshold(name):
        return holds_thresholds(values)
    if heading_parts(name)[1] and holds_judgements(values.dropna().unique()):
        return False
    if values.dtype.kind not in "iuf":
        return True
    # pandas calls its row numbers "index", and a "sample" of 120 is a size.
    return key(name) != "index" and not (key(name) == "sample" and values.min() >= 10)


def study_column(columns: Columns, sizes: Array) -> str | None:
    """A column whose repeated values go with repeated group sizes, where the labels are serial."""
    if not _sizes_repeat(sizes):
        return None
    for name, values in columns.items():
        naming = values.dtype.kind == "O" or label_rank(name) is not None
        if naming and not is_test_column(name) and _same_people(_levels(values), sizes):
            return name
    return None


def _levels(values: pd.Series) -> list[str]:
    return [fold(as_text(cell)) for cell in values.tolist()]


def _varies(values: pd.Series, *groupings: Sequence[str]) -> bool:
    groups = list(zip(*groupings, strict=True))
    return len(set(zip(groups, _levels(values), strict=True))) > len(set(groups))


def _repeated(labels: Sequence[object]) -> list[list[int]]:
    rows: dict[object, list[int]] = {}
    for row, label in enumerate(labels):
        rows.setdefault(label, []).append(row)
    return [each for label, each in rows.items() if label and len(each) > 1]


def _same_people(labels: Sequence[str], sizes: Array) -> list[list[int]]:
    """The rows of each repeated label, if in most such labels they have the same group sizes."""
    repeated = _repeated(labels)
    same = [each for each in repeated if (sizes[each] == sizes[each[0]]).all()]
    # Where every study has the same sizes, as in a simulation, they show nothing.
    distinct = {tuple(sizes[each[0]]) for each in same}
    return same if len(distinct) >= 2 and len(same) >= len(repeated) / 2 else []


def _sizes_repeat(sizes: Array) -> bool:
    return len(set(map(tuple, sizes.tolist()))) <= len(sizes) - 2


def _parts_the_same_people(values: pd.Series, labels: Sequence[str], sizes: Array) -> bool:
    """Whether a column of any name takes the same few values among one study's participants."""
    levels, studies = _levels(values), _same_people(labels, sizes)
    pairs = Counter(frozenset(levels[row] for row in rows) for rows in studies)
    return any(len(kinds) > 1 and n >= max(2, len(studies) / 2) for kinds, n in pairs.items())


def _check_unnamed_repeats(rows: Pooled, tests: Sequence[str], hidden: str | None) -> None:
    """Refuse rows with names of their own, most of which are one group at several thresholds."""
    sets = _repeated(list(map(tuple, rows.sizes.tolist())))
    for name in tests:
        levels = _levels(rows.columns[name])
        apart = [each for each in sets if len({levels[row] for row in each}) == len(each)]
        if len(apart) >= 2 and 2 * sum(map(len, apart)) >= len(levels):
            column = hidden or "its name"
            raise InputError(
                f"{rows.source}: {rows.name(apart[0])} have the same group sizes and differ in "
                f"{name!r}, as do the rows of {len(apart) - 1} more sets, so they seem to be the "
                "same participants. Give each study one name, or name the column of studies with "
                f"columns={{'study': {column!r}}} (--column {typed(f'study={column}')}). If they "
                f"are different people, give {switch('same_people')}."
            )


def _check_whole_beside_parts(rows: Pooled, studies: Sequence[str], names: Sequence[str]) -> None:
    """A study's row for "All" overlaps its other rows, even if those do not add up to it."""
    for own in _repeated(studies):
        for name in names:
            cells = [rows.cells[name][row] for row in own]
            wholes = [isinstance(cell, str) and is_total(cell) for cell in cells]
            if any(wholes) and not all(wholes):
                whole, part = own[wholes.index(True)], own[wholes.index(False)]
                raise InputError(
                    f"{rows.source}: {rows.name([whole])} is for {cells[wholes.index(True)]!r} in "
                    f"column {name!r}, and so may hold the participants of {rows.name([part])}. "
                    f"{_remedy(rows, Sum([whole], [part]), name)}"
                )


def _total_refusal(rows: Pooled, found: Sum) -> str:
    def tells_apart(name: str) -> bool:
        whole, parts = ({rows.cells[name][i] for i in each} for each in found)
        value = next(iter(whole))
        return len(whole) == 1 and isinstance(value, str) and value not in parts

    apart = sorted(
        filter(tells_apart, rows.names),
        key=lambda name: not is_total(str(rows.cells[name][found.whole[0]])),
    )
    one_study = rows.labels[found.whole[0]] in {rows.labels[i] for i in found.parts}
    name = apart[0] if apart and (one_study or len(found.whole) > 1) else None
    return (
        f"{rows.source}: the counts of {rows.name(found.whole)} are the sums of those of "
        f"{rows.name(found.parts)}, so the same participants would count twice. "
        f"{_remedy(rows, found, name)}"
    )


def _remedy(rows: Pooled, found: Sum, name: str | None) -> str:
    label = rows.labels[found.whole[0]]
    if name is not None:
        value = rows.cells[name][found.whole[0]]
        choice = (
            f"Keep those rows with {where_option(name, '=', value)}, or leave them out with "
            f"{where_option(name, '!=', value)}; in a review, add {name!r} to by"
        )
    elif label in {rows.labels[i] for i in found.parts}:
        choice = "Delete that row, or its parts"
    else:
        choice = f"Leave it out with {where_option(rows.label_name, '!=', label)}"
    return f"{choice}. If they are different people, give {switch('totals')}."


def _refusal(source: str, columns: Columns, varying: list[str], study: str, curve: str) -> str:
    # The test is chosen before its threshold, and by its name before its number.
    name, *others = sorted(
        varying, key=lambda name: (is_threshold(name), columns[name].dtype.kind != "O")
    )
    values = columns[name].dropna().drop_duplicates().tolist()
    formula = f'"~ {name}"' if name.isidentifier() else f"'~ `{name}`'"
    also = f" (as does {listing(others)})" if others else ""
    model = (
        f"In the bivariate, Reitsma and HSROC models you can adjust with mods={formula} (--mods "
        f'{formula}), adding paired="{study}" (--paired {typed(study)}) where the same studies '
        "report both. To pool anyway, give pool=True (--pool)."
    )
    if curve:
        model = f"If the column names no test, give {ignore_option(name)}."
    elif is_threshold(name):
        model = (
            "For thresholds of the same participants, use pydta.thresholds. To pool anyway, give "
            "pool=True (--pool)."
        )
    return (
        f"{source}: studies repeat because column {name!r} varies within them{also}, "
        f"so one summary would mix different tests or thresholds: {listing(values, 12)}. "
        f"Choose one with {where_option(name, '=', values[0])}. {model}"
    )
