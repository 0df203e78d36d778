"""Every real table gives a sensible fit, at least as high as the best known, or a reason."""

import json

import numpy as np
import pandas as pd
import pytest

import pydta

SHARDS = 4


@pytest.fixture(scope="module")
def tables(external_data):
    files = sorted([*external_data.glob("tables/*.csv"), *external_data.glob("hard/*.csv")])
    cochrane = pd.read_csv(external_data / "cochrane/tables.csv").groupby("table")
    return [(path.stem, path) for path in files] + list(cochrane)


@pytest.mark.parametrize("shard", range(SHARDS))
def test_real_tables(external_data, tables, shard):
    best = pd.read_csv(external_data / "best_known.csv", index_col="table")
    compared = 0
    for name, source in tables[shard::SHARDS]:
        for column, slack, options in (("laplace_llf", 1e-3, {"nagq": 1}), ("exact_llf", 1e-2, {})):
            try:
                fit = pydta.bivariate(source, pool=True, **options)
            except pydta.FitError:
                assert name not in best.index
                continue
            assert fit.converged and np.isfinite(fit.llf), name
            for value in (fit.sensitivity, fit.specificity):
                assert 0 <= value.lower <= value.estimate <= value.upper <= 1, name
                assert value.lower < value.upper, name
            if name in best.index:
                assert fit.llf > best.loc[name, column] - slack, name
                compared += 1
        # Profiling every measure of every table would take minutes.
        whole = fit if compared % 10 == 0 else fit.refit(ci="wald")
        json.dumps(whole.to_dict(), allow_nan=False)
        assert pydta.reitsma(fit.studies, pool=True).converged, name
    assert compared > 100
