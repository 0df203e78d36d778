import json
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pytest
from click.testing import CliRunner

import pydta
from pydta.cli.main import main
from pydta.parity.checks import FAIL
from pydta.parity.families.staging import plan
from pydta.parity.printed import read_outputs


def test_command_matches_python(three, tmp_path):
    three.to_csv(path := tmp_path / "cells.csv", index=False)
    args = [
        "staging",
        str(path),
        "--json",
        "--nagq",
        "1",
        "--ci",
        "wald",
        "--pair",
        "T2|T1",
        "T3|T2",
    ]
    shown = json.loads(CliRunner().invoke(main, args).stdout)
    fit = pydta.staging(three, nagq=1, ci="wald", pairs=[("T2|T1", "T3|T2")])
    assert shown["typical"]["T1"]["T2"] == pytest.approx(fit.typical.loc["T1", "T2"])
    assert shown["accuracy"]["averaged"]["overall"]["correct"]["lower"] == pytest.approx(
        fit.accuracy("averaged").loc["overall", "correct_lower"]
    )


def test_command_runs_the_example_and_refuses_other_data():
    done = CliRunner().invoke(main, ["staging", "--example", "eus", "--covariance", "none"])
    assert "26 studies, 2,349 participants" in done.stdout
    refused = CliRunner().invoke(main, ["staging", "--example", "pet"])
    assert refused.exit_code == 2
    assert "no column for the truth" in refused.output


def test_report_keeps_text_literal(three, tmp_path):
    data = three.replace({"study": {"Study 1": "<b>$x^$</b>"}})
    page = pydta.staging(data, nagq=1).report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.count("data:image/svg") == 3
    assert "&lt;b&gt;$x^$" in page
    assert "adjusted profile" in page


def test_plots_draw_the_fit(eus_fit):
    ax = eus_fit.plot.heatmap("averaged")
    np.testing.assert_allclose(ax.images[0].get_array(), eus_fit.averaged)
    correct = eus_fit.plot.accuracy().containers[1]
    np.testing.assert_allclose([bar.get_width() for bar in correct], eus_fit.accuracy().correct)
    first = eus_fit.plot.studies().axes[0].containers[1][0]
    assert first.get_width() == pytest.approx(19 / 22)
    plt.close("all")


@pytest.mark.r
def test_crosscheck_passes_and_catches_a_planted_fault(three):
    fit = pydta.staging(three)
    assert pydta.crosscheck(fit).passed
    first, *rest = fit.estimation.parts
    moved = replace(first, solution=first.solution._replace(params=first.solution.params + 0.02))
    wrong = replace(fit, estimation=replace(fit.estimation, parts=(moved, *rest)))
    assert pydta.crosscheck(wrong, oracles=["direct Laplace"]).counts[FAIL]


@pytest.mark.parametrize("nagq", [1, 3])
def test_estimates_without_the_reported_likelihood_fail_before_r_answers(three, nagq, monkeypatch):
    fit = pydta.staging(three, nagq=nagq)
    assert not list(plan(fit).judge({}))
    reported = type(fit).cov_re
    monkeypatch.setattr(type(fit), "cov_re", property(lambda self: 4 * reported.fget(self)))
    assert {check.verdict for check in plan(fit).judge({})} == {FAIL}


def test_every_number_of_the_summary_has_a_key(three):
    numbers, misprints = read_outputs(pydta.staging(three, nagq=1), ["summary"])
    assert len(numbers) > 100
    assert all(number.key for number in numbers)
    assert not misprints
