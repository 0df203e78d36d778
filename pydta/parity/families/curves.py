"""The proportional hazards model and Rücker and Schumacher's curve against base R."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydta.models.phm import ProportionalHazards
from pydta.models.rucker import RuckerSchumacher
from pydta.parity.calls import Answer, RCall
from pydta.parity.checks import Check, Plan, not_run
from pydta.parity.values import compare_values

_ORACLE = "base R"


def accepts(fit: Any) -> bool:
    return isinstance(fit, ProportionalHazards | RuckerSchumacher)


def plan(fit: Any) -> Plan:
    data = fit.studies.to_frame().iloc[:, :5]
    options = {name: value for name, value in fit.settings.items() if name != "model"}
    call = RCall(f"curves:{fit.settings['model']}", {"data": data.iloc[:, 1:], **options})

    def judge(answers: Mapping[str, Answer]) -> Iterator[Check]:
        if problem := answers[_ORACLE].problem:
            yield not_run(_ORACLE, problem)
        else:
            yield from compare_values(_ORACLE, fit, answers[_ORACLE].values, "normal")

    return Plan({_ORACLE: call}, judge, data)
