import numpy as np
import pytest
from scipy import integrate, special, stats

import pydta
from pydta import InputError
from pydta.measures.moments import Moments


@pytest.fixture(scope="module")
def fit():
    frame = pydta.example("pet").to_frame()[4:20]
    return pydta.bivariate(frame.assign(year=2000 + np.arange(16) // 2))


def test_post_test_probability_is_bayes_rule(fit):
    se, sp, p = fit.sensitivity.estimate, fit.specificity.estimate, 0.2
    row = fit.predictive_values([p]).iloc[0]
    assert row["ppv"] == pytest.approx(p * se / (p * se + (1 - p) * (1 - sp)))
    assert row["npv"] == pytest.approx((1 - p) * sp / ((1 - p) * sp + p * (1 - se)))
    assert fit.post_test(p).negative.upper == pytest.approx(1 - row["npv_lower"])
    with pytest.raises(InputError, match="prevalence"):
        fit.post_test(20)


@pytest.mark.parametrize(("low", "high"), [(0.1, 0.3), (0, 1), (0.2, 0.2 + 1e-7)])
def test_unconditional_values_average_the_conditional_ones(fit, low, high):
    found = fit.unconditional_predictive_values(low, high)
    for name in ("ppv", "npv"):
        total = integrate.quad(lambda p, n=name: fit.predictive_values(p)[n][0], low, high)[0]
        assert getattr(found, name).estimate == pytest.approx(total / (high - low), abs=1e-8)


def test_findings_per_1000_add_up_and_swap_ends(fit):
    tp, fn, tn, fp = fit.per_1000(0.125).itertuples()
    assert (tp.estimate + fn.estimate, tn.estimate + fp.estimate) == (125, 875)
    assert fn.lower == 125 - tp.upper and fp.upper == 875 - round(875 * fit.specificity.lower)


@pytest.mark.parametrize("sd", [0.3, 1.4, 2, 9])
def test_averaged_accuracy_is_the_integral(fit, sd):
    moments = Moments(*np.array([[1.2], [2.0], [sd**2], [1.0], [0.0]]))
    point = type(fit.point)(
        **{
            **vars(fit.at()),
            "locate": lambda params: Moments(*(np.resize(m, len(params)) for m in moments)),
        }
    )
    direct = stats.norm(1.2, sd).expect(special.expit, epsabs=1e-12)
    assert point.heterogeneity.averaged_sensitivity.estimate == pytest.approx(direct, abs=1e-8)


def test_cooks_distance_tracks_real_refits(fit):
    shift = fit.leave_one_out()["sensitivity"] - fit.sensitivity.estimate
    diagnostics = fit.diagnostics()
    assert np.corrcoef(shift, diagnostics["effect_sensitivity"])[0, 1] < -0.9
    moves = [np.array(fit.subset(np.arange(16) != i).point.moments) for i in range(16)]
    size = np.linalg.norm((moves - np.array(fit.point.moments)) / np.std(moves, axis=0), axis=1)
    assert stats.spearmanr(size, diagnostics["cooks_distance"])[0] > 0.7


def test_weights_of_a_common_effect_are_the_group_sizes(fit):
    diseased = fit.studies.tp + fit.studies.fn
    weights = fit.refit(covariance="zero").weights()
    np.testing.assert_allclose(weights["logit_sens"], 100 * diseased / diseased.sum(), rtol=1e-6)


def test_cumulative_keeps_steps_that_cannot_be_fitted(fit):
    steps = fit.cumulative()
    assert steps["studies"].tolist() == list(range(2, 17, 2))
    assert "Too few studies" in steps["note"][0]
    assert steps["sensitivity"].iloc[-1] == pytest.approx(fit.sensitivity.estimate)
