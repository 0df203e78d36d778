import dataclasses
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

import pydta
from pydta import FitError, InputError, Studies
from pydta.simulation.strategies import reviews

MODELS = st.sampled_from(
    [pydta.bivariate, pydta.reitsma, lambda studies: pydta.bivariate(studies, nagq=1)]
)


def table(*rows):
    return Studies.from_counts(*zip(*rows, strict=True), labels=list("ABCDEFGHIJKL"[: len(rows)]))


@pytest.fixture(scope="module")
def pet():
    return pydta.bivariate(pydta.example("pet"))


def test_pet_exact_and_laplace(pet):
    np.testing.assert_allclose(pet.params, [0.92241, 3.08361], atol=6e-6)
    assert pet.llf == pytest.approx(-199.323201, abs=1e-6)
    assert pet.optimizer.nodes > 1 and pet.optimizer.integration_error < 5e-5
    laplace = pet.refit(nagq=1)
    np.testing.assert_allclose(laplace.params, [0.922676, 3.089128], atol=1e-6)
    assert laplace.llf == pytest.approx(-199.593307, abs=1e-6)


@given(reviews(), MODELS, st.randoms())
def test_row_order_is_irrelevant(studies, model, random):
    order = random.sample(range(len(studies)), len(studies))
    first, second = model(studies), model(studies.take(order))
    assert second.llf == pytest.approx(first.llf, abs=1e-6)
    np.testing.assert_allclose(second.params, first.params, atol=1e-3)


@given(reviews(), MODELS)
def test_swapping_groups_and_results_swaps_the_margins(studies, model):
    first = model(studies)
    second = model(Studies.from_counts(studies.tn, studies.fn, studies.fp, studies.tp))
    assert second.llf == pytest.approx(first.llf, abs=1e-4)
    assert second.sensitivity.estimate == pytest.approx(first.specificity.estimate, abs=1e-3)
    assert second.specificity.estimate == pytest.approx(first.sensitivity.estimate, abs=1e-3)


@given(reviews(), st.sampled_from(["logit", "probit", "cloglog"]), st.sampled_from(["wald", "t"]))
def test_intervals_stay_in_range(studies, link, ci):
    fit = pydta.bivariate(studies, link=link, ci=ci)
    assert fit.converged
    ratios = {name: getattr(fit, name) for name in ("lr_positive", "lr_negative", "dor")}
    for name, value in (fit.point.estimates() | vars(fit.heterogeneity)).items():
        if value.defined:
            assert 0 <= value.lower <= value.estimate + 1e-12, name
            assert value.estimate - 1e-12 <= value.upper <= (np.inf if name in ratios else 1), name


def test_standard_errors_come_from_the_information_of_all_parameters(pet):
    def loglik(v):
        return pet.loglik_at(v[:2], [[v[2], v[4]], [v[4], v[3]]])

    top, steps = np.array(pet.point.moments), 1e-3 * np.eye(5)
    hessian = [
        [
            loglik(top + a + b) - loglik(top + a - b) - loglik(top - a + b) + loglik(top - a - b)
            for a in steps
        ]
        for b in steps
    ]
    cov = np.linalg.inv(-np.array(hessian) / 4e-6)
    np.testing.assert_allclose(pet.cov_params(), cov[:2, :2], rtol=1e-3)


def test_no_false_positives_gives_one_with_the_exact_limit():
    fit = pydta.bivariate(table((10, 0, 9, 20), (30, 0, 1, 15), (8, 0, 12, 25), (20, 0, 2, 0)))
    assert (fit.specificity.estimate, fit.specificity.upper) == (1, 1)
    assert fit.specificity.lower == pytest.approx(stats.binomtest(60, 60).proportion_ci().low)
    assert fit.cov_re.iloc[1].tolist() == [0, 0] and fit.cov_re.iloc[0, 0] > 0
    assert fit.boundary and 0.5 < fit.sensitivity.estimate < 0.9 and fit.bse["logit_sens"] > 0
    assert fit.lr_positive.estimate == np.inf and np.isfinite(fit.lr_positive.lower)
    assert any("No study has a false positive" in note for note in fit.notes)


def test_no_true_positives_gives_zero():
    fit = pydta.bivariate(table((0, 1, 9, 20), (0, 5, 1, 15), (0, 2, 12, 25)))
    assert fit.sensitivity.estimate == fit.sensitivity.lower == 0
    assert fit.sensitivity.upper == pytest.approx(stats.binomtest(0, 22).proportion_ci().high)


def test_identical_studies_have_zero_variance_and_binomial_errors():
    fit = pydta.bivariate(table(*[(1, 2, 9, 8)] * 10))
    assert fit.params["logit_sens"] == pytest.approx(np.log(1 / 9), abs=1e-7)
    assert fit.bse["logit_sens"] == pytest.approx(np.sqrt(1 / 10 + 1 / 90), rel=1e-5)
    assert fit.boundary and not fit.cov_re.to_numpy().any() and fit.point.curve_is_informed
    with pytest.raises(FitError, match="variance of sensitivity and of specificity is zero"):
        fit.refit(ci="wald").sroc()


