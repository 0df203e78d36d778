from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import pydta
from pydta.engine.covariance import structure
from pydta.engine.families import binomial
from pydta.engine.integration import CUBATURE, HERMITE, LAPLACE, Integration
from pydta.engine.patterns import common_variance, low_rank
from pydta.inference.model import Model
from pydta.inference.posterior import independence, integral, sampling
from pydta.inference.posterior.chains import Chains, Controls
from pydta.inference.posterior.independence import Weighted
from pydta.inference.posterior.nuts import without_divergences
from pydta.inference.posterior.prior import Prior
from pydta.inference.posterior.proposal import Mixture, Proposal
from pydta.inference.posterior.target import Target, rules_of
from pydta.inference.posterior.weights import pareto_k

RIGHT, TOTAL = np.array([180, 300, 390]), np.array([220, 400, 480])


def prior_of(model, lkj=2.0):
    size = len(model.names)
    return Prior(model, np.eye(size) / 3, np.zeros(size), np.full(len(model.effects), 1.5), lkj)


def one_margin():
    return prior_of(Model.of(binomial("logit"), RIGHT, TOTAL, ("mean",)))


def three_effects():
    y = np.array([0, 3, 9, 1, 0, 10, 4, 4, 7, 0, 1, 10])
    x, group = np.tile(np.eye(3), (4, 1)), np.arange(4).repeat(3)
    return Model.of(binomial("logit"), y, 0 * y + 10, ("a", "b", "c"), x=x, group=group)


def test_the_prior_is_the_stated_one():
    prior = prior_of(model := three_effects(), lkj=3)
    params = prior.draw(5000, np.random.default_rng(0))
    sigma = model.between(params)
    sd = np.sqrt(np.diagonal(sigma, axis1=1, axis2=2))
    samples = [(each, stats.norm(0, 3)) for each in model.coefficients(params).T]
    samples += [(each, stats.halfnorm(0, 1.5)) for each in sd.T]
    # Under LKJ in d dimensions, every correlation is a beta of shape lkj - 1 + d / 2.
    beta = stats.beta(3.5, 3.5, -1, 2)
    samples += [(sigma[:, i, j] / sd[:, i] / sd[:, j], beta) for i, j in ((0, 1), (0, 2), (1, 2))]
    assert min(stats.kstest(values, law.cdf).pvalue for values, law in samples) > 0.002


def test_a_shared_variance_has_one_prior_and_a_low_rank_none():
    model = replace(three_effects(), structure=common_variance(3, {0: 0, 2: 1}))
    sigma = model.between(prior_of(model).draw(2000, np.random.default_rng(0)))
    assert (sigma[:, 0, 0] == sigma[:, 2, 2]).all() and not sigma[:, 1].any()
    assert stats.kstest(np.sqrt(sigma[:, 0, 0]), stats.halfnorm(0, 1.5).cdf).pvalue > 0.01
    with pytest.raises(pydta.InputError, match="reduced rank"):
        prior_of(replace(model, structure=low_rank(3, [0, 1, 2], 1)))


def test_the_gradient_is_that_of_the_density():
    target, mode, _ = Target.at_mode(prior_of(three_effects()), int)
    target = replace(target, correction=lambda positions: np.sin(positions).sum(axis=1))
    at, steps = mode + 0.3, 1e-5 * np.eye(len(mode))
    numeric = (target.log_density(at + steps) - target.log_density(at - steps)) / 2e-5
    found = target(at[None], np.zeros(1, dtype=int), target.guess)
    np.testing.assert_allclose(found.gradient[0], numeric, atol=1e-3)


def share_below(values):
    """The exact posterior probability that the mean is below each value, on a grid."""
    mean, sd, eta = np.linspace(-8, 10, 721), np.linspace(0.01, 6, 300), np.linspace(0, 3, 301)
    each = stats.binom.pmf(RIGHT, TOTAL, expit(eta)[:, None])
    mass = sum(
        (np.exp(-0.5 * ((eta - mean[:, None]) / s) ** 2) / s @ each).prod(axis=1)
        * np.exp(-0.5 * (s / 1.5) ** 2)
        for s in sd
    ) * stats.norm.pdf(mean, 0, 3)
    return np.interp(values, mean, (np.cumsum(mass) - mass / 2) / mass.sum())


def test_the_tails_of_a_funnel_match_integration():
    prior = one_margin()
    run = sampling.sample(prior, Controls(draws=5000), np.random.default_rng(0))
    means = prior.model.coefficients(prior.params(run.chains.positions.reshape(-1, 2)))
    shares = np.array([0.005, 0.025, 0.5, 0.975, 0.995])
    error = np.sqrt(shares * (1 - shares) / 8000)
    assert run.sampler == sampling.INDEPENDENCE
    assert (abs(share_below(np.quantile(means, shares)) - shares) < 4 * error).all()


@pytest.mark.parametrize("seed", range(3))
def test_one_t_distribution_is_found_to_miss_the_funnel_s_tails(seed):
    target, mode, root = Target.at_mode(one_margin(), int)
    sample = Weighted.of(target, Proposal.normal(mode, root), 8000, np.random.default_rng(seed))
    assert "tail" in sampling.fault_of(
        pareto_k(sample.weights), sample.positions, sample.weights, 4000
    )


def test_nuts_takes_over_from_proposals_that_fail(monkeypatch):
    pytest.importorskip("nutpie")
    prior = one_margin()
    narrow = Proposal.normal(np.array([-1.0, 0.3]), np.diag([0.1, 0.005]))
    tuned = independence.tuned
    monkeypatch.setattr(independence, "tuned", lambda *given: (narrow, tuned(*given)[1]))
    monkeypatch.setattr(sampling, "_ATTEMPTS", 1)
    run = sampling.sample(prior, Controls(50, 50, chains=2), np.random.default_rng(0))
    assert run.sampler == sampling.NUTS and "NUTS sampled" in run.notes[0]
    means = prior.model.coefficients(prior.params(run.chains.positions.reshape(-1, 2)))
    assert np.median(means) == pytest.approx(1.32, abs=0.2)


