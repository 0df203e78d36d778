"""With huge studies the model is the normal linear one, whose exact answers are known."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import pydta
from pydta.inference.small_sample import Freedom, joint_p_value, p_value

K = 8
LOGITS = np.random.default_rng(1).normal([1, 1.5], 0.7, (K, 2))


@pytest.fixture(scope="module")
def huge():
    right = np.rint(1e7 * special.expit(LOGITS)).astype(int)
    cells = np.c_[right[:, 0], 10**7 - right[:, 1], 10**7 - right[:, 0], right[:, 1]]
    return pd.DataFrame(cells, columns=["TP", "FP", "FN", "TN"]).assign(arm=list("aaaabbbb"))


def limits(estimate):
    return special.logit([estimate.lower, estimate.upper])


@pytest.mark.parametrize("model", [pydta.bivariate, pydta.reitsma])
def test_intervals_predictions_and_regions_are_the_exact_ones(huge, model):
    fit, y = model(huge), LOGITS[:, 0]
    half = np.array([-1, 1]) * stats.t.ppf(0.975, K - 1) * stats.sem(y)
    np.testing.assert_allclose(limits(fit.sensitivity), y.mean() + half, atol=2e-3)
    new = limits(fit.heterogeneity.prediction_sensitivity)
    np.testing.assert_allclose(new, y.mean() + half * np.sqrt(K + 1), atol=2e-3)
    hotelling = 2 * (K - 1) / (K - 2) * stats.f.ppf(0.95, 2, K - 2)
    for outline, share in ((fit.confidence_region(), 1 / K), (fit.prediction_region(), 1 + 1 / K)):
        away = special.logit(outline[["sensitivity", "specificity"]].to_numpy()) - LOGITS.mean(0)
        distance = (away @ np.linalg.inv(np.cov(LOGITS.T) * share) * away).sum(axis=1)
        np.testing.assert_allclose(distance, hotelling, rtol=0.01)


def test_tests_of_a_covariate_are_the_exact_ones(huge):
    fit, (a, b) = pydta.bivariate(huge, "~ arm", ci="adjusted"), np.split(LOGITS, 2)
    assert fit.compare()["p"][0] == pytest.approx(stats.ttest_ind(a, b).pvalue[0], abs=1e-3)
    gap = a.mean(axis=0) - b.mean(axis=0)
    hotelling = 2 * gap @ np.linalg.solve((np.cov(a.T) + np.cov(b.T)) / 2, gap)
    p = pytest.approx(stats.f.sf(hotelling * (K - 3) / (2 * (K - 2)), 2, K - 3), abs=1e-3)
    assert fit.covariate_tests()["p"].item() == p
    for larger in (fit, fit.refit(mods="~ 0 + arm")):
        assert larger.lrtest(fit.refit(mods=None)).p == p
    wald = fit.refit(ci="wald").lrtest(fit.refit(mods=None, ci="wald"))
    assert wald.p == pytest.approx(stats.chi2.sf(wald.statistic, 2))


def test_each_p_value_is_the_level_at_which_its_interval_reaches_the_null():
    studies = pydta.example("pet").take(range(12)).to_frame().assign(arm=list("ab") * 6)
    fit = pydta.bivariate(studies, "~ arm", nagq=1)
    for row, (measure, p) in enumerate(fit.compare()[["measure", "p"]].to_numpy()):
        ends = fit.refit(level=1 - p).compare().loc[row, ["lower", "upper"]]
        assert (ends - ("ratio" in measure)).abs().min() < 2e-3, measure


def test_a_limit_far_out_is_followed_until_its_parameters_settle():
    """Six of seven studies have no false positive. The value is that of R's direct integration."""
    tp, fp = [52, 41, 34, 22, 24, 10, 11], [0, 0, 0, 1, 0, 0, 0]
    fn, tn = [4, 10, 33, 27, 36, 22, 25], [292, 229, 204, 181, 185, 283, 112]
    fit = pydta.bivariate(pydta.Studies.from_counts(tp, fp, fn, tn), ci="adjusted")
    assert fit.heterogeneity.i2_bivariate.upper == pytest.approx(0.95663, abs=1e-3)


def test_a_joint_test_doubles_the_share_and_a_single_test_does_not():
    freedom = Freedom(7, 2)
    assert joint_p_value(6.0, freedom, 0.3, 2, 2) == p_value(6.0, freedom, 0.6, 2)
    assert joint_p_value(6.0, freedom, 0.7, 2, 2) == p_value(6.0, freedom, 1, 2)
    assert joint_p_value(6.0, freedom, 0.3, 1, 1) == p_value(6.0, freedom, 0.3)
    assert joint_p_value(6.0, freedom, 0, 2, 2) == pytest.approx(stats.chi2.sf(6, 2), rel=1e-4)
