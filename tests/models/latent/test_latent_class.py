import json
import pickle

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats
from scipy.special import expit, logit

import pydta
from pydta.cli.main import main
from pydta.inference.posterior import nuts, sampling
from pydta.models.latent.beliefs import beliefs_of
from pydta.models.latent.likelihood import LatentClass

BRIEF = {"chains": 2, "burn_in": 100, "draws": 200}


def cells(se, sp, ill, s, c, dependence=0.0):
    d1, d0 = (dependence * (np.minimum(a, b) - a * b) for a, b in ((se, s), (sp, c)))
    tp = ill * (se * s + d1) + (1 - ill) * ((1 - sp) * (1 - c) + d0)
    fp = ill * (se * (1 - s) - d1) + (1 - ill) * ((1 - sp) * c - d0)
    fn = ill * ((1 - se) * s - d1) + (1 - ill) * (sp * (1 - c) - d0)
    return np.array([tp, fp, fn, 1 - tp - fp - fn])


def planted(studies=6):
    """The index test has 0.85 and 0.9; the reference finds 75% of the diseased, and no others."""
    rng = np.random.default_rng(0)
    rates = expit(rng.normal(logit([0.85, 0.9, 0.45]), [0.2, 0.2, 0.5], (studies, 3))).T
    counts = rng.multinomial(300, cells(*rates, 0.75, 1).T)
    return pd.DataFrame(counts, columns=["TP", "FP", "FN", "TN"])


@pytest.fixture(scope="module")
def fit():
    beliefs = {"reference_sensitivity": (0.7, 0.8), "reference_specificity": 1}
    return pydta.latent_class(planted(), **beliefs, dependence=0, reference_sd=0, **BRIEF)


@pytest.mark.parametrize("dependence", [(0, 0), (0.4, 0.4), (0.1, 0.6)])
def test_the_family_is_the_stated_multinomial(dependence):
    eta = np.random.default_rng(0).normal(1, 1, (6, 7))
    y, family = np.tile([[9.0], [2], [0], [19], [0], [0]], 7), LatentClass(dependence)
    n = 0 * y + 30
    value, score = family.density(y, n, eta)
    own = np.interp(expit(eta[5]), [0, 1], dependence)
    expected = stats.multinomial.logpmf(y[:4].T, 30, cells(*expit(eta[:5]), own).T)
    np.testing.assert_allclose(value + family.constant(y, n), expected)
    steps = 1e-6 * np.eye(6)[..., None]
    for density, slopes in ((family.density, score), (family.local, family.local(y, n, eta).score)):
        numeric = [(density(y, n, eta + h)[0] - density(y, n, eta - h)[0]) / 2e-6 for h in steps]
        np.testing.assert_allclose(slopes, numeric, atol=1e-6)


@pytest.mark.parametrize("ends", [(0.6, 0.9), (0.3, 0.6), (0.998, 0.999), (0.05, 0.99), (0.9, 1)])
def test_a_range_holds_95_percent_and_the_reference_beats_chance(ends):
    own, other = beliefs_of(None, ends, (0.97, 0.995))
    shares = [0.05, 1 - 1e-12] if ends[1] == 1 else [0.025, 0.975]
    np.testing.assert_allclose(expit(own.logit(stats.norm.ppf(shares))), ends, atol=1e-6)
    assert own.floor + other.floor == pytest.approx(1)


def test_a_perfect_reference_gives_the_bivariate_posterior():
    beliefs = {"reference_sensitivity": 1, "reference_specificity": 1}
    fit = pydta.latent_class(planted(4), **beliefs, dependence=0, **BRIEF | {"draws": 600})
    ours, theirs = fit.draws(), fit.perfect.refit(draws=5000).draws()
    for term in fit.perfect.convergence["term"]:
        shares = (ours[[term]].to_numpy() < theirs[term].quantile([0.025, 0.5, 0.975]).values).mean(
            0
        )
        assert (abs(shares - [0.025, 0.5, 0.975]) < [0.023, 0.075, 0.023]).all(), term


def test_it_recovers_a_truth_that_the_bivariate_model_misses(fit):
    assert fit.sensitivity.lower < 0.85 < fit.sensitivity.upper
    assert fit.specificity.lower < 0.9 < fit.specificity.upper
    assert fit.perfect.specificity.upper < 0.87


def test_by_default_the_dependence_and_each_studys_reference_are_in_doubt(fit, tmp_path):
    beliefs = {"reference_sensitivity": (0.7, 0.8), "reference_specificity": 1}
    doubtful = pydta.latent_class(planted(), **beliefs, **BRIEF)
    assert doubtful.sensitivity.lower < fit.sensitivity.lower - 0.03
    assert doubtful.sensitivity.upper > 0.85
    assert list(doubtful.cov_re)[3:] == ["logit_reference_sensitivity"]
    loaded = pydta.load(doubtful.save(tmp_path / "fit.pydta"))
    np.testing.assert_allclose(loaded.draws(), doubtful.draws(), atol=1e-9)


