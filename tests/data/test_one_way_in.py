"""Every analysis takes the same reading options, and counts in place of rows."""

from inspect import signature

import numpy as np
import pandas as pd
import pytest

import pydta
from pydta.models.audit import audit_trail
from pydta.models.registry import KINDS

TABLES = pydta.example("pet").to_frame().head(10)[["study", "TP", "FP", "FN", "TN"]]
PEOPLE = pydta.example("simulated_ipd").iloc[::8].reset_index(drop=True)
PEOPLE["marker"] = PEOPLE["result"] + PEOPLE["age"].astype(int) % 3
PEOPLE["other"] = (PEOPLE["marker"] > 1).astype(int)
PEOPLE = PEOPLE[["study", "truth", "result", "marker", "other", "sex"]]
CELLS = pydta.simulate_staging(0.7 * np.eye(3) + 0.1, sd=0.5, studies=4, sizes=30, seed=3)
CURVES = pydta.example("simulated_thresholds").to_frame()
OF_TABLES = ["deeks", "moses_littenberg", "phm", "rucker_schumacher", "threshold_effect", "reitsma"]
# For each analysis: its data, a column to give another name, and its arguments.
CALLS = {name: (TABLES, "TP", {}) for name in OF_TABLES} | {
    "bivariate": (TABLES, "TP", {"nagq": 1}),
    "hsroc": (TABLES, "TP", {"nagq": 1}),
    "univariate": (TABLES, "TP", {"measure": "dor"}),
    "thresholds": (CURVES, "TP", {"nagq": 1, "ci": "wald"}),
    "staging": (CELLS, "truth", {"covariance": "zero"}),
    "ipd": (PEOPLE, "truth", {"covariance": "zero", "covariates": ["marker"]}),
    "roc": (PEOPLE, "truth", {"truth": "truth", "marker": "marker"}),
    "added_value": (PEOPLE, "truth", {"truth": "truth", "marker": "marker", "mods": "~ sex"}),
    "compare_tests": (PEOPLE, "truth", {"truth": "truth", "first": "result", "second": "other"}),
}


def assert_same(first, second):
    numbers = [result.tidy().select_dtypes("number") for result in (first, second)]
    np.testing.assert_allclose(*numbers, rtol=1e-6, atol=1e-8)


def test_every_analysis_of_data_takes_the_reading_options():
    for name in KINDS.keys() & dir(pydta):
        parameters = signature(getattr(pydta, name)).parameters
        assert "data" not in parameters or parameters.keys() & {"reading", "options"}, name


@pytest.mark.parametrize("name", CALLS)
def test_the_options_give_the_plain_fit_and_a_call_that_repeats_it(name, tmp_path):
    data, column, arguments = CALLS[name]
    analysis, path = getattr(pydta, name), tmp_path / "data.xlsx"
    mixed = pd.concat([data.assign(wave=1), data.head(3).assign(wave=2)])
    with pd.ExcelWriter(path) as book:
        for sheet, rows in (("Old", mixed.head(5)), ("New", mixed)):
            rows.rename(columns={column: "mine"}).to_excel(book, sheet_name=sheet, index=False)
    reading = {"sheet": "New", "where": {"wave<": 2}, "columns": {column: "mine"}}
    fit = analysis(data=path, **arguments, **reading)
    assert_same(fit, analysis(data=data, **arguments))
    call = audit_trail(fit)["call"]
    assert all(f"{option}=" in call for option in reading)
    assert_same(fit, eval(call))
    with pytest.raises(TypeError, match="sheets"):
        analysis(data=path, **arguments, sheets="New")


@pytest.mark.parametrize("name", [name for name in CALLS if CALLS[name][0] is PEOPLE])
def test_a_frequency_table_gives_the_fit_of_its_rows(name):
    analysis, arguments = getattr(pydta, name), CALLS[name][2]
    counted = PEOPLE.value_counts(sort=False).reset_index(name="m")
    assert_same(analysis(data=counted, count="m", **arguments), analysis(data=PEOPLE, **arguments))


def test_counts_are_weights_throughout():
    counted = PEOPLE.value_counts(sort=False).reset_index(name="n")
    fits, comparisons, subgroups = [], [], []
    for data, count in ((PEOPLE, None), (counted, "n")):
        fits.append(pydta.ipd(data, count=count, covariates=["marker"], nagq=1, ci="wald"))
        first, second = (
            pydta.roc("truth", m, data, count=count, by="sex") for m in ("marker", "other")
        )
        comparisons.append(first.compare(second, paired=True))
        subgroups.append(first.subgroups)
    assert fits[1].bic == pytest.approx(fits[0].bic)
    assert fits[1].point.values == pytest.approx(fits[0].point.values)
    assert_same(*comparisons)
    assert_same(*subgroups)
    many = counted.assign(n=counted["n"] * 10**6)
    assert pydta.roc("truth", "marker", many, count="n").auc.estimate == pytest.approx(
        first.auc.estimate
    )
    assert pydta.to_tables(many, count="n").counts.sum() == len(PEOPLE) * 10**6


def test_a_count_column_is_used_or_asked_about():
    cells = {"truth": [0, 0, 0, 1, 1, 1], "rating": [1, 2, 3] * 2}
    counts = [30, 8, 2, 3, 7, 20]
    assert pydta.roc("truth", "rating", cells | {"Freq": counts}).n_diseased == 30
    with pytest.raises(pydta.InputError, match="count='Anzahl'"):
        pydta.roc("truth", "rating", cells | {"Anzahl": counts})
    with pytest.raises(pydta.InputError, match="count=False"):
        pydta.ipd(PEOPLE.assign(n=PEOPLE.groupby("study")["truth"].transform("size")))
    assert pydta.roc("truth", "rating", cells | {"n": counts}, count=False).n_diseased == 3
    assert pydta.roc(*cells.values(), count=counts).n_healthy == 40


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ({"test!=": "ct"}, "BD"),
        ({"test !=": ["CT", "US"]}, "B"),
        ({"year>=": 2002, "year<": "2004"}, "BC"),
        ({"year>": 2001, "test": "CT"}, "C"),
    ],
)
def test_where_excludes_values_and_takes_ranges(where, kept):
    frame = TABLES.head(4).assign(
        study=list("ABCD"), test=["CT", "MRI", "CT", "US"], year=[2001, 2002, 2003, None]
    )
    assert pydta.read(frame, where=where).labels == tuple(kept)
    assert pydta.read(frame).where(where).labels == tuple(kept)
