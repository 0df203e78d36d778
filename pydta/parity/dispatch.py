"""Finding the adapter for a fit."""

import pkgutil
from collections.abc import Collection
from importlib import import_module

from pydta.errors import InputError
from pydta.models.result import Result
from pydta.models.single_study.markers import Markers
from pydta.parity.checks import Plan
from pydta.parity.composite import combined
from pydta.parity.printed import OUTPUTS, with_printed


def plan_for(fit: Result, outputs: Collection[str] = OUTPUTS) -> Plan:
    """The plan of the module in `families/` that accepts this fit, and of its printed numbers."""
    if isinstance(fit, Markers):
        return combined({name: plan_for(part, outputs) for name, part in fit.parts().items()})
    return with_printed(fit, adapter_plan(fit), outputs)


def adapter_plan(fit: object) -> Plan:
    """The same without the printed numbers."""
    families = import_module("pydta.parity.families")
    for found in pkgutil.iter_modules(families.__path__):
        adapter = import_module(f"{families.__name__}.{found.name}")
        if adapter.accepts(fit):
            return adapter.plan(fit)
    raise InputError(
        f"There is no R oracle for a {type(fit).__name__}. Give a fitted model, such as "
        "pydta.bivariate(studies)."
    )


def model_of(fit: Result) -> str:
    """`fit.settings["model"]`, or "" for an object that has none."""
    settings = getattr(fit, "settings", None)
    return settings.get("model", "") if hasattr(settings, "get") else ""  # type: ignore[union-attr]
