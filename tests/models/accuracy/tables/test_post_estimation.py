import pickle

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
    assert fit.cumulative()["sensitivity_lower"].notna().all()
    steps = fit.refit(ci="adjusted").cumulative()
    assert steps["studies"].tolist() == list(range(2, 17, 2))
    assert "Too few studies" in steps["note"][0]
    assert steps["sensitivity"].iloc[-1] == pytest.approx(fit.sensitivity.estimate)


@pytest.mark.parametrize(
    "common",
    [
        lambda fit: fit.refit(covariance="zero"),
        lambda fit: pydta.reitsma(fit.studies, method="fixed"),
    ],
)
def test_heterogeneity_that_is_assumed_away_is_not_reported_as_zero(fit, common):
    found = vars(common(fit).heterogeneity)
    defined = [name for name, value in found.items() if value.defined]
    assert defined == ["averaged_sensitivity", "averaged_specificity"]


def test_a_variance_estimated_as_zero_keeps_its_uncertainty():
    alike = {"TP": [20, 40, 60], "FP": [5, 10, 15], "FN": [5, 10, 15], "TN": [30, 60, 90]}
    found = pydta.bivariate(alike).heterogeneity
    assert found.i2_sensitivity.estimate == 0 and found.i2_sensitivity.upper > 0.1
    assert found.prediction_sensitivity.estimate == pytest.approx(0.8)
    by_moments = pydta.reitsma(alike, method="mm", ci="wald").heterogeneity.i2_sensitivity
    assert by_moments.estimate == 0 and np.isnan(by_moments.upper)


def test_swapped_counts_are_pointed_out(fit):
    swapped = fit.studies.to_frame().rename(columns={"TN": "FP", "FP": "TN"})
    assert any("worse than chance" in note for note in pydta.bivariate(swapped).notes)
    assert not any("worse than chance" in note for note in fit.notes)


def test_a_point_can_be_pickled(fit):
    point = fit.refit(mods="~ year").at(year=2003)
    expected = point.sensitivity
    copy = pickle.loads(pickle.dumps(point))
    assert copy.sensitivity == expected and copy.values == {"year": 2003}
    with pytest.raises(TypeError):
        copy.values["year"] = 2004


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda fit: fit.sroc("d_on_s"), "line='d_on_s'"),
        (lambda fit: fit.area("d_on_s"), "false positive rates"),
        (lambda fit: fit.lrtest(pydta.univariate(fit.studies, "dor")), "same kind of model"),
        (lambda fit: fit.refit(paired=["study", "year"]), "one column"),
    ],
)
def test_a_slip_in_the_arguments_is_explained(fit, slip, message):
    with pytest.raises(InputError, match=message):
        slip(fit)


def test_a_part_whose_bootstrap_fails_keeps_its_row(fit, monkeypatch):
    def refuse(*_):
        raise pydta.FitError("Most bootstrap replicates could not be fitted.")

    whole = fit.refit(fit.studies.take(range(5)), ci="bootstrap", replicates=100, nagq=1)
    assert whole.sensitivity.defined
    monkeypatch.setattr("pydta.models.base.bootstrap", refuse)
    assert whole.leave_one_out()["note"].str.startswith("Most bootstrap").tolist() == [True] * 5
