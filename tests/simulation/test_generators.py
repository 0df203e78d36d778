import numpy as np
import pytest
from hypothesis import given, settings

import pydta
from pydta.simulation.participants import simulate_from, simulate_participants
from pydta.simulation.strategies import participants, staging_cells


@pytest.mark.parametrize("covariates", [[], ["age"]])
def test_participants_drawn_from_a_fit_give_that_fit_back(covariates):
    rows = simulate_participants(12, 1500, sd=(0.1, 0.1), across=(0, 0), within=(0.06, -0.03))
    options = {"study": "study", "truth": "truth", "result": "result", "nagq": 1}
    fit = pydta.ipd(rows, covariates=covariates, **options)
    drawn = simulate_from(fit, seed=1)
    assert drawn.drop(columns="result").equals(rows.drop(columns="result"))
    assert drawn.equals(simulate_from(fit, seed=1)) and not drawn.equals(rows)
    again = pydta.ipd(drawn, covariates=covariates, **options)
    assert (np.abs(again.params - fit.params) < 4 * fit.bse).all()


@settings(max_examples=8)
@given(participants())
def test_drawn_participants_fit_as_their_tables_do(rows):
    roles = {"study": "study", "truth": "truth", "result": "result"}
    fit, tables = pydta.ipd(rows, nagq=1, **roles), pydta.to_tables(rows, **roles)
    np.testing.assert_allclose(fit.params, pydta.bivariate(tables, nagq=1).params, atol=1e-4)


@settings(max_examples=5)
@given(staging_cells(max_stages=3))
def test_drawn_staging_cells_fit(cells):
    np.testing.assert_allclose(pydta.staging(cells, nagq=1).typical.sum(), 1)
