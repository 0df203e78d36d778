"""The threshold correlation and the Moses-Littenberg line against base R."""

from typing import Any

from pydta.models.classical.moses import MosesLittenberg
from pydta.models.classical.threshold import ThresholdEffect
from pydta.parity.beside import with_beside
from pydta.parity.calls import RCall
from pydta.parity.checks import Plan
from pydta.parity.values import closed_form_plan

_OPTIONS = ("weighted", "level", "correction", "correction_control")


def accepts(fit: object) -> bool:
    return isinstance(fit, MosesLittenberg | ThresholdEffect)


def plan(fit: Any) -> Plan:
    data = fit.studies.to_frame().iloc[:, :5]
    args = {"data": data.iloc[:, 1:]}
    if isinstance(fit, ThresholdEffect):
        return closed_form_plan(fit, {"base R": RCall("descriptive:threshold_effect", args)}, data)
    args |= {name: fit.settings[name] for name in _OPTIONS}
    calls = {
        "base R": RCall("descriptive:moses_line", args),
        "direct integration": RCall("descriptive:moses_curve", args, own=True),
    }
    line = closed_form_plan(fit, calls, data, {"direct integration": "exact"})
    return with_beside(line, "binomial", fit.binomial)
