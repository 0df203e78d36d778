"""Participant-level fits: against glmer, with a bootstrap, with random slopes and at scale."""

from functools import cache

import pandas as pd
from timing import (
    Cost,
    Race,
    Row,
    command_cost,
    from_r,
    seconds_if_same,
    timer,
)

import pydta
from pydta.simulation.participants import simulate_participants

_EXAMPLE = "rows = pydta.example('simulated_ipd'); pydta.ipd"
_MILLION = """\
from pydta.simulation.participants import simulate_participants
rows = simulate_participants(30, 33_334, decimals=8).head(1_000_000)"""
_FIT = "pydta.ipd(rows, covariates=['age']{}).sensitivity".format


@cache
def _many() -> pd.DataFrame:
    # Ages to 8 decimals, so that no two participants can share a row.
    people = simulate_participants(30, 3_334, decimals=8).head(100_000)
    return people[["study", "age", "truth", "result"]]


def _fit() -> pydta.ParticipantFit:
    return pydta.ipd(_many(), covariates=["age"], slopes=False, nagq=1)


def _glmer() -> float:
    return seconds_if_same(from_r("participants_lme4:timed_glmer", data=_many()), _fit().llf, 0.01)


def rows() -> list[Row]:
    return [
        Race(
            "100,000 participants in 30 studies, one fixed slope, Laplace, with intervals",
            timer(lambda: _fit().sensitivity, 2),
            "glmer",
            _glmer,
            target=25,
            turns=1,
        ),
        Cost(
            "Bootstrap of 2,222 participants, 2,000 replicates", _EXAMPLE, _FIT(", ci='bootstrap'")
        ),
        Cost("Two random slopes, 2,222 participants", _EXAMPLE, _FIT(", slopes=['age']")),
        Cost("A million participants, one covariate", _MILLION, _FIT(""), most_megabytes=2000),
        command_cost("ipd --example simulated_ipd --covariate age"),
    ]
