"""The staging model on the EUS data: the default fit, and Laplace against glmmTMB."""

from functools import partial
from typing import Any

from timing import Cost, Race, Row, from_r, timer

import pydta
from pydta.parity.families.staging import spec_of

_SETUP = "eus = pydta.example('eus'); staging = pydta.staging"
_TENFOLD = f"{_SETUP}; eus = pydta.simulate_staging(staging(eus, nagq=1).typical, studies=260)"
_WALD = "staging(eus, ci='wald'{}).tidy()".format


def rows() -> list[Row]:
    eus = pydta.example("eus")

    def race(covariance: Any) -> Race:
        fit = partial(pydta.staging, eus, covariance=covariance, nagq=1, ci="wald")

        def peer() -> float:
            return from_r("staging_glmmtmb:time_glmmtmb", spec=spec_of(fit()), repeats=3)

        job = f"Staging, EUS, {covariance} covariance, Laplace, with Wald intervals"
        return Race(job, timer(lambda: fit().intervals()), "glmmTMB", peer, 6, turns=3)

    return [
        race("shared"),
        race("diagonal"),
        Cost("Staging, EUS, with Wald intervals", _SETUP, _WALD(""), most_seconds=5),
        Cost(
            "Staging, EUS, unstructured, with Wald intervals",
            _SETUP,
            _WALD(", covariance='unstructured'"),
        ),
        Cost("Staging, 260 studies, with Wald intervals", _TENFOLD, _WALD("")),
    ]
