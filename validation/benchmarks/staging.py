"""The staging model on the EUS data: the default fit, and Laplace against glmmTMB."""

from timing import Cost, Race, Row, in_fresh_process, in_turns, seconds

import pydta
from pydta.parity.calls import RCall
from pydta.parity.families.staging import spec_of
from pydta.parity.session import RSession

_SETUP = "import pydta; eus = pydta.example('eus'); staging = pydta.staging"


def run() -> list[Row]:
    eus = pydta.example("eus")
    args = {"spec": spec_of(pydta.staging(eus, nagq=1)), "repeats": 5}
    with RSession() as session:

        def in_r() -> float:
            answer = session.run(RCall("staging_glmmtmb:time_glmmtmb", args))
            if answer.problem:
                raise pydta.RUnavailableError(answer.problem)
            return float(answer.values)

        times = in_turns(lambda: seconds(lambda: pydta.staging(eus, nagq=1).intervals()), in_r)
    default = in_fresh_process(_SETUP, "staging(eus).tidy()")
    unstructured = in_fresh_process(_SETUP, "staging(eus, covariance='unstructured').tidy()")
    many = f"{_SETUP}; eus = pydta.simulate_staging(staging(eus, nagq=1).typical, studies=260)"
    tenfold = in_fresh_process(many, "staging(eus).tidy()")
    return [
        Race("Staging, EUS, Laplace with intervals", "glmmTMB", *times, 3),
        Cost("Staging, EUS, default with intervals", *default, most_seconds=5),
        Cost("Staging, EUS, unstructured with intervals", *unstructured),
        Cost("Staging, 260 studies, default with intervals", *tenfold),
    ]
