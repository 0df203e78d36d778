import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import pydta
from pydta import FitError, InputError
from pydta.simulation.staging import simulate_from, simulate_staging

KINDS = ("typical", "averaged", "pooled")


def test_eus_summaries_are_told_apart(eus_diagonal):
    np.testing.assert_allclose(
        np.diag(eus_diagonal.pooled), [0.878, 0.633, 0.901, 0.780], atol=5e-4
    )
    assert (np.diag(eus_diagonal.averaged) < np.diag(eus_diagonal.typical)).all()
    assert eus_diagonal.converged
    assert eus_diagonal.integration_error < 1e-4
    laplace = eus_diagonal.refit(nagq=1)
    np.testing.assert_allclose(np.diag(laplace.typical), [0.891, 0.686, 0.924, 0.797], atol=5e-4)
    assert any("Laplace" in note and "T4|T1" in note for note in laplace.notes)


@pytest.mark.parametrize("kind", KINDS)
def test_probabilities_add_up(eus_fit, kind):
    np.testing.assert_allclose(getattr(eus_fit, kind).sum(), 1)
    np.testing.assert_allclose(eus_fit.accuracy(kind)[["under", "correct", "over"]].sum(axis=1), 1)
    np.testing.assert_allclose(eus_fit.predictive_values(kind).estimate.unstack().sum(axis=1), 1)
    empty = eus_fit.cell("T1", "T4", kind)
    assert (empty.estimate, empty.lower) == (0, 0)
    assert empty.upper == pytest.approx(1 - 0.025 ** (1 / 141))


def test_measures_of_the_pool_are_plain_proportions(eus_fit):
    table = eus_fit.tables.counts.sum(axis=0)
    overall = eus_fit.accuracy("pooled").loc["overall"]
    assert overall["under"] == pytest.approx(np.triu(table, 1).sum() / table.sum())
    cut = eus_fit.dichotomize("T3", kind="pooled")
    assert cut.sensitivity.estimate == pytest.approx(table[2:, 2:].sum() / table[:, 2:].sum())
    assert cut.studies.counts[0].tolist() == [69, 8, 0, 40]
    given = eus_fit.predictive_values("pooled").estimate.unstack()
    np.testing.assert_allclose(given, table / table.sum(axis=1, keepdims=True))
    weighted = eus_fit.dichotomize("T3", prevalence={"T1": 1, "T2": 0, "T3": 1, "T4": 0})
    assert weighted.specificity.estimate == pytest.approx(eus_fit.typical["T1"].iloc[:2].sum())


def test_average_and_prediction_match_plain_simulation(three):
    fit = pydta.staging(three, covariance="block", ci="wald")
    own, random = ["T1|T2", "T3|T2"], np.random.default_rng(0)

    def studies(cov):
        logits = random.multivariate_normal(fit.params[own], cov.loc[own, own], 400_000)
        return softmax(np.insert(logits, 1, 0, axis=1), axis=1)

    np.testing.assert_allclose(fit.averaged["T2"], studies(fit.cov_re).mean(axis=0), atol=1e-3)
    new = studies((fit.cov_re + fit.cov_params()) * (2.228139 / 1.959964) ** 2)
    limits = fit.prediction().xs("T2", level="truth")[["lower", "upper"]]
    np.testing.assert_allclose(limits.T, np.quantile(new, [0.025, 0.975], axis=0), atol=4e-3)


@pytest.mark.parametrize("covariance", ["common", "diagonal", "block", "low-rank"])
def test_row_order_is_irrelevant(three, covariance):
    fit = pydta.staging(three, covariance=covariance)
    other = fit.refit(three.sample(frac=1, random_state=1))
    assert other.llf == pytest.approx(fit.llf, abs=1e-6)
    np.testing.assert_allclose(other.intervals(), fit.intervals(), atol=1e-4)


def test_only_some_structures_depend_on_the_baseline(three):
    block, diagonal = (pydta.staging(three, covariance=c) for c in ("block", "diagonal"))
    np.testing.assert_allclose(block.refit(baseline="T3").typical, block.typical, atol=1e-4)
    assert abs(diagonal.refit(baseline="T3").llf - diagonal.llf) > 0.1


