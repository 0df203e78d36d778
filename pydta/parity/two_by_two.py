"""A bivariate or Reitsma fit beside what an oracle built on r/design.R returned."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.measures.estimate import critical_value
from pydta.parity.calls import Answer
from pydta.parity.checks import FAIL, SELF, Check, compare, failure, not_run
from pydta.parity.derived import implied, reported
from pydta.parity.display import by_oracle
from pydta.parity.layout import Layout, blocks_of, cov_re_of
from pydta.parity.staged import Rival, judge, tightest


@dataclass(frozen=True)
class Oracle:
    """The fit that an oracle is compared with, and the row of the tolerance table."""

    fit: Any
    limits: str
    referee: bool = False


def start_from(fit: Any, layout: Layout) -> dict[str, Any]:
    """pydta's estimate as the hint that a referee starts from."""
    beta = {layout.r_names.get(name, name): value for name, value in fit.params.items()}
    return {"start": {"beta": beta, "Sigma": blocks_of(fit)}}


def judge_answers(
    layout: Layout, oracles: Mapping[str, Oracle], answers: Mapping[str, Answer]
) -> list[Check]:
    """Oracles that share a fit witness each other."""
    checks: list[Check] = []
    groups: dict[Any, list[Rival]] = {}
    for name, answer in answers.items():
        oracle = oracles[name]
        if answer.problem:
            checks.append(not_run(name, answer.problem))
            continue
        checks.append(_design(name, oracle.fit, layout, answer.values))
        if checks[-1].verdict == FAIL:
            continue
        theirs = _Theirs.of(oracle.fit, layout, answer.values)
        compared = list(_quantities(name, oracle, layout, theirs))
        if math.isnan(oracle.fit.llf) and math.isnan(answer.values["llf"]):
            checks += compared
        else:
            groups.setdefault(oracle.fit, []).append(_rival(name, oracle, theirs, compared))
    for fit, rivals in groups.items():
        checks += _inconsistency(fit, tightest(rivals))
        judged = [_at_zero_variance(fit, check) for check in judge(rivals)]
        for name, own in by_oracle(judged).items():
            checks += _carried_over(fit, own, _Theirs.of(fit, layout, answers[name].values))
    order = [SELF, *answers]
    return sorted(checks, key=lambda check: order.index(check.oracle))


def _inconsistency(fit: Any, limits: str) -> list[Check]:
    """A failure if the reported estimates lack the reported likelihood.

    Passing this is not agreement with R, so it is not counted.
    """
    if _separated(fit):
        return []
    own, name = fit.loglik_at(fit.params, fit.cov_re), "log-likelihood at its own estimate"
    check = compare(SELF, name, fit.llf, own, limits, "llf", stage="likelihood")
    return [check] if check.verdict == FAIL else []


@dataclass(frozen=True)
class _Theirs:
    params: pd.Series
    bse: pd.Series
    blocks: Array
    values: Mapping[str, Any]

    @classmethod
    def of(cls, fit: Any, layout: Layout, values: Mapping[str, Any]) -> "_Theirs":
        params, bse = (
            pd.Series({name: values[key][layout.r_names[name]] for name in fit.params.index})
            for key in ("beta", "se")
        )
        return cls(params, bse, np.array(values["Sigma"]), values)


def _design(name: str, fit: Any, layout: Layout, values: Mapping[str, Any]) -> Check:
    wanted = [layout.r_names.get(column, column) for column in fit.design.columns]
    if sorted(wanted) != sorted(values["design"]):
        reason = f"R's columns are {list(values['design'])}, and pydta's {wanted}."
        return replace(failure(name, reason, "design matrix"), stage="design")
    studies = fit.studies
    present = np.concatenate([studies.tp + studies.fn, studies.tn + studies.fp]) > 0
    ours = (np.sin(np.arange(1, len(present) + 1)) * present) @ fit.design.to_numpy()
    theirs = np.array([values["design"][column] for column in wanted])
    scale = np.maximum(np.abs(fit.design.to_numpy()).max(axis=0), 1)
    quantity = "design matrix, weighted column sums"
    return compare(name, quantity, ours / scale, theirs / scale, "closed_form", stage="design")


