"""What the recorded cases cannot show: inputs, refusals, seeds and the guide."""

import json
import pickle
import re
import textwrap
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import pydta
from pydta.compat import mada
from pydta.errors import FitError, InputError
from pydta.measures.proportion import ALL_METHODS, proportion_interval, randomised_interval
from pydta.models.accuracy.tables.rucker import rucker_schumacher
from pydta.models.classical.phm import LogRates, phm
from pydta.parity.calls import RCall
from pydta.parity.catalogue import cases, function, load_data
from pydta.parity.checks import AGREE, EXPLAINED, FAIL, compare
from pydta.parity.recordings import Recording
from pydta.parity.session import shared_session
from pydta.parity.values import compare_values

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "docs/compat_mada.md").read_text(encoding="utf-8")
PET = pydta.example("pet").to_frame()
FIT = mada.reitsma(PET)
REGRESSION = mada.reitsma(PET.assign(n=PET.TP + PET.FN), formula="cbind(tsens, tfpr) ~ n")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def column(language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", GUIDE, re.MULTILINE | re.DOTALL))


def guide_call():
    case = next(case for case in cases("mada") if case.id == "guide")
    return RCall(case.r, {"data": load_data(case)})


def assert_python_column_gives(values):
    ours = {}
    exec(column("python"), ours)
    assert set(values) == {name for name in ours if name.endswith("_value")}
    assert {check.verdict for check in compare_values("mada", ours, values, "normal")} == {AGREE}


def test_the_guide_matches_the_recording_of_its_r_column():
    call = guide_call()
    assert textwrap.indent(column("r"), "    ") in call.files[-1].read_text(encoding="utf-8")
    recording = Recording(ROOT / "reference_outputs/mada.json")
    assert_python_column_gives(recording.answer("guide", "mada", call).values)


@pytest.mark.r
def test_the_guide_matches_live_r():
    answer = shared_session().run(guide_call())
    if answer.missing:
        pytest.skip("not run: mada is not installed; its recording is replayed")
    assert_python_column_gives(answer.values)


def test_a_difference_is_explained_only_by_evidence():
    known, check = function("mada:known"), compare("mada", "Isq", 60.0, 0.0, "closed_form")

    def verdict(right, reproduced):
        evidence = {"mada-q": {"right": {"Isq": right}, "reproduced": reproduced}}
        return (known(check, {"Isq": 60.0}, {"evidence": evidence}) or check).verdict

    assert [verdict(60.0, 1), verdict(61.0, 1), verdict(60.0, 0)] == [EXPLAINED, FAIL, FAIL]


@pytest.mark.parametrize("subset", [range(1, 11), PET.index < 10, -np.arange(11, 44)])
def test_subset_counts_rows_as_r_does(subset):
    assert mada.reitsma(PET, subset).logLik == mada.reitsma(PET.head(10)).logLik


def test_subset_counts_an_empty_row():
    gapped = PET.copy()
    gapped.loc[1, ["TP", "FP", "FN", "TN"]] = 0
    assert list(mada.phm(gapped, [3, 4, 5, 6]).native.studies.labels) == list(PET.study[2:6])


def test_named_columns_override_the_usual_ones():
    swapped = mada.reitsma(PET, TP="TN", TN="TP", FP="FN", FN="FP")
    np.testing.assert_allclose(swapped.coefficients, -FIT.coefficients.iloc[:, ::-1], atol=1e-6)


def test_coefficient_names_are_rs():
    data = PET.assign(large=PET.TP > 20, **{"sample size": PET.TN})
    fit = mada.reitsma(data, formula="cbind(tsens,tfpr) ~ large + `sample size`")
    assert list(fit.coefficients.index) == ["(Intercept)", "largeTRUE", "`sample size`"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mada.reitsma(PET, subset=range(10)), "from 1 to 43"),
        (lambda: mada.reitsma(PET, subset=[True, False]), "43 True or False"),
        (lambda: mada.reitsma(PET, formula="~ x"), "cbind"),
        (lambda: mada.reitsma(PET, formula="cbind(tsens, tfpr) ~ print(TP)"), "not allowed"),
        (lambda: mada.reitsma(PET, TP="hits"), "four different columns"),
        (lambda: mada.reitsma(PET, control={"Scor": 0.5}), "control"),
        (lambda: mada.reitsma(PET, alphafpr=3), "alphafpr"),
        (lambda: mada.reitsma(), "Give a table"),
        (lambda: mada.anova(FIT, REGRESSION), 'method="ml"'),
        (lambda: mada.AUC(REGRESSION), "without covariates"),
        (lambda: mada.ROCellipse(REGRESSION), "without covariates"),
        (lambda: mada.AUC(FIT, fpr=[0.1, 0.2]), "at least 10"),
        (lambda: mada.AUC(mada.phm(PET), 0.9), "level="),
        (lambda: mada.summary(PET), "result of mada.reitsma"),
        (lambda: mada.madad(PET, level=95), "level"),
        (lambda: mada.predv_r(PET, prop_min=0.1), "both or neither"),
        (lambda: mada.predv_d(PET, 0.1, 0.5), "prop_sd"),
        (lambda: mada.SummaryPts(mu=[0, 0], Sigma=[[1, 2], [2, 1]]), "covariance"),
        (lambda: mada.SummaryPts(FIT, n_iter=10**9), "n_iter"),
        (lambda: mada.rsSROC(PET, lambda_=1), "weight"),
        (lambda: mada.forest(mada.madad(PET), snames=["one"]), "43 rows"),
        (lambda: mada.crosshair(PET, pch=99), "pch"),
        (lambda: mada.CIrho(1.5, 10), "rho"),
        (lambda: mada.cochran_Q([1, 2], [1]), "weight"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_an_infinite_common_ratio_is_refused():
    with pytest.raises(FitError, match="DSL"):
        mada.madauni(PET.assign(FP=0), method="MH")


def test_an_empty_group_is_not_corrected_into_a_half():
    found = mada.madad(TP=[0, 9, 5], FN=[0, 1, 5], FP=[2, 3, 4], TN=[8, 9, 9])
    np.testing.assert_array_equal(found.sens.sens, [np.nan, 0.9, 0.5])
    assert found.sens_htest.parameter == 1
    assert "without participants" in found.notes[-1]


def test_a_flat_review_has_a_summary_but_no_curve():
    alike = pd.DataFrame({"TP": [40] * 4, "FN": 10, "FP": 20, "TN": 80})
    told = mada.summary(mada.reitsma(alike))
    assert told.AUC is None
    assert any("undefined" in note for note in told.notes)
    assert phm(alike).tau2.estimate == 0


@pytest.mark.parametrize(
    "draw",
    [
        lambda seed: mada.SummaryPts(FIT, 50, seed=seed).DOR,
        lambda seed: mada.predv_r(PET, 0.1, 0.2, n_iter=50, seed=seed).PPV,
        lambda seed: mada.predv_d(PET, zb=False, n_iter=50, seed=seed).results_pred,
        lambda seed: mada.mcsroc(FIT, 50, seed=seed).y,
        lambda seed: mada.madad(PET, method="witting", seed=seed).sens.sens_ci,
    ],
)
def test_random_results_follow_the_seed(draw):
    assert np.array_equal(draw(1), draw(1))
    assert not np.array_equal(draw(1), draw(2))


def test_results_are_immutable_and_export(tmp_path, capsys):
    copy = mada.coef(FIT)
    copy.iloc[0, 0] = 99
    assert FIT["coefficients"].iloc[0, 0] < 1
    with pytest.raises(AttributeError):
        FIT.title = "other"
    assert pickle.loads(pickle.dumps(FIT)).logLik == FIT.logLik
    described = mada.madad(PET.assign(study="<b>same</b>"))
    for result in (described, mada.summary(FIT), mada.summary(mada.madauni(PET)), mada.phm(PET)):
        assert json.dumps(result.to_dict(), allow_nan=False)
        assert len(result.tidy())
        assert "<b>same" not in result.report(tmp_path / "page.html").read_text(encoding="utf-8")
    mada.print_(FIT, digits=5)
    assert f"{FIT.logLik:.5f}" in capsys.readouterr().out


def test_add_draws_on_the_current_plot_and_graphical_arguments_apply():
    ax = mada.plot(FIT, xlim=(0, 0.5), main="Costs $5 to $6")
    mada.rsSROC(PET, add=True, lty=2, lwd=2, col="red")
    assert mada.crosshair(FIT) is ax
    assert len(plt.get_fignums()) == 1
    assert ax.get_xlim()[1] == pytest.approx(0.52)
    assert ax.get_title("left") == r"Costs \$5 to \$6"
    added = [line for line in ax.lines if line.get_gid() == "sroc"][-1]
    assert (added.get_linestyle(), added.get_color()) == ("--", "red")


def test_predictive_plots_take_their_limits():
    figure = mada.plot(mada.predv_r(PET, 0.1, 0.2, n_iter=50), ylim_npv=(0.8, 1))
    assert [ax.get_ylim() for ax in figure.axes] == [(0.8, 1), (0, 1)]
    figure = mada.plot(mada.predv_d(PET, n_iter=50), xlim_ppv=(0.5, 1))
    assert [ax.get_xlim() for ax in figure.axes] == [(0, 1), (0.5, 1)]


def test_hsroc_parameters_give_the_curve():
    found = mada.summary(FIT).coef_hsroc
    at_half = 1 / (1 + np.exp(-found["Lambda"] * np.exp(-found["beta"] / 2)))
    assert mada.sroc(FIT, return_function=True)(0.5) == pytest.approx(at_half)


@pytest.mark.parametrize("method", ALL_METHODS)
def test_intervals_hold_their_estimate_and_mirror(method):
    x = np.arange(31)
    lower, upper = proportion_interval(x, 30, 0.95, method)
    assert not ((lower > x / 30) | (upper < x / 30)).any()
    np.testing.assert_allclose(lower, 1 - upper[::-1], atol=1e-12)


def test_the_randomised_interval_has_exact_coverage():
    x, uniform = (grid.ravel() for grid in np.meshgrid(np.arange(11), np.arange(0.5, 500) / 500))
    lower, upper = randomised_interval(x, 0 * x + 10, uniform)
    covered = binom.pmf(x, 10, 0.3) @ ((lower <= 0.3) & (upper >= 0.3)) / 500
    assert covered == pytest.approx(0.95, abs=5e-4)


@pytest.mark.parametrize("seed", range(8))
def test_phm_finds_the_highest_maximum(seed):
    rng = np.random.default_rng(seed)
    counts = np.ceil(10 ** rng.uniform(0, 3, (5, 4)))
    fit = phm(pd.DataFrame(counts, columns=["TP", "FP", "FN", "TN"]))
    thetas, tau2s = np.geomspace(1e-4, 1e3, 300), np.r_[0, np.geomspace(1e-8, 1e6, 200)]
    assert LogRates.of(counts).loglik(thetas[:, None, None], tau2s[:, None]).max() <= fit.llf + 1e-9


def test_each_rucker_schumacher_line_peaks_at_its_study():
    data = PET[PET[["TP", "FP", "FN", "TN"]].all(axis=1)]
    fit, rates = rucker_schumacher(data, weight=0.3), mada.fpr(data)

    def youden(fpr):
        return 0.3 / (1 + np.exp(-fit.intercepts) * (1 / fpr - 1) ** fit.slopes) - 0.7 * fpr

    np.testing.assert_allclose((youden(rates + 1e-7) - youden(rates - 1e-7)) / 2e-7, 0, atol=1e-6)
    np.testing.assert_allclose(youden(rates), 0.3 * mada.sens(data) - 0.7 * rates)


def test_to_r_points_to_the_native_fit():
    fit = mada.phm(pydta.example("pet"))
    with pytest.raises(pydta.InputError, match=r"use its \.native"):
        fit.to_r()
    assert "phm(data = " in fit.native.to_r()