@pytest.mark.parametrize("options", [{}, {"nagq": 1}, {"covariance": "diagonal"}, {"ci": "t"}])
def test_two_stages_are_the_bivariate_model(options):
    pet = pydta.example("pet")
    counts = pet.counts[:, [3, 2, 1, 0]].reshape(-1, 2, 2)
    staged = pydta.staging(counts, stages=["healthy", "diseased"], **options)
    plain = pydta.bivariate(pet, **options)
    assert (staged.llf, staged.aic) == pytest.approx((plain.llf, plain.aic), abs=1e-6)
    for name in ("sensitivity", "specificity"):
        ours = getattr(staged.dichotomize("diseased"), name).to_dict()
        assert ours == pytest.approx(getattr(plain, name).to_dict(), abs=1e-5)


def test_a_known_matrix_is_recovered(known):
    fit = pydta.staging(simulate_staging(known, sd=0.6, studies=300, sizes=50))
    cells = fit.intervals()
    assert (np.abs(cells.estimate - np.ravel(known)) < 3.5 * cells.se).all()
    np.testing.assert_allclose(np.sqrt(np.diag(fit.cov_re)), 0.6, atol=0.15)


def test_simulation_from_a_fit_keeps_its_sizes_and_empty_cells(eus_fit):
    drawn = simulate_from(eus_fit, seed=1)
    assert drawn.equals(simulate_from(eus_fit, seed=1))
    assert not drawn.equals(simulate_from(eus_fit, seed=2))
    counts = pydta.staging(drawn, covariance="zero").tables.counts
    assert (counts.sum(axis=1) == eus_fit.tables.counts.sum(axis=1)).all()
    assert not counts[:, 0, 3].any()


def test_structures_are_compared_only_where_nested(three):
    fit = pydta.staging(three, covariance="diagonal", nagq=1)
    table = fit.compare_covariances(["zero", "common", "low-rank", "block", "unstructured"])
    sizes = {
        "zero": 6,
        "common": 7,
        "low-rank": 12,
        "diagonal": 12,
        "block": 15,
        "unstructured": 27,
    }
    assert table.df_model.to_dict() == sizes
    assert table.llf.drop("low-rank").is_monotonic_increasing
    assert table.p.isna().loc[lambda absent: absent].index.tolist() == ["low-rank", "diagonal"]
    paired = fit.refit(pairs=[("T2|T1", "t3|t2")])
    assert paired.lrtest(fit).df == 1
    assert np.count_nonzero(np.triu(paired.cov_re, 1)) == 1
    with pytest.raises(InputError, match="Neither"):
        paired.lrtest(fit.refit(covariance="block"))


def test_a_study_that_errs_at_every_stage_widens_the_overall_interval():
    """Each study has the same error rate at every stage, so three stages tell no more than one."""
    errors = np.array([20, 40, 60, 90, 130, 170, 220])[:, None, None]
    counts = errors * (1 - np.eye(3)) + (1000 - 2 * errors) * np.eye(3)
    fit = pydta.staging(counts, ci="wald")
    apart = fit.refit(covariance="diagonal", nagq=1)
    one_stage = fit.cell(1, 1).se
    assert fit.estimates()["correct"].se == pytest.approx(one_stage, rel=0.03)
    assert apart.estimates()["correct"].se < one_stage / 2
    assert fit.loglik_at(fit.params, fit.cov_re) == pytest.approx(fit.llf)
    assert fit.lrtest(fit.refit(covariance="common")).df == 5


def test_selection_finds_a_planted_covariance(known):
    sigma = np.eye(6)
    sigma[0, 3] = sigma[3, 0] = 0.95
    data = simulate_staging(known, covariance=sigma, studies=30, sizes=80)
    fit = pydta.staging(data, covariance="selected", nagq=1)
    assert ("2|1", "3|2") in fit.pairs
    assert fit.aic < fit.refit(covariance="diagonal").aic - 10


