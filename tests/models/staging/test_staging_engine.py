import numpy as np
import pytest
from scipy.stats import multinomial

import pydta
from pydta.engine.rules import gauss_hermite
from pydta.engine.sampling import quasi_random, stretched_grid
from pydta.models.staging.data import read_staging
from pydta.models.staging.design import staging_design

ALL = tuple(range(11))
PIECES = {
    "pair across stages": ("blocks", ((0,), (1, 4), (3,))),
    "common": ("common", (ALL,)),
    "low rank": ("low-rank", (ALL,), 2),
    "unstructured": ("blocks", (ALL,)),
}


@pytest.mark.parametrize("sampled", [False, True])
@pytest.mark.parametrize("name", PIECES)
def test_gradient_is_the_slope_of_the_likelihood(eus, name, sampled):
    design = staging_design(read_staging(eus), None, None, None, False)
    likelihood = design.model(design.pieces(*PIECES[name])[0], None, 0).likelihood
    rule = quasi_random(64, likelihood.structure.dimensions, 0) if sampled else None
    start, guess = likelihood.start()
    random = np.random.default_rng(0)
    params = start + 0.2 * random.standard_normal(start.shape)
    way = random.standard_normal(start.shape)
    points = np.vstack([params, params + 1e-5 * way, params - 1e-5 * way])
    found = likelihood.using(rule)(points, np.zeros(3, dtype=int), guess.repeat(3, axis=1))
    slope = (found.value[1] - found.value[2]) / 2e-5
    assert found.gradient[0] @ way[0] == pytest.approx(slope, rel=1e-5)


def test_no_covariance_is_the_multinomial_likelihood(eus):
    fit = pydta.staging(eus, covariance="none", ci="wald")
    p, counts = fit.pooled.to_numpy(), fit.tables.counts
    terms = [multinomial.logpmf(t[:, s], t[:, s].sum(), p[:, s]) for t in counts for s in range(4)]
    assert fit.llf == pytest.approx(sum(terms), abs=1e-7)
    np.testing.assert_allclose(fit.intervals(), fit.intervals("pooled"), atol=1e-5)
    np.testing.assert_allclose(fit.averaged, fit.pooled, atol=1e-6)


@pytest.mark.parametrize(
    ("rule", "limit"), [(stretched_grid(41, 3), 1e-4), (quasi_random(16384, 3, 0), 0.02)]
)
def test_rules_agree_with_a_fine_grid_in_rare_cells(eus_diagonal, rule, limit):
    part = eus_diagonal.estimation.parts[0]
    fine, ours = (
        part.likelihood.using(each).posterior(part.params).value.sum()
        for each in (gauss_hermite(67, 3), rule)
    )
    assert ours == pytest.approx(fine, abs=limit)


def test_sampling_in_eleven_dimensions_finds_the_factorised_likelihood(eus_diagonal):
    model = eus_diagonal.layout.model(eus_diagonal.layout.pieces("blocks", (ALL,))[0], None, 0)
    joint, params = (
        model.likelihood,
        model.pack(eus_diagonal.params, eus_diagonal.cov_re.to_numpy()),
    )
    sampled = joint.using(quasi_random(16384, 11, 0)).posterior(params).value.sum()
    assert sampled == pytest.approx(eus_diagonal.llf, abs=0.1)
    assert abs(joint.posterior(params).value.sum() - eus_diagonal.llf) > 0.5
