"""Which columns of a table hold the counts."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import filterfalse

from pydta.data import names
from pydta.data.names import CELLS, GROUPS, RATES, listing
from pydta.data.reading import checked_columns
from pydta.data.rules import switch
from pydta.data.table import Table
from pydta.errors import InputError, NoCountsError

TOTAL = "total"
HOW_TO_MAP = "columns={'TP': 'its name', ...} or --column TP=NAME"
_LEGEND = re.compile(r"\b[TF][PN] ?= ?(true|false)", re.IGNORECASE)


def checked_mapping(columns: Mapping[str, str | None] | None) -> dict[str, str]:
    """The caller's choice of columns, by role. "" says that no column has that role."""
    mapping = {}
    for given, name in checked_columns(columns).items():
        role = "study" if names.key(given) == "study" else role_of(given)
        if role is None:
            roles = listing([*CELLS, *GROUPS, TOTAL, *RATES, "study"])
            raise InputError(
                f"Cannot map {given!r}. Put one of {roles} first and the file's name for it "
                f"second: {HOW_TO_MAP}."
            )
        mapping[role] = str(name)
    return mapping


def role_of(name: str) -> str | None:
    """The count, total or rate that a heading names. A second "TP" is headed "TP (2)"."""
    name = re.sub(r" \(\d+\)$", "", name)
    size = TOTAL if names.is_sample_size(name) else None
    return names.count_role(name) or names.rate_role(name) or size


def is_header(cells: Sequence[str], mapping: Mapping[str, str]) -> bool:
    """Whether a row names three of the four counts: enough to say which one is missing."""
    roles = {role for role, name in mapping.items() if name and names.matching(name, cells)}
    # A legend such as "TP = true positives" is not a column name.
    for cell in filterfalse(_LEGEND.search, cells):
        roles.add(role_of(cell) or (names.tagged_role(cell) or [""])[0])
        roles.add(names.share_role(cell) or "")
    counts = roles - {"", "study", *RATES}
    return len(counts) >= 3 or (len(counts) == 2 and roles >= RATES.keys())


def count_columns(table: Table, mapping: Mapping[str, str]) -> dict[str, str]:
    """The four columns that define the counts.

    Each group has two cells, or its total with a cell or a rate. The total of both groups can stand
    for that of one.
    """
    given = {role: table.find(name) for role, name in mapping.items() if name and role != "study"}
    if len(set(given.values())) < len(given):
        raise InputError(f"{table.source}: each count needs a column of its own; got {mapping}.")
    free = [name for name in table.columns if name not in given.values()]

    def find(role: str) -> str | None:
        return given.get(role) if role in mapping else _by_heading(table, free, role)

    groups = {total: _group(rate, total, given, find) for rate, (_, total) in RATES.items()}
    chosen = {role: name for group in groups.values() for role, name in group.items()}
    short = [total for total, group in groups.items() if len(group) < 2]
    if len(chosen) == 3 and short[0] not in chosen and (size := find(TOTAL)):
        chosen[TOTAL] = size
    for role, name in chosen.items():
        if role not in RATES and names.is_share(name) and table.assumes("percentages"):
            raise InputError(_shares_refusal(table, [name]))
    if len(chosen) == 4:
        return chosen
    if shares := list(filter(names.share_role, table.columns)):
        raise InputError(_shares_refusal(table, shares))
    absent = [cell for total in short for cell in GROUPS[total] if cell not in chosen]
    raise NoCountsError(
        f"{table.source} has no column for {', '.join(absent)}. "
        f"Its columns are {listing(table.columns) or 'none'}. Name them TP, FP, FN and TN, "
        f"or say which they are with {HOW_TO_MAP}. Sensitivity and specificity will do, "
        "beside two of the columns diseased, healthy and total."
    )


def spare_columns(
    table: Table, mapping: Mapping[str, str], chosen: Mapping[str, str]
) -> dict[str, str]:
    """The role of each total and rate that the counts do not need, and that can check them."""
    others = [name for name in table.columns if name not in chosen.values()]
    # Beside counts that the caller chose, a usual name may belong to other counts.
    several = any((role_of(n) or (names.tagged_role(n) or [""])[0]) in CELLS for n in others)
    found = {n: role for n in others if (role := role_of(n)) and role not in mapping}
    found = {} if several else found
    found |= {table.find(name): role for role, name in mapping.items() if name}
    return {
        n: role for n, role in found.items() if n in others and role in (*GROUPS, *RATES, TOTAL)
    }


def _group(
    rate: str, total: str, given: Mapping[str, str], find: Callable[[str], str | None]
) -> dict[str, str]:
    """Up to two columns of one group. Those that the caller named come first."""
    cells = GROUPS[total]
    group = {role: given[role] for role in (*cells, total) if role in given}
    for role in (*cells, total, rate):
        needed = len(group) < 2 and (role != rate or group.keys().isdisjoint(cells))
        if needed and role not in group and (name := find(role)):
            group[role] = name
    return dict(list(group.items())[:2])


def _by_heading(table: Table, free: Sequence[str], role: str) -> str | None:
    found = [name for name in free if role_of(name) == role]
    if not found and not table.assumes("percentages"):
        found = [name for name in free if names.share_role(name) == role]
    found = list(filterfalse(names.is_near, found)) or found
    if len(found) > 1:
        raise InputError(
            f"{table.source}: {role} could be any of the columns {listing(found)}. Choose with "
            f"columns={{{role!r}: {found[0]!r}}} (--column {role}=NAME)."
        )
    return found[0] if found else None


def _shares_refusal(table: Table, shares: Sequence[str]) -> str:
    return (
        f"{table.source}: by its heading, {listing(shares)} holds percentages, not counts. Give "
        "the counts, or sensitivity and specificity beside the numbers with and without the "
        f"condition. If these are counts, give {switch('percentages')}."
    )
