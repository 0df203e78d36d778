"""The accuracy of one test in one study, from its 2x2 table."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, NoReturn, cast, get_args, overload

import pandas as pd
from numpy.typing import ArrayLike

from pydta.choices import ProportionInterval, RatioInterval
from pydta.data.names import CELLS
from pydta.data.table import MAX_COUNT
from pydta.document.blocks import Block, Document, Figure, Section, notes_section
from pydta.document.numbers import fill, join
from pydta.errors import InputError, check_choice, check_fraction
from pydta.measures.clinical import Point, complement
from pydta.measures.estimate import Estimate, estimate_columns
from pydta.measures.score import difference, proportion, ratio
from pydta.models.result import Result, Views
from pydta.models.single_study.named import NamedResult, records_table

if TYPE_CHECKING:
    from pydta.models.single_study.plots import TwoByTwoPlots

_LABELS = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "Positive predictive value",
    "npv": "Negative predictive value",
    "lr_positive": "Likelihood ratio, positive",
    "lr_negative": "Likelihood ratio, negative",
    "dor": "Diagnostic odds ratio",
    "relative_risk": "Relative risk",
    "youden": "Youden's index",
    "accuracy": "Accuracy",
    "prevalence": "Prevalence in the sample",
}
_AGREEMENT_LABELS = {
    "ppa": "Positive percent agreement",
    "npa": "Negative percent agreement",
    "overall": "Overall percent agreement",
}


@dataclass(frozen=True, eq=False, repr=False)
class _Counted(NamedResult):
    _EXPORTED = ("equivocal",)

    tp: int
    fp: int
    fn: int
    tn: int

    @property
    def equivocal(self) -> pd.DataFrame | None:
        """The two main measures with equivocal results left out, positive and negative."""
        rows = [{"counted_as": way, **estimate_columns(pair)} for way, pair in self._ways().items()]
        return pd.DataFrame(rows) if rows else None

    def _ways(self) -> dict[str, dict[str, Estimate]]:
        ill, well = self._settings["equivocal"]
        if not ill + well:
            return {}
        names = ("sensitivity", "specificity") if self._settings["reference"] else ("ppa", "npa")
        options = self._settings["level"], self._settings["interval"]
        m, n = self.tp + self.fn, self.fp + self.tn
        shares = {
            "left out": ((self.tp, m), (self.tn, n)),
            "positive": ((self.tp + ill, m + ill), (self.tn, n + well)),
            "negative": ((self.tp, m + ill), (self.tn + well, n + well)),
        }
        return {
            way: {
                name: proportion(*share, *options) for name, share in zip(names, pair, strict=True)
            }
            for way, pair in shares.items()
        }

    def _blocks(self, prefix: str = "", in_report: bool = False) -> list[Block]:
        """A report names the intervals in its methods."""
        reference = self._settings["reference"]
        labels = _LABELS if reference else _AGREEMENT_LABELS
        rows = {"Positive": (self.tp, self.fp), "Negative": (self.fn, self.tn)}
        if ways := self._ways():
            rows["Equivocal"] = self._settings["equivocal"]
        rows["Total"] = sum(r[0] for r in rows.values()), sum(r[1] for r in rows.values())
        classes = ["With the condition", "Without it"]
        classes = classes if reference else ["Comparator positive", "Comparator negative"]
        cells = [(name, *row, sum(row)) for name, row in rows.items()]
        counts = pd.DataFrame(cells, columns=["test", "diseased", "healthy", "total"])
        counts.index = counts["test"].str.lower()
        estimates = {label: getattr(self, name) for name, label in labels.items()}
        title = "Measures from those counts"
        if (stated := self._settings["prevalence"]) is not None:
            title += f", with predictive values at a prevalence of {100 * stated:g}%"
        blocks: list[Block] = [
            records_table(
                counts,
                ["Test", *classes, "Total"],
                join(prefix, "counts"),
                "The results of the test against those of the reference."
                if reference
                else "The results of the two tests.",
            ),
            self._listed(estimates, [join(prefix, name) for name in labels], title),
        ]
        if ways:
            both = [{"Equivocal results": way, **pair} for way, pair in ways.items()]
            header = [labels.get(name, name) for name in both[0]]
            key, caption = join(prefix, "equivocal"), "Equivocal results, counted in each way."
            blocks.append(records_table(pd.DataFrame(both), header, key, caption))
        if in_report:
            return blocks
        methods = f"Intervals: {self._settings['interval'].title()} for proportions"
        if reference:
            kind = "score" if self._settings["ratio_interval"] == "score" else "log-scale Wald"
            methods += f", {kind} for ratios, Newcombe for Youden's index"
        widened = "; widened for the choice of the cut-off" * bool(self._settings.get("chosen"))
        return [*blocks, f"{methods}{widened}."]

    def views(self) -> Views[Result]:
        from pydta.models.single_study.table_views import TableViews

        assert isinstance(self, TwoByTwo | Agreement)
        return TableViews(self)


@dataclass(frozen=True, eq=False, repr=False)
class Agreement(_Counted):
    """Agreement with a comparator that is not a reference standard, as proportions."""

    ppa: Estimate
    npa: Estimate
    overall: Estimate

    @property
    def plot(self) -> NoReturn:
        raise AttributeError("Agreement without a reference standard has no figures.")

    def _summary(self) -> Document:
        sections = [Section("", self._blocks()), *notes_section(self.notes)]
        return Document("Agreement with a comparator", sections)


@dataclass(frozen=True, eq=False, repr=False)
class TwoByTwo(_Counted):
    """A test against a reference standard. `prevalence` is always that of the sample."""

    sensitivity: Estimate
    specificity: Estimate
    ppv: Estimate
    npv: Estimate
    lr_positive: Estimate
    lr_negative: Estimate
    dor: Estimate
    relative_risk: Estimate
    youden: Estimate
    accuracy: Estimate
    prevalence: Estimate

    def predictive_values(self, prevalence: ArrayLike) -> pd.DataFrame:
        """PPV and NPV by Bayes's rule at each prevalence, which is treated as known."""
        return Point.predictive_values(cast(Any, self), prevalence)

    @property
    def plot(self) -> TwoByTwoPlots:
        """The figures, each a method that takes `ax=`."""
        from pydta.models.single_study.plots import TwoByTwoPlots

        return TwoByTwoPlots(self)

    def _summary(self) -> Document:
        sections = [Section("", self._blocks()), *notes_section(self.notes)]
        return Document("Accuracy from a 2×2 table", sections)

    def _figure(self) -> Figure:
        return Figure(
            lambda: self.plot.predictive_values().figure.figure,
            "Predictive values against prevalence.",
        )


