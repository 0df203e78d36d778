"""Rules that choose a cut-off on an empirical ROC curve."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np

from pydta.arrays import Array
from pydta.errors import InputError, check_fraction

_SLACK = 1e-12


@dataclass(frozen=True)
class Rule:
    """`kind` is youden, equal, threshold, sensitivity, specificity or cost_ratio."""

    kind: str
    value: float = math.nan
    prevalence: float | None = None

    @classmethod
    def of(
        cls,
        rule: str | float | None = None,
        *,
        prevalence: float | None = None,
        **targets: float | None,
    ) -> "Rule":
        given = {name: value for name, value in targets.items() if value is not None}
        if prevalence is not None:
            check_fraction("prevalence", prevalence)
        if len(given) + (rule is not None) > 1:
            raise InputError("Choose the cut-off by one rule only.")
        if not given and (rule is None or isinstance(rule, str)):
            if rule not in (None, "youden", "equal"):
                raise InputError(f"A cut-off is 'youden', 'equal' or a number; got {rule!r}.")
            return cls(rule or "youden", prevalence=prevalence)
        kind, value = next(iter(given.items()), ("threshold", rule))
        if kind not in ("threshold", "sensitivity", "specificity", "cost_ratio"):
            raise InputError(f"Choose by sensitivity, specificity or cost_ratio; got {kind!r}.")
        if isinstance(value, bool) or not isinstance(value, Real) or math.isnan(value):
            raise InputError(f"{kind} must be a number; got {value!r}.")
        number = float(value)
        if kind == "cost_ratio" and not 1e-9 <= number <= 1e9:
            raise InputError(f"cost_ratio must be from 1e-9 to 1e9; got {value!r}.")
        if kind in ("sensitivity", "specificity") and not 0 < number <= 1:
            raise InputError(f"{kind} must be above 0 and at most 1 (0.9, not 90); got {value!r}.")
        return cls(kind, number, prevalence)

    @property
    def options(self) -> dict[str, object]:
        """The arguments from which `of` gives this rule."""
        name = "rule" if self.kind in ("youden", "equal", "threshold") else self.kind
        value = self.kind if math.isnan(self.value) else self.value
        return {name: value, "prevalence": self.prevalence}

    def __str__(self) -> str:
        where = "the sample's" if self.prevalence is None else f"{self.prevalence:g}"
        return {
            "youden": "the highest Youden's index",
            "equal": "sensitivity closest to specificity",
            "threshold": "the stated threshold",
            "sensitivity": f"the best specificity with sensitivity at least {self.value:g}",
            "specificity": f"the best sensitivity with specificity at least {self.value:g}",
            "cost_ratio": f"the least expected cost, where a false negative costs {self.value:g} "
            f"false positives and the prevalence is {where}",
        }[self.kind]

    def best(self, tp: Array, fp: Array) -> Array:
        """Which cut-offs meet the rule, from the running counts (draws, cut-offs).

        Whole numbers are compared where they can be, so rounding neither makes nor breaks a tie.
        """
        m, n = int(tp[0, -1]), int(fp[0, -1])
        youden = tp * n - fp * m
        if self.kind == "cost_ratio":
            odds = m / n if self.prevalence is None else self.prevalence / (1 - self.prevalence)
            cost = self.value * odds * (m - tp) / m + fp / n
            return cost <= cost.min(axis=1, keepdims=True) * (1 + _SLACK)
        if self.kind == "equal":
            gap = np.abs(tp * n - (n - fp) * m)
            allowed = gap == gap.min(axis=1, keepdims=True)
        elif self.kind == "sensitivity":
            enough = tp >= m * self.value * (1 - _SLACK)
            allowed = fp == np.where(enough, fp, n).min(axis=1, keepdims=True)
        elif self.kind == "specificity":
            enough = n - fp >= n * self.value * (1 - _SLACK)
            allowed = tp == np.where(enough, tp, 0).max(axis=1, keepdims=True)
        else:
            allowed = np.ones(tp.shape, dtype=bool)
        merit = np.where(allowed, youden, -m * n - 1)
        return merit == merit.max(axis=1, keepdims=True)
