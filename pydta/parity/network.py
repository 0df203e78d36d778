"""The oracles of a network's numbers that take fits of their own."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from pydta.errors import FitError
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.accuracy.graph import Network
from pydta.models.accuracy.network.inconsistency import EXCEEDANCES
from pydta.parity.calls import Answer, RCall, RList
from pydta.parity.checks import Check, Plan, Reference, not_run
from pydta.parity.dispatch import plan_for
from pydta.parity.layout import Layout

_INCONSISTENCY = "glmmTMB, inconsistency"
_ROWS_A_PAIR = 5


def with_network(fit: AccuracyFit, layout: Layout, plan: Plan) -> Plan:
    if (network := Network.of_many(fit)) is None:
        return plan
    calls: dict[str, RCall] = {}
    with suppress(FitError):
        fit.inconsistency()
        args = {"spec": layout.spec, "test": network.test, "theirs": EXCEEDANCES}
        calls[_INCONSISTENCY] = RCall("inconsistency:test_inconsistency", args)
    # With other covariates, a smaller fit would compare the tests at other values of them.
    direct = fit.direct_fits if len(fit.point.values) == 1 else {}
    names = {pair: "direct evidence, tests {} and {}".format(*pair) for pair in direct}
    for pair, own in direct.items():
        calls[names[pair]] = next(c for c in plan_for(own).calls.values() if "shown" in c.args)

    def judge(answers: Mapping[str, Answer]) -> list[Check]:
        checks = plan.judge({name: answer for name, answer in answers.items() if name not in calls})
        absent = (not_run(n, a.problem) for n, a in answers.items() if n in calls and a.problem)
        return [*checks, *absent]

    def references(answers: Mapping[str, Answer]) -> Iterator[Reference]:
        found = {name: answer.values for name, answer in answers.items() if not answer.problem}
        own = list(plan.references(answers))
        yield from own
        if _INCONSISTENCY in found:
            values = {"network": {"inconsistency": found[_INCONSISTENCY]}}
            yield Reference(_INCONSISTENCY, values, "quadrature")
        whole = next((each for each in own if "network" in each.values), None)
        if whole is None:
            return
        every, rows = whole.values["comparisons"][network.name], []
        counts = whole.values["network"]["counts"]
        for index, pair in enumerate(network.pairs):
            for row in (0, 2) if network.counts[pair] else ():
                studies = counts[network.labels[pair[0]]][network.labels[pair[1]]]
                rows.append({"studies": studies, "network": every[_ROWS_A_PAIR * index + row]})
                if names.get(pair) in found:
                    value = found[names[pair]]["printed"]["comparisons"][network.name][row]
                    rows[-1]["direct"] = value if pair[0] > pair[1] else _reversed(value)
        yield Reference(whole.oracle, {"network": {"direct_evidence": rows}}, whole.limits)

    return replace(plan, calls={**plan.calls, **calls}, judge=judge, references=references)


def _reversed(difference: RList) -> dict[str, float]:
    ends = {"estimate": "estimate", "lower": "upper", "upper": "lower"}
    return {new: -difference[old] for old, new in ends.items() if old in difference}
