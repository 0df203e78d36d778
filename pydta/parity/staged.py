"""Judging fits by maximum likelihood in stages, with the reason for each difference computed.

A difference is explained only by evidence in the numbers. If R's estimate has the higher
likelihood, nothing explains it.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from pydta.parity.checks import AGREE, FAIL, Check, compare, tolerances

MAXIMUM = "log-likelihood"


@dataclass(frozen=True)
class Rival:
    """One oracle's fit beside ours. `checks` are in the stages optimum, covariance and derived.

    `llf` and `reference_llf` are the two maxima as reported, and `at_reference` is pydta's
    likelihood at R's estimate. Optional: `recomputed`, a second R calculation of that same
    number; `midway`, pydta's likelihood halfway between the estimates; `evidence`, a further
    sentence on a standard error. A `referee` started from pydta's estimate, so it cannot have
    stopped short of it.
    """

    oracle: str
    limits: str
    checks: Sequence[Check]
    llf: float
    reference_llf: float
    at_reference: float
    recomputed: float = math.nan
    midway: float = math.nan
    referee: bool = False
    evidence: Callable[[Check], str] = lambda check: ""


def judge(rivals: Sequence[Rival]) -> list[Check]:
    """Every check of the oracles that fitted one and the same model. They witness each other."""
    return [check for rival in rivals for check in _judge(rival, rivals)]


def tightest(rivals: Sequence[Rival]) -> str:
    """The row of limits that says when two values of this likelihood are equal."""
    return min((each.limits for each in rivals), key=lambda name: tolerances()[name]["llf"])


def _judge(rival: Rival, rivals: Sequence[Rival]) -> list[Check]:
    tight = tightest(rivals)
    likelihood = _same_function(rival, tight)
    height = _not_lower(rival, tight)
    maximum = _llf_check(rival, "optimum", MAXIMUM, rival.llf, rival.reference_llf, rival.limits)
    checks = [likelihood, height, maximum, *rival.checks]
    if FAIL in (likelihood.verdict, height.verdict):
        return checks

    gap = rival.llf - rival.at_reference
    short = gap > height.limit
    if short and rival.referee:
        return checks
    reason, known = _why_apart(rival, gap, height.limit)
    checks[2] = maximum.explained(
        *(likelihood.reason, likelihood.known)
        if likelihood.reason and not short
        else (reason, known)
    )
    moved = any(c.verdict == FAIL and c.stage == "optimum" for c in rival.checks) or short
    refereed = any(each.referee for each in rivals)
    for index, check in enumerate(checks[3:], 3):
        if check.verdict != FAIL:
            continue
        if check.stage == "optimum":
            checks[index] = check.explained(reason, known)
        elif support := _support(check, rivals):
            checks[index] = _outvoted(rival, check, support, known if moved else "")
        elif short and not refereed:
            checks[index] = check.explained(f"R computes this at another estimate. {reason}", known)
    return checks


def _llf_check(
    rival: Rival, stage: str, name: str, ours: float, theirs: float, limits: str
) -> Check:
    check = compare(rival.oracle, name, ours, theirs, limits, "llf", stage=stage)
    return check if math.isfinite(ours) else replace(check, verdict=FAIL)


def _same_function(rival: Rival, tight: str) -> Check:
    name, ours = "log-likelihood at R's estimate", rival.at_reference
    check = _llf_check(rival, "likelihood", name, ours, rival.reference_llf, rival.limits)
    if _llf_check(rival, "likelihood", name, ours, rival.recomputed, tight).verdict != AGREE:
        return check
    return check.explained(
        f"R reports a log-likelihood of {rival.reference_llf:.7f} for its own estimate, but a "
        f"second calculation in R at that estimate gives {rival.recomputed:.7f}, as pydta does.",
        "inexact-likelihood",
    )


def _not_lower(rival: Rival, tight: str) -> Check:
    name = "pydta's estimate is at least as likely as R's"
    check = _llf_check(rival, "optimum", name, rival.llf, rival.at_reference, tight)
    if check.verdict == AGREE or rival.llf > rival.at_reference:
        return replace(check, verdict=AGREE)
    return replace(
        check, reason="R found a higher likelihood than pydta, so pydta missed the maximum."
    )


def _why_apart(rival: Rival, gap: float, limit: float) -> tuple[str, str]:
    if gap > limit:
        valley = rival.midway < rival.at_reference - limit
        where = "at a lower local maximum" if valley else "short of the maximum"
        return (
            f"R stopped {where}: on the same likelihood, its estimate is {gap:.2g} below pydta's.",
            "stops-short",
        )
    if rival.midway < rival.llf - 2 * limit:
        return f"The likelihood has two maxima that are equally high, to within {limit:g}.", "flat"
    if math.isnan(rival.midway):
        return f"The two estimates are equally likely, to within {limit:g}.", "flat"
    return (
        "The likelihood is flat here: both estimates, and the point halfway between them, are "
        f"equally likely to within {limit:g}.",
        "flat",
    )


def _support(check: Check, rivals: Sequence[Rival]) -> list[Check]:
    """The other oracles that agree with pydta on this quantity, under a limit no looser."""
    return [
        other
        for rival in rivals
        for other in rival.checks
        if (other.stage, other.quantity) == (check.stage, check.quantity)
        and other.verdict == AGREE
        and other.limit <= check.limit
    ]


def _outvoted(rival: Rival, check: Check, support: Sequence[Check], moved: str) -> Check:
    allies = ", ".join(other.oracle for other in support)
    second_opinion = f"pydta's value is confirmed by {allies}."
    if math.isnan(check.reference):
        return check.explained(f"R gives no value. {second_opinion}", "no-standard-error")
    if evidence := rival.evidence(check):
        sides = " and ".join(f"{other.oracle} gives {other.reference:.5g}" for other in support)
        reason = f"R's value of {check.reference:.3g} is the wrong one: {sides}. {evidence}"
        return check.explained(reason, "wrong-standard-error")
    if any(rival.evidence(other) for other in rival.checks if other.verdict == FAIL):
        reason = f"This follows from R's wrong standard errors. {second_opinion}"
        return check.explained(reason, "wrong-standard-error")
    if moved:
        return check.explained(f"R computes this at another estimate. {second_opinion}", moved)
    reason = f"The estimates agree, but R's measure of their precision differs. {second_opinion}"
    return check.explained(reason, "rough-standard-error")
