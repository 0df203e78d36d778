"""What staging has from the shared layer."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.stats import chi2

import pydta


def test_a_profile_limit_is_where_the_likelihood_has_fallen(three):
    fit = pydta.staging(three, covariance="common", nagq=3, ci="profile")
    others, shape = fit.params.to_numpy()[1:], np.eye(len(fit.cov_re))

    def deviance(free, limit):
        return 2 * (fit.llf - fit.loglik_at([limit, *free[1:]], free[0] ** 2 * shape))

    for limit in fit.confint().iloc[0]:
        fall = minimize(deviance, [0.7, *others], args=(limit,), tol=1e-3).fun
        assert fall == pytest.approx(chi2.ppf(0.95, 1), abs=2e-3)


@pytest.mark.parametrize("ci", ["profile", "adjusted"])
def test_the_profile_of_two_stages_is_the_bivariate_one(ci):
    studies = pydta.example("pet").take(range(12))
    tables = studies.counts[:, [3, 2, 1, 0]].reshape(-1, 2, 2)
    fit, expected = pydta.staging(tables, ci=ci), pydta.bivariate(studies, ci=ci)
    # Staging's logits are those of the errors, with the non-diseased first.
    assert -fit.confint().to_numpy()[::-1, ::-1] == pytest.approx(expected.confint(), abs=1e-3)
    found, expected = fit.cell(fit.results[1], fit.stages[1]), expected.sensitivity
    assert (found.lower, found.upper) == pytest.approx((expected.lower, expected.upper), abs=2e-4)


def test_the_bootstrap_is_near_wald_but_not_wald(three):
    wald = pydta.staging(three, nagq=1, ci="wald")
    gap = (wald.refit(ci="bootstrap", replicates=400).confint() - wald.confint()).abs()
    assert 0.02 < gap.div(wald.bse, axis=0).mean(axis=None) < 0.4


def test_export_holds_the_estimates(eus_fit, tmp_path):
    (path,) = eus_fit.export(tmp_path / "fit.xlsx")
    sheets = pd.read_excel(path, sheet_name=None, engine="calamine").values()
    numbers = np.concatenate([s.select_dtypes("number").to_numpy(float).ravel() for s in sheets])
    for value in eus_fit.intervals()["upper"]:
        assert np.isclose(numbers, value, rtol=1e-12, atol=0).any()


def test_leaving_one_out_is_the_fit_to_the_others(three):
    found = pydta.staging(three, nagq=1, ci="wald").leave_one_out().iloc[0]
    others = pydta.staging(three[three["study"] != found["study"]], nagq=1)
    assert len(others.tables) == 11
    assert found["correct"] == pytest.approx(others.estimates()["correct"].estimate)


def test_the_optimizer_record_covers_every_part(eus_diagonal):
    record, parts = eus_diagonal.optimizer, eus_diagonal.integration
    assert record.converged
    assert record.nodes == parts["nodes"].max() > 1
    assert record.integration_error == pytest.approx(parts["error"].sum())
