import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pydta.engine.covariance import structure
from pydta.engine.families import binomial
from pydta.engine.likelihood import MixedLikelihood
from pydta.engine.links import LINKS, t_alpha
from pydta.engine.normal import NormalLikelihood
from pydta.engine.predictors import Linear, Scaled
from pydta.engine.rules import gauss_hermite
from pydta.simulation.strategies import reviews

FIRST = np.zeros(1, dtype=int)
links = st.sampled_from(sorted(LINKS))
seeds = st.integers(0, 10_000)


def two_margins(studies, link, expected=False):
    x = np.eye(2).repeat(len(studies), axis=0)
    y = np.r_[studies.tp, studies.tn][:, None]
    n = y + np.r_[studies.fn, studies.fp][:, None]
    predictor = Linear(x, x, structure("unstructured", (2,)))
    group = np.tile(np.arange(len(studies)), 2)
    return MixedLikelihood(binomial(link, expected), predictor, y, n, group)


def assert_gradient(objective, params, guess):
    def at(point):
        return objective(point[None], FIRST, guess)

    steps = 1e-5 * np.eye(len(params))
    numeric = [(at(params + h).value - at(params - h).value)[0] / 2e-5 for h in steps]
    np.testing.assert_allclose(at(params).gradient[0], numeric, rtol=1e-5, atol=1e-4)


@given(reviews(), links, st.sampled_from([1, 2, 5]), st.booleans(), seeds)
def test_gradient_matches_finite_differences(studies, link, nodes, expected, seed):
    likelihood = two_margins(studies, link, expected).using(gauss_hermite(nodes, 2))
    params = np.random.default_rng(seed).normal(0, 0.7, 5)
    assert_gradient(likelihood, params, likelihood.start()[1])


@pytest.mark.parametrize("nodes", [1, 3])
@pytest.mark.parametrize("effects", [1, 3, 4])
@pytest.mark.parametrize("scaled", [False, True])
def test_gradient_with_uneven_groups_and_any_number_of_effects(nodes, effects, scaled):
    rng = np.random.default_rng(effects)
    group = rng.permutation(np.arange(5).repeat([1, 3, 40, 700, 1200]))
    x, z = rng.normal(size=(len(group), 2)), rng.normal(size=(len(group), effects))
    predictor = Linear(x, z, structure("unstructured", (effects,)))
    predictor = Scaled(predictor, x[:, :1] / 4) if scaled else predictor
    y = rng.binomial(3, 0.6, (len(group), 1))
    likelihood = MixedLikelihood(binomial("logit"), predictor, y, np.full(y.shape, 3), group)
    assert len(likelihood.layout.rectangles) > 1
    params = rng.normal(0, 0.4, predictor.fixed + predictor.structure.size)
    assert_gradient(likelihood.using(gauss_hermite(nodes, effects)), params, likelihood.start()[1])


@given(reviews(max_studies=4, max_size=60), links, seeds)
def test_quadrature_matches_direct_integration(studies, link, seed):
    params = np.random.default_rng(seed).uniform(-0.8, 0.8, 5)
    likelihood = two_margins(studies, link).using(gauss_hermite(43, 2))
    axis = np.linspace(-13, 13, 521)
    u = np.stack(np.meshgrid(axis, axis)).reshape(2, -1)
    eta = params[:2, None] + likelihood.predictor.structure.factor(params[2:]) @ u
    (log_se, log_fn), (log_sp, log_fp) = (LINKS[link].logs(row) for row in eta)
    weight = stats.norm.pdf(u).prod(axis=0) * 0.05**2
    direct = [
        np.log(np.exp(tp * log_se + fn * log_fn + tn * log_sp + fp * log_fp) @ weight)
        + stats.binom.logpmf([tp, tn], [tp + fn, tn + fp], 0.5).sum()
        + (tp + fp + fn + tn) * np.log(2)
        for tp, fp, fn, tn in studies.counts
    ]
    np.testing.assert_allclose(likelihood.posterior(params).value, direct, atol=1e-5)


@pytest.mark.parametrize("restricted", [False, True])
def test_normal_likelihood_with_absent_cells(restricted):
    rng = np.random.default_rng(3)
    z = np.eye(2).repeat(6, axis=0)
    x = np.c_[z, rng.normal(size=12)]
    y, weight = rng.normal(size=(12, 1)), rng.uniform(1, 9, (12, 1))
    weight[[2, 9]] = 0
    shape = structure("unstructured", (2,))
    likelihood = NormalLikelihood(Linear(x, z, shape), y, weight, 2, restricted)
    theta = np.array([0.7, -0.2, 0.4])
    assert_gradient(likelihood, theta, np.zeros((0, 1)))

    here = weight[:, 0] > 0
    v = np.kron(shape.covariance(theta), np.eye(6))[here][:, here] + np.diag(1 / weight[here, 0])
    information = x[here].T @ np.linalg.solve(v, x[here])
    beta = np.linalg.solve(information, x[here].T @ np.linalg.solve(v, y[here, 0]))
    value = stats.multivariate_normal.logpdf(y[here, 0], x[here] @ beta, v)
    value -= restricted * np.linalg.slogdet(information / (2 * np.pi))[1] / 2
    assert likelihood(theta[None], FIRST, np.zeros((0, 1))).value[0] == pytest.approx(
        value, abs=1e-10
    )


@pytest.mark.parametrize("link", [*LINKS.values(), t_alpha(0.4), t_alpha(1.7)])
def test_hazards_are_the_derivatives_of_the_logs(link):
    eta, h = np.linspace(-3, 2, 11), 1e-5
    np.testing.assert_allclose(link.forward(link.inverse(eta)), eta, atol=1e-9)

    def chain(at):
        log_p, log_q = link.logs(at)
        return np.array([log_p, -log_q, *link.hazards(at)])

    slopes = (chain(eta + h) - chain(eta - h)) / (2 * h)
    np.testing.assert_allclose(chain(eta)[2:], slopes[:-2], atol=1e-6)
