"""Participant-level fits against glmer, their memory, and a default Bayesian fit."""

import time

from timing import Cost, Race, Row, in_fresh_process, seconds, values_of

import pydta
from pydta.parity.calls import RCall
from pydta.parity.dispatch import plan_for
from pydta.parity.session import RSession
from pydta.simulation.participants import simulate_participants

_MILLION = """\
import pydta
from pydta.simulation.participants import simulate_participants
rows = simulate_participants(30, 33_334, decimals=8).head(1_000_000)"""
_TENFOLD = "import pydta; s = pydta.Studies.from_counts(*pydta.Scenario(430).draw()[0].T)"


def run() -> list[Row]:
    # Ages to 8 decimals, so that no two participants can share a row.
    rows = simulate_participants(30, 3_334, decimals=8).head(100_000)
    rows = rows[["study", "age", "truth", "result"]]
    ours = seconds(lambda: pydta.ipd(rows, covariates=["age"], nagq=1).sensitivity)
    with RSession() as session:
        answer = session.run(RCall("participants_lme4:timed_glmer", {"data": rows}), 1800)
    glmer = values_of(answer)
    gap = pydta.ipd(rows, covariates=["age"], nagq=1).llf - glmer["llf"]
    if abs(gap) > 0.01:
        raise RuntimeError(f"The two log-likelihoods differ by {gap:.3g}.")
    million = in_fresh_process(_MILLION, 'pydta.ipd(rows, covariates=["age"]).sensitivity')
    sampled = in_fresh_process("import pydta", 'assert pydta.bayes(pydta.example("pet")).converged')
    job = "100,000 participants in 30 studies, one covariate, Laplace"
    return [
        Race(job, "glmer", ours, glmer["seconds"], target=25),
        Cost("A million participants, one covariate, quadrature", *million, most_megabytes=2000),
        Cost("Default Bayesian fit of 43 studies, with imports", *sampled, most_seconds=30),
        Cost("Default Bayesian fit of 430 studies", *in_fresh_process(_TENFOLD, "pydta.bayes(s)")),
        _against_jags(),
    ]


def _against_jags() -> Race:
    """JAGS runs four chains of 5,000 draws after 2,000; pydta has its defaults."""
    start = time.perf_counter()
    fit = pydta.bayes(pydta.example("pet"))
    ours = time.perf_counter() - start
    call = plan_for(fit).calls["JAGS"]
    with RSession() as session:
        session.start()
        start = time.perf_counter()
        values_of(session.run(RCall(call.target, {**call.args, "iterations": 5000})))
        theirs = time.perf_counter() - start
    return Race("Default Bayesian fit, 43 studies", "JAGS, 4 × 5,000 draws", ours, theirs)
