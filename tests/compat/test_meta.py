"""What the validation cases against meta leave: plots, edge cases and refusals."""

import json

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import pydta
from pydta import FitError, InputError
from pydta.compat import meta

PET = pydta.example("pet")
TABLES = ("TP", "TP + FN", "FP", "FP + TN")


def test_the_results_are_the_native_ones():
    pooled = meta.metaprop("TP", "TP + FN", data=PET).tidy().set_index("term")
    native = pydta.univariate(PET, "sensitivity", nagq=7, ci="wald").tidy().set_index("term")
    pd.testing.assert_frame_equal(pooled, native[:2])
    pooled = meta.metabin(
        *TABLES, data=PET, sm="DOR", MH_exact=True, prediction=True, method_predict="HTS"
    )
    pd.testing.assert_frame_equal(pooled.tidy(), pydta.univariate(PET, "dor", ci="wald").tidy())
    assert meta.metabias(pooled).p_value == pydta.deeks(PET).p


def test_vectors_are_matched_by_position():
    shifted = pd.Series([10, 12, 20], index=[7, 3, 1])
    assert meta.metaprop(pd.Series([4, 9, 11]), shifted).table.estimate.tolist() == [
        0.4,
        0.75,
        0.55,
    ]


def test_studies_that_cannot_be_pooled_keep_their_place_and_are_named():
    pooled = meta.metaprop([3, 0, None, 5], [9, 0, 4, 8], list("abcd"))
    assert pooled.k == 2
    assert np.isnan(pooled.TE).tolist() == [False, True, True, False]
    assert "'b', 'c'" in pooled.notes[0]
    assert "Studies" in meta.summary(pooled)
    assert json.loads(json.dumps(pooled.to_dict()))["TE"][1] is None


def test_deeks_test_names_what_the_pooling_left_out_once():
    counts = [3, 0, 5, 6, 2], [5, 4, 7, 9, 8], [1, 0, 0, 2, 3], [9, 7, 6, 20, 11]
    notes = meta.metabias(meta.metabin(*counts, list("abcde"), sm="DOR"), k_min=3).notes
    assert [sum(text in note for note in notes) for text in ("0/0: b", "Continuity")] == [1, 1]


def test_one_study_has_no_heterogeneity():
    for pooled in (meta.metaprop(3, 10), meta.metabin(3, 10, 1, 12, sm="DOR")):
        assert pooled.TE_random == pytest.approx(pooled.TE[0])
        assert np.isnan([pooled.tau2, pooled.I2, pooled.lower_predict]).all()


def test_plots_show_the_rows_asked_for():
    pooled = meta.metabin(*TABLES, "study", PET, sm="DOR", common=False, prediction=True)
    texts = {text.get_text() for text in meta.forest(pooled).texts}
    assert {"Tse", "Random effects", "Prediction interval"} <= texts
    assert "Common effect" not in texts
    assert "effective sample size" in meta.funnel(pooled).get_ylabel()
    plt.close("all")


def test_the_forest_honours_its_arguments():
    late = np.arange(43) > 20
    pooled = meta.metaprop("TP", "TP + FN", "study", PET, byvar=late, **{"comb.fixed": False})
    look = {"col.by": "black", "col_diamond": "red", "fontsize": 8, "xlim": (0.2, 1)}
    ax = meta.forest(pooled, digits=3, leftlabs=["$a$"], rightcols="effect", xlab="Se", **look)
    texts = {text.get_text() for text in ax.texts}
    assert {r"\$a\$", "TRUE", "FALSE", f"{pooled.tidy().estimate[0]:.3f}"} <= texts
    assert "95% CI" not in texts
    assert (ax.get_xlabel(), ax.get_xlim()) == ("Se", (0.2, 1))
    assert [patch.get_facecolor() for patch in ax.patches] == [(1, 0, 0, 1)] * 3
    odds = meta.metabin(*TABLES, data=PET, sm="OR")
    assert meta.funnel(odds).get_ylabel() == "Standard error"
    plt.close("all")


def test_an_argument_that_r_passes_over_is_named_in_the_notes():
    pooled = meta.metaprop([3, 5], [9, 8], methodci="WS")
    assert pooled.method_ci == "CP"
    assert "methodci has no effect" in pooled.notes[-1]


def test_a_subgroup_without_a_finite_estimate_leaves_no_test():
    pooled = meta.metaprop([3, 5, 7, 4], [9, 8, 7, 4], subgroup=list("aabb"))
    assert pooled.subgroups("random").estimate[1] == 1
    assert np.isnan(pooled.Q_b_random)
    assert "cannot be compared" in meta.summary(pooled)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: meta.metaprop("TP", "FN", data=PET), InputError, "Row 1: event exceeds n"),
        (lambda: meta.metaprop([1, 2.5], [4, 4]), InputError, "Row 2: event is 2.5"),
        (lambda: meta.metaprop([1, "x"], [4, 4]), InputError, "Row 2: event is x"),
        (lambda: meta.metaprop([1, 2], [4]), InputError, "n has 1 values for 2 rows"),
        (lambda: meta.metaprop("TP", "n"), InputError, "no columns named 'TP'"),
        (lambda: meta.metaprop("TP", "sum(FN)", data=PET), InputError, "not allowed"),
        (lambda: meta.metaprop([1], [4], sm="OR"), InputError, "sm must be"),
        (lambda: meta.metaprop([1], [4], method_tau="DL"), InputError, "For GLMM"),
        (lambda: meta.metaprop([1], [4], level=95), InputError, "0.95, not 95"),
        (lambda: meta.metaprop([1], [4], incr=0), InputError, "positive"),
        (lambda: meta.metaprop([0, 4], [4, 4]), FitError, "random=False"),
        (lambda: meta.metaprop([], []), FitError, "No study"),
        (lambda: meta.metabin(*TABLES, data=PET, cluster=1), InputError, "argument 'cluster'"),
        (lambda: meta.metaprop([1], [4], fixed=True, common=False), InputError, "twice"),
        (lambda: meta.metaprop([1, 2], [4, 4], subgroup=["a", None]), InputError, "Row 2: subg"),
        (lambda: meta.metagen([1, 2], [1, -1]), InputError, "Row 2: seTE is negative"),
        (lambda: meta.metabias(meta.metaprop([1], [4]), "Deeks"), InputError, "metabin"),
        (lambda: meta.metabias(meta.metabin(3, 9, 1, 9, sm="DOR")), FitError, "Too few"),
        (
            lambda: meta.metabias(meta.metabin(*TABLES, data=PET, sm="DOR"), k_min=50),
            FitError,
            "k_min",
        ),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_the_tutorials_published_figures(external_data):
    data = pd.read_csv(external_data / "tables/pct_sepsis.csv")
    pooled = meta.metabin(*TABLES, "study", data, sm="DOR")
    assert pooled.tidy().iloc[1, [1, 3, 4]].tolist() == pytest.approx(
        [11.698, 8.301, 16.486], abs=5e-4
    )
    assert (round(pooled.Q, 2), round(meta.metabias(pooled).statistic, 2)) == (89.00, 4.11)


def test_walds_q_is_zero_as_in_r_if_one_study_has_all_its_weight():
    pooled = meta.metaprop([17, 17, 7, 27], [18, 17, 7, 27])
    assert (pooled.Q[0], pooled.pval_Q[0], pooled.I2) == (0, 1, 0)
    assert any("adds nothing to Wald's Q" in note for note in pooled.notes)
