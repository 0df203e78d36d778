"""The four counts of each row, from cells, group totals or rates, checked against the others."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations, permutations

import numpy as np

from pydta.arrays import Array
from pydta.data import names
from pydta.data.account import NOT_USED, Role
from pydta.data.layout import TOTAL
from pydta.data.names import CELLS, GROUPS, RATES, abridged
from pydta.data.rates import contradicted, counts_from_rates, printed_rates
from pydta.data.rules import switch
from pydta.data.table import Table
from pydta.errors import InputError

NON_EVALUABLE = {
    "diseased": "non-evaluable, diseased",
    "healthy": "non-evaluable, healthy",
    TOTAL: "non-evaluable",
}
_ROUND = (
    ". If it was worked back from a rate, round it with rounding='nearest' (--rounding nearest)"
)
_HEALTHY = r"\b(healthy|controls?|no[nt]? ?(diseased?|cases?)|without|absent|neg(ative)?s?|d 0)\b"
_DISEASED = r"\b(diseased?|cases?|with|present|pos(itive)?s?|d 1)\b"


def group_sizes(table: Table, found: Mapping[str, str]) -> Array:
    """The diseased and the healthy, (rows, 2), as far as the cells are numbers. None is refused."""
    values = {role: table.any_numbers(name) for role, name in found.items() if role not in RATES}
    sizes = []
    for total, cells in GROUPS.items():
        given = [values[cell] for cell in cells if cell in values]
        known = np.array([*given, np.full(len(table), np.nan)])
        summed = np.where(np.isnan(known).all(axis=0), np.nan, np.nansum(known, axis=0))
        sizes.append(values.get(total, summed))
    if TOTAL in values:
        short = int(_is_whole("diseased", values))
        sizes[short] = values[TOTAL] - sizes[1 - short]
    return np.column_stack(sizes)


def non_evaluable_columns(table: Table) -> tuple[dict[str, list[str]], dict[str, Role]]:
    """The columns that count results which could not be read, by group; and every such role."""
    found: dict[str, list[str]] = {}
    roles = {}
    for name in filter(names.is_non_evaluable, table.columns):
        values = table.any_numbers(name)
        values = values[~np.isnan(values)]
        if names.is_share(name) or not len(values) or (values < 0).any() or (values % 1).any():
            roles[name] = Role(NOT_USED, "it does not hold counts of non-evaluable results", True)
            continue
        text = names.phrase(name.replace("D+", "diseased").replace("D-", "healthy"))
        patterns = {"healthy": _HEALTHY, "diseased": _DISEASED}
        group = next((g for g, form in patterns.items() if re.search(form, text)), TOTAL)
        found.setdefault(group, []).append(name)
    if found.keys() >= GROUPS.keys():
        for name in found.pop(TOTAL, ()):
            roles[name] = Role(NOT_USED, "the columns for the two groups are used in its place")
    for group, columns in found.items():
        roles |= dict.fromkeys(columns, Role(NON_EVALUABLE[group], "by its heading"))
    return found, roles


def non_evaluable_counts(table: Table, columns: Mapping[str, list[str]]) -> dict[str, Array]:
    """Of each group that has columns, and in all."""
    counts = {
        group: np.nansum([table.any_numbers(name) for name in own], axis=0)
        for group, own in columns.items()
    }
    return counts | {TOTAL: np.sum(list(counts.values()), axis=0)} if counts else {}


def counts_of(
    table: Table, found: Mapping[str, str], nearest: bool, aside: Mapping[str, Array]
) -> tuple[Array, list[str]]:
    """TP, FP, FN and TN from the columns of these roles, and notes on what was worked out.

    `aside` are the non-evaluable participants, whom a total may include.
    """
    notes: list[str] = []
    cells = [name for role, name in found.items() if role in CELLS]
    if nearest and table.assumes("percentages") and cells:
        given = np.nan_to_num([table.numbers(name) for name in cells])
        if (given <= 1).all() and (given % 1).any():
            table.refuse(0, cells[0], "is a proportion, as all the others are. Give the counts")
    values = {r: _whole(table, name, nearest, notes) for r, name in found.items() if r not in RATES}
    for total in values.keys() - set(CELLS):
        values[total] = values[total] - _included(table, found[total], total, aside)
    _check_cases(table, found, values)
    if TOTAL in values:
        known, other = GROUPS if _is_whole("diseased", values) else reversed(GROUPS)
        size = values[known] if known in values else sum(values[cell] for cell in GROUPS[known])
        values[other], found = values[TOTAL] - size, {**found, other: found[TOTAL]}
        if (excess := values[other] < 0).any():
            table.refuse(int(excess.argmax()), found[TOTAL], f"is less than the number {known}")
        notes.append(f"Worked out the number {other} as {found[TOTAL]!r} less the number {known}.")
    for rate, (cell, total) in RATES.items():
        if rate in found:
            beside = [found[other] for other in RATES if other in found and other != rate]
            values[cell] = counts_from_rates(table, found[rate], values[total], nearest, beside)
            how = "nearest whole number" if nearest else "one whole number that gives the rate"
            notes.append(f"Worked out {cell} from {found[rate]!r} and {found[total]!r}: the {how}.")
    for total, pair in GROUPS.items():
        if not values.keys() >= set(pair):
            known, other = pair if pair[0] in values else pair[::-1]
            values[other] = values[total] - values[known]
            if (excess := values[other] < 0).any():
                problem = f"is more than its group's total in column {found[total]!r}"
                table.refuse(int(excess.argmax()), found[known], problem)
    return np.column_stack([values[cell] for cell in CELLS]), notes


def check_against(
    table: Table, counts: Array, spare: Mapping[str, str], slack: int, aside: Mapping[str, Array]
) -> tuple[dict[str, Role], list[str]]:
    """Refuse counts that a total or a printed rate contradicts; give the roles, and any notes.

    `spare` gives the role of those columns, and `slack` the error that rounding may have caused.
    A heading with several meanings, such as "SE", has its role only if its values bear that out.
    """
    roles, notes = {}, []
    for name, role in spare.items():
        wrong = _contradicted(table, name, role, counts, slack, aside)
        stated = ~np.isnan(
            printed_rates(table, name).rate if role in RATES else table.any_numbers(name)
        )
        roles[name] = Role(f"check of {role}", "by its heading")
        if role == TOTAL:
            notes += _sample_size_notes(table, name, counts, wrong)
        elif role in RATES and not stated.any():
            roles[name] = Role(NOT_USED, "it holds no rates")
        elif names.is_near(name) and _is_unrelated(table, name, role, counts, wrong, stated):
            if not _contradicted(table, name, TOTAL, counts, slack, aside).any():
                roles[name] = Role(f"check of {TOTAL}", "its values are the sums of the counts")
            else:
                roles[name] = Role(
                    NOT_USED, f"its values are not the counts' {role}", role in GROUPS
                )
        elif wrong.any():
            _refuse_contradiction(table, name, role, counts, wrong)
    return roles, notes


def _is_whole(total: str, values: Mapping[str, Array]) -> bool:
    return total in values or values.keys() >= set(GROUPS[total])


def _whole(table: Table, name: str, nearest: bool, notes: list[str]) -> Array:
    if nearest:
        given = table.numbers(name)
        rounded = np.where(given < 0, given, np.floor(given + 0.5))
        if len(changed := np.flatnonzero(np.abs(given - rounded) > 1e-9)):
            each = [f"{given[i]:g} to {rounded[i]:g} (row {table.rows[i]})" for i in changed]
            notes.append(f"In column {name!r}, rounded {abridged(each, 1000)}.")
            table = replace(table, frame=table.frame.assign(**{name: rounded}))
    return table.counts(name, _ROUND)


def _included(table: Table, name: str, total: str, aside: Mapping[str, Array]) -> Array | int:
    """The non-evaluable participants in a total from which counts are worked out."""
    rule = "non_evaluable_in_totals"
    if not np.any(aside.get(TOTAL, 0)) or table.assume.get(rule) is False:
        return 0
    if rule not in table.assume:
        raise InputError(
            f"{table.source}: counts are worked out from column {name!r}, which may include the "
            f"non-evaluable results. If it does, give {switch(rule, True)}; if not, {switch(rule)}."
        )
    if total not in aside:
        raise InputError(f"{table.source} does not say how many {total} were non-evaluable.")
    return aside[total]


def _check_cases(table: Table, found: Mapping[str, str], values: Mapping[str, Array]) -> None:
    """With no "controls" beside it, "cases" may mean everyone in the study."""
    name = found.get("diseased", "")
    if names.is_near(name) and values.keys() >= {"FP", "TN"} and name not in table.named:
        cells = sum(values[cell] for cell in CELLS if cell in values)
        if not (values["diseased"] < cells).any():
            raise InputError(
                f"{table.source}: column {name!r} could be those with the condition, or everyone. "
                f"Say which with columns={{'diseased': {name!r}}} or columns={{'total': {name!r}}} "
                "(--column diseased=NAME or total=NAME)."
            )


def _contradicted(
    table: Table, name: str, role: str, counts: Array, slack: int, aside: Mapping[str, Array]
) -> Array:
    right, total = RATES.get(role, ("", role))
    sizes = counts[:, [CELLS.index(cell) for cell in GROUPS.get(total, CELLS)]].sum(axis=1)
    if role in RATES:
        cell = counts[:, CELLS.index(right)]
        wrong = [contradicted(table, name, cell + step, sizes) for step in {-slack, 0, slack}]
        return np.all(wrong, axis=0)
    gap = table.any_numbers(name) - sizes
    return (np.abs(gap) > slack) & (np.abs(gap - aside.get(total, 0)) > slack)


def _is_unrelated(
    table: Table, name: str, role: str, counts: Array, wrong: Array, stated: Array
) -> bool:
    """Whether most values disagree, and no swap of the columns of counts would explain that."""
    if name in table.named or 2 * wrong.sum() <= stated.sum():
        return False
    pairs = permutations(counts.T, 2) if role in RATES else combinations(counts.T, 2)
    for first, second in pairs:
        if role in RATES:
            still = contradicted(table, name, first, first + second)
            still |= printed_rates(table, name).rate > 1
        else:
            still = table.any_numbers(name) != first + second
        if not (still & stated).any():
            return False
    return True


def _refuse_contradiction(table: Table, name: str, role: str, counts: Array, wrong: Array) -> None:
    at = int(wrong.argmax())
    cells, (right, total) = dict(zip(CELLS, counts[at], strict=True)), RATES.get(role, ("", role))
    first, second = GROUPS[total]
    said = f"{first} + {second} = {cells[first] + cells[second]:g}"
    if role in RATES:
        said = f"{right} / ({first} + {second}) = {cells[right]:g}/{cells[first] + cells[second]:g}"
    problem = (
        f"contradicts the counts, where {said} ({wrong.sum():,} of {len(table):,} rows "
        "disagree). Check that no columns are swapped. If this column means something "
        f"else, give columns={{{role!r}: None}} (--column {role}=)"
    )
    table.refuse(at, name, problem)


def _sample_size_notes(table: Table, name: str, counts: Array, differs: Array) -> list[str]:
    """A study may enrol more than it analyses, so another total is said and not refused."""
    if not differs.any():
        return []
    if _look_like_percentages(counts) and table.assumes("percentages"):
        raise InputError(
            f"{table.source}: the counts add up to 100 in every row or group, but column "
            f"{name!r} gives other totals, so they seem to be percentages. Give the "
            f"counts. If these are counts, give {switch('percentages')}."
        )
    rows = abridged(table.rows[differs], 10)
    return [
        f"Column {name!r} is not the sum of the counts in row{'s' * int(differs.sum() > 1)} {rows}."
    ]


def _look_like_percentages(counts: Array) -> bool:
    """Whether every row, or each group of every row, adds up to 100 but for rounding."""
    groups = counts[:, :2] + counts[:, 2:]
    whole = (np.abs(groups.sum(axis=1) - 100) <= 2).all()
    return bool(len(counts) > 1 and (whole or (np.abs(groups - 100) <= 1).all()))
