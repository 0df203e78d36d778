"""Sensitivity and specificity as papers print them, and the counts that they stand for."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pydta.arrays import Array
from pydta.data.cells import parse_numbers
from pydta.data.names import is_total
from pydta.data.table import Table

# A rate may be followed by its interval.
_PRINTED = re.compile(r"(\d*(?:[.,·](\d+))?(?:[eE]([+-]?\d\d?))?) ?(%?)(?: ?[(\[].*[)\]])?")
_FEWEST_DIGITS, _MOST_DIGITS = 2, 9
_SLACK = 1e-9


class Printed(NamedTuple):
    """Proportions, NaN where there is none, and the decimals that each has as a proportion.

    `either` marks a cell such as 1 among percentages, which could be one too.
    """

    rate: Array
    digits: Array
    either: Array


def printed_rates(table: Table, name: str) -> Printed:
    """A column is in percent if its name or a cell says so, or if a value is above 1."""
    found = [_PRINTED.fullmatch(text or "") for text in table.text(name)]
    texts = [re.sub("[,·]", ".", each[1]) if each else "" for each in found]
    values = parse_numbers(texts)[0]
    decimals = np.array([len(each[2] or "") - int(each[3] or 0) if each else 0 for each in found])
    # A total may add up the proportions above it.
    studies = [not is_total(label) for label in table.text("study")] if table.has("study") else True
    percent = np.array([bool(each and each[4]) for each in found]) | ((values > 1) & studies)
    if percent.any():
        percent |= ("%" in name) | (values == 0)
    either = percent.any() & ~percent & (values > 0)
    digits = decimals.clip(0, _MOST_DIGITS) + 2 * percent
    return Printed(values / np.where(percent, 100.0, 1.0), digits, either)


def counts_from_rates(
    table: Table, name: str, sizes: Array, nearest: bool, beside: Iterable[str] = ()
) -> Array:
    """The one whole number of each group that gives its printed rate, or else the `nearest`.

    `beside` are the other columns of rates, whose digits can show what this one has dropped.
    """
    rate, digits, either = printed_rates(table, name)
    unread = np.isnan(rate)
    if (beyond := (rate > 1) | _has_number(table, name, unread)).any():
        table.refuse(int(beyond.argmax()), name, "is not a rate from 0 to 1, or 0 to 100%")
    low, high = _fitting(rate / 100, digits + 2, sizes)
    if (doubtful := either & ((rate == 1) | (low <= high))).any():
        value = rate[doubtful.argmax()]
        problem = (
            f"stands among percentages, and so could be {value:g}% or {100 * value:g}%. Write it "
            "with a percent sign"
        )
        table.refuse(int(doubtful.argmax()), name, problem)
    low, high = _fitting(rate, digits, sizes)
    if table.assumes("dropped_zeros") and (low < high).any():
        others = [printed_rates(table, other) for other in beside]
        low, high = _with_dropped_zeros(Printed(rate, digits, either), others, sizes)
    doubtful = (low != high) & ~np.isnan(low)
    if doubtful.any() and not nearest:
        at = int(doubtful.argmax())
        fits = "no whole number" if low[at] > high[at] else f"each of {low[at]:g} to {high[at]:g}"
        problem = (
            f"is given by {fits} out of {sizes[at]:g}. Check it, give more digits or the counts, "
            "or take the nearest count with rounding='nearest' (--rounding nearest)"
        )
        table.refuse(at, name, problem)
    return np.where(doubtful, np.floor(rate * sizes + 0.5), low)


def _with_dropped_zeros(own: Printed, others: list[Printed], sizes: Array) -> tuple[Array, Array]:
    """A spreadsheet shows 0.850 as 0.85 and 1.000 as 1.

    Every rate is padded to the most digits that any has, as far as each row then still has a count
    that gives it. A row that has none shows that the column was not printed so finely.
    """
    every = [own, *others]
    shown = np.concatenate([each.digits[~np.isnan(each.rate)] for each in every])
    rates = np.concatenate([each.rate[~np.isnan(each.rate)] for each in every])
    low, high = _fitting(own.rate, own.digits, sizes)
    # Where nothing but 0 and 1 is printed, nothing shows any rounding.
    most = _MOST_DIGITS if np.isin(rates, (0, 1)).all() else max(shown.max(), _FEWEST_DIGITS)
    for digits in range(most, 0, -1):
        padded = _fitting(own.rate, own.digits.clip(min=digits), sizes)
        if not ((padded[0] > padded[1]) & (low <= high)).any():
            return padded
    return low, high


def contradicted(table: Table, name: str, right: Array, sizes: Array) -> Array:
    """Where the counts do not give the rate, whether it was rounded, cut short or corrected."""
    rate, digits, either = printed_rates(table, name)
    with np.errstate(invalid="ignore", divide="ignore"):
        exact, corrected = right / sizes, (right + 0.5) / (sizes + 1)

    def differs(rate: Array, digits: Array) -> Array:
        gap = np.minimum(np.abs(exact - rate), np.abs(corrected - rate))
        # Stata's numbers have seven digits, and a bare 0 or 1 is no rounded 0.6.
        return (rate <= 1) & (gap > np.clip(10.0**-digits, 1e-6, 0.1))

    return differs(rate, digits) & (~either | differs(rate / 100, digits + 2))


def _has_number(table: Table, name: str, among: Array) -> Array:
    found = np.zeros(len(table), dtype=bool)
    found[among] = ~np.isnan(table.take(among).numbers(name))
    return found


def _fitting(rate: Array, digits: Array, sizes: Array) -> tuple[Array, Array]:
    """The least and the greatest count whose share rounds to the rate."""
    half = np.maximum(10.0**-digits / 2, 1e-7)
    low = np.ceil((rate - half) * sizes - _SLACK).clip(min=0)
    return low, np.minimum(np.floor((rate + half) * sizes + _SLACK), sizes)
