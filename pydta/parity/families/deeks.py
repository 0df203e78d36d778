"""Deeks' test against meta::metabias."""

from pydta.models.classical.deeks import DeeksTest
from pydta.models.result import Result
from pydta.parity.calls import RCall
from pydta.parity.checks import Plan
from pydta.parity.dispatch import model_of
from pydta.parity.values import closed_form_plan


def accepts(fit: Result) -> bool:
    return model_of(fit) == "deeks"


def plan(fit: DeeksTest) -> Plan:
    data = fit.studies.to_frame().iloc[:, :5]
    args = {name: fit.settings[name] for name in ("correction", "correction_control", "level")}
    args["data"] = data.iloc[:, 1:]
    calls = {
        "meta": RCall("pooled_ratio:deeks_by_meta", args),
        "meta, each study": RCall("pooled_ratio:deeks_rows", args),
    }
    return closed_form_plan(fit, calls, data, detailed=["meta, each study"])
