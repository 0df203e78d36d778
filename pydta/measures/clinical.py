"""What a test's accuracy means for patients. Prevalence is treated as known."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from pydta.arrays import Array
from pydta.errors import InputError, check_fraction
from pydta.measures.estimate import Estimate, ShownAsTable, estimate_columns

if TYPE_CHECKING:
    from pydta.measures.point import OperatingPoint

OUTCOMES = {
    "TP": "True positives",
    "FN": "False negatives",
    "TN": "True negatives",
    "FP": "False positives",
}


class Point(Protocol):
    """A sensitivity and a specificity, with the `counts` of the studies behind them."""

    counts: Array

    @property
    def sensitivity(self) -> Estimate: ...

    @property
    def specificity(self) -> Estimate: ...

    @property
    def lr_positive(self) -> Estimate: ...

    @property
    def lr_negative(self) -> Estimate: ...

    def post_test(self, prevalence: float) -> PostTest:
        """The probability of disease after each result: p·LR / (1 - p + p·LR)."""
        check_fraction("prevalence", prevalence)
        ratios = self.lr_positive, self.lr_negative
        return PostTest(prevalence, *(_after(ratio, prevalence) for ratio in ratios))

    def predictive_values(self, prevalence: ArrayLike) -> pd.DataFrame:
        """PPV and NPV with limits, one row a prevalence."""
        rows = []
        for p in checked_prevalences(prevalence):
            after = Point.post_test(self, p)
            values = {"ppv": after.positive, "npv": complement(after.negative)}
            rows.append({"prevalence": p, **estimate_columns(values)})
        return pd.DataFrame(rows)

    def per_1000(self, prevalence: ArrayLike) -> pd.DataFrame:
        """GRADE's summary of findings: the four outcomes among 1000 people tested."""
        rows = []
        sizes = (self.counts[:, :2] + self.counts[:, 2:]).T
        for p in checked_prevalences(prevalence):
            found = counts_per_1000(self.sensitivity, self.specificity, p)
            for (cell, outcome), size in zip(
                OUTCOMES.items(), sizes.repeat(2, axis=0), strict=True
            ):
                count, evidence = found[cell], (int((size > 0).sum()), int(size.sum()))
                rows.append((p, outcome, count.estimate, count.lower, count.upper, *evidence))
        columns = ["prevalence", "outcome", "estimate", "lower", "upper", "studies", "participants"]
        return pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(columns[2:5], "Int64"))


@dataclass(frozen=True)
class PostTest(ShownAsTable):
    """The probability of disease after a positive and after a negative result."""

    prevalence: float
    positive: Estimate
    negative: Estimate


@dataclass(frozen=True)
class PredictiveValues(ShownAsTable):
    ppv: Estimate
    npv: Estimate


def unconditional_predictive_values(
    point: OperatingPoint, low: float, high: float
) -> PredictiveValues:
    if not 0 <= low <= high <= 1 or high == 0 or low == 1:
        raise InputError(f"Give prevalences with 0 <= low <= high <= 1; got {low}, {high}.")
    return PredictiveValues(
        point.derive_from_rates(lambda tp, fn, tn, fp: _mean_logit(tp - fp, low, high), expit),
        point.derive_from_rates(
            lambda tp, fn, tn, fp: _mean_logit(tn - fn, 1 - high, 1 - low), expit
        ),
    )


def counts_per_1000(
    sensitivity: Estimate, specificity: Estimate, prevalence: float
) -> dict[str, Estimate]:
    """TP, FN, FP and TN. The correct results are rounded and subtracted, so each pair adds up."""

    def pair(people: int, rate: Estimate) -> tuple[Estimate, Estimate]:
        count, lower, upper = np.rint(people * np.array([rate.estimate, rate.lower, rate.upper]))
        wrong = Estimate(people - count, np.nan, people - upper, people - lower)
        return Estimate(count, np.nan, lower, upper), wrong

    diseased = round(1000 * prevalence)
    (tp, fn), (tn, fp) = pair(diseased, sensitivity), pair(1000 - diseased, specificity)
    return {"TP": tp, "FN": fn, "FP": fp, "TN": tn}


def revman(point: OperatingPoint) -> pd.Series:
    if {link.name for link in point.links} != {"logit"}:
        raise InputError('RevMan draws the logit model only. Refit with link="logit".')
    curve, m, v = point.hsroc, point.moments, point.cov_mean
    return pd.Series(
        {
            "Lambda": curve.accuracy.estimate,
            "Theta": curve.threshold.estimate,
            "beta": curve.shape.estimate,
            "Var(accuracy)": curve.var_accuracy.estimate,
            "Var(threshold)": curve.var_threshold.estimate,
            "E(logitSe)": m.sens,
            "E(logitSp)": m.spec,
            "Var(logitSe)": m.var_sens,
            "Var(logitSp)": m.var_spec,
            "Cov(logits)": m.cov,
            "Corr(logits)": point.correlation,
            "SE(E(logitSe))": np.sqrt(v[0, 0]),
            "SE(E(logitSp))": np.sqrt(v[1, 1]),
            "Cov(Es)": v[0, 1],
            "Studies": int(point.counts.any(axis=1).sum()),
        }
    )


def complement(value: Estimate) -> Estimate:
    opposite = {"lower": "upper", "upper": "lower"}
    found = Estimate(1 - value.estimate, value.se, 1 - value.upper, 1 - value.lower)
    return found.without(opposite.get(part, part) for part in value.undetermined)


def checked_prevalences(given: ArrayLike) -> list[float]:
    values = np.ravel(given).tolist()
    for value in values:
        check_fraction("prevalence", value)
    return values


@np.errstate(all="ignore")
def _after(ratio: Estimate, prevalence: float) -> Estimate:
    """Bayes's rule is monotone in the likelihood ratio, so its limits carry over."""
    p, lower, upper = expit(logit(prevalence) + np.log([ratio.estimate, ratio.lower, ratio.upper]))
    se = p * (1 - p) * ratio.se / np.float64(ratio.estimate)
    found = Estimate(float(p), float(se), float(lower), float(upper))
    return found.without(set(ratio.undetermined) - {"estimate"})


def _mean_logit(log_ratio: Array, low: float, high: float) -> Array:
    """The logit of the mean of p·LR / (1 - p + p·LR) for p uniform from `low` to `high`."""
    if low == high:
        return log_ratio + logit(low)
    ratio = np.exp(np.clip(log_ratio, -200, 200))
    start = 1 - low + low * ratio
    x = (ratio - 1) * (high - low) / start
    growth = np.log((1 - high + high * ratio) / start)
    # (x - log(1 + x)) / x², by its series where the test is nearly useless.
    curve = np.where(np.abs(x) < 1e-4, 0.5 - x / 3 + x * x / 4, (x - growth) / x**2)
    mean = ratio / start * (low + (high - low) * curve / start)
    return np.where(np.isinf(log_ratio), log_ratio, logit(np.clip(mean, 0, 1)))
