"""Participant-level fits against lme4, glmmTMB and direct integration.

R gets each participant's own row, and does the centring within study and disease group itself.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pydta.data.formula import Coding
from pydta.parity.calls import Answer, RCall
from pydta.parity.checks import FAIL, Check, Plan, compare, failure, not_run
from pydta.parity.dispatch import model_of
from pydta.parity.layout import Layout, covariate_for_r
from pydta.parity.staged import Rival, judge
from pydta.parity.two_by_two import Oracle

_SHORT = ("sens", "spec")
_DIRECT = "participants:fit_participants_direct"


def accepts(fit: Any) -> bool:
    return model_of(fit) == "ipd"


def plan(fit: Any) -> Plan:
    layout, settings = participant_layout(fit), fit.settings
    calls: dict[str, RCall] = {}
    oracles: dict[str, Oracle] = {}

    def add(name: str, like: Any, limits: str, target: str, **args: Any) -> None:
        beta = {layout.r_names[term]: value for term, value in like.params.items()}
        start = {"start": {"beta": beta, "Sigma": like.cov_re.to_numpy()}}
        calls[name] = RCall(
            target, {"spec": layout.spec, **args}, start if target == _DIRECT else {}
        )
        oracles[name] = Oracle(like, limits, target == _DIRECT)

    varies, logit, notes = settings["covariance"] != "zero", settings["link"] == "logit", []
    expected = observed = fit
    if varies and settings["nagq"] != 1:
        expected = observed = fit.refit(nagq=1, laplace="expected")
        notes.append(
            "lme4 and glmmTMB offer only Laplace's approximation for this model, so they are "
            "compared with the same model refitted with nagq=1."
        )
        if fit.layout.slopes and settings["nagq"]:
            notes.append(
                "With random slopes, no oracle checks a stated number of nodes. Leave out nagq "
                "to have the integral itself checked."
            )
        else:
            name = "direct Gauss-Hermite" if settings["nagq"] else "direct integration"
            add(name, fit, "quadrature", _DIRECT, nodes=settings["nagq"] or 0)
    if varies and not logit:
        expected, observed = (
            expected if expected.settings["laplace"] == kind else fit.refit(nagq=1, laplace=kind)
            for kind in ("expected", "observed")
        )
        add("direct Laplace, observed", observed, "strict", _DIRECT, nodes=1)
    add("direct Laplace", expected, "strict", _DIRECT, nodes=1, expected=True)
    if varies:
        add("lme4 strict", expected, "strict", "participants_lme4:fit_participants_lme4")
    add("glmmTMB", observed, "strict", "participants_glmmtmb:fit_participants_glmmtmb")
    return Plan(calls, partial(_judge, layout, oracles), layout.data, tuple(notes))


def participant_layout(fit: Any) -> Layout:
    """What r/participants.R takes. Covariates go as values, under generated names."""
    design, settings, people = fit.layout, fit.settings, fit.participants
    result = people.positive.astype(float)
    if settings["threshold"] is not None:
        result = people.table.numbers(people.roles[2])
    data = pd.DataFrame({"study": people.study + 1, "truth": people.diseased * 1, "result": result})
    only_tables = slice(len(people.labels), None)
    symbols: dict[str, str] = {}
    margins, r_names = {}, {}
    for margin, terms in enumerate(design.sample.terms):
        own = data.loc[people.margin == margin, ["study", "result"]].reset_index(drop=True)
        shared = pd.DataFrame({"study": np.arange(design.study_count) + 1})
        inner, inner_names = _coded(terms.inner, terms.own, own, symbols)
        outer, outer_names = _coded(terms.outer, terms.shared, shared, symbols)
        y, n = (v.reshape(2, -1)[margin, only_tables] for v in (design.tables.y, design.tables.n))
        means = dict(zip(inner_names[1:], design.means[margin][only_tables].T, strict=True))
        part = {"people": own, "studies": shared, "inner": inner, "outer": outer}
        margins[_SHORT[margin]] = part | ({"y": y, "n": n, "means": means} if len(n) else {})
        for column in design.columns:
            if column.margin == margin:
                r_names[column.name] = f"{_SHORT[margin]}|" + (
                    outer_names[column.position]
                    if column.kind == "study"
                    else f"{column.kind} {inner_names[column.position + 1]}"
                )
        for label, symbol in symbols.items():
            if symbol in own:
                data.loc[people.margin == margin, f"covariate {label}"] = np.asarray(own[symbol])
    names = ("link", "covariance", "level", "threshold", "direction")
    spec = {"margins": margins, "effects": design.effects, **{n: settings[n] for n in names}}
    if design.slopes:
        spec["slopes"] = [r_names[column.name] for column in design.slopes]
    return Layout(spec, r_names, ("",), data)


def _coded(
    coding: Coding, columns: Mapping[str, pd.Series], frame: pd.DataFrame, symbols: dict[str, str]
) -> tuple[list[list[str]], list[str]]:
    """Add the covariates to `frame`; return the terms, and the names that R gives the columns."""
    for factor in coding.formula.factors:
        symbol = symbols.setdefault(factor.label, f"x{len(symbols) + 1}")
        frame[symbol] = covariate_for_r(factor, coding, columns)
    terms = [["1"], *([symbols[f.label] for f in term] for term in coding.formula.terms)]
    pieces = (
        (
            symbols[f.label] + ("" if v is None else f"L{coding.levels[f.label].index(v)}")
            for f, v in column
        )
        for column in coding.columns
    )
    return terms, [":".join(sorted(each)) or "(Intercept)" for each in pieces]


def _judge(
    layout: Layout, oracles: Mapping[str, Oracle], answers: Mapping[str, Answer]
) -> list[Check]:
    checks: list[Check] = []
    rivals: dict[Any, list[Rival]] = {}
    for name, answer in answers.items():
        fit = oracles[name].fit
        problem = answer.problem
        checks.append(
            not_run(name, problem) if problem else _design(name, fit, layout, answer.values)
        )
        if not problem and checks[-1].verdict != FAIL:
            rivals.setdefault(fit, []).append(_rival(name, oracles[name], layout, answer.values))
    checks += [check for group in rivals.values() for check in judge(group)]
    return sorted(checks, key=lambda check: list(answers).index(check.oracle))


def _design(name: str, fit: Any, layout: Layout, values: Mapping[str, Any]) -> Check:
    rows = fit.layout.rows
    wanted = [layout.r_names[term] for term in rows.names]
    if sorted(wanted) != sorted(values["design"]):
        reason = f"R's columns are {list(values['design'])}, and pydta's {wanted}."
        return replace(failure(name, reason, "design matrix"), stage="design")
    ours = (rows.y * np.sin(rows.group + 1) + rows.n) @ (rows.x + rows.x**2) / rows.n.sum()
    theirs = np.array([values["design"][column] for column in wanted])
    scale = np.maximum(np.abs(theirs), 1)
    quantity = "design matrix, weighted column moments"
    return compare(name, quantity, ours / scale, theirs / scale, "closed_form", stage="design")


def _rival(name: str, oracle: Oracle, layout: Layout, values: Mapping[str, Any]) -> Rival:
    fit = oracle.fit
    params, bse, sigma = fit.params, fit.bse, fit.cov_re
    beta, se = (params.index.map(layout.r_names).map(values[k]).to_numpy() for k in ("beta", "se"))
    theirs = np.array(values["Sigma"])
    infinite = np.isinf(beta).any() or values["separated"]
    reason = "R too finds results that are predicted perfectly, so this has no finite estimate."

    def quantities() -> Iterator[Check]:
        check = partial(compare, name, limits=oracle.limits)
        for place, term in enumerate(params.index):
            arbitrary = reason if infinite and not math.isfinite(params[term]) else None
            for found in (
                check(term, params[term], beta[place], stage="optimum"),
                check(f"SE of {term}", bse[term], se[place], kind="se", stage="covariance"),
            ):
                yield found.explained(arbitrary, "perfect-margin")
        # Per standard deviation of a slope's covariate, or its variance would pass in any case.
        scales = [1, 1, *fit.layout.slopes.values()]
        for i, j in zip(*np.triu_indices(len(sigma)), strict=True):
            first, second, scale = sigma.index[i], sigma.index[j], scales[i] * scales[j]
            label = f"variance of {first}" if i == j else f"covariance of {first} and {second}"
            yield check(label, sigma.iloc[i, j] * scale, theirs[i, j] * scale, stage="optimum")

    ours = np.where(np.isfinite(params), params, beta)
    return Rival(
        name,
        oracle.limits,
        list(quantities()),
        fit.llf,
        values["llf"],
        at_reference=fit.loglik_at(beta, theirs),
        recomputed=values.get("llf_direct", math.nan),
        midway=math.nan if infinite else fit.loglik_at((ours + beta) / 2, (sigma + theirs) / 2),
        referee=oracle.referee and not infinite,
    )
