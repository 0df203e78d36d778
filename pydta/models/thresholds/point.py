"""Summary accuracy at one threshold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.special import expit

from pydta.arrays import Array
from pydta.measures import clinical
from pydta.measures.estimate import UNDEFINED, Estimate, ShownAsTable
from pydta.measures.moments import MARGINS
from pydta.measures.point import MEASURES
from pydta.measures.quantities import Inference, Measure
from pydta.models.thresholds.marker import Marker

# Each ratio's weights on the logarithms of Se, 1 - Se, Sp and 1 - Sp.
_RATIOS = {"lr_positive": (1, 0, 0, -1), "lr_negative": (0, 1, -1, 0), "dor": (1, -1, 1, -1)}


@dataclass(frozen=True, eq=False, repr=False)
class ThresholdPoint(ShownAsTable, clinical.Point):
    """Accuracy in the typical (median) study, where the test is read at `threshold`.

    `new_study` gives the inference whose parameters end with a new study's effects, if studies
    vary. `counts` has one table of each study, among those with the chosen categories.
    """

    threshold: float
    marker: Marker
    inference: Inference
    new_study: Callable[[], Inference] | None
    counts: Array

    @property
    def extrapolated(self) -> bool:
        """Whether the threshold is outside the range that the studies report."""
        low, high = self.marker.scale.range
        return not low <= self.threshold <= high

    @cached_property
    def position(self) -> float:
        return float(self.marker.scale.position(np.array([self.threshold]))[0])

    def measures(self) -> dict[str, Measure]:
        logit = self.marker.logit
        rates = {n: Measure(partial(logit, i, self.position), expit) for i, n in enumerate(MARGINS)}
        return rates | {n: Measure(partial(self._log_ratio, w), np.exp) for n, w in _RATIOS.items()}

    def estimates(self) -> dict[str, Estimate]:
        return dict(self._estimates)

    @property
    def sensitivity(self) -> Estimate:
        return self._estimates["sensitivity"]

    @property
    def specificity(self) -> Estimate:
        return self._estimates["specificity"]

    @property
    def lr_positive(self) -> Estimate:
        return self._estimates["lr_positive"]

    @property
    def lr_negative(self) -> Estimate:
        return self._estimates["lr_negative"]

    @property
    def dor(self) -> Estimate:
        return self._estimates["dor"]

    @property
    def prediction_sensitivity(self) -> Estimate:
        """With the limits of a new study's true value."""
        return self._predictions[0]

    @property
    def prediction_specificity(self) -> Estimate:
        return self._predictions[1]

    @property
    def averaged_sensitivity(self) -> Estimate:
        """The mean over studies, where `sensitivity` is the median."""
        return self._averages[0]

    @property
    def averaged_specificity(self) -> Estimate:
        return self._averages[1]

    def _shown(self) -> dict[str, object]:
        beyond = " (extrapolated)" * self.extrapolated
        return {"threshold": f"{self.threshold:.6g}{beyond}", **self._estimates}

    def __repr__(self) -> str:
        beyond = ", outside the studies' range" if self.extrapolated else ""
        lines = [f"{MEASURES[name]}: {value}" for name, value in self._estimates.items()]
        return "\n".join([f"At threshold {self.threshold:.6g}{beyond}", *lines])

    @cached_property
    def _estimates(self) -> dict[str, Estimate]:
        measures = self.measures()
        return dict(zip(measures, self.inference.estimates([*measures.values()]), strict=True))

    @cached_property
    def _predictions(self) -> Sequence[Estimate]:
        if self.new_study is None:
            return UNDEFINED, UNDEFINED
        found = self.new_study().estimates([self.measures()[name] for name in MARGINS])
        return [replace(each, se=np.nan) for each in found]

    @cached_property
    def _averages(self) -> list[Estimate]:
        averaged = (partial(self.marker.averaged_logit, i, self.position) for i in (0, 1))
        return self.inference.estimates([Measure(quantity, expit) for quantity in averaged])

    def _log_ratio(self, weights: Sequence[int], params: Array) -> Array:
        return np.tensordot(weights, self.marker.log_rates(params, np.array([self.position])), 1)[0]
