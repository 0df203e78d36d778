"""The threshold correlation and the Moses-Littenberg line against base R."""

from typing import Any

from pydta.models.moses import MosesLittenberg
from pydta.models.threshold import ThresholdEffect
from pydta.parity.calls import RCall
from pydta.parity.checks import Plan
from pydta.parity.values import closed_form_plan

_OPTIONS = ("weighted", "level", "correction", "correction_control")


def accepts(fit: Any) -> bool:
    return isinstance(fit, MosesLittenberg | ThresholdEffect)


def plan(fit: Any) -> Plan:
    data = fit.studies.to_frame().iloc[:, :5]
    call = RCall("descriptive:threshold_effect", {"data": data.iloc[:, 1:]})
    if isinstance(fit, MosesLittenberg):
        options = {name: getattr(fit, name) for name in _OPTIONS}
        call = RCall("descriptive:moses_line", {**call.args, **options})
    return closed_form_plan(fit, {"base R": call}, data)