def test_sampling_is_seeded_and_reports_its_error(three):
    fit = pydta.staging(three, pairs=[("T2|T1", "T3|T2"), ("T1|T2", "T2|T3")])
    other = fit.refit(seed=99)
    assert fit.integration.method.tolist() == ["importance sampling"]
    assert 0 < abs(other.llf - fit.llf) < 6 * fit.integration_error < 0.05


def test_a_category_without_variation_is_the_two_pools(three):
    data = three.assign(arm=np.where(three.index < 54, "a", "b"))
    data.loc[(data.arm == "b") & (data.truth == "T1") & (data.result == "T3"), "n"] = 0
    fit = pydta.staging(data, "~ Arm", covariance="zero")
    for arm, rows in data.groupby("arm"):
        alone = pydta.staging(rows, covariance="zero")
        np.testing.assert_allclose(fit.at(arm=arm).intervals(), alone.intervals(), atol=1e-5)
    assert fit.params["T3|T1:Arm[b]"] == -np.inf
    assert any("separation" in note for note in fit.notes)


def test_the_scale_of_a_covariate_is_irrelevant(three):
    year = 1990 + three.index // 9
    raw, centred = (pydta.staging(three.assign(x=x), "~ x") for x in (year, year - 1995))
    np.testing.assert_allclose(raw.at(x=1992).intervals(), centred.at(x=-3).intervals(), atol=1e-4)
    assert raw.lrtest(raw.refit(mods=None)).df == 6


def test_absent_stages_and_a_perfect_test(three):
    fit = pydta.staging(three.astype({"result": str}), stages=["T0", "T1", "T2", "T3"], nagq=1)
    assert fit.typical["T0"].isna().all()
    assert (fit.typical.loc["T0"].iloc[1:] == 0).all()
    assert fit.llf == pytest.approx(pydta.staging(three, nagq=1).llf)
    assert "undefined" in fit.summary()
    perfect = pydta.staging(np.tile(10 * np.eye(3), (4, 1, 1)))
    assert perfect.cell(2, 2).lower == pytest.approx(0.025 ** (1 / 40))
    assert perfect.to_dict()["llf"] == 0


def test_results_that_are_no_stage():
    counts = np.tile([[70, 5], [10, 80], [20, 15]], (3, 1, 1))
    names = {"stages": ["healthy", "diseased"], "results": ["negative", "positive", "equivocal"]}
    fit = pydta.staging(counts, **names)
    rules = {"wrong": (0.8, 0.7), "positive": (0.95, 0.7), "negative": (0.8, 0.9)}
    for rule, expected in (rules | {"excluded": (80 / 85, 70 / 80)}).items():
        cut = fit.dichotomize("diseased", unstaged=rule)
        assert (cut.sensitivity.estimate, cut.specificity.estimate) == pytest.approx(expected)
    assert fit.accuracy().loc["healthy", "unstaged"] == pytest.approx(0.2)


def test_a_test_with_its_own_scale(external_data):
    fit = pydta.staging(external_data / "staging/wells_dvt_3x2_by_ddimer.csv")
    assert fit.dichotomies().result.tolist() == ["moderate", "high"]
    with pytest.raises(FitError, match="not the stages"):
        fit.accuracy()


def test_results_are_copies(eus_fit):
    frame = eus_fit.typical
    frame.iloc[0, 0] = 5
    assert isinstance(frame, pd.DataFrame)
    assert eus_fit.typical.iloc[0, 0] < 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariance": "full"}, "covariance must be"),
        ({"pairs": [("T1|T4", "T2|T1")]}, "Those that vary"),
        ({"covariance": "block", "rank": 2}, "rank="),
        ({"covariance": "unstructured", "nagq": 3}, "points a study"),
        ({"baseline": "T7"}, "no test result"),
        ({"mods": "~ n"}, "constant within every study"),
        ({"stages": ["T1", "T2", "T3"]}, "'T4' is not among stages"),
        ({"where": {"study": "Kim 1994"}}, 'Use covariance="zero"'),
    ],
)
def test_bad_options(eus, options, message):
    with pytest.raises(pydta.PydtaError, match=message):
        pydta.staging(eus, **options)
