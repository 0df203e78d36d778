"""The HSROC model against its likelihood written in R, and lme4 where a bivariate twin exists."""

from collections.abc import Iterator, Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from pydta.parity.calls import Answer, RCall
from pydta.parity.checks import Check, Plan, compare, failure, not_run
from pydta.parity.dispatch import model_of
from pydta.parity.layout import Layout, layout_of
from pydta.parity.staged import Rival, judge
from pydta.parity.two_by_two import Oracle

_NOTE = (
    "No R package fits this model by maximum likelihood. The direct oracle is R code that ships "
    "with pydta and shares no code with it; it searches from a neutral start and from pydta's "
    "estimate. Where the model is also a bivariate one, lme4 is compared with a refit at nagq=1."
)


def accepts(fit: Any) -> bool:
    return model_of(fit) == "hsroc"


def plan(fit: Any) -> Plan:
    settings = {**fit.settings, "covariance": "diagonal"}
    layout = layout_of(SimpleNamespace(layout=fit.layout, studies=fit.studies, settings=settings))
    nodes = settings["nagq"] or 0
    start = {
        "beta": fit.params.rename(layout.r_names).to_dict(),
        "variances": np.diag(fit.cov_re).reshape(-1, 2),
    }
    direct = RCall("hsroc:fit_hsroc", {"spec": layout.spec, "nodes": nodes}, {"start": start})
    calls = {"direct HSROC": direct}
    oracles = {"direct HSROC": Oracle(fit, "strict" if nodes == 1 else "quadrature", referee=True)}
    terms = layout.spec["terms"]
    one_shape = terms["shape"] == [["1"]] and len(layout.blocks) == 1
    if one_shape and terms["accuracy"] == terms["threshold"]:
        calls["lme4 strict"] = RCall("hsroc_lme4:hsroc_by_lme4", {"spec": layout.spec})
        oracles["lme4 strict"] = Oracle(fit if nodes == 1 else fit.refit(nagq=1), "strict")
    return Plan(calls, partial(_judge, layout, oracles), layout.data, (_NOTE,))


def _judge(
    layout: Layout, oracles: Mapping[str, Oracle], answers: Mapping[str, Answer]
) -> Iterator[Check]:
    for name, answer in answers.items():
        if answer.problem:
            yield not_run(name, answer.problem)
        elif set(answer.values["beta"]) != set(layout.r_names.values()):
            yield failure(name, f"R's coefficients are {list(answer.values['beta'])}.", "design")
        else:
            yield from judge([_rival(name, oracles[name], layout, answer.values)])


def _rival(name: str, oracle: Oracle, layout: Layout, values: Mapping[str, Any]) -> Rival:
    fit = oracle.fit
    columns = [layout.r_names[term] for term in fit.params.index]
    params = np.array([values["beta"][column] for column in columns])
    variances, own_variances = np.ravel(values["variances"]), np.diag(fit.cov_re)
    rows = [
        *zip(fit.params.index, fit.params, params, strict=True),
        *zip("variance of " + fit.cov_re.index, own_variances, variances, strict=True),
    ]
    checks = [compare(name, *row, oracle.limits, stage="optimum") for row in rows]
    for (term, se), column in zip(fit.bse.items(), columns, strict=True):
        if "se" in values:
            row = f"SE of {term}", se, values["se"][column]
            checks.append(compare(name, *row, oracle.limits, "se", stage="covariance"))
    return Rival(
        name,
        oracle.limits,
        checks,
        fit.llf,
        values["llf"],
        at_reference=fit.loglik_at(params, np.diag(variances)),
        recomputed=values.get("llf_direct", np.nan),
        midway=fit.loglik_at((params + fit.params) / 2, np.diag(variances + own_variances) / 2),
        referee=oracle.referee,
    )