def test_a_corrected_coarse_rule_is_as_near_a_fine_one_as_it_says():
    prior = prior_of(replace(three_effects(), structure=structure("diagonal", (3,))))
    (target, mode, root), rng = Target.at_mode(prior, int), np.random.default_rng(0)
    proposal, samples = independence.tuned(target, Proposal.normal(mode, root), 600, rng)
    found, error = integral.refined(target, *independence.pooled(samples), 0.01)
    fine = replace(target, integration=rules_of(prior.model)[-1])
    new = Weighted.of(target, proposal, 150, rng)
    exact = fine.log_density(new.positions)
    left, before = (
        np.sqrt(np.cov(each.log_density(new.positions) - exact, aweights=new.weights))
        for each in (found, target)
    )
    assert found.correction and error <= 0.01 and left < 0.025 < before


@pytest.mark.parametrize("shape", [0.2, 0.9])
def test_pareto_k_is_arviz_s(shape):
    arviz = pytest.importorskip("arviz")
    weights = stats.genpareto.rvs(shape, size=4000, random_state=1)
    assert pareto_k(weights) == pytest.approx(shape, abs=0.25)
    if arviz.__version__.startswith("0."):
        assert pareto_k(weights) == pytest.approx(float(arviz.psislw(np.log(weights))[1]))


def test_a_divergent_run_is_repeated_with_a_note():
    def run(target):
        return Chains(np.array(target), {"diverging": np.array([target < 0.95])})

    found, notes = without_divergences(run, 0.9)
    assert found.positions == 0.98 and len(notes) == 1 and "discarded" in notes[0]


def test_a_mixture_draws_from_its_own_density_and_finds_two_modes():
    rng = np.random.default_rng(0)
    modes = rng.normal(0, 0.5, (3000, 2)) + rng.choice([-2, 2], (3000, 1))
    mixture = Mixture.fitted(modes, np.ones(3000), 1)
    draws = mixture.draw(20_000, rng)
    target = sum(stats.norm.pdf(draws, mode, 0.5).prod(axis=1) for mode in (-2, 2))
    weights = target / np.exp(mixture.log_density(draws))
    assert weights.mean() ** 2 / (weights**2).mean() > 0.5
    np.testing.assert_allclose(np.average(draws**2, axis=0, weights=weights), 4.25, atol=0.08)


def four_effects():
    y = np.array([0, 3, 9, 1, 0, 10, 4, 4, 7, 0, 1, 10, 2, 8, 9, 0])
    x, group = np.tile(np.eye(4), (4, 1)), np.arange(4).repeat(4)
    return Model.of(
        binomial("logit"), y, 0 * y + 10, tuple("abcd"), x=x, group=group, covariance="diagonal"
    )


@pytest.mark.parametrize(
    "integration", [LAPLACE, Integration(HERMITE, 3), Integration(CUBATURE, 24)]
)
def test_the_value_alone_is_the_one_that_comes_with_the_gradient(integration):
    prior = prior_of(model := four_effects())
    likelihood = model.likelihood.using(integration.rule(4))
    params, guess = prior.draw(5, np.random.default_rng(0)), likelihood.first_modes()
    whole = likelihood(params, np.zeros(5, dtype=int), guess.repeat(5, axis=1))
    np.testing.assert_allclose(likelihood.value(params, guess), whole.value, atol=1e-4)


def test_the_cubature_has_the_normal_moments():
    rule = Integration(CUBATURE, 42).rule(5)
    z = rule.features[1:6]
    weights = np.exp(rule.log_weights - (z**2).sum(axis=0) / 2)
    moments = [z[0] ** 0, z[0] ** 2, z[1] ** 4, (z[2] * z[3]) ** 2, z[0] * z[4] ** 3]
    np.testing.assert_allclose(moments @ weights, [1, 1, 3, 1, 0], atol=1e-12)


def test_a_costly_posterior_is_the_product_of_its_independent_parts():
    prior, rng = prior_of(model := four_effects()), np.random.default_rng(0)
    run = sampling.sample(prior, Controls(), rng)
    assert run.sampler == sampling.RESAMPLING
    ours = model.coefficients(prior.params(run.chains.positions.reshape(-1, 8)))[:, 0]
    part = prior_of(Model.of(binomial("logit"), model.y[::4], model.n[::4], ("a",)))
    alone = sampling.sample(part, Controls(draws=4000), rng).chains.positions.reshape(-1, 2)
    shares = np.array([0.025, 0.5, 0.975])
    limits = np.quantile(part.model.coefficients(part.params(alone)), shares)
    error = np.sqrt(shares * (1 - shares) / 1500)
    assert (abs((ours[:, None] < limits).mean(axis=0) - shares) < 4 * error).all()


@pytest.mark.parametrize("shift", [0.5, 6])
def test_draws_of_a_rough_target_are_resampled_to_the_exact_one_or_the_error_is_given(shift):
    rng = np.random.default_rng(0)
    rough, exact = (
        SimpleNamespace(log_density=lambda x, mean=mean: -((x[:, 0] - mean) ** 2) / 2)
        for mean in (0, shift)
    )
    drawn = Chains(rng.standard_normal((2, 2000, 1)), {})
    chains, error = sampling._reweighted(drawn, rough, exact, rng)
    if shift < 1:
        assert chains.positions.mean() == pytest.approx(shift, abs=0.06) and error == 0
    else:
        assert error == pytest.approx(shift, rel=0.05)
