"""Networks of tests."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import pydta
from pydta.errors import FitError, InputError

MEANS = {"A": (0.3, 0.5), "B": (2.2, 2.4), "C": (1.0, 1.6), "D": (1.0, 1.0)}
TRIANGLE = ["AB"] * 4 + ["BC"] * 5 + ["AC"] * 3


def review(designs, clash=0.0):
    """`clash` raises test C in the studies that compare it with A."""
    rng, rows = np.random.default_rng(1), []
    for study, design in enumerate(designs):
        effect = rng.normal(0, 0.5, 2)
        for test in design:
            logits = MEANS[test] + effect + rng.normal(0, 0.3, 2) + clash * (design + test == "ACC")
            tp, tn = rng.binomial([80, 120], expit(logits))
            rows.append((f"S{study}", test, tp, 120 - tn, 80 - tp, tn))
    return pd.DataFrame(rows, columns=["study", "test", "TP", "FP", "FN", "TN"])


def fitted(table):
    return pydta.bivariate(table, "~ test", paired="study", nagq=1, ci="t")


@pytest.fixture(scope="module")
def fit():
    return fitted(review(TRIANGLE))


def test_every_pair_is_compared_with_the_commoner_test_as_reference(fit):
    found = fit.compare().query("measure == 'sensitivity difference'")
    assert list(found["level"] + found["reference"]) == ["CB", "AB", "AC"]
    assert found["estimate"].iloc[1] == pytest.approx(found["estimate"].iloc[[0, 2]].sum())
    assert set(fit.compare(reference="A")["reference"]) == {"A"}


def test_ranking(fit):
    ranking = fit.ranking()
    assert ranking[["test", "studies", "rank"]].to_numpy().tolist() == [
        ["B", 9, 1],
        ["C", 8, 2],
        ["A", 7, 3],
    ]
    assert ranking["superiority"].tolist() == [5, 1, 0.2]
    assert ranking["probability_best"].sum() == pytest.approx(1)
    assert fit.dominance().loc["B", "A"] > 0.99


def test_a_test_without_errors_keeps_its_uncertainty():
    table = review(TRIANGLE)
    table.loc[len(table)] = ["S0", "D", 3, 0, 0, 3]
    lucky = fitted(table).ranking().set_index("test").loc["D"]
    assert lucky["probability_best"] < 0.5


def test_direct_evidence_is_the_fit_of_the_head_to_head_studies(fit):
    alone = fitted(review(TRIANGLE).head(8)).compare(reference="B").iloc[0]
    found = fit.direct_evidence().set_index(["level", "reference", "measure"])
    row = found.loc["A", "B", "sensitivity difference"]
    assert row[["studies", "direct", "direct_lower"]].tolist() == pytest.approx(
        [4, alone.estimate, alone.lower]
    )


def test_inconsistency_is_found_where_it_is(fit):
    assert fit.inconsistency().df == 2
    assert fit.inconsistency().p > 0.1
    assert fitted(review(TRIANGLE, clash=2)).inconsistency(replicates=99).p == 0.01


@pytest.mark.parametrize(
    ("designs", "reason"),
    [
        (["AB", "BC"] * 3, "more than one set"),
        (["AB", "BC", "AC", "ABC", "A", "A"], "no two studies"),
    ],
)
def test_inconsistency_is_not_always_testable(designs, reason):
    with pytest.raises(FitError, match=reason):
        fitted(review(designs)).inconsistency()


def test_a_disconnected_network_says_so(fit):
    apart = fitted(review(["AB", "CD"] * 4))
    assert any("disconnected" in note and "A, B; C, D" in note for note in apart.notes)
    assert not any("disconnected" in note for note in fit.notes)


def test_the_graph_shows_the_counts(fit):
    ax = fit.plot.network()
    assert {"A (7)", "B (9)", "C (8)", "3", "4", "5"} <= {text.get_text() for text in ax.texts}
    plt.close(ax.figure)


def test_outputs_hold_the_network(fit):
    assert all(
        part in str(fit.summary()) for part in ("Ranking", "inconsistency", "Direct evidence")
    )
    assert fit.to_dict()["network"]["ranking"]["B"]["rank"]["estimate"] == 1
    with pytest.raises(InputError, match="paired"):
        pydta.bivariate(pydta.example("pet")).ranking()