def test_an_empty_group_informs_the_other_margin_only():
    rows = (10, 3, 9, 20), (30, 9, 1, 15), (8, 1, 12, 25)
    for model in (pydta.bivariate, pydta.reitsma):
        without = model(table(*rows), covariance="diagonal")
        fit = model(table(*rows, (0, 12, 0, 8)), covariance="diagonal")
        assert fit.sensitivity.estimate == pytest.approx(without.sensitivity.estimate, abs=1e-5)
        assert fit.specificity.estimate < without.specificity.estimate - 0.05
        assert any("specificity only: 'D'" in note for note in fit.notes)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(5, 1, 2, 9), (7, 3, 1, 8)], 'needs 3 and there are 2. Use covariance="diagonal"'),
        ([(5, 1, 2, 9)], 'there is 1. Use covariance="zero"'),
        ([(5, 0, 2, 0)] * 3, "No study has non-diseased.*univariate"),
        ([(5, 1, 0, 9), (0, 3, 2, 8), (4, 2, 0, 7)], "sensitivity of exactly 0 or 1"),
    ],
)
def test_refusals_name_a_simpler_model(rows, message):
    with pytest.raises(FitError, match=message):
        pydta.bivariate(table(*rows), ci="adjusted")


@pytest.mark.parametrize(
    "options",
    [{"level": 95}, {"nagq": 0}, {"nagq": 1.5}, {"link": "log"}, {"ci": "exact"}, {"mods": 3}],
)
def test_bad_options_are_named(pet, options):
    with pytest.raises(InputError, match=next(iter(options))):
        pet.refit(**options)


def test_zero_covariance_is_the_pooled_proportion(pet):
    studies = pet.studies
    for link in ("logit", "probit", "cloglog"):
        fit = pet.refit(covariance="zero", link=link)
        assert fit.sensitivity.estimate == pytest.approx(
            studies.tp.sum() / (studies.tp + studies.fn).sum()
        )
    assert fit.df_model == 2


def test_huge_counts_approach_the_normal_model_of_the_logits():
    logits = np.random.default_rng(1).normal([1, 2], 0.5, (6, 2))
    tp, tn = np.rint(1e9 * special.expit(logits)).T
    fit = pydta.bivariate(Studies.from_counts(tp, 1e9 - tn, 1e9 - tp, tn))
    assert fit.converged
    np.testing.assert_allclose(fit.params, logits.mean(axis=0), atol=1e-4)
    np.testing.assert_allclose(fit.bse, logits.std(axis=0) / np.sqrt(6), rtol=1e-3)


def test_the_summary_shows_wald_once_beside_the_default(pet):
    fit = pydta.bivariate(pet.studies).subset(np.arange(4, 12))
    half = stats.t.ppf(0.975, 7) * fit.bse["logit_sens"]
    limit = special.expit(fit.params["logit_sens"] - half)
    assert fit.refit(ci="t").sensitivity.lower == pytest.approx(limit)
    wald, text = fit.refit(ci="wald").sensitivity, str(fit.summary())
    assert str(fit.sensitivity) in text and text.count("Wald") == 1
    assert f"{wald.lower:.3f} to {wald.upper:.3f}" in text


def test_a_report_never_replaces_the_data(pet, tmp_path):
    (path := tmp_path / "review.csv").write_text("data")
    with pytest.raises(InputError, match=".html"):
        pet.report(path)
    assert path.read_text() == "data"


@pytest.mark.parametrize(("distribution", "radius"), [("F", 2.986), ("chi2", 2.448)])
def test_regions_lie_at_the_stated_radius(pet, distribution, radius):
    fit = pet.subset(np.arange(4, 14))
    v = fit.cov_params().to_numpy()
    for region, cov in ((fit.confidence_region, v), (fit.prediction_region, v + fit.cov_re.values)):
        outline = region(distribution=distribution)[["sensitivity", "specificity"]]
        gap = special.logit(outline.to_numpy()) - fit.params.to_numpy()
        distance = np.sqrt((gap @ np.linalg.inv(cov) * gap).sum(axis=1))
        np.testing.assert_allclose(distance, radius, atol=1e-3)


@pytest.mark.parametrize("link", ["logit", "cloglog"])
@pytest.mark.parametrize(
    "line", ["rutter_gatsonis", "sens_on_fpr", "fpr_on_sens", "d_on_s", "major_axis"]
)
def test_areas_are_the_true_integrals(pet, link, line):
    fit = pet.refit(link=link, nagq=1, ci="wald")

    def height(fpr):
        return fit.sroc(fpr, line)["sensitivity"][0]

    assert height(1 - fit.specificity.estimate) == pytest.approx(fit.sensitivity.estimate)
    direct = integrate.quad(height, 0.01, 0.4, epsabs=1e-10)[0] / 0.39
    assert fit.area(0.01, 0.4, line).estimate == pytest.approx(direct, abs=1e-8)


def test_results_are_immutable_exportable_and_picklable(pet):
    changed = pet.params
    changed.iloc[0] = 9
    assert pet.params.iloc[0] != 9
    with pytest.raises(dataclasses.FrozenInstanceError):
        pet.llf = 0
    exported = json.loads(json.dumps(pet.to_dict(), allow_nan=False))
    assert exported["sensitivity"]["estimate"] == pet.sensitivity.estimate
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(pet)).tidy(), pet.tidy())
