"""The sampled integrals, against plain Monte Carlo from the prior, which small counts allow."""

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from pydta.engine.integrate import Groups, log_integral
from pydta.engine.ridges import FEWEST_POINTS, ridge_draws, ridge_integral
from pydta.engine.rules import fifth_degree
from pydta.models.latent.likelihood import LatentClass

FAMILY = LatentClass((0.3, 0.3))
COUNTS = np.array([30.0, 9, 8, 13, 0, 0])[:, None]
OFFSET = np.array([1.0, 2, 0.5, 1.5, 2, 0])[:, None]
LOADINGS = np.eye(5, 6) * np.array([1, 2, 1.5, 1, 1.5])[:, None]
COPIES = 3000


@pytest.fixture(scope="module")
def groups():
    arrays = COUNTS, 0 * COUNTS + COUNTS.sum(), OFFSET, LOADINGS[..., None]
    return Groups(FAMILY, *(each.repeat(COPIES, axis=-1) for each in arrays))


@pytest.fixture(scope="module")
def from_prior():
    u = np.random.default_rng(0).standard_normal((5, 600_000))
    return u, FAMILY.log_density(COUNTS, COUNTS, OFFSET + LOADINGS.T @ u)


def test_the_integral_is_right_where_a_rule_about_the_mode_is_not(groups, from_prior):
    truth = logsumexp(from_prior[1]) - np.log(len(from_prior[1]))
    guess = FAMILY.start(groups.y, groups.n)
    found = ridge_integral(groups, guess, FEWEST_POINTS)
    assert np.exp(found - truth).mean() == pytest.approx(1, abs=0.04)
    assert log_integral(groups.take(slice(1)), guess[:, :1], fifth_degree(5)) < truth - 0.2
    np.testing.assert_array_equal(found, ridge_integral(groups, guess, FEWEST_POINTS))


def test_draws_reach_both_ends_of_the_ridge(groups, from_prior):
    drawn = ridge_draws(groups, FAMILY.start(groups.y, groups.n), np.random.default_rng(1))
    shares, weights = np.array([0.025, 0.5, 0.975]), softmax(from_prior[1])
    for ours, theirs in zip(drawn, from_prior[0], strict=True):
        limits = np.quantile(theirs, shares, weights=weights, method="inverted_cdf")
        assert (abs((ours[:, None] < limits).mean(axis=0) - shares) < [0.012, 0.035, 0.012]).all()
