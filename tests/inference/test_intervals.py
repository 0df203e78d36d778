import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import pydta
from pydta import Scenario, Studies
from pydta.engine.starts import NearbySearch
from pydta.inference.estimation import Part


@pytest.fixture(scope="module")
def small():
    return pydta.bivariate(pydta.example("pet").take(np.arange(4, 11)), nagq=1)


def best_given(fit, means_of):
    """The highest log-likelihood over one free mean and the covariance, by another optimiser."""

    def deviance(v):
        root = np.array([[v[1], 0], [v[2], v[3]]])
        return -fit.loglik_at(means_of(v[0]), root @ root.T)

    return -min(optimize.minimize(deviance, [2, 1, s, 0.5]).fun for s in (-1, 1))


def test_profile_limits_are_where_the_likelihood_has_fallen(small):
    fit = small.refit(ci="profile")
    sens, ratio = special.logit(fit.sensitivity.lower), fit.lr_positive.upper
    held = [
        lambda free: [sens, free],
        lambda free: [free, -special.logit(special.expit(free) / ratio)],
    ]
    for means_of in held:
        fall = 2 * (fit.llf - best_given(fit, means_of))
        assert fall == pytest.approx(stats.chi2.ppf(0.95, 1), abs=2e-3)


def test_profile_limits_follow_a_covariates_units(small):
    frame = small.studies.to_frame().assign(x=[3, 1, 4, 1, 5, 9, 2])
    limits = [
        small.refit(frame.assign(x=frame["x"] * unit), mods="~ x", ci="profile").confint().iloc[2]
        * unit
        for unit in (1, 1e-4)
    ]
    np.testing.assert_allclose(*limits, rtol=1e-3)


def test_bootstrap_is_seeded_and_near_wald_in_a_large_review():
    wald = pydta.bivariate(Studies.from_counts(*Scenario(studies=60).draw()[0].T), nagq=1)
    first, again, other = (wald.refit(ci="bootstrap", replicates=500, seed=s) for s in (1, 1, 2))
    assert first.sensitivity == again.sensitivity != other.sensitivity
    assert first.sensitivity.estimate == wald.sensitivity.estimate
    np.testing.assert_allclose(first.bse, wald.bse, rtol=0.15)


def test_bootstrap_replicates_without_a_false_positive_give_an_infinite_ratio():
    studies = Studies.from_counts([9, 20, 7, 15], [0, 1, 0, 0], [3, 4, 6, 2], [30, 41, 20, 25])
    fit = pydta.bivariate(studies, nagq=1, ci="bootstrap", replicates=100)
    assert fit.specificity.upper == 1 and fit.lr_positive.upper == np.inf
    assert np.isfinite(fit.lr_positive.lower) and fit.sensitivity.upper < 1


def test_reml_takes_its_profile_from_the_full_likelihood(small):
    reml, ml = (pydta.reitsma(small.studies, method=m).sensitivity for m in ("reml", "ml"))
    assert reml.estimate != ml.estimate
    assert (reml.lower, reml.upper) == pytest.approx((ml.lower, ml.upper))


def test_expected_coverage_matches_intervals_fitted_one_by_one(small):
    from pydta.simulation.reviews import draw_like

    found = small.refit(ci="adjusted").coverage(60, seed=4).set_index(["ci", "measure"])["coverage"]
    for ci in ("wald", "adjusted"):
        fits = pydta.fit_many(draw_like(small, 60, seed=4), nagq=1, ci=ci)
        for name in ("sensitivity", "specificity"):
            truth = getattr(small, name).estimate
            covers = (fits[f"{name}_lower"] <= truth) & (truth <= fits[f"{name}_upper"])
            assert found[ci, name] == pytest.approx(covers.mean())


def test_refits_by_way_of_laplace_reach_the_same_maxima():
    part = pydta.hsroc(pydta.example("pet")).estimation.part
    counts = part.model.simulate(part.params, 40, np.random.default_rng(0))
    direct, *quicker = (
        Part.of(
            part.model,
            counts,
            part.model.rules[:1],
            NearbySearch(part.params, part.solution.hessian[0], *shortcuts),
        ).solution
        for shortcuts in ((False, False), (True, False), (True, True))
    )
    for solution in quicker:
        assert solution.converged.all()
        np.testing.assert_allclose(solution.value, direct.value, rtol=0, atol=1e-6)
        np.testing.assert_allclose(solution.params[:, :3], direct.params[:, :3], rtol=0, atol=1e-3)


def test_a_limit_at_another_local_maximum_is_found():
    counts = {"TP": [34, 63, 47], "FP": [11, 4, 36], "FN": [10, 20, 1], "TN": [20, 23, 77]}
    # R's direct oracle gives 2.0599. The maximum next to the estimate would give 4.575.
    assert pydta.reitsma(pd.DataFrame(counts), ci="adjusted").dor.lower == pytest.approx(
        2.06, abs=1e-3
    )
