"""The class of a Bayesian fit: that of its model, under what a posterior adds."""

from functools import cache
from typing import Any

from pydta.models.accuracy.bayesian import BayesAccuracyFit
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.base import Fit
from pydta.models.bayesian.fit import BayesFit


@cache
def bayesian_class(result: type[Fit]) -> Any:
    added = BayesAccuracyFit if issubclass(result, AccuracyFit) else BayesFit
    return type(f"Bayes{result.__name__}", (added, result), {"__doc__": BayesFit.__doc__})


def blank_fit(result: type[Fit]) -> Any:
    """For pickle to fill."""
    return object.__new__(bayesian_class(result))
