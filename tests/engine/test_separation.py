import numpy as np
from scipy.optimize import linprog

import pydta
from pydta.engine.basis import binomial_basis, dependent_column
from pydta.simulation.participants import simulate_participants


def sides_by_one_programme(x, y, n):
    """Give each all-or-nothing row a slack of up to 1, and maximise their sum."""
    leaning = (y == n).astype(int) - (y == 0)
    x = np.linalg.qr(x)[0].round(12)
    x = np.hstack([x * np.where(leaning, leaning, 1)[:, None], -np.diag(np.abs(leaning))])
    p, mixed = x.shape[1] - len(y), leaning == 0
    bounds = [(-1e4, 1e4)] * p + [(0, 1)] * len(y)
    cost = np.r_[np.zeros(p), -np.abs(leaning)]
    best = linprog(cost, -x[~mixed], 0 * y[~mixed], x[mixed], 0 * y[mixed], bounds)
    return leaning * (best.x[p:] > 0.5)


def test_separated_rows_are_all_found_in_sparse_meta_regressions():
    rng, separated = np.random.default_rng(0), 0
    for _ in range(400):
        k = rng.integers(4, 12)
        covariates = [rng.integers(0, 2, k), rng.integers(1990, 2020, k), rng.integers(0, 4, k) / 7]
        x = np.kron(np.eye(2), np.column_stack([np.ones(k), *rng.permutation(covariates)[:2]]))
        x = x[:, rng.permutation(6)]
        if dependent_column(x) is None:
            n = rng.integers(1, 20, 2 * k)
            y = rng.binomial(n, rng.choice([0.7, 0.95, 0.99, 1], 2).repeat(k))
            side = binomial_basis(x, y, n).side
            np.testing.assert_array_equal(side, sides_by_one_programme(x, y, n))
            separated += side.any()
    assert separated > 200


def test_no_false_negative_gives_an_exact_limit_whatever_the_covariates():
    rates = {"sensitivity": 0.97, "specificity": 0.98, "prevalence": 0.15}
    rows = simulate_participants(4, (40, 90), **rates, sd=(0, 1.3), seed=654656)
    fit = pydta.ipd(rows, covariates=["sex"], covariance="diagonal")
    assert not fit.studies.fn.any()
    assert fit.sensitivity.estimate == 1 and fit.sensitivity.lower < 0.95


def test_a_mean_that_runs_off_under_laplace_is_not_called_precise():
    studies = pydta.Studies.from_counts([3, 0, 2, 0], [0, 0, 0, 3], [0, 0, 0, 2], [34, 18, 12, 36])
    assert pydta.bivariate(studies, nagq=1, ci="adjusted").sensitivity.lower < 0.01
