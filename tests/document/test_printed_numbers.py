"""The classical and single-study results against R's recordings, sound and with a fault."""

from dataclasses import replace
from pathlib import Path

import pytest

import pydta
from pydta.parity.checks import EXPLAINED, FAIL
from pydta.parity.dispatch import plan_for
from pydta.parity.printed import MAIN_OUTPUTS, tally
from pydta.parity.recordings import Recording

RECORDINGS = Path(__file__).parents[2] / "reference_outputs"


def judged(fit, topic, case):
    plan, recording = plan_for(fit, MAIN_OUTPUTS), Recording(RECORDINGS / f"{topic}.json")
    return plan.judge({name: recording.answer(case, name, c) for name, c in plan.calls.items()})


@pytest.mark.parametrize(
    ("measure", "case"),
    [
        ("sensitivity", "proportion/pet/measure=sensitivity"),
        ("dor", "ratio/pet/measure=dor/method=reml"),
    ],
)
def test_a_wrong_pooled_estimate_is_never_explained(measure, case):
    fit = pydta.univariate(pydta.example("pet"), measure, ci="wald")
    checks = judged(fit, "univariate", case)
    assert FAIL not in {check.verdict for check in checks}
    counts = tally(checks)["summary"]
    assert counts["compared"] == counts["printed"] > 10

    part = fit.estimation.part
    part = replace(part, solution=part.solution._replace(params=part.solution.params * [-1, 1]))
    wrong = replace(fit, estimation=replace(fit.estimation, parts=(part,)))
    verdicts = {(c.quantity, c.verdict) for c in judged(wrong, "univariate", case)}
    assert ("log-likelihood at the reported estimates", FAIL) in verdicts
    assert {("random", FAIL), ("random.estimate", FAIL)} <= verdicts
    assert not {("random", EXPLAINED), ("random.estimate", EXPLAINED)} & verdicts


def test_a_wrong_standard_error_of_one_table_fails():
    table = pydta.two_by_two(30, 12, 5, 80, equivocal=(3, 4))
    wrong = replace(table, dor=replace(table.dor, se=table.dor.se * 1.01))
    checks = judged(wrong, "single_study", "table/equivocal")
    assert [check.quantity for check in checks if check.verdict == FAIL] == ["dor.se"]
