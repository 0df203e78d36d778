"""How many subjects give an interval of a wanted width."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_args

import pandas as pd

from pydta.choices import PlannedInterval
from pydta.document.blocks import Document, Section, notes_section
from pydta.document.numbers import fill
from pydta.errors import InputError, check_choice, check_fraction
from pydta.measures.empirical import hanley_mcneil_variance
from pydta.measures.estimate import critical_value
from pydta.measures.proportion import proportion_interval
from pydta.models.single_study.named import NamedResult, measure_name, records_table

MOST_SUBJECTS = 1_000_000_000
_COLUMNS = ["measure", "expected", "diseased", "healthy", "total"]


@dataclass(frozen=True, eq=False, repr=False)
class SampleSize(NamedResult):
    """`total` is the number to enrol so that every measure asked for has the wanted width."""

    _EXPORTED = ("table",)

    total: int
    _rows: tuple[tuple[Any, ...], ...]

    @property
    def table(self) -> pd.DataFrame:
        """For each measure: the diseased and healthy subjects it needs, and the total to enrol."""
        return pd.DataFrame(self._rows, columns=_COLUMNS)

    def tidy(self) -> pd.DataFrame:
        return self.table

    def _summary(self) -> Document:
        width, level, prevalence = (self._settings[k] for k in ("width", "level", "prevalence"))
        design = (
            f"{100 * level:g}% intervals {width:g} wide (about ±{width / 2:g}), at a prevalence of "
            f"{prevalence:g}."
        )
        if self._settings.keys() & {"sensitivity", "specificity"}:
            design += f" Proportions have {self._settings['interval'].title()} intervals."
        design += " The AUC has the usual variance (Hanley and McNeil 1982)." * (
            "auc" in self._settings
        )
        text = fill(
            "The study needs {total:,} subjects for {design}", total=self.total, design=design
        )
        header = ["Measure", "Expected", "Diseased needed", "Healthy needed", "Total to enrol"]
        frame = self.table.assign(measure=self.table["measure"].map(measure_name))
        table = records_table(frame, header, "table", "The subjects that each measure needs.")
        sections = [Section("", [text, table]), *notes_section(self.notes)]
        return Document("Sample size", sections)


def sample_size(
    *,
    width: float,
    sensitivity: float | None = None,
    specificity: float | None = None,
    auc: float | None = None,
    prevalence: float = 0.5,
    interval: PlannedInterval = "wilson",
    level: float = 0.95,
) -> SampleSize:
    """The fewest subjects that give a narrow enough interval.

    Parameters:
        width, level: The greatest upper minus lower limit, at this confidence level.
        sensitivity, specificity, auc: The values expected. The AUC has Hanley and McNeil's
            variance.
        prevalence: The share of those enrolled who have the condition.
        interval: "wilson", "clopper-pearson" or "wald", which is Buderer's n = z² p (1 - p) /
            (width / 2)², as in `epiR::epi.ssdxsesp`.

    Returns:
        The numbers with and without the condition, for each measure.

    >>> sample_size(sensitivity=0.9, width=0.1, prevalence=0.2).total
    705
    """
    given = {"sensitivity": sensitivity, "specificity": specificity, "auc": auc}
    expected = {name: value for name, value in given.items() if value is not None}
    for name, value in {
        "width": width,
        "prevalence": prevalence,
        "level": level,
        **expected,
    }.items():
        check_fraction(name, value)
    check_choice("interval", interval, get_args(PlannedInterval))
    if not expected:
        raise InputError("Give the sensitivity, specificity or auc that you expect.")
    z = critical_value(level)

    def spread(name: str, p: float, n: int) -> float:
        if name == "auc":
            sizes = n * prevalence, n * (1 - prevalence)
            return 2 * z * hanley_mcneil_variance(p, *sizes) ** 0.5 if min(sizes) >= 2 else 1.0
        if interval == "wald":
            return 2 * z * math.sqrt(p * (1 - p) / n)
        lower, upper = proportion_interval(p * n, n, level, interval)
        return float(upper - lower)

    def row(name: str, p: float) -> tuple[str, float, int, int, int]:
        n = _fewest(lambda n: spread(name, p, n) <= width)
        if name == "auc":
            return name, p, round(n * prevalence), n - round(n * prevalence), n
        share = prevalence if name == "sensitivity" else 1 - prevalence
        total = _fewest(lambda total: total * share >= n * (1 - 1e-12))
        return (name, p, n, 0, total) if name == "sensitivity" else (name, p, 0, n, total)

    rows = tuple(row(*item) for item in expected.items())
    note = (
        "This is the width if the study finds the expected values and prevalence. About half of "
        "such studies get a wider interval, and no dropout is allowed for."
    )
    settings = {"model": "sample_size", "width": width, "prevalence": prevalence, **expected}
    settings |= {"interval": interval, "level": level}
    return SampleSize(max(row[-1] for row in rows), rows, notes=(note,), _settings=settings)


def _fewest(enough: Callable[[int], bool]) -> int:
    n = 1 + bisect_left(range(1, MOST_SUBJECTS + 1), True, key=enough)
    if n > MOST_SUBJECTS:
        raise InputError(f"That needs over {MOST_SUBJECTS:,} subjects. Allow a wider interval.")
    return n
