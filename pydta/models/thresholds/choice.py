"""The best threshold for stated weights, and the one that reaches a required accuracy."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pydta.arrays import Array
from pydta.errors import FitError, InputError, NotOfThisFitError, check_fraction
from pydta.measures.cutoff_rule import Rule
from pydta.measures.estimate import Estimate, ShownAsTable
from pydta.measures.moments import MARGINS
from pydta.measures.quantities import Measure, in_units
from pydta.models.thresholds.point import ThresholdPoint

if TYPE_CHECKING:
    from pydta.models.thresholds.curve import ThresholdCurve


class Aim(NamedTuple):
    """`kind` is "weight", "sensitivity" or "specificity"; `text` describes it."""

    kind: str
    value: float
    text: str

    @classmethod
    def of(cls, weight: float | None, prevalence: float | None, **targets: float | None) -> Aim:
        rule = Rule.of(prevalence=prevalence, **targets)
        if (prevalence is None) == (rule.kind == "cost_ratio"):
            raise InputError("Give cost_ratio and prevalence together.")
        if weight is not None:
            if rule.kind != "youden":
                raise InputError("Choose the threshold by one rule only.")
            check_fraction("weight", weight)
            text = f"the highest {weight:g} × sensitivity + {1 - weight:g} × specificity"
            return cls("weight", weight, text)
        if rule.kind in MARGINS:
            check_fraction(rule.kind, rule.value)
            return cls(rule.kind, rule.value, str(rule))
        odds = 1.0 if prevalence is None else rule.value * prevalence / (1 - prevalence)
        return cls("weight", odds / (1 + odds), str(rule))


@dataclass(frozen=True, eq=False, repr=False)
class ThresholdChoice(ShownAsTable):
    """The `threshold` that meets `rule`, and the `point` there, which takes it as fixed.

    The best threshold is sought in the range that the studies report, and its limits stop there.
    `at_edge` says that it is at an end of that range, so that a better one may lie beyond.
    """

    rule: str
    threshold: Estimate
    point: ThresholdPoint
    at_edge: bool = False

    @property
    def sensitivity(self) -> Estimate:
        return self.point.sensitivity

    @property
    def specificity(self) -> Estimate:
        return self.point.specificity

    @property
    def extrapolated(self) -> bool:
        return self.point.extrapolated

    def _shown(self) -> dict[str, object]:
        return {"rule": self.rule, "threshold": self.threshold, **self.point.estimates()}

    def __repr__(self) -> str:
        edge = ", at an end of the studies' range" if self.at_edge else ""
        return f"Threshold with {self.rule}: {self.threshold}{edge}\n{self.point!r}"


def choose(curve: ThresholdCurve, aim: Aim) -> ThresholdChoice:
    scale = curve.marker.scale
    if len(scale.levels) == 1:
        raise NotOfThisFitError("Every study has the same threshold, so there is none to choose.")
    if aim.kind == "weight":
        found = (_best_level if scale.is_ordinal else _best)(curve, aim.value)
    else:
        reaching = _reaching_level if scale.is_ordinal else _reaching
        found = reaching(curve, MARGINS.index(aim.kind), aim.value)
    at_edge = aim.kind == "weight" and found.estimate in scale.placed[[0, -1]]
    return ThresholdChoice(aim.text, found, curve.at(found.estimate), at_edge)


def best_measure(curve: ThresholdCurve, weight: float) -> Measure:
    """Where the test is nearly useless its best threshold can be anywhere, so its merit guides."""
    marker = curve.marker
    best = partial(marker.best, weight)
    ends = marker.scale.position(np.array(marker.scale.range))
    place = np.clip(best(curve.inference.params[None]), *ends)

    def merit(params: Array) -> Array:
        return marker.merit(weight, params, place)[0]

    return in_units(Measure(best, marker.scale.threshold, guide=merit), marker.unit)


def _best(curve: ThresholdCurve, weight: float) -> Estimate:
    marker, measure, at = curve.marker, best_measure(curve, weight), curve.inference.params[None]
    (low, high), best = marker.scale.range, measure.back(measure.quantity(at))[0]
    if not low < best < high:
        return Estimate(low if best <= low else high, np.nan, np.nan, np.nan)
    (found,) = curve.quick.estimates([measure])
    best, lower, upper = np.clip([found.estimate, found.lower, found.upper], low, high)
    if marker.scale.shift:
        beside = np.array([np.floor(best), np.ceil(best)])
        best = beside[marker.merit(weight, at, marker.scale.position(beside)).argmax()]
        lower, upper = min(np.rint(lower), best), max(np.rint(upper), best)
    return Estimate(float(best), found.se, float(lower), float(upper))


def _reaching(curve: ThresholdCurve, margin: int, rate: float) -> Estimate:
    marker = curve.marker
    measure = Measure(partial(marker.reaching, margin, rate), marker.scale.threshold)
    (found,) = curve.inference.estimates([in_units(measure, marker.unit)])
    whole = np.ceil if marker.rises(margin) else np.floor
    if marker.scale.shift:
        parts = {
            name: float(whole(getattr(found, name))) for name in ("estimate", "lower", "upper")
        }
        found = replace(found, **parts)
    least = -marker.scale.shift if marker.scale.is_logarithmic else -np.inf
    if not least < found.estimate < np.inf:
        raise FitError(f"No threshold gives a {MARGINS[margin]} of {rate:g} in this model.")
    return found


def _best_level(curve: ThresholdCurve, weight: float) -> Estimate:
    """The limits span the thresholds that are not clearly worse than the best."""
    marker, levels = curve.marker, curve.marker.scale.placed
    ranks = marker.scale.position(levels)
    best = marker.merit(weight, curve.inference.params[None], ranks).argmax()

    def gain(rank: float, params: Array) -> Array:
        return np.diff(marker.merit(weight, params, np.array([ranks[best], rank])), axis=0)[0]

    gains = curve.linearised.estimates([Measure(partial(gain, rank)) for rank in ranks.tolist()])
    rivals = levels[[each.upper >= 0 for each in gains]]
    return Estimate(float(levels[best]), np.nan, float(rivals.min()), float(rivals.max()))


def _reaching_level(curve: ThresholdCurve, margin: int, rate: float) -> Estimate:
    """The limits are where those of the rate reach it, or the end of the range."""
    table, name = curve.bands(), MARGINS[margin]
    table = table if curve.marker.rises(margin) else table[::-1]
    reached = table[[name, f"{name}_lower", f"{name}_upper"]].to_numpy() >= rate
    if not reached[:, 0].any():
        raise FitError(
            f"No threshold gives a {name} of {rate:g}; the most is {table[name].max():.3f}."
        )
    reached[-1] = True
    first, *limits = table["threshold"].to_numpy()[reached.argmax(axis=0)].tolist()
    return Estimate(first, np.nan, min(limits), max(limits))
