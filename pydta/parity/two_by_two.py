"""A fit of sensitivity and specificity beside what an oracle built on r/design.R returned."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from pydta.arrays import Array
from pydta.measures.estimate import critical_value
from pydta.models.accuracy.fit import AccuracyFit
from pydta.parity.calls import Answer, RList
from pydta.parity.checks import FAIL, SELF, Check, compare, failure, not_run
from pydta.parity.derived import implied, reported
from pydta.parity.display import by_oracle
from pydta.parity.layout import Layout
from pydta.parity.staged import Rival, absent_covariances, judge, reported_likelihood


@dataclass(frozen=True)
class Oracle:
    """The fit that an oracle is compared with, and the row of the tolerance table."""

    fit: Any
    limits: str


def completed(fit: AccuracyFit) -> pd.Series:
    """The reported coefficients, with the likeliest values in place of any that are not finite.

    Two infinite coefficients can have a finite sum, which `params` does not show.
    """
    params, cov_re = fit.params, fit.cov_re
    loose = ~np.isfinite(params.to_numpy())

    def filled(values: Array) -> pd.Series:
        whole = params.copy()
        whole[loose] = values
        return whole

    start = np.zeros(loose.sum())
    if not loose.any() or abs(fit.loglik_at(filled(start), cov_re) - fit.llf) < 1e-9:
        return filled(start)
    size = np.maximum(np.abs(fit.design.to_numpy()[:, loose]).max(axis=0), 1e-300)
    found = minimize(lambda x: -fit.loglik_at(filled(x / size), cov_re), start, jac="3-point")
    return filled(found.x / size)


def judge_answers(
    fit: AccuracyFit, layout: Layout, oracles: Mapping[str, Oracle], answers: Mapping[str, Answer]
) -> list[Check]:
    """`fit` is the user's own. Oracles that share a fit witness each other."""
    effects = fit.cov_re.index
    checks = absent_covariances(fit.cov_re, ((effects[i], effects[j]) for i, j in layout.entries))
    if not math.isnan(fit.llf) and all(oracle.fit is not fit for oracle in oracles.values()):
        checks += reported_likelihood(fit.llf, fit.loglik_at(completed(fit), fit.cov_re), "strict")
    groups: dict[Any, list[Rival]] = {}
    complete = cache(completed)
    for name, answer in answers.items():
        oracle = oracles[name]
        if answer.problem:
            checks.append(not_run(name, answer.problem))
            continue
        design = _design(name, oracle.fit, layout, answer.values)
        checks += design
        if any(check.verdict == FAIL for check in design):
            continue
        if math.isnan(oracle.fit.llf) and math.isnan(answer.values["llf"]):
            theirs = _Theirs.of(oracle.fit, layout, answer.values)
            checks += _quantities(name, oracle, layout, theirs)
        else:
            rival = _rival(name, oracle, layout, complete(oracle.fit), answer.values)
            groups.setdefault(oracle.fit, []).append(rival)
    for like, rivals in groups.items():
        judged = [_at_zero_variance(like, check) for check in judge(rivals)]
        for name, own in by_oracle(judged).items():
            if name != SELF:
                own = _carried_over(like, own, _Theirs.of(like, layout, answers[name].values))
            checks += own
    order = [SELF, *answers]
    return sorted(checks, key=lambda check: order.index(check.oracle))


@dataclass(frozen=True)
class _Theirs:
    params: pd.Series
    bse: pd.Series | None
    cov_re: Array
    values: RList

    @classmethod
    def of(cls, fit: Any, layout: Layout, values: RList) -> "_Theirs":
        def named(key: str) -> pd.Series:
            return pd.Series({name: values[key][layout.r_names[name]] for name in fit.params.index})

        bse = named("se") if "se" in values else None
        return cls(named("beta"), bse, layout.read(values), values)


def _design(name: str, fit: AccuracyFit, layout: Layout, values: RList) -> list[Check]:
    wanted = [layout.r_names.get(column, column) for column in fit.design.columns]
    if sorted(wanted) != sorted(values["beta"]):
        reason = f"R's columns are {list(values['beta'])}, and pydta's {wanted}."
        return [replace(failure(name, reason, "design matrix"), stage="design")]
    if "design" not in values:
        return []
    ours, scale = layout.design(fit)
    theirs = np.array([values["design"][column] for column in wanted])
    quantity = "design matrix, weighted column sums"
    return [compare(name, quantity, ours / scale, theirs / scale, "closed_form", stage="design")]


