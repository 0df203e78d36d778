"""Levels of a study-level category that differ in spread, in the models without earlier reviews."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import pydta
from pydta.cli.main import main
from pydta.models.spreads import StudySpreads
from pydta.models.thresholds.views import model_text
from pydta.simulation.participants import simulate_participants
from pydta.simulation.staging import simulate_from, simulate_staging
from pydta.simulation.thresholds import simulate_thresholds

TYPICAL = [[0.75, 0.15, 0.08], [0.17, 0.70, 0.17], [0.08, 0.15, 0.75]]


def at_sites(simulate):
    """Site b has six studies that vary much, and site a nine that vary little."""
    parts = [simulate(k, sd).assign(site=s) for s, k, sd in (("a", 9, 0.3), ("b", 6, 1.3))]
    rows = pd.concat(parts, ignore_index=True)
    return rows.assign(study=rows["site"] + rows["study"].astype(str))


@pytest.fixture(scope="module")
def people():
    return at_sites(lambda k, sd: simulate_participants(k, 150, sd=(sd, sd), seed=k))


@pytest.fixture(scope="module")
def cells():
    def simulate(studies, sd):
        sigma = sd**2 * (0.2 * np.eye(6) + 0.8)
        return simulate_staging(TYPICAL, covariance=sigma, studies=studies, sizes=50, seed=studies)

    return at_sites(simulate)


@pytest.fixture(scope="module")
def tables():
    return at_sites(lambda k, sd: simulate_thresholds(k, seed=k))


@pytest.mark.parametrize(
    ("sizes", "blocks", "df"),
    [
        ([20, 5], [0, 1], [19, 4]),
        ([20, 3], [0, 1], [19, 2]),
        ([2, 20, 6], [0, 0, 1], [2, 19, 5]),
        ([20, 4, 4], [0, 1, 1], [19, 6, 6]),
        ([20, 1], [0, 0], [19, np.inf]),
        ([4, 4], [0, 0], [np.inf, np.inf]),
    ],
)
def test_small_levels_count_as_one_and_the_smallest_take_the_largest_ones_spread(sizes, blocks, df):
    levels = list("abc")[: len(sizes)]
    found = StudySpreads.of({"x": levels}, {"x": pd.Series(np.repeat(levels, sizes))}, sum(sizes))
    assert found.block.tolist() == np.repeat(blocks, sizes).tolist()
    assert found.df.tolist() == df


def test_a_site_of_participants_has_the_limits_of_its_own_studies(people):
    point = pydta.ipd(people, mods=["site"]).at(site="b")
    alone = pydta.ipd(people.query("site == 'b'"))
    for name in ("estimate", "lower", "upper"):
        expected = getattr(alone.sensitivity, name)
        assert getattr(point.sensitivity, name) == pytest.approx(expected, abs=1e-3)


def test_a_site_of_a_staging_review_has_the_limits_of_its_own_studies(cells):
    found = pydta.staging(cells, "~ site").at(site="b")
    alone = pydta.staging(cells.query("site == 'b'").drop(columns="site"))
    first = found.stages[0]
    for name in ("estimate", "lower", "upper"):
        expected = getattr(alone.cell(first, first), name)
        assert getattr(found.cell(first, first), name) == pytest.approx(expected, abs=2e-3)
    assert found.averaged.to_numpy() == pytest.approx(alone.averaged.to_numpy(), abs=1e-3)


def test_new_staging_counts_vary_as_their_own_site_does(cells):
    fit = pydta.staging(cells, "~ site")
    new = pd.concat([simulate_from(fit, seed) for seed in range(20)])
    correct = new[new["truth"].astype(str) == new["result"].astype(str)]
    spread = correct.groupby(correct["study"].str[0])["n"].std()
    assert spread["b"] > 2 * spread["a"]


def test_a_curve_has_its_own_sites_locations_and_degrees_of_freedom(tables):
    fit = pydta.thresholds(tables, "~ site", random="location")
    assert [fit.given(site=site).inference.freedom.df for site in "ab"] == [8, 5]
    assert fit.inference().freedom.df == 5
    assert "location_healthy:site[b]" in fit.cov_re
    assert "separate between-study covariances of the locations" in model_text(fit)


@pytest.mark.parametrize("model", ["ipd", "staging", "thresholds"])
def test_the_model_is_kept_through_refits_saving_and_tests(model, request, tmp_path):
    data = request.getfixturevalue({"ipd": "people", "staging": "cells"}.get(model, "tables"))
    options = {"nagq": 1} | ({"random": "location"} if model == "thresholds" else {})
    function = getattr(pydta, model)
    fit = function(data, mods="~ site", **options)
    common = function(data, mods="~ site", ci="wald", **options)
    assert len(fit.cov_re) == 2 * len(common.cov_re)
    assert fit.refit(variance_by=None).llf == pytest.approx(common.llf)
    assert fit.refit(ci="wald").llf == pytest.approx(fit.llf)
    fit.save(tmp_path / "fit.pydta", rows=True)
    pd.testing.assert_frame_equal(pydta.load(tmp_path / "fit.pydta").cov_re, fit.cov_re)
    without = function(data, **options)
    assert fit.lrtest(without).df == len(fit.params) - len(without.params)
    assert fit.lrtest(common).df == fit.df_model - common.df_model


def test_the_command_can_ask_for_one_covariance(people, tmp_path):
    people.to_csv(file := tmp_path / "people.csv", index=False)
    command = ["ipd", str(file), "--mods", "site", "--nagq", "1", "--ci", "adjusted", "--json"]
    own, one = (CliRunner().invoke(main, command + more) for more in ([], ["--variance-by=None"]))
    assert own.exit_code == one.exit_code == 0
    assert '"variance_by": true' in own.output and '"variance_by": null' in one.output


def test_a_column_is_not_taken_for_the_option(people):
    with pytest.raises(pydta.InputError, match="Name the category in mods"):
        pydta.ipd(people, variance_by="site")
