"""What the caller believes about each reference standard."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import TypeAlias

import numpy as np
from scipy.special import betainc, betaincinv, btdtrib, ndtr

from pydta.arrays import Array
from pydta.data.names import listing
from pydta.errors import InputError
from pydta.measures.moments import MARGINS

Range: TypeAlias = float | tuple[float, float]
Believed: TypeAlias = Range | Mapping[str, Range]
MOST_DEPENDENCE = 0.95
_TAIL = 0.025
_NARROWEST = 0.001
_LEAST_MARGIN = 0.01
_NEAREST_ONE = 1e-15


@dataclass(frozen=True)
class Belief:
    """A fixed value, or a beta prior on (`floor`, 1) with 95% of its mass from `low` to `high`."""

    name: str
    low: float
    high: float
    floor: float

    @property
    def is_fixed(self) -> bool:
        return self.low == self.high

    @property
    def fixed_logit(self) -> float:
        return float(np.log(self.low / max(1 - self.low, _NEAREST_ONE)))

    @cached_property
    def shapes(self) -> tuple[float, float]:
        """A range that ends at 1 has all of the other 5% below it."""
        from scipy.optimize import brentq

        low, high = ((end - self.floor) / (1 - self.floor) for end in (self.low, self.high))
        if self.high == 1:
            return float(np.log(2 * _TAIL) / np.log(low)), 1.0

        def excess(log_a: float) -> float:
            a = np.exp(log_a)
            return float(betainc(a, btdtrib(a, _TAIL, low), high)) - (1 - _TAIL)

        a = float(np.exp(brentq(excess, -1, 17)))
        return a, float(btdtrib(a, _TAIL, low))

    def logit(self, normal: Array) -> Array:
        """At the same quantiles of the prior as these standard normal values."""
        wrong = (1 - self.floor) * betaincinv(*self.shapes[::-1], ndtr(-normal))
        wrong = wrong.clip(_NEAREST_ONE, 1 - _NEAREST_ONE)
        return np.log((1 - wrong) / wrong)


def beliefs_of(types: Sequence[str] | None, *given: object) -> list[Belief]:
    """Each type's sensitivity and specificity in turn, from the two options.

    A type's two floors add up to 1 and lie equally far below its ranges. The reference is then
    better than chance in every draw, so the two classes cannot exchange their labels.
    """
    each = [_by_type(f"reference_{m}", types, own) for m, own in zip(MARGINS, given, strict=True)]
    found = []
    suffixes = [f"[{kind}]" for kind in types] if types else [""]
    for suffix, *ranges in zip(suffixes, *each, strict=True):
        spare = sum(low for low, _ in ranges) - 1
        if spare < _LEAST_MARGIN:
            raise InputError(
                f"The lowest sensitivity and specificity believed of the reference{suffix} must "
                f"add up to {1 + _LEAST_MARGIN:g} or more, or it may be no better than chance; "
                f"they add up to {1 + spare:g}."
            )
        found += [
            Belief(f"reference_{margin}{suffix}", low, high, low - spare / 2)
            for margin, (low, high) in zip(MARGINS, ranges, strict=True)
        ]
    return found


def _by_type(option: str, types: Sequence[str] | None, given: object) -> list[tuple[float, float]]:
    if not isinstance(given, Mapping):
        return [_range(option, given)] * len(types or [None])
    if types is None:
        raise InputError(f"{option} names types of reference. Give their column as reference=.")
    named = {str(kind): value for kind, value in given.items()}
    if missing := [kind for kind in types if kind not in named]:
        raise InputError(f"{option} says nothing of {listing(missing)}. Give every type a belief.")
    return [_range(option, named[kind]) for kind in types]


def dependence_range(given: object) -> tuple[float, float]:
    low, high = _ends(given)
    if 0 <= low <= high <= MOST_DEPENDENCE:
        return low, high
    raise InputError(
        f"dependence must be from 0 to {MOST_DEPENDENCE}, as a number that is taken as known or a "
        f"range such as (0, 0.7); got {given!r}."
    )


def dependence_text(ends: tuple[float, float]) -> str:
    return "dependence " + " to ".join(f"{end:g}" for end in dict.fromkeys(ends))


def _ends(given: object) -> tuple[float, float]:
    """Of a range, or of a number. They are NaN for anything else."""
    ends = tuple(given) if isinstance(given, tuple | list) else (given, given)
    if len(ends) == 2 and all(isinstance(end, Real) and not isinstance(end, bool) for end in ends):
        return float(ends[0]), float(ends[1])
    return np.nan, np.nan


def _range(option: str, given: object) -> tuple[float, float]:
    low, high = _ends(given)
    if 0 < low <= high <= 1 and (low == high or high - low >= _NARROWEST - 1e-12):
        return low, high
    raise InputError(
        f"{option} must be a proportion such as 0.9, which is taken as known, or a range such as "
        f"(0.6, 0.9), at least {_NARROWEST:g} wide, which holds 95% of its prior; got {given!r}."
    )
