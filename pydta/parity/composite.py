"""The plan of a result that holds several fits."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from pydta.parity.calls import Answer
from pydta.parity.checks import SELF, Check, Plan
from pydta.parity.display import LAPLACE_REFIT
from pydta.parity.printed import UNCHECKED


def combined(plans: Mapping[str, Plan]) -> Plan:
    """Every part's oracles and checks, each under the part's name."""
    calls = {f"{name}: {o}": call for name, plan in plans.items() for o, call in plan.calls.items()}
    parts = {name: [f"{name}: {oracle}" for oracle in plan.calls] for name, plan in plans.items()}
    detailed = [f"{name}: {oracle}" for name, plan in plans.items() for oracle in plan.detailed]

    def judge(answers: Mapping[str, Answer]) -> Iterator[Check]:
        for name, plan in plans.items():
            for check in plan.judge(answers_of(name, plan, answers)):
                if check.oracle in (SELF, UNCHECKED):
                    yield replace(check, quantity=f"{name}: {check.quantity}")
                else:
                    yield replace(check, oracle=f"{name}: {check.oracle}")

    notes = dict.fromkeys(note for plan in plans.values() for note in plan.notes[:1])
    if any("Laplace" in note for plan in plans.values() for note in plan.notes[1:]):
        notes[LAPLACE_REFIT] = None
    return Plan(calls, judge, notes=tuple(notes), detailed=detailed, parts=parts)


def answers_of(name: str, plan: Plan, answers: Mapping[str, Answer]) -> dict[str, Answer]:
    """One part's answers, under the names that its own plan uses."""
    keys = {oracle: f"{name}: {oracle}" for oracle in plan.calls}
    return {oracle: answers[key] for oracle, key in keys.items() if key in answers}
