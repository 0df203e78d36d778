import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pydta
from pydta import FitError, InputError, roc
from pydta.data.tables_at import tables_at

TRUTH, ASSAY = [1, 1, 1, 1, 0, 0, 0, 0], [3, 4, 5, 6, 1, 2, 3, 5]
values = st.lists(st.integers(-5, 5), min_size=2, max_size=15)


def stacked(ill, well):
    return np.array([1] * len(ill) + [0] * len(well)), np.array(ill + well, dtype=float)


def test_assay_x():
    curve = roc(TRUTH, ASSAY)
    cutoff = curve.cutoff("equal")
    assert curve.auc.estimate == 0.8125
    assert (cutoff.threshold, cutoff.nearest_negative) == (4, 3)
    assert cutoff.sensitivity.estimate == cutoff.specificity.estimate == 0.75
    assert curve.table.TP.tolist() == [0, 1, 2, 3, 4, 4, 4]
    assert curve.table.FP.tolist() == [0, 0, 1, 1, 2, 3, 4]
    assert curve.cutoff().ties == (4, 3)


def test_direction_is_never_flipped():
    curve = roc([0, 0, 1, 1], [4, 3, 2, 1])
    assert curve.auc.estimate == 0
    assert "direction='lower'" in curve.notes[0]
    lower = roc([0, 0, 1, 1], [4, 3, 2, 1], direction="lower")
    assert (lower.auc.estimate, lower.cutoff().label) == (1, "marker ≤ 2")


def test_infinity_is_a_value():
    curve = roc([0, 0, 1, 1], [1, 2, 3, np.inf])
    assert (curve.auc.estimate, curve.n_missing) == (1, 0)
    assert np.isnan(curve.table.threshold[0])
    assert json.loads(json.dumps(curve.to_dict(), allow_nan=False))["auc"]["estimate"] == 1


def test_neighbouring_floats_stay_apart():
    marker = 1 + np.arange(4) * np.spacing(1.0)
    curve = roc([0, 1, 0, 1], marker)
    assert curve.auc.estimate == 0.75
    assert float(curve.cutoff().label.split()[-1]) == marker[3]


def test_constant_marker():
    curve = roc([0, 1, 0, 1], [7] * 4)
    assert (curve.auc.estimate, curve.p) == (0.5, 1)


@pytest.mark.parametrize("ci", ["score", "wald", "logit", "bootstrap"])
def test_perfect_separation_has_a_real_interval(ci):
    small, large = (roc([0] * n + [1] * n, range(2 * n), ci=ci).auc for n in (5, 50))
    assert 0.5 < small.lower < large.lower < large.upper == 1


def test_score_limit_solves_its_equation():
    a, n = roc([0] * 9 + [1] * 9, range(18)).auc.lower, 9
    variance = (a * (1 - a) + (n - 1) * (a / (2 - a) + 2 * a * a / (1 + a) - 2 * a * a)) / n**2
    assert (1 - a) / variance**0.5 == pytest.approx(1.959964)


def test_missing_values_are_counted():
    curve = roc([*TRUTH, None, 1, 0], [*ASSAY, 2, np.nan, None])
    assert (curve.auc.estimate, curve.n_missing) == (0.8125, 3)
    assert "3 of 11 rows" in curve.notes[0]
    assert "truth in 1, marker in 2" in curve.notes[0]


def test_a_million_rows():
    half = 500_000
    curve = roc(np.arange(2 * half, dtype=np.int32) % 2, np.arange(2 * half, dtype=np.int32))
    assert curve.auc.estimate == (half + 1) / (2 * half)
    assert curve.chance.se.tolist() == pytest.approx([(6 * half) ** -0.5] * 4, rel=1e-4)
    assert curve.cutoff("equal").sensitivity.estimate == 0.5
    assert curve.to_dict()["table"] is None
    with pytest.raises(InputError, match="draws of 1,000 or fewer"):
        curve.partial_auc(specificity=(0.8, 1), ci="bootstrap")


