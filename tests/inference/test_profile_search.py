"""Limits that a search from the estimate alone gets wrong, since the region has several lobes.

The expected values are those of the slow search in validation/studies/slow_profile.py. The tables
in the code are simulated, as TP, FP, FN and TN.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import pydta
from pydta.engine import profile, profile_runs
from pydta.inference.small_sample import (
    Freedom,
    between_share,
    critical_statistic,
    statistic_at_limit,
)
from pydta.measures import sroc

CELLS = ["TP", "FP", "FN", "TN"]
SIX = [[11, 35, 23, 28, 26, 33], [2, 8, 19, 25, 15, 14], [1, 9, 1, 4, 10, 8]]
SIX += [[35, 124, 52, 72, 93, 110]]


def both_ways(counts, model=pydta.bivariate):
    """The summary point, and that with the groups swapped."""
    frames = (pd.DataFrame(np.transpose(counts), columns=each) for each in (CELLS, CELLS[::-1]))
    return [model(frame, ci="adjusted").point for frame in frames]


def real(name):
    if not (folder := os.environ.get("PYDTA_DATA")):
        pytest.skip("PYDTA_DATA is not set.")
    if not name.startswith("CD"):
        return pd.read_csv(Path(folder) / f"tables/{name}.csv")[CELLS].to_numpy().T
    rows = pd.read_csv(Path(folder) / "cochrane/tables.csv")
    return rows.loc[rows["table"] == name, CELLS].to_numpy().T


@pytest.mark.parametrize(
    ("counts", "upper"),
    [
        ([[4, 14, 8, 15], [0, 12, 45, 3], [9, 0, 3, 4], [27, 4, 49, 4]], 1.150),
        ([[130, 131, 24], [25, 4, 0], [47, 19, 84], [40, 10, 16]], 5.938),
        ([[72, 143, 48], [18, 6, 3], [6, 63, 41], [5, 41, 29]], 1.671),
    ],
)
def test_a_likelihood_ratio_has_its_limit_at_the_far_end_of_a_ridge(counts, upper):
    given, swapped = both_ways(counts)
    found = [given.lr_negative.upper, 1 / swapped.lr_positive.lower]
    assert found == pytest.approx([upper] * 2, rel=5e-3)


@pytest.mark.parametrize(
    ("counts", "upper"),
    [
        ([[49, 13, 10], [9, 17, 0], [18, 1, 6], [40, 56, 6]], 120.2),
        ([[22, 21, 2, 63], [8, 33, 0, 23], [10, 0, 18, 10], [14, 9, 40, 49]], 94.5),
    ],
)
def test_an_odds_ratio_has_its_limit_under_another_covariance(counts, upper):
    assert [p.dor.upper for p in both_ways(counts)] == pytest.approx([upper] * 2, rel=5e-3)


def test_a_real_limit_does_not_change_when_the_groups_are_swapped():
    given, swapped = both_ways(real("CD011420_7"))
    assert [given.sensitivity.upper, swapped.specificity.upper] == pytest.approx(
        [0.650] * 2, abs=1e-3
    )


def test_two_precise_studies_make_a_narrow_lobe_at_a_correlation_of_minus_one():
    given, swapped = both_ways(real("CD010502_31"))
    found = [given.sensitivity.upper, swapped.specificity.upper]
    assert found == pytest.approx([0.9040] * 2, abs=2e-4)


def test_a_determinant_is_profiled_although_it_is_zero_near_the_estimate():
    found = [point.heterogeneity.i2_bivariate.upper for point in both_ways(real("mmse_botella"))]
    assert found == pytest.approx([0.834] * 2, abs=2e-3)


@pytest.mark.parametrize("studies", [None, 5, 12])
def test_hsroc_finds_the_zero_variance_that_only_an_infinite_shape_gives(studies):
    """The bivariate model is the same one, and has that variance at an ordinary point."""
    counts = real("pct_sepsis")[:, :studies] if studies else SIX
    for own, twin in zip(both_ways(counts, pydta.hsroc), both_ways(counts), strict=True):
        assert own.why_undetermined == twin.why_undetermined != ""


def test_a_limit_is_found_although_a_parameter_runs_off_on_the_way():
    def area(point):
        return point.derive(lambda m: logit(sroc.area(m, m.sd_ratio, point.links, 0, 1)), expit)

    own, twin = (area(both_ways(SIX, model)[0]) for model in (pydta.hsroc, pydta.bivariate))
    assert 0.5 < own.lower == pytest.approx(twin.lower, abs=2e-3)


def test_a_limit_whose_search_does_not_converge_is_not_given(monkeypatch):
    monkeypatch.setattr(profile_runs, "_MOST_ITERATIONS", 1)
    assert both_ways(SIX)[0].sensitivity.undetermined == ("lower", "upper")


def test_a_limit_is_not_given_if_a_failed_run_saw_the_region_beyond_it(monkeypatch):
    def failing(*arguments):
        ends = profile_runs.advance(*arguments)
        lost = (ends.upper == 1) & (np.arange(len(ends.upper)) >= len(ends.upper) - 2)
        ends.distance[lost], ends.inside[lost] = np.nan, 5.0
        return ends

    monkeypatch.setattr(profile, "advance", failing)
    point = both_ways(SIX)[0]
    assert point.derive(lambda m: m.sens).undetermined == ("upper",)


@pytest.mark.parametrize(("df", "outcomes"), [(1, 1), (2, 2), (4, 1), (30, 2)])
def test_the_statistic_at_a_limit_is_the_critical_value_for_its_own_share(df, outcomes):
    common = np.geomspace(0.1, 1e5, 50)
    found = statistic_at_limit(0.95, Freedom(df), common, outcomes)
    critical = critical_statistic(0.95, Freedom(df), between_share(found, common), outcomes)
    np.testing.assert_allclose(found, critical, rtol=1e-4)


def test_a_prediction_finds_the_narrow_lobe_of_precise_studies():
    """The limits are those of constrained fits in R, started at a correlation of -1."""
    fit, _ = both_ways(real("CD010502_31"))
    assert fit.heterogeneity.prediction_sensitivity.lower == pytest.approx(0.43249, abs=1e-4)
    assert fit.prediction_region()["sensitivity"].min() == pytest.approx(0.2505, abs=3e-4)


@pytest.mark.parametrize("options", [{"method": "ml"}, {"nagq": 1}])
def test_a_fit_ends_at_the_positive_root_from_which_its_profiles_start(options):
    model = pydta.reitsma if "method" in options else pydta.bivariate
    for counts in pydta.Scenario(studies=6).draw(12, seed=3):
        estimation = model(pd.DataFrame(counts, columns=CELLS), ci="wald", **options).estimation
        root = estimation.model.structure.factor(estimation.params[estimation.model.fixed :])
        assert np.linalg.eigvalsh(root)[0] > -2e-3


def test_a_limit_on_a_flat_ridge_is_followed_to_its_end():
    """By a trapezoid rule of 60,001 points, the statistic at 0.3445 is the critical 4.695."""
    given, _ = both_ways(real("CD010705_44"))
    assert given.specificity.lower == pytest.approx(0.3445, abs=2e-3)


def test_a_ratio_of_variances_has_its_limit_where_one_is_least():
    own, swapped = both_ways(real("CD011420_25"), pydta.reitsma)
    assert own.hsroc.threshold.lower == pytest.approx(-6.168, abs=0.02)
    assert swapped.hsroc.threshold.upper == pytest.approx(6.168, abs=0.02)


@pytest.mark.parametrize("table", ["CD009591_24", "CD009647_28"])
def test_hsroc_has_the_limits_of_the_bivariate_model_however_far_its_shape_runs(table):
    own, same = (both_ways(real(table), model)[0] for model in (pydta.hsroc, pydta.bivariate))
    widest = same.heterogeneity.i2_bivariate.upper
    assert own.heterogeneity.i2_bivariate.upper == pytest.approx(widest, abs=1e-4)
    for name in ("sensitivity", "dor"):
        found, expected = (getattr(point, name) for point in (own, same))
        assert [found.lower, found.upper] == pytest.approx([expected.lower, expected.upper], 1e-3)
