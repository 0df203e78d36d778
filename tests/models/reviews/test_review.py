"""A whole review gives, for each group, what the single fit of that group gives."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.stats import beta

import pydta
from pydta.cli.main import main

TESTS = ["IgA-DGP", "IgA/IgG-EMA", "IgG-DGP", "IgG-EMA"]
MARGINS = ("sensitivity", "specificity")


@pytest.fixture(scope="module")
def studies():
    return pydta.example("coeliac").where(test=TESTS)


@pytest.fixture(scope="module")
def whole(studies):
    return pydta.review(studies, "test", subgroups="age_group", without={"year<": 2009}, nagq=1)


def limits(row, name):
    return [row[name], row[f"{name}_lower"], row[f"{name}_upper"]]


def test_each_row_is_the_single_fit_of_its_group(whole, studies):
    table = whole.findings(0.1).set_index("test")
    assert list(table.index) == TESTS and list(whole.fits) == TESTS
    for test, options in (("IgA-DGP", {}), ("IgA/IgG-EMA", {"ci": "informed"})):
        alone = pydta.bivariate(studies.where(test=test), nagq=1, **options)
        for name in MARGINS:
            found = getattr(alone, name)
            assert limits(table.loc[test], name) == [found.estimate, found.lower, found.upper]
        counts = alone.per_1000(0.1)[["estimate", "lower", "upper"]].to_numpy(float).tolist()
        assert [limits(table.loc[test], cell) for cell in ("TP", "FN", "TN", "FP")] == counts
        assert table.loc[test, "participants"] == alone.studies.counts.sum()


def test_small_groups_name_their_simpler_model(studies):
    table = pydta.review(studies, "test", nagq=1, ci="wald").findings().set_index("test")
    assert table.loc["IgA/IgG-EMA", "model"] == "Separate sensitivity and specificity"
    assert table.loc["IgG-EMA", "model"] == "One study, exact limits"
    tp, _, fn, _ = studies.where(test="IgG-EMA").counts[0]
    exact = [tp / (tp + fn), beta.ppf(0.025, tp, fn + 1), beta.ppf(0.975, tp + 1, fn)]
    assert limits(table.loc["IgG-EMA"], "sensitivity") == pytest.approx(exact)


def test_subgroups_are_the_meta_regression(whole, studies):
    rows = whole.subgroups().query("test == 'IgG-DGP'").set_index("level")
    fit = pydta.bivariate(studies.where(test="IgG-DGP"), "~ age_group", nagq=1)
    assert rows["studies"].to_dict() == {"Adults": 4, "Children": 3, "Not specified": 2}
    assert rows.loc["Children", "sensitivity"] == fit.at(age_group="Children").sensitivity.estimate
    assert rows["p"].tolist() == pytest.approx([fit.covariate_tests()["p"][0]] * 3)


def test_a_sensitivity_analysis_is_the_fit_without_those_studies(whole, studies):
    rows = whole.sensitivity_analyses().query("test == 'IgG-DGP'")
    kept = studies.where({"test": "IgG-DGP", "year>=": 2009})
    assert rows["without"].tolist()[1] == "year < 2009"
    assert rows["studies"].tolist() == [9, len(kept)]
    assert rows["specificity"].iloc[1] == pydta.bivariate(kept, nagq=1).specificity.estimate


def test_high_risk_of_bias_is_left_out_unasked_and_columns_can_be_mapped():
    frame = pydta.example("pet").to_frame().head(8).assign(D1=["low"] * 6 + ["High", "high"])
    assert not len(pydta.review(frame, nagq=1).sensitivity_analyses())
    rows = pydta.review(frame, quadas={"rob_PS": "D1"}, nagq=1).sensitivity_analyses()
    assert rows["studies"].tolist() == [8, 6] and rows["without"][1] == "high risk of bias"


def test_no_row_is_lost_and_groups_are_in_natural_order():
    frame = pydta.example("pet").to_frame().head(5)
    frame["cut-off"] = ["10 U", "7 U", None, "7 u ", ">20 U"]
    found = pydta.review(frame, "cut-off", nagq=1).findings()
    assert found["cut-off"].fillna("").tolist() == ["7 U", "10 U", ">20 U", ""]
    assert found["studies"].tolist() == [2, 1, 1, 1]


def test_notes_leave_out_what_the_review_shows_or_does_not_print():
    frame = pydta.example("pet").to_frame().head(3).assign(threshold=[1, 2, 2])
    found = pydta.review(frame, nagq=1)
    assert found.findings()["threshold"][0] == "1; 2"
    for subject in ("SROC", "threshold"):
        assert subject in str(found.fits[()].notes) and subject not in str(found.notes)


def test_a_group_with_one_margin_gets_that_margin():
    frame = pd.DataFrame({"TP": 0, "FN": 0, "FP": [1, 2, 3], "TN": [30, 20, 9], "test": "A"})
    found = pydta.review(frame, "test")
    row, alone = found.findings(0.1).iloc[0], pydta.univariate(frame, "specificity")
    assert limits(row, "specificity") == [alone.estimate, alone.lower, alone.upper]
    assert np.isnan(row["sensitivity"]) and row["TN"] == round(900 * alone.estimate)
    assert "no study had diseased participants" in found.views().methods()


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"by": "tset"}, "tset"),
        ({"by": "test", "subgroups": "test"}, "makes the groups"),
        ({"by": "test", "mods": "~ year"}, "give subgroups"),
        ({"by": "test", "without": {"age_group": "Infants"}}, "Infants"),
        ({"by": "test", "prevalence": 10}, "prevalence"),
        ({"by": "age_group"}, "add that column to by"),
    ],
)
def test_refusals(studies, options, said):
    with pytest.raises(pydta.InputError, match=said):
        pydta.review(studies, **options)


def test_a_saved_review_prints_the_same(whole, tmp_path):
    opened = pydta.load(whole.save(tmp_path / "whole.pydta"))
    assert opened.summary() == whole.summary()


def test_the_command_writes_every_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    line = (
        "review --example coeliac --where test=IgA-AAA --by age_group --prevalence 0.01 --json "
        "--report r.docx --tables t.xlsx --plots figures --format tiff --save s.pydta"
    )
    result = CliRunner().invoke(main, line.split())
    assert result.exit_code == 0, result.output
    assert [row["studies"] for row in json.loads(result.stdout)["findings"]] == [2, 1]
    written = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("[!.]*.*")}
    assert written == {"r.docx", "t.xlsx", "s.pydta", "figures/forest.tiff", "figures/sroc.tiff"}


@pytest.mark.r
def test_crosscheck_takes_the_whole_review(studies):
    some = studies.where(test=["IgG-DGP", "IgG-EMA"])
    check = pydta.crosscheck(pydta.review(some, "test", subgroups="age_group", nagq=1, ci="wald"))
    assert check.passed, check.summary()
    assert check.printed["summary"]["compared"] == check.printed["summary"]["printed"]