@pytest.mark.parametrize(("dependence", "is_noted"), [(0, False), (0.6, True)])
def test_a_dependence_beyond_its_range_is_noted(dependence, is_noted):
    rng = np.random.default_rng(0)
    rates = expit(rng.normal(logit([0.75, 0.9, 0.45]), [0.2, 0.2, 1], (6, 3))).T
    counts = rng.multinomial(1000, cells(*rates, 0.75, 0.9, dependence).T)
    studies = pd.DataFrame(counts, columns=["TP", "FP", "FN", "TN"])
    beliefs = {"reference_sensitivity": 0.75, "reference_specificity": 0.9}
    fit = pydta.latent_class(studies, **beliefs, dependence=(0, 0.3), reference_sd=0, **BRIEF)
    assert any("crowds the top of its range" in note for note in fit.notes) == is_noted


def test_studies_too_large_for_sampled_integrals_are_refused_with_the_remedy():
    beliefs = {"reference_sensitivity": (0.6, 0.9), "reference_specificity": (0.95, 1)}
    rows = [[67, 12, 35, 35], [70, 10, 9, 58], [74, 5, 17, 37], [70, 6, 14, 36], [37, 3, 9, 40]]
    studies = pd.DataFrame(rows, columns=["TP", "FP", "FN", "TN"])
    with pytest.raises(pydta.FitError, match="Give reference_sd=0"):
        pydta.latent_class(studies * 1000, **beliefs)


def test_it_is_presented_as_a_sensitivity_analysis(fit, tmp_path):
    table = fit.comparison().set_index("assumption")
    assert list(table.index) == ["perfect reference", *(f"dependence {d}" for d in (0, 0.25, 0.5))]
    assert table.loc["dependence 0", "sensitivity"] == fit.sensitivity.estimate
    assert table["sensitivity"].iloc[1:].is_monotonic_decreasing
    assert 0.7 < fit.reference_accuracy()["sd_ratio"].item() < 1.2
    text = str(fit.summary())
    assert "perfect reference" in text and "How much the beliefs decide" in text
    assert json.loads(json.dumps(fit.to_dict(), allow_nan=False))["model"] == "latent_class"
    studies = fit.study_estimates()
    assert (abs(studies["agreement"] - studies["observed_agreement"]) < 0.04).all()
    loaded = pydta.load(fit.save(tmp_path / "fit.pydta"))
    np.testing.assert_allclose(loaded.draws(), fit.draws(), atol=1e-9)
    assert pickle.loads(pickle.dumps(fit)).sensitivity == fit.sensitivity


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference_specificity": None}, "State what is believed"),
        ({"reference_sensitivity": 80}, "must be a proportion"),
        ({"reference_sensitivity": (0.9, 0.6)}, "must be a proportion"),
        ({"reference_sensitivity": (0.3, 0.6), "reference_specificity": 0.6}, "than chance"),
        ({"reference_sensitivity": {"a": 0.8}}, "Give their column"),
        ({"reference_sensitivity": {"a": 0.8}, "reference": "kind"}, "says nothing of 'b'"),
        ({"dependence": -0.1}, "dependence must be"),
        ({"dependence": (0.5, 0.2)}, "dependence must be"),
        ({"reference_sd": -1}, "reference_sd must be"),
    ],
)
def test_bad_beliefs(options, message):
    beliefs = {"reference_sensitivity": 0.8, "reference_specificity": 1}
    with pytest.raises(pydta.InputError, match=message):
        pydta.latent_class(planted().assign(kind=["a", "b"] * 3), **beliefs | options)


def test_the_command_takes_a_belief_for_each_type(tmp_path, monkeypatch):
    fits = []
    monkeypatch.setattr("pydta.cli.analyze.emit", lambda fit, *others: fits.append(fit))
    planted(4).assign(kind=["a", "b"] * 2).to_csv(path := tmp_path / "review.csv", index=False)
    options = (
        "--model latent-class --reference kind --reference-sensitivity a=0.7:0.8 "
        "--reference-sensitivity b=0.75 --reference-specificity 1 --draws 50 --burn-in 50 --seed 1 "
        "--dependence 0.1:0.2 --reference-sd 0"
    )
    result = CliRunner().invoke(main, ["analyze", str(path), *options.split()])
    assert result.exit_code == 0, result.output
    assert [(b.low, b.high) for b in fits[0].beliefs] == [(0.7, 0.8), (1, 1), (0.75, 0.75), (1, 1)]
    assert fits[0].dependence_range == (0.1, 0.2)


def test_streams_that_miss_a_tail_begin_again_before_nuts_is_tried(monkeypatch):
    beliefs = {"reference_sensitivity": (0.7, 0.8), "reference_specificity": 1}
    usual = pydta.latent_class(planted(), **beliefs, **BRIEF)
    by_independence, calls = sampling._by_independence, []

    def failing_at_first(*given):
        calls.append(by_independence(*given))
        return calls[-1] if len(calls) > 1 else (None, 0.8, "missed a tail")

    monkeypatch.setattr(sampling, "_by_independence", failing_at_first)
    monkeypatch.setattr(nuts, "run_nuts", lambda *given: pytest.fail("NUTS was tried."))
    again = pydta.latent_class(planted(), **beliefs, **BRIEF)
    assert len(calls) == 2
    assert again.sensitivity.estimate == pytest.approx(usual.sensitivity.estimate, abs=0.02)
