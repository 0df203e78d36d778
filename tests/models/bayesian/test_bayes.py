import json
import pickle
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.path import Path
from scipy import stats
from scipy.special import expit

import pydta
from pydta.measures.posterior_point import PosteriorPoint
from pydta.models.bayesian.views import sampling_sections
from pydta.report.methods import methods
from pydta.simulation.participants import simulate_participants

TABLES = {"TP": [18, 30, 9], "FP": [3, 0, 8], "FN": [4, 12, 1], "TN": [40, 25, 61]}
ROWS = simulate_participants(4, 40)
BRIEF = {"chains": 2, "burn_in": 100, "draws": 50}


@pytest.fixture(scope="module")
def fit():
    return pydta.bayes(TABLES, chains=2, burn_in=300, draws=800)


def test_three_studies_sample_cleanly(fit):
    assert fit.converged and fit.divergences == 0
    draws, tail = fit.draws(), (1 - 0.95) / 2
    for name in ("sensitivity", "lr_positive", "dor"):
        value = getattr(fit, name)
        expected = np.quantile(draws[name], [0.5, tail, 1 - tail], method="inverted_cdf")
        np.testing.assert_allclose([value.estimate, value.lower, value.upper], expected)
    assert fit.auc.lower < fit.auc.estimate < fit.auc.upper
    assert expit(fit.point.mean[0]) == pytest.approx(fit.sensitivity.estimate, abs=1e-3)
    own = fit.empirical_bayes()["sensitivity"]
    assert 30 / 42 < own[1] < own[2] < 9 / 10


def test_regions_hold_their_share_of_the_draws(fit):
    columns = ["sensitivity", "specificity"]
    for region, draws in (
        (fit.confidence_region(), fit.draws()),
        (fit.prediction_region(), fit.new_study(seed=99)),
    ):
        inside = Path(region[columns].to_numpy()).contains_points(draws[columns].to_numpy())
        assert inside.mean() == pytest.approx(0.95, abs=0.02)


def test_it_is_reported_as_a_posterior(fit):
    assert "95% credible interval" in str(fit.summary()) and "R-hat" in str(fit.summary())
    assert "LKJ(2)" in methods(fit) and "confidence" not in methods(fit)
    assert "Priors and sampling" in [section.heading for section in fit.views().report().sections]
    content = json.loads(json.dumps(fit.to_dict(), allow_nan=False))
    assert content["divergences"] == 0 and content["llf"] is None
    assert pickle.loads(pickle.dumps(fit)).sensitivity == fit.sensitivity
    exported = fit.to_arviz()
    np.testing.assert_array_equal(exported.posterior["dor"].to_numpy().ravel(), fit.draws()["dor"])
    assert exported.sample_stats["diverging"].shape == (2, 800)
    with pytest.raises(pydta.FitError, match="no likelihood-ratio test"):
        pydta.lrtest(fit, fit)


def test_seed_and_thinning():
    whole = pydta.bayes(TABLES, **BRIEF | {"draws": 100})
    thinned = whole.refit(draws=50, thin=2)
    np.testing.assert_array_equal(thinned.draws()["dor"], whole.draws()["dor"][1::2])
    assert thinned.refit(seed=1).dor != thinned.dor
    assert not thinned.converged and any("Do not report" in note for note in thinned.notes)


def test_a_common_effect_matches_one_dimensional_integration():
    priors = {"mean": (-1, 0), "mean_sd": 0.3}
    fit = pydta.bayes(TABLES, covariance="zero", priors=priors, **BRIEF | {"draws": 500})
    grid = np.linspace(-3, 4, 7001)
    mass = np.cumsum(stats.binom.pmf(57, 74, expit(grid)) * stats.norm.pdf(grid, -1, 0.3))
    error = fit.convergence.set_index("term").loc["logit_sens", "mcse_median"]
    assert fit.params["logit_sens"] == pytest.approx(
        np.interp(0.5, mass / mass[-1], grid), abs=4 * error
    )


def test_participants_in_any_units_and_from_a_fit():
    first = pydta.bayes(
        pydta.ipd(ROWS, covariates="age", effects="mixed", nagq=1), **BRIEF | {"draws": 200}
    )
    second = first.refit(ROWS.assign(age=12 * ROWS["age"] - 100))
    errors = first.convergence.set_index("term")["mcse_median"]
    term = "logit_sens:within(age)"
    assert 12 * second.params[term] == pytest.approx(first.params[term], abs=6 * errors[term])
    assert first.ecological_bias()["p"].isna().all()
    assert "Within and across studies" in str(first.summary())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"priors": {"tau": 1}}, "priors must map"),
        ({"priors": {"between_sd": -1}}, "between_sd must be"),
        ({"nagq": 1}, "'nagq' does not apply"),
        ({"of": "reitsma"}, "one of the models"),
        ({"sampler": "gibbs"}, "sampler must be"),
        ({"mods": "~ 0 + TP"}, "intercept|TP"),
        ({"chains": 1}, "chains must be"),
        ({"draws": 10**6, "thin": 100}, "past the limit"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(pydta.InputError, match=message):
        pydta.bayes(TABLES, **options)


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "arviz", None)
    with pytest.raises(pydta.PydtaError, match=r"pydta-meta\[bayes\]"):
        pydta.bayes(TABLES)


