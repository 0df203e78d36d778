"""A number with its standard error and interval."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from html import escape
from typing import Protocol, cast

import pandas as pd
from scipy.special import ndtri, stdtrit

from pydta.measures.digits import together

NOT_DETERMINED = "not determined by these data"
PARTS = ("estimate", "lower", "upper")
_Digits = Callable[[list[float]], list[str]]


class _Printer(Protocol):
    def text(self, text: str) -> None: ...


@dataclass(frozen=True)
class Estimate:
    """A point estimate with limits. `se` is on the same scale as `estimate`.

    A quantity that the data do not define is NaN throughout.
    """

    estimate: float
    se: float
    lower: float
    upper: float
    undetermined = cast(tuple[str, ...], ())

    @property
    def defined(self) -> bool:
        return not math.isnan(self.estimate)

    def __float__(self) -> float:
        return float(self.estimate)

    def __format__(self, spec: str) -> str:
        return self._text((lambda parts: [format(x, spec) for x in parts]) if spec else together)

    def to_decimals(self, decimals: int) -> str:
        """As it prints, but with so many decimals."""
        return self._text(lambda parts: together(parts, decimals))

    def _text(self, digits: _Digits) -> str:
        if not self.defined:
            return "undefined"
        point, lower, upper = digits([getattr(self, part) for part in PARTS])
        if math.isnan(self.lower) and math.isnan(self.upper):
            return point
        return f"{point} ({lower} to {upper})"

    def __str__(self) -> str:
        return format(self)

    def _repr_pretty_(self, printer: _Printer, cycle: bool) -> None:
        printer.text(str(self))

    def to_dict(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in ("estimate", "se", "lower", "upper")}

    def without(self, parts: Iterable[str]) -> "Estimate":
        """The same numbers, with those of `PARTS` marked that the data do not determine."""
        marked = {*parts, *self.undetermined}
        if not marked:
            return self
        ordered = tuple(part for part in PARTS if part in marked)
        return OpenEstimate(self.estimate, self.se, self.lower, self.upper, ordered)

    def without_limits(self) -> "Estimate":
        """For a quantity that the data give no way to bound."""
        return Estimate(self.estimate, self.se, math.nan, math.nan).without(("lower", "upper"))


@dataclass(frozen=True)
class OpenEstimate(Estimate):
    """`undetermined` names the parts that the data do not determine, which are not printed.

    A limit that runs off keeps the end of its range as its value.
    """

    undetermined: tuple[str, ...] = ()

    def _text(self, digits: _Digits) -> str:
        shown = [math.nan if part in self.undetermined else getattr(self, part) for part in PARTS]
        return partly_determined(digits(shown), self.undetermined)


class ShownAsTable:
    """A set of estimates, which a notebook shows as a small table.

    >>> shown = ShownAsTable()
    >>> shown.post_test = Estimate(0.7161, 0.04, 0.628, 0.7952)
    >>> shown._repr_html_()
    '<table><tr><th>post_test</th><td>0.716 (0.628 to 0.795)</td></tr></table>'
    """

    def _shown(self) -> Mapping[str, object]:
        return {k: v for k, v in vars(self).items() if isinstance(v, Estimate | float)}

    def _repr_html_(self) -> str:
        texts = {k: number(v) if isinstance(v, float) else str(v) for k, v in self._shown().items()}
        rows = (f"<tr><th>{escape(k)}</th><td>{escape(v)}</td></tr>" for k, v in texts.items())
        return f"<table>{''.join(rows)}</table>"


def partly_determined(texts: Iterable[str], undetermined: Collection[str]) -> str:
    """An estimate and its limits in words, from the digits of each."""
    point, lower, upper = (
        "" if part in undetermined else text for part, text in zip(PARTS, texts, strict=True)
    )
    if not point:
        bound = f" (at least {lower})" if lower else f" (at most {upper})" if upper else ""
        return NOT_DETERMINED + bound
    if not (lower or upper):
        return f"{point} (limits not determined)"
    return f"{point} ({lower or 'not determined'} to {upper or 'not determined'})"


UNDEFINED = Estimate(math.nan, math.nan, math.nan, math.nan)
UNDETERMINED = UNDEFINED.without(PARTS)


def number(value: float) -> str:
    """Three decimals below 10, one below 1,000 and none above; more if they would say nothing."""
    return together([value])[0]


def critical_value(level: float, df: float | None = None) -> float:
    """The two-sided normal quantile, or Student's when `df` is given."""
    tail = (1 + level) / 2
    return float(ndtri(tail) if df is None else stdtrit(df, tail))


def wald(estimate: float, se: float, level: float, df: float | None = None) -> Estimate:
    """A symmetric interval, for a quantity that may take any real value."""
    half = critical_value(level, df) * se
    return Estimate(float(estimate), float(se), float(estimate - half), float(estimate + half))


def estimates_frame(estimates: Mapping[str, Estimate]) -> pd.DataFrame:
    """The columns of every `tidy()`: term, estimate, se, lower, upper.

    If the data do not determine some of them, the column `undetermined` says which.
    """
    rows = [{"term": term, **value.to_dict()} for term, value in estimates.items()]
    frame = pd.DataFrame(rows, columns=["term", "estimate", "se", "lower", "upper"])
    marks = [", ".join(value.undetermined) or None for value in estimates.values()]
    return frame.assign(undetermined=marks) if any(marks) else frame


def estimates_in(frame: pd.DataFrame, centre: str = "estimate") -> list[Estimate]:
    """The inverse of `estimates_frame`."""
    numbers = frame.reindex(columns=[centre, "se", "lower", "upper"]).to_numpy(float).tolist()
    marks = frame["undetermined"] if "undetermined" in frame else [None] * len(frame)
    return [
        Estimate(*row).without(mark.split(", ") if isinstance(mark, str) else ())
        for row, mark in zip(numbers, marks, strict=True)
    ]


def estimate_columns(estimates: Mapping[str, Estimate]) -> dict[str, float]:
    """One row of a wide table: `name`, `name_lower` and `name_upper` for each."""
    return {
        name + suffix: number
        for name, value in estimates.items()
        for suffix, number in (
            ("", value.estimate),
            ("_lower", value.lower),
            ("_upper", value.upper),
        )
    }
