import numpy as np
import pandas as pd
import pytest

import pydta
from pydta import InputError, Studies

ONE_ZERO = Studies.from_counts(
    [9, 20, 7, 30], [0, 5, 4, 9], [3, 4, 6, 2], [30, 41, 20, 25], list("ABCD")
)


@pytest.mark.parametrize(("control", "added"), [("all", [0.5] * 4), ("single", [0.5, 0, 0, 0])])
def test_fixed_is_the_inverse_variance_mean_of_corrected_logits(control, added):
    tp, fn = ONE_ZERO.tp + np.array(added), ONE_ZERO.fn + np.array(added)
    fit = pydta.reitsma(ONE_ZERO, method="fixed", correction_control=control)
    weight = 1 / (1 / tp + 1 / fn)
    assert fit.params["logit_sens"] == pytest.approx(np.average(np.log(tp / fn), weights=weight))
    assert fit.bse["logit_sens"] == pytest.approx(weight.sum() ** -0.5)
    assert any("Continuity correction" in note and "'A'" in note for note in fit.notes)


def test_a_zero_without_correction_is_refused_by_name():
    with pytest.raises(InputError, match="'A'.*pydta.bivariate"):
        pydta.reitsma(ONE_ZERO, correction_control="none")


def test_moment_variances_are_dersimonian_and_lairds():
    studies = pydta.example("pet")
    tp, fn = studies.tp + 0.5, studies.fn + 0.5
    y, w = np.log(tp / fn), 1 / (1 / tp + 1 / fn)
    q = w @ (y - np.average(y, weights=w)) ** 2
    fit = pydta.reitsma(studies, method="mm")
    assert fit.cov_re.iloc[0, 0] == pytest.approx((q - 42) / (w.sum() - w @ w / w.sum()))
    assert np.isnan(fit.llf)


@pytest.mark.parametrize("method", ["reml", "ml"])
def test_the_likelihood_peaks_at_the_estimate(method):
    frame = pydta.example("pet").to_frame().assign(year=np.arange(1970, 2013))
    fit = pydta.reitsma(frame, "~ year", method=method)
    assert fit.loglik_at(fit.params, fit.cov_re) == pytest.approx(fit.llf, abs=1e-8)
    assert max(fit.loglik_at(fit.params, fit.cov_re * by) for by in (0.98, 1.02)) < fit.llf


def test_auditc_check_values(external_data):
    fit = pydta.reitsma(external_data / "tables/auditc.csv")
    spread = fit.heterogeneity
    found = [
        *(value.estimate for value in vars(fit.hsroc).values()),
        *(fit.auc.estimate, fit.partial_auc.estimate),
        *(
            i2.estimate
            for i2 in (spread.i2_sensitivity, spread.i2_specificity, spread.i2_bivariate)
        ),
    ]
    curve = [3.262133, -0.083379, -0.610106, 0.218448, 0.694906, 0.887901, 0.870009]
    np.testing.assert_allclose(found, [*curve, 0.842344, 0.950851, 0.840890], atol=1.5e-6)


def test_a_tiny_variance_keeps_its_covariance(external_data):
    rows = pd.read_csv(external_data / "cochrane/tables.csv").query("table == 'CD011975_25'")
    fit = pydta.reitsma(rows)
    # mada and metafor both give this sampling correlation.
    assert fit.cov_params().iloc[0, 1] / fit.bse.prod() == pytest.approx(0.0004137, abs=1e-7)
    assert fit.point.curve_is_informed


def test_the_binomial_answer_stands_beside_the_default():
    fit, sound = (model(pydta.example("pet")) for model in (pydta.reitsma, pydta.bivariate))
    assert fit.to_dict()["binomial"]["specificity"] == sound.to_dict()["specificity"]
    assert str(sound.specificity) in str(fit.summary())
    assert "binomial" not in fit.refit(ci="wald").to_dict()
