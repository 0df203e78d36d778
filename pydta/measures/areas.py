"""The two areas that every summary curve reports."""

from abc import ABC, abstractmethod
from functools import cached_property

from pydta.measures.estimate import UNDEFINED, Estimate


class WithAreas(ABC):
    @abstractmethod
    def area(self, low: float = 0, high: float = 1) -> Estimate:
        """The area between two false positive rates, divided by their distance."""

    @property
    @abstractmethod
    def fpr_range(self) -> tuple[float, float]:
        """The false positive rates between which the curve is not extrapolated."""

    @cached_property
    def auc(self) -> Estimate:
        """The true area under the whole summary curve; NaN where there is no curve."""
        return self.area()

    @cached_property
    def partial_auc(self) -> Estimate:
        """The mean sensitivity of that curve over `fpr_range`."""
        low, high = self.fpr_range
        return self.area(low, high) if low < high else UNDEFINED
