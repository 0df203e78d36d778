"""The empirical ROC curve of one marker in one study."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, Unpack, get_args

import numpy as np
import pandas as pd

from pydta.arrays import Array, frozen
from pydta.choices import AreaDifferenceCi, AucCi, CurveCi, Direction, Settings
from pydta.data import subjects
from pydta.data.frequencies import each_person
from pydta.data.outcomes import DIRECTIONS, either_name
from pydta.data.reading import Data, Reading
from pydta.errors import InputError, check_choice, check_fraction
from pydta.measures import empirical
from pydta.measures.cutoff_rule import Rule
from pydta.measures.empirical import Tally
from pydta.measures.estimate import Estimate, estimates_frame
from pydta.measures.roc_score import Area, height_interval
from pydta.models.result import Result, Views
from pydta.models.single_study.cutoff import Cutoff, choose, cutoff_table
from pydta.models.single_study.named import NamedResult
from pydta.models.single_study.pooled_comparison import compare_within
from pydta.models.single_study.roc_comparison import RocComparison, compare
from pydta.models.single_study.roc_subgroups import Grouping, Subgroups, grouping_of, subgroups

if TYPE_CHECKING:
    from pydta.models.single_study.plots import RocPlots

INTERVALS = get_args(AucCi)
MOST_EXPORTED_CUTOFFS = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class Roc(NamedResult):
    """`auc` has DeLong's error. `statistic` and `p` test it against 0.5.

    The test is the one that the score interval inverts; under another `ci`, Mann and Whitney's.
    """

    _EXPORTED = ("auc_wald", "auc_hanley_mcneil", "chance", "subgroups")

    name: str
    auc: Estimate
    statistic: float
    p: float
    n_diseased: int
    n_healthy: int
    n_missing: int
    _tally: Tally
    _area: Area
    _rule: Rule
    # Every row as given, with NaN where missing, so that two curves can be paired.
    _truth: Array
    _marker: Array
    _weights: Array
    _index: pd.Index | None
    _grouping: Grouping | None

    @property
    def table(self) -> pd.DataFrame:
        """Every cut-off, from nobody positive to everybody, with its counts and measures."""
        return cutoff_table(self)

    @property
    def auc_wald(self) -> Estimate:
        """The area with DeLong's interval, which is what pROC prints."""
        return _area_interval(self._area, self._settings["level"], "wald")

    @property
    def auc_hanley_mcneil(self) -> Estimate:
        """The area with Hanley and McNeil's standard error, which assumes exponential data."""
        variance = empirical.hanley_mcneil_variance(self.auc.estimate, *self._tally.sizes)
        return _area_interval(
            replace(self._area, variance=variance), self._settings["level"], "wald"
        )

    @property
    def chance(self) -> pd.DataFrame:
        """z = (AUC - 0.5) / se and its two-sided p, under each of four standard errors."""
        variances = {
            "Score": self._area.variance_at(0.5),
            "Mann-Whitney": empirical.null_variance(self._tally),
            "DeLong": self._area.variance,
            "Hanley-McNeil": self.auc_hanley_mcneil.se**2,
        }
        rows = [
            (name, variance**0.5, *empirical.z_test(self.auc.estimate - 0.5, variance))
            for name, variance in variances.items()
        ]
        return pd.DataFrame(rows, columns=["method", "se", "statistic", "p"])

    @cached_property
    def subgroups(self) -> Subgroups | None:
        """The area in each level of `by`, and its accuracy at this curve's one cut-off."""
        return None if self._grouping is None else subgroups(self, self._grouping)

    def cutoff(
        self,
        rule: str | float | None = None,
        *,
        sensitivity: float | None = None,
        specificity: float | None = None,
        cost_ratio: float | None = None,
        prevalence: float | None = None,
    ) -> Cutoff:
        """The cut-off by one rule; by default, the one given to `roc`.

        `rule` is "youden", "equal" (sensitivity closest to specificity) or a threshold.
        `sensitivity` or `specificity` is the least that is required. `cost_ratio` is the cost of
        a false negative in false positives. `prevalence`, for costs and predictive values, is by
        default the sample's. In R: `pROC::coords`.
        """
        targets = {"sensitivity": sensitivity, "specificity": specificity, "cost_ratio": cost_ratio}
        if prevalence is None:
            prevalence = self._rule.prevalence
        asked = Rule.of(rule, prevalence=prevalence, **targets)
        if rule is None and all(value is None for value in targets.values()):
            asked = replace(self._rule, prevalence=prevalence)
        return choose(self, asked)

    def partial_auc(
        self,
        *,
        specificity: tuple[float, float] | None = None,
        sensitivity: tuple[float, float] | None = None,
        standardise: bool = False,
        ci: CurveCi = "score",
        draws: int = 2000,
        seed: int = 0,
    ) -> Estimate:
        """The area over a range of specificity, or of sensitivity.

        `standardise` maps chance to 0.5 and perfection to 1, as McClish does. `draws=0` gives
        no limits. In R: `pROC::auc(partial.auc = )`.
        """
        if (specificity is None) == (sensitivity is None):
            raise InputError("Give one range, as in specificity=(0.8, 1) or sensitivity=(0.9, 1).")
        check_choice("ci", ci, get_args(CurveCi))
        low, high = _range(specificity if sensitivity is None else sensitivity)
        chance = (high - low) * (2 - high - low) / 2

        tally, level, mirrored = self._tally, self._settings["level"], sensitivity is not None
        unit = 1 / (2 * (high - low - chance)) if standardise else 1.0
        origin = 0.5 - chance * unit if standardise else 0.0
        if ci == "score" and draws:
            counts = _facing(tally.diseased, tally.healthy, mirrored)
            mean, unit = (
                Area.between(*counts, 1 - high, 1 - low).interval(level),
                unit * (high - low),
            )
            value, lower, upper = (
                origin + unit * x for x in (mean.estimate, mean.lower, mean.upper)
            )
            return Estimate(value, unit * mean.se, lower, upper)

        def statistic(diseased: Array, healthy: Array) -> Array:
            counts = _facing(diseased, healthy, mirrored)
            return origin + unit * empirical.partial_area(*counts, 1 - high, 1 - low)

        return tally.bootstrap(statistic, level, draws, seed)

    def sensitivity_at(
        self, specificity: float, *, ci: CurveCi = "score", draws: int = 2000, seed: int = 0
    ) -> Estimate:
        """The curve's height at a specificity. `ci="bootstrap"` is `pROC::ci.se`."""
        return self._height(1 - Rule.of(specificity=specificity).value, False, ci, draws, seed)

    def specificity_at(
        self, sensitivity: float, *, ci: CurveCi = "score", draws: int = 2000, seed: int = 0
    ) -> Estimate:
        """The specificity at a sensitivity. `ci="bootstrap"` is `pROC::ci.sp`."""
        return self._height(1 - Rule.of(sensitivity=sensitivity).value, True, ci, draws, seed)

    def compare(
        self, other: Roc, *, paired: bool, ci: AreaDifferenceCi = "score", within: bool = True
    ) -> RocComparison:
        """This area minus another's. `ci="wald"` is DeLong's test, as in `pROC::roc.test`.

        `paired` says whether the two markers were measured on the same subjects, row by row.
        If both curves were made with the same `by`, such as the study, paired markers are compared
        `within` each of its groups, and the differences are pooled.
        For the predictions of nested models this test is invalid: use `pydta.added_value`.
        """
        if not isinstance(other, Roc) or paired not in (True, False):
            raise InputError("Give another result of pydta.roc, and paired=True or paired=False.")
        check_choice("ci", ci, get_args(AreaDifferenceCi))
        own, others = self._grouping, other._grouping
        if paired and within and own and others and own.name == others.name and own.labels[1:]:
            return compare_within(self, other, own, ci)
        return compare(self, other, paired, ci)

    def views(self) -> Views[Result]:
        from pydta.models.single_study.views import RocViews

        return RocViews(self)

    @property
    def plot(self) -> RocPlots:
        """The figures, each a method that takes `ax=`."""
        from pydta.models.single_study.plots import RocPlots

        return RocPlots(self)

    @property
    def subjects(self) -> pd.DataFrame:
        """The `truth` and `marker` of each subject with both, and any `group` of `by` from 1."""
        usable = np.flatnonzero(~np.isnan(self._truth + 0 * np.sign(self._marker)))
        each = usable[each_person(self._weights[usable])]
        frame = pd.DataFrame({"truth": self._truth[each].astype(int), "marker": self._marker[each]})
        return (
            frame if self._grouping is None else frame.assign(group=self._grouping.codes[each] + 1)
        )

    def tidy(self) -> pd.DataFrame:
        return estimates_frame({"auc": self.auc, "auc_hanley_mcneil": self.auc_hanley_mcneil})

    def _height(self, rate: float, mirrored: bool, ci: str, draws: int, seed: int) -> Estimate:
        check_choice("ci", ci, get_args(CurveCi))
        tally, level = self._tally, self._settings["level"]
        if ci == "score" and draws:
            return height_interval(*_facing(tally.diseased, tally.healthy, mirrored), rate, level)

        def statistic(diseased: Array, healthy: Array) -> Array:
            return empirical.height(*_facing(diseased, healthy, mirrored), rate)

        return tally.bootstrap(statistic, level, draws, seed)

    def _rows(self, among: Array | slice = slice(None)) -> tuple[Array, Array, Array]:
        """Boolean truth, the marker and the weights, for the complete rows among these."""
        truth, marker = self._truth[among], self._marker[among]
        keep = ~(np.isnan(truth) | np.isnan(marker))
        return truth[keep] == 1, marker[keep], self._weights[among][keep]

    def _among(self, rows: Array, name: str) -> Roc:
        """The curve of some rows, which must hold both classes."""
        return curve_of(
            name, self._truth[rows], self._marker[rows], self._settings, self._weights[rows]
        )

    def _content(self) -> Mapping[str, Any]:
        content = {**super()._content(), "cutoff": self.cutoff()._content()}
        if len(self._tally.values) <= MOST_EXPORTED_CUTOFFS:
            return content | {"table": self.table}
        note = f"Past {MOST_EXPORTED_CUTOFFS:,} cut-offs, get the table from .table or --table."
        return content | {"table": None, "notes": (*self.notes, note)}