def _quantities(name: str, oracle: Oracle, layout: Layout, theirs: _Theirs) -> Iterator[Check]:
    fit = oracle.fit
    params, bse, perfect = fit.params, fit.bse, _perfect_margins(fit)

    def check(
        stage: str, quantity: str, ours: float, value: float, kind: str, *margins: int
    ) -> Check:
        found = compare(name, quantity, ours, value, oracle.limits, kind, stage=stage)
        undefined = not math.isfinite(ours) or (ours == 0 and stage == "optimum")
        reason = next((perfect[m] for m in margins if m in perfect and undefined), None)
        if not reason and not math.isfinite(ours) and "separated" in theirs.values:
            reason = (
                f"R too finds that the covariates predict {theirs.values['separated']:.0f} groups "
                "perfectly. This coefficient then has no finite estimate, and R's is arbitrary."
            )
        return found.explained(reason, "perfect-margin")

    margin_of = {term: int(layout.r_names[term].startswith("spec")) for term in params.index}
    for term, margin in margin_of.items():
        yield check("optimum", term, params[term], theirs.params[term], "estimate", margin)
    effects = fit.cov_re.index.to_numpy().reshape(-1, 2)
    for (first, second), ours, values in zip(effects, blocks_of(fit), theirs.blocks, strict=True):
        names = (
            f"variance of {first}",
            f"covariance of {first} and {second}",
            f"variance of {second}",
        )
        for entry, margins in enumerate([(0,), (0, 1), (1,)]):
            yield check("optimum", names[entry], ours[entry], values[entry], "estimate", *margins)
    for term, margin in margin_of.items():
        yield check("covariance", f"SE of {term}", bse[term], theirs.bse[term], "se", margin)
    first, second = layout.leading
    correlation = float(fit.cov_params().loc[first, second]) / float(bse[first] * bse[second])
    quantity = f"sampling correlation of {first} and {second}"
    yield check(
        "covariance", quantity, correlation, theirs.values["correlation"], "correlation", 0, 1
    )

    if "derived" in theirs.values and not perfect:
        derived = theirs.values["derived"]
        ours = reported(fit)
        for group, kind in (("estimate", "estimate"), ("limits", "estimate"), ("se", "se")):
            for quantity, value in derived[group].items():
                if group != "limits" or fit.settings["ci"] == "wald":
                    yield check("derived", quantity, ours[quantity], value, kind)


def _carried_over(fit: Any, checks: list[Check], theirs: _Theirs) -> list[Check]:
    """Explain a derived quantity whose inputs pass, if one formula gives both sides' values."""
    if {check.stage for check in checks if check.verdict == FAIL} != {"derived"}:
        return checks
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


def _perfect_margins(fit: Any) -> dict[int, str]:
    """Why a margin has no finite estimate, read from the counts."""
    if fit.settings["model"] != "bivariate":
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


def _at_zero_variance(fit: Any, check: Check) -> Check:
    """The more telling reason for standard errors that differ where one variance alone is zero."""
    if check.known != "rough-standard-error" or fit.settings["covariance"] != "unstructured":
        return check
    first, _, second = blocks_of(fit).T
    lopsided = ((first == 0) != (second == 0)).any() and not _perfect_margins(fit)
    if not lopsided:
        return check
    reason = (
        "One variance is exactly zero, where standard errors depend on whether the covariance "
        f"counts as estimated. pydta counts it. {check.reason}"
    )
    return replace(check, reason=reason, known="zero-variance-standard-error")


def _separated(fit: Any) -> bool:
    """Whether covariates send some coefficients of a margin to infinity, but not the margin."""
    margins = (fit.design.to_numpy()[len(fit.studies) :] != 0).any(axis=0).astype(int)
    return bool(set(margins[~np.isfinite(fit.params)]) - set(_perfect_margins(fit)))


def _rival(name: str, oracle: Oracle, theirs: _Theirs, checks: list[Check]) -> Rival:
    fit = oracle.fit
    params = theirs.params
    ours = fit.params.where(np.isfinite(fit.params), params)

    def loglik(share: float) -> float:
        """pydta's likelihood this far along the line from its estimate to R's."""
        blocks = (1 - share) * blocks_of(fit) + share * theirs.blocks
        moved = params if share == 1 else (1 - share) * ours + share * params
        return float(fit.loglik_at(moved, cov_re_of(blocks)))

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

    apart = any(check.verdict == FAIL and check.stage == "optimum" for check in checks)
    return Rival(
        name,
        oracle.limits,
        checks,
        fit.llf,
        theirs.values["llf"],
        at_reference=loglik(1),
        recomputed=theirs.values.get("llf_direct", math.nan),
        midway=loglik(0.5) if apart else math.nan,
        referee=oracle.referee and not _separated(fit),
        evidence=evidence,
    )
