"""What a referee asks of every kind of report."""

import re

import numpy as np
import pandas as pd
import pytest

import pydta
from pydta.data.table import Table as Rows
from pydta.document.blocks import Figure, Table
from pydta.document.pages import numbered
from pydta.document.percent import as_percentages, drawing_percentages
from pydta.models.audit import audit_trail
from pydta.models.single_study.markers import markers
from pydta.report.methods import SOFTWARE
from pydta.report.references import REFERENCES, citations

QUICK = {"nagq": 1, "ci": "wald"}
FEW_DRAWS = {"draws": 100, "burn_in": 100, "chains": 2}
CURVES = {"random": "location", **QUICK}


def five():
    return pydta.example("pet").take(range(5))


def two_tests():
    return pydta.example("coeliac").where(test=["IgA-DGP", "IgG-DGP"])


SUBJECTS = pd.DataFrame({"ill": np.arange(40) % 2, "a": np.arange(40) % 7, "b": np.arange(40) % 6})


def two_markers():
    table = Rows.from_frame(SUBJECTS, "rows")
    return markers(table, "ill", ["a", "b"], ["higher", "higher"])


KINDS = {
    "bivariate": lambda: pydta.bivariate(two_tests(), "~ test", paired="study", **QUICK),
    "bayes": lambda: pydta.bayes(five(), **FEW_DRAWS),
    "univariate": lambda: pydta.univariate(five(), "dor", ci="wald"),
    "thresholds": lambda: pydta.thresholds(pydta.example("simulated_thresholds"), **CURVES),
    "staging": lambda: pydta.staging(pydta.example("eus"), covariance="zero", ci="wald"),
    "review": lambda: pydta.review(two_tests(), compare="test", **QUICK),
    "markers": two_markers,
}


SHORT_KINDS = {
    "deeks": lambda: pydta.deeks(five()),
    "moses_littenberg": lambda: pydta.moses_littenberg(five()),
    "phm": lambda: pydta.phm(five()),
    "rucker_schumacher": lambda: pydta.rucker_schumacher(five(), weight=0.5),
    "compare_tests": lambda: pydta.compare_tests(diseased=(30, 12, 5, 3), healthy=(4, 6, 9, 81)),
    "added_value": lambda: pydta.added_value("ill", "a", SUBJECTS, mods="~ b"),
}


@pytest.mark.parametrize("kind", KINDS | SHORT_KINDS)
def test_a_report_reads_as_a_paper(kind):
    document = numbered((KINDS | SHORT_KINDS)[kind]().views().report((), None))
    texts = []
    for section in document.sections:
        for block in section.blocks:
            if isinstance(block, Table | Figure):
                own = block.caption.partition(". ")[2].removesuffix(".")
                assert own not in (section.heading.split(". ")[-1], document.title)
                texts.append(block.caption)
            if isinstance(block, Table):
                texts += [*block.header, *(row[0] for row in block.rows)]
            elif isinstance(block, str):
                texts.append(block)
    text = " ".join(texts)
    assert not re.findall(r"\b(?!simulate)\w+_\w+", text)
    (methods,) = (" ".join(s.blocks) for s in document.sections if s.heading == "Methods")
    assert methods.endswith(SOFTWARE)
    assert citations(methods) <= REFERENCES.keys()
    if kind in SHORT_KINDS:
        return
    lead = " ".join(block for block in document.sections[0].blocks if isinstance(block, str))
    assert re.search(r"\d \(-?[\d.]+ to [\d.]+\)", lead)
    assert "likelihood" not in lead


def test_each_table_of_a_review_names_its_own_intervals():
    rows = pydta.example("pet").take(range(20)).with_column("site", ["a"] * 17 + ["b"] * 3)
    document = pydta.review(rows, subgroups="site").views().report((), None)
    first = {
        each.heading: [b for b in each.blocks if isinstance(b, Table)] for each in document.sections
    }
    assert "Sensitivity (95% CI)" in first["Findings"][0].header
    assert "Sensitivity (95% interval)" in first["Subgroup analyses"][0].header


def test_the_methods_claim_no_analysis_of_no_studies():
    whole = pydta.review(five().with_column("site", ["a"] * 5), without={"site": "a"}, **QUICK)
    assert "No sensitivity analysis could leave out the studies" in whole.views().methods()


def test_two_markers_are_both_in_the_title_the_account_and_the_call():
    both = two_markers()
    assert both.summary().startswith("ROC curves of a and b\n")
    assert list(both.account.having("marker")) == ["a", "b"]
    *_, again = eval(audit_trail(both)["call"], {"pydta": pydta, "data": SUBJECTS})
    assert again.difference == both.comparisons[0].difference


def test_the_methods_of_one_margin_say_that_rows_were_chosen():
    fit = pydta.univariate(two_tests().where(test="IgA-DGP"), "sensitivity", ci="wald")
    assert fit.views().methods().startswith("Of the 203 tables that were extracted, we analysed 6.")
    assert "%" in as_percentages(fit.views().report()).sections[0].blocks[0].split("Brackets")[0]


def test_percentages_reach_the_key_of_the_predictive_values():
    with drawing_percentages():
        key = pydta.two_by_two(30, 10, 10, 50).plot.predictive_values().get_legend().get_texts()
    assert key[0].get_text().startswith("PPV 75.0% (")
    assert key[-1].get_text() == "Sample's prevalence 40%"


def test_a_curve_from_earlier_reviews_is_marked():
    same = pd.DataFrame({"TP": [18, 36, 27], "FP": [2, 20, 9], "FN": [2, 4, 3], "TN": [40, 30, 41]})
    fit = pydta.bivariate(same)
    assert fit.point.curve_is_informed
    key = [text.get_text() for text in fit.plot.sroc().get_legend().get_texts()]
    assert "SROC curve (informed)" in key


def test_a_review_of_curves_describes_the_right_tables_in_any_order():
    rows = pydta.example("simulated_thresholds")
    rows = (rows if isinstance(rows, pd.DataFrame) else rows.to_frame()).sample(
        frac=1, random_state=1
    )
    whole = pydta.review(rows, model="thresholds", at=[25], **CURVES)
    found, there = whole.heterogeneity().iloc[0], rows[rows["threshold"] == 25]
    rates = there["TP"] / (there["TP"] + there["FN"])
    assert (found["lowest_sensitivity"], found["highest_sensitivity"]) == (rates.min(), rates.max())

    (fit,) = whole.fits.values()
    away = rows.assign(away=(rows["threshold"] - fit.commonest_threshold).abs())
    nearest = away.sort_values(["away", "threshold"]).drop_duplicates("study")
    assert found["deeks_p"] == pytest.approx(pydta.deeks(nearest[["TP", "FP", "FN", "TN"]]).p)
    assert found["sd_location_diseased"] == pytest.approx(fit.cov_re.iloc[0, 0] ** 0.5)