def roc(
    truth: Any,
    marker: object,
    data: Data | None = None,
    *,
    truth_positive: object = None,
    positive: object = None,
    direction: Direction = "higher",
    cutoff: str | float | Mapping[str, float] = "youden",
    prevalence: float | None = None,
    by: object = None,
    count: object = None,
    ci: AucCi = "score",
    level: float = 0.95,
    draws: int = 2000,
    seed: int = 0,
    **reading: Unpack[Reading],
) -> Roc:
    """The empirical ROC curve. In R: `pROC::roc` and `ci.auc`.

    Parameters:
        truth, marker, by: One value a subject, or columns of `data`. `by` makes subgroups.
        data, reading: A DataFrame or a file, and the options of `pydta.read`.
        truth_positive, positive: The label of the condition, unless the truth is 0/1 or boolean.
            `positive` means the same.
        direction: Whether "higher" or "lower" values are positive. It is never changed.
        cutoff, prevalence: The rule for the summary, plots and subgroups, as in `Roc.cutoff`. A
            target is written as {"sensitivity": 0.9}.
        count: The column that says how many subjects each row stands for, or False if none does.
        ci, level: "score", "wald" (DeLong's), "logit" (DeLong's on that scale) or "bootstrap".
        draws, seed: For the bootstrap, which takes stratified percentiles.

    Returns:
        The curve and its area, P(X₁ > X₀) + P(X₁ = X₀) / 2.

    >>> roc([1, 1, 1, 1, 0, 0, 0, 0], [3, 4, 5, 6, 1, 2, 3, 5]).auc.estimate
    0.8125
    """
    positive = either_name(positive, "truth_positive", truth_positive)
    check_fraction("level", level)
    check_choice("direction", direction, DIRECTIONS)
    check_choice("ci", ci, INTERVALS)
    if isinstance(cutoff, Mapping):
        rule = Rule.of(None, **{"prevalence": prevalence, **cutoff})
    else:
        rule = Rule.of(cutoff, prevalence=prevalence)
    if truth is None or marker is None:
        raise InputError("Give both truth and marker.")
    table, names = subjects.subject_table(
        data, {"truth": truth, "marker": marker, "by": by}, count, **reading
    )
    status = subjects.status(table, names["truth"], positive)
    values, coding = subjects.marker_values(table, names["marker"])
    absent = {names["truth"]: np.isnan(status), names["marker"]: np.isnan(values)}
    keep, lost = subjects.complete_rows(table, absent)
    subjects.require_both_classes(table.source, names["truth"], status[keep] == 1)
    settings = {"model": "roc", "direction": direction, "ci": ci, "level": level}
    settings |= {"draws": draws, "seed": seed} if ci == "bootstrap" else {}
    curve = curve_of(names["marker"], status, values, settings, table.weights)
    labelled = (x.index for x in (data, truth, marker) if isinstance(x, pd.DataFrame | pd.Series))
    return replace(
        curve,
        notes=(*table.notes, *coding, *lost, *curve.notes),
        _given={
            "data": table.marked(subjects.lacking(absent)),
            **names,
            "positive": positive,
            "count": False if count is False else None,
            "cutoff": cutoff,
            "prevalence": prevalence,
        },
        _rule=rule,
        _index=next(labelled, None),
        _grouping=None if by is None else grouping_of(table, names["by"], keep),
    )