@given(values, values)
def test_area_counts_pairs_under_any_increasing_transform(ill, well):
    truth, marker = stacked(ill, well)
    wins = (np.sign(np.subtract.outer(ill, well)) + 1) / 2
    curve = roc(truth, marker)
    variance = wins.mean(1).var(ddof=1) / len(ill) + wins.mean(0).var(ddof=1) / len(well)
    assert (curve.auc.estimate, curve.auc.se) == pytest.approx((wins.mean(), variance**0.5))
    for changed in (np.exp(marker), marker**3, 1e300 * marker, np.arctan(marker) - 9):
        assert roc(truth, changed).auc == curve.auc
    assert roc(truth, -marker, direction="lower").auc == curve.auc
    for focus in ("sensitivity", "specificity"):
        parts = (curve.partial_auc(**{focus: r}, draws=0) for r in ((0, 0.37), (0.37, 1)))
        assert sum(map(float, parts)) == pytest.approx(wins.mean())


@given(values, values, st.sampled_from([0.3, 0.8, 1]))
def test_rules_find_the_best_row(ill, well, least):
    curve = roc(*stacked(ill, well))
    table = curve.table
    assert curve.cutoff().table.youden.estimate == pytest.approx(table.youden.max())
    for fixed, free in (("sensitivity", "specificity"), ("specificity", "sensitivity")):
        chosen = curve.cutoff(**{fixed: least})
        assert getattr(chosen, fixed).estimate >= least
        assert getattr(chosen, free).estimate == table[free][table[fixed] >= least].max()
    cheapest = curve.cutoff(cost_ratio=3)
    assert 3 * cheapest.table.fn + cheapest.table.fp == (3 * table.FN + table.FP).min()
    assert sum(x >= cheapest.threshold for x in ill) == cheapest.table.tp


def test_stored_types():
    assert roc([0, 1], np.float32([0.6, 0.7])).cutoff(0.7).table.tp == 1
    grades = pd.Categorical(["low", "mid", "high", None], ["low", "mid", "high"], ordered=True)
    assert roc([0, 0, 1, 1], grades).auc.estimate == 1
    nullable = pd.array([True, False, None], "boolean"), pd.array([2, 1, None], "Int64")
    assert roc(*nullable).n_missing == 1


def test_bootstrap_is_seeded_and_finds_optimism():
    rng = np.random.default_rng(0)
    curve = roc(np.arange(80) % 2, rng.normal(np.arange(80) % 2))
    first, again, other = (
        curve.sensitivity_at(0.8, ci="bootstrap", draws=200, seed=s) for s in (0, 0, 1)
    )
    assert first == again != other
    cutoff = curve.cutoff()
    honest = cutoff.bootstrap(300)
    assert honest.threshold.lower < cutoff.threshold < honest.threshold.upper
    assert (
        0.02 < cutoff.table.youden.estimate - (honest.sensitivity + honest.specificity - 1) < 0.15
    )


def test_paired_comparison_uses_shared_subjects():
    other = [np.nan, 1, 5, 2, 4, 3, 0, 1]
    found = roc(TRUTH, ASSAY).compare(roc(TRUTH, other), paired=True)
    trimmed = roc(TRUTH[1:], ASSAY[1:]).compare(roc(TRUTH[1:], other[1:]), paired=True)
    assert (found.difference, found.p) == (trimmed.difference, trimmed.p)
    assert "7 subjects with both" in found.notes[-1]
    assert roc(TRUTH, ASSAY).compare(roc(TRUTH, np.exp(ASSAY)), paired=True).p == 1


def test_comparisons_that_cannot_be_made():
    rows = pd.DataFrame({"t": TRUTH, "x": ASSAY})
    for other in (rows[::-1], rows.iloc[[1, 0, 2, 3, 4, 5, 6, 7]], rows[1:]):
        with pytest.raises(InputError, match="same subjects"):
            roc("t", "x", rows).compare(roc("t", "x", other), paired=True)
    with pytest.raises(FitError, match="two subjects"):
        roc([0, 1], [1, 2]).compare(roc(TRUTH, ASSAY), paired=False)