def test_mahalanobis_distances_are_about_the_studies_own_centre(fit):
    # Three points in a plane are all at (k - 1)² / k from their mean.
    np.testing.assert_allclose(fit.diagnostics()["mahalanobis"], 4 / 3, rtol=1e-6)


def test_the_sampling_table_repeats_the_summary_s_estimates(fit):
    shown = (
        sampling_sections(fit, figure=False)[0]
        .blocks[-1]
        .frame.set_index("Quantity")["Posterior median"]
    )
    for name in ("sensitivity", "specificity"):
        ours, own = shown[name], getattr(fit, name)
        assert (ours.estimate, ours.lower) == pytest.approx((own.estimate, own.lower), rel=1e-12)


def test_the_r_script_holds_the_data_and_the_sampler(fit):
    script = fit.to_r()
    assert "fit_jags(spec = " in script
    assert "18, 30, 9" in script.replace(".0", "")


def test_a_posterior_at_a_category_counts_its_own_participants():
    rows = ROWS.assign(old=np.where(ROWS["age"] > ROWS["age"].median(), "yes", "no"))
    point = pydta.bayes(rows, covariates=["old"], effects="within", **BRIEF).at(old="yes")
    expected = ((rows["old"] == "yes") & (rows["truth"] == 1)).sum()
    assert point.per_1000(0.2)["participants"].iloc[0] == expected
    assert isinstance(point, PosteriorPoint)


@pytest.mark.parametrize("model", ["hsroc", "staging", "thresholds"])
def test_any_model_is_sampled_saved_and_reported(model, tmp_path):
    data = pydta.example("pet").take(range(8, 20))
    if model == "staging":
        data = data.counts.reshape(-1, 2, 2)[:, ::-1, ::-1]
    options = {}
    if model == "thresholds":
        data, options = (
            pydta.example("simulated_thresholds").take(range(20)),
            {"random": "location"},
        )
    likelihood = getattr(pydta, model)(data, **options)
    fit = pydta.bayes(likelihood, **BRIEF)
    assert isinstance(fit, type(likelihood)) and isinstance(fit, pydta.BayesFit)
    assert (abs(fit.params - likelihood.params) < 2 * fit.bse).all()
    text = str(fit.summary())
    assert text.startswith("Bayesian") and "R-hat" in text and "maximum likelihood" not in text
    loaded = pydta.load(fit.save(tmp_path / "fit.pydta"))
    np.testing.assert_allclose(loaded.draws(), fit.draws(), atol=1e-9)
    assert pickle.loads(pickle.dumps(fit)).params.equals(fit.refit().params)


def test_other_priors_in_one_call(fit):
    table = fit.prior_sensitivity().set_index("priors")
    assert table.loc["as fitted", "sensitivity"] == fit.sensitivity.estimate
    assert not table.index.str.startswith(("slope", "shape", "coefficient")).any()
    lower = table["sensitivity_lower"]
    assert lower["between_sd doubled"] < lower["as fitted"] < lower["between_sd halved"]
    with pytest.raises(pydta.InputError, match="others must be like"):
        fit.prior_sensitivity({"between_sd": 3})


def test_the_plot_draws_the_stated_prior(fit):
    figure = fit.plot.priors("sd(logit_sens)")
    (prior,) = (patch for patch in figure.axes[0].patches if patch.get_gid() == "prior")
    heights, edges, _ = prior.get_data()
    middle = (edges[1:] + edges[:-1]) / 2
    np.testing.assert_allclose(heights, stats.halfnorm.pdf(middle, scale=1.5), atol=0.04)
    plt.close(figure)


def test_a_study_s_posterior_matches_integration():
    priors = {"mean": 1, "mean_sd": 0.001, "between_sd": 1}
    one = {name: counts[2:] for name, counts in TABLES.items()}
    fit = pydta.bayes(one, covariance="diagonal", priors=priors)
    eta, sd = np.linspace(-4, 10, 1401), np.linspace(0.01, 5, 250)[:, None]
    prior = (stats.norm.pdf(eta, 1, sd) * stats.norm.pdf(sd)).sum(axis=0)
    mass = np.cumsum(prior * stats.binom.pmf(9, 10, expit(eta)))
    own = fit.empirical_bayes().loc[0, ["sensitivity_lower", "sensitivity", "sensitivity_upper"]]
    shares = np.interp(own.to_numpy(float), expit(eta), mass / mass[-1])
    assert (abs(shares - [0.025, 0.5, 0.975]) < [0.01, 0.04, 0.01]).all()