def _quantities(name: str, oracle: Oracle, layout: Layout, theirs: _Theirs) -> Iterator[Check]:
    fit = oracle.fit
    params, bse, perfect = fit.params, fit.bse, _perfect_margins(fit)
    # Separation elsewhere in the model is no reason for a finite coefficient to lack its error.
    finite_errors = {
        f"SE of {term}" for term, value in params.items() if math.isfinite(value) and not perfect
    }

    def check(
        stage: str, quantity: str, ours: float, value: float, kind: str, *margins: int
    ) -> Check:
        found = compare(name, quantity, ours, value, oracle.limits, kind, stage=stage)
        if quantity in finite_errors:
            return found
        undefined = not math.isfinite(ours) or (ours == 0 and stage == "optimum")
        reason = next((perfect[m] for m in margins if m in perfect and undefined), None)
        if not reason and not math.isfinite(ours) and theirs.values.get("separated"):
            reason = (
                f"R too finds that the covariates predict {theirs.values['separated']:.0f} groups "
                "perfectly. This coefficient then has no finite estimate, and R's is arbitrary."
            )
        return found.explained(reason, "perfect-margin")

    margin_of = {term: int(layout.r_names[term].startswith("spec")) for term in params.index}
    for term, margin in margin_of.items():
        yield check("optimum", term, params[term], theirs.params[term], "estimate", margin)
    cov_re = fit.cov_re
    for (i, j), scale in layout.entries.items():
        first, second = cov_re.index[[i, j]]
        label = f"variance of {first}" if i == j else f"covariance of {first} and {second}"
        margins = (margin_of.get(cov_re.index[k], k % 2) for k in (i, j))
        pair = cov_re.iloc[i, j] * scale, theirs.cov_re[i, j] * scale
        yield check("optimum", label, *pair, "estimate", *margins)

    if theirs.bse is not None:
        for term, margin in margin_of.items():
            yield check("covariance", f"SE of {term}", bse[term], theirs.bse[term], "se", margin)
    if "correlation" in theirs.values:
        first, second = layout.leading
        correlation = float(fit.cov_params().loc[first, second]) / float(bse[first] * bse[second])
        quantity = f"sampling correlation of {first} and {second}"
        yield check(
            "covariance", quantity, correlation, theirs.values["correlation"], "correlation", 0, 1
        )

    if "derived" in theirs.values and not perfect:
        ours = reported(fit)
        for group, kind in (("estimate", "estimate"), ("limits", "estimate"), ("se", "se")):
            for quantity, value in theirs.values["derived"][group].items():
                yield check("derived", quantity, ours[quantity], value, kind)


def _carried_over(fit: AccuracyFit, checks: list[Check], theirs: _Theirs) -> list[Check]:
    """Explain a derived quantity whose inputs pass, if one formula gives both sides' values."""
    if {check.stage for check in checks if check.verdict == FAIL} != {"derived"}:
        return checks
    assert theirs.bse is not None
    scale = fit.settings.get("link", "logit"), fit.settings["level"]
    correlation = fit.cov_params().iloc[0, 1] / fit.bse.prod()
    ours = implied(fit.params.to_numpy(), fit.bse.to_numpy(), correlation, *scale)
    rs = implied(
        theirs.params.to_numpy(), theirs.bse.to_numpy(), theirs.values["correlation"], *scale
    )

    def follows(check: Check) -> bool:
        own = replace(check, reference=ours[check.quantity])
        return own.holds_for(check.ours) and check.holds_for(rs[check.quantity])

    reason = (
        "One formula gives both values, each from its own side's estimates and standard errors. "
        "It only carries over the difference in those, none of which fails."
    )
    return [
        check.explained(reason) if check.verdict == FAIL and follows(check) else check
        for check in checks
    ]


def _perfect_margins(fit: AccuracyFit) -> dict[int, str]:
    """Why a margin has no finite estimate, read from the counts."""
    if fit.settings["model"] == "reitsma":
        return {}
    studies = fit.studies
    cells = (
        (0, studies.fn, "false negative"),
        (0, studies.tp, "true positive"),
        (1, studies.fp, "false positive"),
        (1, studies.tn, "true negative"),
    )
    return {
        margin: f"No study has a {label}, so the likelihood keeps rising as this estimate grows "
        "and its variance is not identified. R reports wherever its search gave up."
        for margin, counts, label in cells
        if not counts.any()
    }


def _at_zero_variance(fit: AccuracyFit, check: Check) -> Check:
    """The more telling reason for standard errors that differ where one variance alone is zero."""
    if check.known != "rough-standard-error" or fit.settings.get("covariance") != "unstructured":
        return check
    zero = np.diag(fit.cov_re) == 0
    if not (zero[:-1:2] != zero[1::2]).any() or _perfect_margins(fit):
        return check
    reason = (
        "One variance is exactly zero, where standard errors depend on whether the covariance "
        f"counts as estimated. pydta counts it. {check.reason}"
    )
    return replace(check, reason=reason, known="zero-variance-standard-error")


def _rival(name: str, oracle: Oracle, layout: Layout, ours: pd.Series, values: RList) -> Rival:
    fit, theirs = oracle.fit, _Theirs.of(oracle.fit, layout, values)
    checks = list(_quantities(name, oracle, layout, theirs))
    params = theirs.params.where(np.isfinite(theirs.params), 0)

    def loglik(share: float) -> float:
        """pydta's likelihood this far along the line from its estimate to R's."""
        cov_re = (1 - share) * fit.cov_re.to_numpy() + share * theirs.cov_re
        return float(fit.loglik_at((1 - share) * ours + share * params, cov_re))

    @cache
    def evidence(check: Check) -> str:
        term = check.quantity.removeprefix("SE of ")
        if term not in ours.index or not 0 < check.reference < check.ours:
            return ""
        z = critical_value(0.95)
        moved = ours + z * check.reference * (ours.index == term)
        drop = fit.llf - fit.loglik_at(moved, fit.cov_re)
        # Holding the other parameters still can only make the fall steeper than the profile's.
        if not drop < z**2 / 4:
            return ""
        return (
            f"A 95% limit lies where the log-likelihood has fallen by about {z**2 / 2:.2f}; at "
            f"R's limit it has fallen by only {drop:.2g}."
        )

    again = values.get("restarted")
    return Rival(
        name,
        oracle.limits,
        checks,
        fit.llf,
        values["llf"],
        at_reference=loglik(1),
        at_own=loglik(0),
        recomputed=values.get("llf_direct", math.nan),
        midway=loglik(0.5),
        restarted=again
        and replace(_rival(name, oracle, layout, ours, again), started_at_ours=True),
        evidence=evidence,
    )