def curve_of(
    name: str,
    truth: Array,
    marker: Array,
    settings: Settings,
    weights: Array | None = None,
) -> Roc:
    """From checked arrays, whose complete rows hold both classes."""
    keep = ~(np.isnan(truth) | np.isnan(marker))
    direction, ci, level = (settings[key] for key in ("direction", "ci", "level"))
    tally = Tally.of(
        truth[keep] == 1, marker[keep], direction, None if weights is None else weights[keep]
    )
    weights = np.ones(len(truth), dtype=np.int64) if weights is None else weights
    area = Area.of(tally)
    if ci == "bootstrap" and area.variance > 0:
        auc = tally.bootstrap(empirical.area, level, settings["draws"], settings["seed"])
    else:
        auc = _area_interval(area, level, ci)
    null = area.variance_at(0.5) if ci == "score" else empirical.null_variance(tally)
    notes = []
    if area.estimate < 0.5:
        other = "lower" if direction == "higher" else "higher"
        notes.append(
            f"The AUC is below 0.5 with direction {direction!r}, and was not flipped: in these "
            f"data {other} values go with the condition. If that was expected beforehand, give "
            f"direction={other!r}; also check which class is positive."
        )
    if len(tally.values) == 1:
        notes.append("The marker is constant, so it cannot tell the classes apart.")
    if ci != "score" and not area.variance > 0:
        cause = "is 0" if area.variance == 0 else "needs two subjects in each class"
        notes.append(
            f"DeLong's standard error {cause}, so the interval of the AUC is the score interval."
        )
    return Roc(
        name,
        auc,
        *empirical.z_test(area.estimate - 0.5, null),
        *tally.sizes,
        n_missing=int(weights[~keep].sum()),
        notes=tuple(notes),
        _settings=dict(settings),
        _tally=tally,
        _area=area,
        _rule=Rule("youden"),
        _truth=frozen(truth),
        _marker=frozen(marker),
        _weights=frozen(weights, np.int64),
        _index=None,
        _grouping=None,
    )


def _area_interval(area: Area, level: float, ci: str) -> Estimate:
    if ci == "score" or not area.variance > 0:
        return area.interval(level)
    return empirical.wald_area(area.estimate, area.variance, level, ci)


def _facing(diseased: Array, healthy: Array, mirrored: bool) -> tuple[Array, Array]:
    """If `mirrored`, the counts whose curve has sensitivity and specificity exchanged."""
    return (healthy[..., ::-1], diseased[..., ::-1]) if mirrored else (diseased, healthy)


def _range(given: Any) -> tuple[float, float]:
    ends = list(given) if pd.api.types.is_list_like(given) else []
    valid = all(isinstance(end, Real) and 0 <= float(end) <= 1 for end in ends)
    if not valid or len(ends) != 2 or abs(ends[0] - ends[1]) < 1e-6:
        raise InputError(
            f"A range is two different numbers from 0 to 1, as (0.8, 1); got {given!r}."
        )
    return float(min(ends)), float(max(ends))
