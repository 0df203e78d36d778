"""The proportional hazards model and Rücker and Schumacher's curve against base R and mada."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydta.models.accuracy.tables.rucker import RuckerSchumacher
from pydta.models.classical.phm import ProportionalHazards
from pydta.models.result import Result
from pydta.parity.calls import Answer, RCall
from pydta.parity.checks import AGREE, Check, Plan, overall
from pydta.parity.values import closed_form_plan

_ROWS = "base R, each study"


def accepts(fit: object) -> bool:
    return isinstance(fit, ProportionalHazards | RuckerSchumacher)


def plan(fit: Any) -> Plan:
    data = fit.studies.to_frame().iloc[:, :5]
    options = {name: value for name, value in fit.settings.items() if name not in ("model", "pool")}
    target, args = f"curves:{fit.settings['model']}", {"data": data.iloc[:, 1:], **options}
    calls = {"base R": RCall(target, args, own=True)}
    if isinstance(fit, RuckerSchumacher):
        calls[_ROWS] = RCall(target, args | {"rows": True}, own=True)
    shared = {name: value for name, value in args.items() if name != "ci"}
    calls["mada"] = RCall(f"mada_curves:mada_{fit.settings['model']}", shared)
    plain = closed_form_plan(fit, calls, data, dict.fromkeys(calls, "normal"), [_ROWS])

    def judge(answers: Mapping[str, Answer]) -> list[Check]:
        checks = list(plain.judge(answers))
        reason = _unsettled(fit, answers.get("mada"), checks)
        return [
            c.explained(reason, "mada-phm-unsettled") if c.oracle == "mada" else c for c in checks
        ]

    return replace(plain, judge=judge)


def _unsettled(fit: Result, mada: Answer | None, checks: list[Check]) -> str:
    """A reason if base R confirms pydta's maximum, and finds mada's estimate less likely."""
    if not isinstance(fit, ProportionalHazards) or mada is None or mada.problem:
        return ""
    direct = [check for check in checks if check.oracle == "base R"]
    if overall(direct) != AGREE:
        return ""
    highest = next(check.reference for check in direct if check.quantity == "llf")
    gap = highest - mada.values["evidence"]["llf"]
    if not gap > 0:
        return ""
    return (
        f"mada's iteration ends {gap:.2g} below the maximum of the log-likelihood that base R "
        "finds, and pydta agrees with base R."
    )