def test_subgroups_share_one_cutoff():
    groups = roc(TRUTH, ASSAY, by=["a", "A", "b", "c", "a", "b", None, "a"], cutoff=4).subgroups
    counts = groups.table[["TP", "FP", "FN", "TN"]].to_numpy().tolist()
    assert counts == [[1, 1, 1, 1], [1, 0, 0, 1], [1, 0, 0, 0]]
    assert groups.table.auc.tolist() == pytest.approx([0.5, 1, np.nan], nan_ok=True)
    assert all(word in " ".join(groups.notes) for word in ("'A' as 'a'", "no subgroup", "c lacks"))


def test_results_do_not_change_with_their_input():
    marker = np.array(ASSAY, dtype=float)
    curve = roc(TRUTH, marker, by=[1, 2] * 4)
    before = pickle.loads(pickle.dumps(curve)).to_dict()
    marker[:] = 0
    assert curve.to_dict() == before


@pytest.mark.parametrize(
    ("truth", "marker", "options", "message"),
    [
        ([1, 1, 1], [1, 2, 3], {}, "only one class"),
        ([1, 1, 0], [1, 2, None], {}, "only one class"),
        ([1, 2, 2], [1, 2, 3], {}, "positive="),
        ([0, 1], [1, 2, 3], {}, "truth has 2, marker has 3"),
        ([], [], {}, "one value for each subject"),
        ("t", "x", {}, "data="),
        ([0, 1], np.ones((2, 2)), {}, "one value for each subject"),
        ([0, 1], ["1", "<0.1"], {}, "row 2, column 'marker'"),
        ([0, 1], [2**53, 2**53 + 1], {}, "more digits"),
        (pd.Series([0, 1]), pd.Series([1, 2], [1, 0]), {}, "different indexes"),
        ([0, 1], [1, 2], {"direction": "auto"}, "direction"),
        ([0, 1], [1, 2], {"cutoff": {"sensitivity": 90}}, "not 90"),
        ([0, 1], [1, 2], {"cutoff": {"sensitivity": 0.9, "specificity": 0.9}}, "one rule"),
    ],
)
def test_bad_input(truth, marker, options, message):
    with pytest.raises(InputError, match=message):
        roc(truth, marker, **options)


def test_tables_at_feed_the_bivariate_model():
    rng = np.random.default_rng(2)
    rows = pd.DataFrame({"site": np.arange(600) // 100, "ill": np.arange(600) % 2})
    rows["x"] = rng.normal(2 * rows.ill).round()
    rows.loc[rows.site == 5, "x"] = np.nan
    studies = tables_at(rows, study="site", truth="ill", marker="x", threshold=1)
    for site, counts in zip(studies.labels, studies.counts.tolist(), strict=True):
        table = roc("ill", "x", rows[rows.site == int(site)]).cutoff(1).table
        assert counts == [table.tp, table.fp, table.fn, table.tn]
    assert "'5'" in studies.notes[-1]
    assert 0.85 < pydta.bivariate(studies).sensitivity.estimate < 0.98


def test_markers_are_compared_within_studies():
    """The second marker is useless within each site, but its level follows the prevalence."""
    rng, site = np.random.default_rng(5), np.arange(6).repeat(300)
    truth = rng.random(len(site)) < 0.1 + 0.15 * site
    rows = pd.DataFrame({"truth": truth, "site": site, "a": 0.5 * truth + rng.normal(size=1800)})
    rows["b"] = 3 * site + rng.normal(size=1800)
    first, second = (pydta.roc("truth", name, rows, by="site") for name in "ab")
    within = first.compare(second, paired=True)
    assert within.difference.lower > 0 > within.as_one_sample.difference.upper
    assert within.second == second.subgroups.pooled_auc and len(within.table) == 6
    assert first.compare(second, paired=True, within=False).p == within.as_one_sample.p
