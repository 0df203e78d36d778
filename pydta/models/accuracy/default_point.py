"""The measures that a fit offers directly, from its default operating point."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Concatenate, Generic, ParamSpec, TypeVar

from pydta.measures.estimate import Estimate
from pydta.measures.heterogeneity import Heterogeneity
from pydta.measures.point import OperatingPoint
from pydta.measures.sroc import Hsroc

if TYPE_CHECKING:
    from pydta.models.accuracy.fit import AccuracyFit

T = TypeVar("T")
P = ParamSpec("P")


class _FromPoint(Generic[T]):
    def __set_name__(self, owner: type, name: str) -> None:
        self.name, self.__doc__ = name, getattr(OperatingPoint, name).__doc__

    def __get__(self, fit: AccuracyFit, owner: type | None = None) -> T:
        return getattr(OperatingPoint if fit is None else fit.point, self.name)


def _method(method: Callable[Concatenate[OperatingPoint, P], T]) -> _FromPoint[Callable[P, T]]:
    """With the parameters that the point's own method has."""
    return _FromPoint()


class AtDefaultPoint:
    """`fit.name` is `fit.point.name`; `OperatingPoint` documents each."""

    sensitivity = _FromPoint[Estimate]()
    specificity = _FromPoint[Estimate]()
    lr_positive = _FromPoint[Estimate]()
    lr_negative = _FromPoint[Estimate]()
    dor = _FromPoint[Estimate]()
    auc = _FromPoint[Estimate]()
    partial_auc = _FromPoint[Estimate]()
    hsroc = _FromPoint[Hsroc]()
    heterogeneity = _FromPoint[Heterogeneity]()
    area = _method(OperatingPoint.area)
    sroc = _method(OperatingPoint.sroc)
    confidence_region = _method(OperatingPoint.confidence_region)
    prediction_region = _method(OperatingPoint.prediction_region)
    post_test = _method(OperatingPoint.post_test)
    predictive_values = _method(OperatingPoint.predictive_values)
    unconditional_predictive_values = _method(OperatingPoint.unconditional_predictive_values)
    per_1000 = _method(OperatingPoint.per_1000)
    signal_detection = _method(OperatingPoint.signal_detection)
    revman = _method(OperatingPoint.revman)
