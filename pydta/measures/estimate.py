"""A number with its standard error and interval."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass

import pandas as pd
from scipy.special import ndtri, stdtrit


@dataclass(frozen=True)
class Estimate:
    """A point estimate with limits. `se` is on the same scale as `estimate`.

    A quantity that the data do not define is NaN throughout.
    """

    estimate: float
    se: float
    lower: float
    upper: float

    @property
    def defined(self) -> bool:
        return not math.isnan(self.estimate)

    def __float__(self) -> float:
        return float(self.estimate)

    def __format__(self, spec: str) -> str:
        if not self.defined:
            return "undefined"
        point, lower, upper = (
            format(value, spec) if spec else number(value)
            for value in (self.estimate, self.lower, self.upper)
        )
        if math.isnan(self.lower) and math.isnan(self.upper):
            return point
        return f"{point} ({lower} to {upper})"

    def __str__(self) -> str:
        return format(self)

    def to_dict(self) -> dict[str, float]:
        return asdict(self)


UNDEFINED = Estimate(math.nan, math.nan, math.nan, math.nan)


def number(value: float) -> str:
    """Three decimals, or three significant digits where that would hide or swamp the value."""
    if math.isnan(value):
        return "n/a"
    if value != 0 and not 0.001 <= abs(value) < 1e6:
        return f"{value:.3g}"
    if 0.9995 <= value < 1 - 1e-7:
        return f"{value:.{1 + math.ceil(-math.log10(1 - value))}f}"
    return f"{value + 0.0:.3f}" if abs(value) < 100 else f"{value:.1f}"


def critical_value(level: float, df: float | None = None) -> float:
    """The two-sided normal quantile, or Student's when `df` is given."""
    tail = (1 + level) / 2
    return float(ndtri(tail) if df is None else stdtrit(df, tail))


def wald(estimate: float, se: float, level: float, df: float | None = None) -> Estimate:
    """A symmetric interval, for a quantity that may take any real value."""
    half = critical_value(level, df) * se
    return Estimate(float(estimate), float(se), float(estimate - half), float(estimate + half))


def estimates_frame(estimates: Mapping[str, Estimate]) -> pd.DataFrame:
    """The columns of every `tidy()`: term, estimate, se, lower, upper."""
    rows = [{"term": term, **value.to_dict()} for term, value in estimates.items()]
    return pd.DataFrame(rows, columns=["term", "estimate", "se", "lower", "upper"])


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
