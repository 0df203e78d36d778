"""Meta-analysis of diagnostic test accuracy, cross-checked against R."""

from importlib import import_module
from typing import Any

from pydta._version import __version__
from pydta.errors import FitError, InputError, PydtaError, RUnavailableError

# Imported on first use, so that a command loads only what it needs.
_HOMES = {
    "Studies": "pydta.data.studies",
    "read": "pydta.data.read",
    "example": "pydta.data.examples",
    "bivariate": "pydta.models.bivariate",
    "reitsma": "pydta.models.reitsma",
    "hsroc": "pydta.models.hsroc",
    "lrtest": "pydta.models.comparison",
    "per_study": "pydta.measures.per_study",
    "univariate": "pydta.models.univariate",
    "deeks": "pydta.models.deeks",
    "threshold_effect": "pydta.models.threshold",
    "moses_littenberg": "pydta.models.moses",
    "ipd": "pydta.models.ipd",
    "phm": "pydta.models.phm",
    "rucker_schumacher": "pydta.models.rucker",
    "bayes": "pydta.models.bayes",
    "to_rows": "pydta.data.participants",
    "to_tables": "pydta.data.participants",
    "Priors": "pydta.models.priors",
    "fit_many": "pydta.simulation.many",
    "simulate": "pydta.simulation.study",
    "Scenario": "pydta.simulation.reviews",
    "staging": "pydta.models.staging",
    "read_staging": "pydta.data.staging",
    "simulate_staging": "pydta.simulation.staging",
    "two_by_two": "pydta.models.two_by_two",
    "roc": "pydta.models.roc",
    "compare_tests": "pydta.models.paired_tests",
    "added_value": "pydta.models.added_value",
    "sample_size": "pydta.models.sample_size",
    "tables_at": "pydta.data.tables_at",
    "check_published": "pydta.parity.published",
    "crosscheck": "pydta.parity.crosscheck",
}

__all__ = ["FitError", "InputError", "PydtaError", "RUnavailableError", "__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pydta' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