@overload
def two_by_two(
    tp: int, fp: int, fn: int, tn: int, *, reference: Literal[False], **options: Any
) -> Agreement: ...
@overload
def two_by_two(tp: int, fp: int, fn: int, tn: int, **options: Any) -> TwoByTwo: ...
def two_by_two(  # type: ignore[misc]
    tp: int,
    fp: int,
    fn: int,
    tn: int,
    *,
    prevalence: float | None = None,
    reference: bool = True,
    equivocal: tuple[int, int] = (0, 0),
    interval: ProportionInterval = "wilson",
    ratio_interval: RatioInterval = "score",
    level: float = 0.95,
) -> TwoByTwo | Agreement:
    """The accuracy of one test in one study. In R: `epiR::epi.tests` and `epiR::epi.2by2`.

    Parameters:
        tp, fp, fn, tn: The counts, which are never corrected.
        prevalence: Of the predictive values; by default the sample's.
        reference: False gives percent agreement, for a comparator that is no reference standard.
        equivocal: The results that are neither, among those with and without the condition.
        interval, level: Of proportions, "wilson" or "clopper-pearson"; and the confidence level.
        ratio_interval: "score", or "wald" on the log scale. A zero cell always takes "score".

    Returns:
        Each measure with its interval. The relative risk is PPV / (1 - NPV) in the sample.

    >>> print(two_by_two(90, 20, 10, 180).sensitivity)
    0.900 (0.826 to 0.945)
    """
    check_fraction("level", level)
    check_choice("interval", interval, get_args(ProportionInterval))
    check_choice("ratio_interval", ratio_interval, get_args(RatioInterval))
    if reference not in (True, False):
        raise InputError(f"reference must be True or False; got {reference!r}.")
    tp, fp, fn, tn = counts = checked_counts("The table", (tp, fp, fn, tn), CELLS)
    unclear = checked_counts("equivocal", equivocal, ("diseased", "healthy"))
    if not (total := sum(counts)):
        raise InputError("All four counts are 0. Give the counts of a study.")
    settings = {"model": "two_by_two", "level": level, "interval": interval}
    settings |= {"reference": reference, "equivocal": unclear, "prevalence": prevalence}
    notes: tuple[str, ...] = ()
    if sum(unclear):
        notes += (
            f"The main estimates leave out {sum(unclear):,} equivocal results, which can flatter "
            "the test. Report them counted both ways too.",
        )

    def share(x: int, n: int) -> Estimate:
        return proportion(x, n, level, interval)

    sensitivity, specificity = share(tp, tp + fn), share(tn, tn + fp)
    accuracy = share(tp + tn, total)
    if not reference:
        if prevalence is not None:
            raise InputError("Predictive values need a reference standard. Remove prevalence.")
        if ratio_interval != "score":
            raise InputError("Likelihood ratios need a reference standard. Remove ratio_interval.")
        notes += ("Agreement is not accuracy: the test and the comparator can both be wrong.",)
        notes += _undefined(tp + fn, fp + tn, "is positive by the comparator", "is negative by it")
        shares = sensitivity, specificity, accuracy
        return Agreement(tp, fp, fn, tn, *shares, notes=notes, _settings=settings)

    method = ratio_interval if all(counts) else "score"
    if method != ratio_interval:
        notes += ("A cell is 0, so the ratios have score intervals. No count was corrected.",)
    notes += _undefined(tp + fn, fp + tn, "has the condition", "is free of the condition")
    notes += _undefined(tp + fp, fn + tn, "tested positive", "tested negative")
    ratios = _Ratios(
        ratio(tp, fp, fn, tn, level, method, odds=False),
        ratio(fn, tn, tp, fp, level, method, odds=False),
    )
    ppv, npv = share(tp, tp + fp), share(tn, tn + fn)
    if prevalence is not None:
        after = Point.post_test(cast(Any, ratios), prevalence)
        ppv, npv = after.positive, complement(after.negative)
        notes += (
            fill(
                "The predictive values are at the stated prevalence, {stated}. Accuracy and "
                "relative risk are the sample's, and hold only at the sample's prevalence.",
                stated=f"{prevalence:g}",
            ),
        )
    return TwoByTwo(
        tp=tp,
        fp=fp,
        fn=fn,
        tn=tn,
        sensitivity=sensitivity,
        specificity=specificity,
        ppv=ppv,
        npv=npv,
        lr_positive=ratios.lr_positive,
        lr_negative=ratios.lr_negative,
        dor=ratio(tp, fp, fn, tn, level, method, odds=True),
        relative_risk=ratio(tp, fn, fp, tn, level, method, odds=False),
        youden=difference(sensitivity, complement(specificity)),
        accuracy=accuracy,
        prevalence=share(tp + fn, total),
        notes=notes,
        _settings=settings | {"ratio_interval": method},
    )


@dataclass(frozen=True)
class _Ratios:
    lr_positive: Estimate
    lr_negative: Estimate


def _undefined(first: int, second: int, *states: str) -> tuple[str, ...]:
    return tuple(
        f"Nobody {state}, so the measures that need such subjects are undefined."
        for count, state in zip((first, second), states, strict=True)
        if not count
    )


def checked_counts(what: str, given: Any, names: tuple[str, ...]) -> tuple[int, ...]:
    """Python integers, which cannot overflow."""
    values = list(given) if pd.api.types.is_list_like(given) else []
    if len(values) != len(names):
        raise InputError(f"{what} must be the counts ({', '.join(names)}); got {given!r}.")
    for name, value in zip(names, values, strict=True):
        number = isinstance(value, Real) and not isinstance(value, bool)
        if not (
            number and 0 <= value <= MAX_COUNT and math.isclose(value, round(value), rel_tol=1e-13)
        ):
            raise InputError(
                f"{what}: {name} must be a whole number from 0 to {MAX_COUNT:,}; got {value!r}."
            )
    return tuple(int(round(value)) for value in values)
