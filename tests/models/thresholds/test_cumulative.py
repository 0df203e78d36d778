"""The family of counts between thresholds, against a plain calculation and differences."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import pydta
from pydta.engine.links import LINKS
from pydta.engine.rules import gauss_hermite
from pydta.models.thresholds.engine.tails import with_tails
from pydta.models.thresholds.free_tails import FreeTailsModel

DATA = pydta.example("simulated_thresholds").to_frame().head(24)
KINDS = [("log", "logistic"), ("box-cox", "weibull"), ("ordinal", "normal")]


def model_and_params(transform, distribution, covariance="unstructured", tails=False):
    options = {"transform": transform, "distribution": distribution, "random": "location-scale"}
    design = pydta.thresholds(DATA, covariance="zero", **options).layout
    model = design.model(distribution, covariance, 1)
    model = FreeTailsModel.around(model) if tails else model
    start, guess = model.likelihood.start()
    return model, start[0] + np.random.default_rng(0).normal(0, 0.05, start.shape[1]), guess


@pytest.mark.parametrize("nodes", [1, 3])
@pytest.mark.parametrize(
    "kind", [*KINDS, ("log", "logistic", "linked"), *((*kind, "block", True) for kind in KINDS[:2])]
)
def test_the_gradient_is_that_of_the_approximation(kind, nodes):
    model, params, guess = model_and_params(*kind)
    points = params + 1e-5 * np.vstack([0 * params, np.eye(len(params)), -np.eye(len(params))])
    first = np.zeros(len(points), dtype=int)
    with np.errstate(all="ignore"):
        found = model.likelihood.using(gauss_hermite(nodes, 4))(points, first, guess[:, first])
    up, down = np.split(found.value[1:], 2)
    np.testing.assert_allclose(found.gradient[0], (up - down) / 2e-5, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    ("distribution", "law"),
    [("logistic", stats.logistic), ("normal", stats.norm), ("weibull", stats.gumbel_l)],
)
def test_without_random_effects_it_is_a_product_of_multinomials(distribution, law):
    fit = pydta.thresholds(DATA, distribution=distribution, covariance="zero")
    expected = 0.0
    for _, rows in DATA.groupby("study"):
        for group, negative, positive in (("diseased", "FN", "TP"), ("healthy", "TN", "FP")):
            where = fit.params[f"location_{group}"], np.exp(fit.params[f"log_scale_{group}"])
            shares = np.diff([0, *law.cdf(np.log(rows["threshold"]), *where), 1])
            total = (rows[negative] + rows[positive]).iloc[0]
            expected += stats.multinomial.logpmf(
                np.diff([0, *rows[negative], total]), total, shares
            )
    assert fit.llf == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(("transform", "distribution"), KINDS)
def test_the_expected_weight_is_the_curvature_at_the_expected_counts(transform, distribution):
    fit = pydta.thresholds(DATA, transform=transform, distribution=distribution, covariance="zero")
    model, params = fit.estimation.model, fit.estimation.params
    eta = model.draw_predictors(params, 1, np.random.default_rng(0))
    expected = model.n[:, None] * model.family.probabilities(
        eta.reshape(-1, DATA["study"].nunique(), 1)
    )
    likelihood, first = (
        model.likelihood_of(expected, model.n[:, None]),
        np.zeros(2 * len(params), int),
    )
    points = params + 1e-5 * np.vstack([np.eye(len(params)), -np.eye(len(params))])
    up, down = np.split(likelihood(points, first, eta[:, first]).gradient, 2)
    np.testing.assert_allclose(
        likelihood.information(params[None])[0], (down - up) / 2e-5, atol=1e-4
    )


def test_the_mode_is_found_from_a_poor_guess():
    model, params, guess = model_and_params("log", "logistic")
    guesses = guess + np.random.default_rng(1).normal(0, 2, (len(guess), 30))
    with np.errstate(all="ignore"):
        values = model.likelihood(np.tile(params, (30, 1)), np.zeros(30, dtype=int), guesses).value
    np.testing.assert_allclose(values, model.likelihood.posterior(params).value.sum(), atol=1e-8)


@pytest.mark.parametrize("tails", [(0.4, -0.6), (-3, 3), (1.5, -3), (-2, -2)])
def test_a_link_with_other_tails_has_its_own_inverse_and_hazards(tails):
    link, p = with_tails(LINKS["logit"], *np.array(tails)), expit(np.linspace(-20, 20, 21))
    w = link.forward(p)
    np.testing.assert_allclose(link.inverse(w), p, rtol=1e-9)
    assert link.forward(np.array([0.0, 1.0])).tolist() == [-np.inf, np.inf]
    w = w[6:-6]
    slopes = np.subtract(link.logs(w + 1e-5), link.logs(w - 1e-5)) / 2e-5
    np.testing.assert_allclose(link.hazards(w)[:2], slopes * [[1], [-1]], rtol=1e-6)
