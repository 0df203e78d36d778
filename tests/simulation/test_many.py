import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from scipy import special

import pydta
from pydta import InputError, Scenario, Studies
from pydta.simulation.batch import NUMBERS, row_of

SPARSE = Scenario(4, 0.9, 0.97, 1, 1, diseased=6, healthy=12)
ODD = [
    [[0, 0, 0, 0], [5, 1, 2, 9], [7, 3, 1, 8], [2, 2, 5, 5]],
    [[0, 1, 0, 9], [0, 2, 0, 9], [0, 3, 0, 8], [0, 2, 0, 5]],
    [[0, 1, 0, 9], [9, 2, 1, 9], [4, 3, 6, 8], [7, 0, 3, 0]],
    [[5, 1, 0, 9], [0, 3, 2, 8], [4, 2, 0, 7], [6, 5, 0, 4]],
]


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("bivariate", {}),
        ("bivariate", {"nagq": 1, "link": "probit", "ci": "t", "level": 0.9}),
        ("bivariate", {"covariance": "diagonal", "ci": "adjusted", "nagq": 1}),
        ("reitsma", {"correction_control": "single"}),
        ("reitsma", {"method": "ml", "ci": "profile"}),
        ("reitsma", {"method": "mm"}),
    ],
)
def test_same_answers_as_one_at_a_time(model, options):
    counts = np.concatenate([SPARSE.draw(16, seed=3), ODD])
    many = pydta.fit_many(counts, model, **options)
    for review, (_, row) in zip(counts, many.iterrows(), strict=True):
        try:
            alone = row_of(getattr(pydta, model)(Studies.from_counts(*review.T), **options))
        except pydta.PydtaError as error:
            assert row["error"] == str(error) and not row["converged"]
            continue
        numbers = [[side[name] for name in NUMBERS] for side in (row, alone)]
        np.testing.assert_allclose(*numbers, rtol=2e-3, atol=2e-4)
        assert row["boundary"] == alone["boundary"] and not row["error"]
    assert many["error"].astype(bool).any() and many["converged"].sum() > 12


def test_reviews_of_different_sizes_keep_their_order():
    pet = pydta.example("pet")
    reviews = [pet, pet.take(range(5, 15)).to_frame(), pet.take(range(2)), pet.counts[::-1]]
    fits = pydta.fit_many(reviews, nagq=1, ci="adjusted")
    assert fits["llf"][0] == pytest.approx(fits["llf"][3]) and fits["llf"][1] > fits["llf"][0]
    assert "Too few studies" in fits["error"][2]


@pytest.mark.parametrize(
    ("reviews", "options", "message"),
    [
        (np.ones((3, 4)), {}, "shaped"),
        (np.full((2, 3, 4), 0.5), {}, "Review 0: Study 0, TP is 0.5"),
        (np.ones((2, 3, 4)), {"mods": "~ x"}, "option"),
        (np.ones((2, 3, 4)), {"link": "log"}, "link"),
        ([], {}, "no reviews"),
        ([pd.DataFrame({"TP": [1]})], {}, "Review 0"),
    ],
)
def test_bad_input(reviews, options, message):
    with pytest.raises(InputError, match=message):
        pydta.fit_many(reviews, **options)


def test_the_generator_has_the_stated_moments():
    scenario = Scenario(4000, 0.8, 0.7, 0.6, 0.3, -0.5, 10**6, 10**6, 0.2)
    tp, fp, fn, tn = scenario.draw(seed=1)[0].T
    logits = np.log([tp / fn, tn / fp])
    np.testing.assert_allclose(special.expit(logits.mean(axis=1)), [0.8, 0.7], atol=0.005)
    np.testing.assert_allclose(np.cov(logits), [[0.36, -0.09], [-0.09, 0.09]], rtol=0.08)


def test_a_scenario_like_a_fit_keeps_its_sizes():
    fit = pydta.bivariate(pydta.example("pet"))
    counts = Scenario.like(fit).draw(3)
    assert (counts[..., 0] + counts[..., 2] == fit.studies.tp + fit.studies.fn).all()


def test_chunks_and_cores_change_no_answer(monkeypatch):
    reviews = [*Scenario(studies=16).draw(5), np.ones(3), *Scenario(studies=17).draw(3)]
    whole = pydta.fit_many(reviews, nagq=1, ci="wald")
    monkeypatch.setattr("pydta.simulation.many._CHUNK_STUDIES", 30)
    monkeypatch.setattr("pydta.simulation.many._STUDIES_FOR_ALL_CORES", 1)
    with parallel_config("threading"):
        pd.testing.assert_frame_equal(pydta.fit_many(iter(reviews), nagq=1, ci="wald"), whole)
    assert whole["error"].astype(bool).tolist() == [False] * 5 + [True] + [False] * 3
