"""Deeks' test against meta::metabias."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydta.parity.calls import Answer, RCall
from pydta.parity.checks import Check, Plan, not_run
from pydta.parity.dispatch import model_of
from pydta.parity.values import compare_values


def accepts(fit: Any) -> bool:
    return model_of(fit) == "deeks"


def plan(fit: Any) -> Plan:
    data = fit.studies.to_frame().iloc[:, :5]
    args = {name: fit.settings[name] for name in ("correction", "correction_control", "level")}

    def judge(answers: Mapping[str, Answer]) -> Iterator[Check]:
        for name, answer in answers.items():
            if answer.problem:
                yield not_run(name, answer.problem)
            else:
                yield from compare_values(name, fit, answer.values)

    call = RCall("pooled_ratio:deeks_by_meta", {"data": data.iloc[:, 1:], **args})
    return Plan({"meta": call}, judge, data)
