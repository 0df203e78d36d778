"""Participant rows drawn from stated parameters, or from a fit."""

import numpy as np
import pandas as pd

from pydta.data.frequencies import each_person
from pydta.data.io.grid import MAX_ROWS
from pydta.data.names import is_frequency
from pydta.engine.links import LINKS
from pydta.errors import InputError, check_choice, check_fraction, check_whole
from pydta.models.accuracy.participants.fit import ParticipantFit

Pair = tuple[float, float]
REFERENCE_AGE = 55.0


def simulate_participants(
    studies: int = 12,
    size: int | tuple[int, int] = (80, 320),
    *,
    sensitivity: float = 0.8,
    specificity: float = 0.85,
    within: Pair = (0.04, -0.03),
    across: Pair = (-0.03, -0.03),
    male: Pair = (0.0, 0.4),
    sd: Pair = (0.5, 0.5),
    correlation: float = -0.4,
    slope_sd: Pair = (0.0, 0.0),
    prevalence: float = 0.4,
    link: str = "logit",
    decimals: int = 0,
    seed: int = 0,
) -> pd.DataFrame:
    """The columns study, setting, age, sex, truth and result, from the model of `pydta.ipd`.

    Each pair is for sensitivity, then specificity, on the scale of the link. `within` and
    `across` are per year of age; `male` is the effect of sex on both levels; `sd`, `correlation`
    and `slope_sd` are between studies. `sensitivity` and `specificity` hold for a woman of 55
    where that is the mean age. `size` is each study's size, or its range. Studies' mean ages
    are uniform from 43 to 67, and ages have a standard deviation of 10 about them, rounded to
    `decimals`. `setting` has no effect. The defaults give `pydta.example("simulated_ipd")`.

    >>> simulate_participants(3, 50).shape
    (150, 6)
    """
    low, high = (size, size) if isinstance(size, int) else size
    check_whole("studies", studies, 1, MAX_ROWS)
    check_whole("size", high, 1, MAX_ROWS // studies)
    check_whole("size", low, 1, high)
    check_whole("seed", seed, 0, 2**63)
    check_choice("link", link, LINKS)
    rates = {"sensitivity": sensitivity, "specificity": specificity, "prevalence": prevalence}
    for name, value in rates.items():
        check_fraction(name, value)
    if not -1 <= correlation <= 1 or min(*sd, *slope_sd) < 0:
        raise InputError("correlation must lie from -1 to 1, and sd and slope_sd from 0 up.")
    rng = np.random.default_rng(seed)
    study = np.arange(studies).repeat(rng.integers(low, high + 1, studies))
    diseased = rng.random(len(study)) < prevalence
    age = rng.normal(rng.uniform(43, 67, studies)[study], 10).round(decimals)
    is_male = rng.random(len(study)) < rng.uniform(0.3, 0.7, studies)[study]
    margin = (~diseased).astype(int)
    cell = 2 * study + margin
    mean_age = (np.bincount(cell, age) / np.bincount(cell).clip(1))[cell]
    first, second = rng.standard_normal((2, studies))
    effects = np.array([first, correlation * first + np.sqrt(1 - correlation**2) * second]).T * sd
    slopes = within + rng.standard_normal((studies, 2)) * slope_sd
    eta = (
        LINKS[link].forward(np.array([sensitivity, specificity]))[margin]
        + effects[study, margin]
        + slopes[study, margin] * (age - mean_age)
        + np.take(across, margin) * (mean_age - REFERENCE_AGE)
        + np.take(male, margin) * is_male
    )
    correct = rng.random(len(study)) < LINKS[link].inverse(eta)
    labels = np.array([f"Simulated {number + 1}" for number in range(studies)], dtype=object)
    return pd.DataFrame(
        {
            "study": labels[study],
            "setting": np.array(["hospital", "primary care"], dtype=object)[study % 2],
            "age": age if decimals else age.astype(int),
            "sex": np.array(["female", "male"], dtype=object)[is_male.astype(int)],
            "truth": diseased.astype(int),
            "result": (correct == diseased).astype(int),
        }
    )


def simulate_from(fit: ParticipantFit, seed: int = 0) -> pd.DataFrame:
    """New results for the fit's own participants: study, the other columns, truth and result.

    Studies that gave only a table are not drawn.
    """
    check_whole("seed", seed, 0, 2**63)
    rng, people, layout = np.random.default_rng(seed), fit.participants, fit.layout
    model, rows = fit.estimation.model, layout.rows
    p = fit.links[0].inverse(model.draw_predictors(fit.estimation.params, 1, rng)[:, 0])
    chance = np.empty(len(people.study))
    each = each_person(people.weights)
    correct, diseased = np.empty(len(each), dtype=bool), people.diseased[each]
    for margin in (0, 1):
        chance[people.margin == margin] = p[rows.margin == margin][layout.row_of(margin)]
        here = people.margin[each] == margin
        correct[here] = rng.random(here.sum()) < chance[each][here]
    own = [*people.roles, "study", "truth", "result"]
    if people.table.weights is not None:
        own += [fit.settings["count"], *filter(is_frequency, people.table.columns)]
    others = people.table.to_frame().drop(columns=own, errors="ignore")
    others.insert(0, "study", np.array(people.labels, dtype=object)[people.study])
    return (
        others.take(each)
        .reset_index(drop=True)
        .assign(truth=diseased.astype(int), result=(correct == diseased).astype(int))
    )
