"""One pooled measure against meta, metafor, lme4 and direct integration.

Everything is compared on the scale of the analysis: logits, or logarithms of ratios.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from pydta.data.names import CELLS
from pydta.measures.correction import corrected
from pydta.measures.estimate import critical_value
from pydta.measures.per_study import events_and_totals
from pydta.measures.pooled_proportion import random_logit_loglik
from pydta.measures.pooling import restricted_loglik
from pydta.measures.ratios import log_ratio
from pydta.models.univariate_fit import UnivariateFit
from pydta.parity.calls import Answer, RCall
from pydta.parity.checks import Check, Plan, compare, not_run
from pydta.parity.staged import Rival, judge
from pydta.parity.two_by_two import Oracle

_OPTIONS = ("measure", "method", "common_method", "correction", "correction_control", "level", "ci")
_STAGES = {"random": "optimum", "tau2": "optimum", "se_random": "covariance"}


def accepts(fit: Any) -> bool:
    return isinstance(fit, UnivariateFit)


def plan(fit: UnivariateFit) -> Plan:
    asked = _ratio_oracles(fit) if fit.is_ratio else _proportion_oracles(fit)
    calls = {name: call for name, (call, _) in asked.items()}
    oracles = {name: oracle for name, (_, oracle) in asked.items()}
    note = "R gets the studies that pydta used. Estimates are logits, or logarithms of ratios."
    return Plan(calls, partial(_judge, oracles), fit.studies.to_frame().iloc[:, :5], (note,))


def _ratio_oracles(fit: UnivariateFit) -> dict[str, tuple[RCall, Oracle]]:
    args = {name: fit.settings[name] for name in _OPTIONS}
    args["data"] = pd.DataFrame(fit.studies.counts, columns=list(CELLS))
    oracle = Oracle(fit, "normal" if args["method"] == "reml" else "closed_form")
    return {name: (RCall(f"pooled_ratio:by_{name}", args), oracle) for name in ("metafor", "meta")}


def _proportion_oracles(fit: UnivariateFit) -> dict[str, tuple[RCall, Oracle]]:
    x, n = events_and_totals(fit.studies.counts, fit.measure)

    def call(function: str, hints: Mapping[str, Any] = {}, **args: Any) -> RCall:
        data = pd.DataFrame({"x": x, "n": n})
        return RCall(f"pooled_proportion:{function}", {"data": data, **args}, hints)

    asked = {"glm": (call("by_glm", level=fit.level), Oracle(fit, "closed_form"))}
    if fit.optimizer is None:
        return asked
    nagq = fit.settings["nagq"]
    nodes = min(nagq or 25, 25)
    like_lme4 = fit if nodes == nagq else fit.refit(nagq=nodes)
    direct = call("by_integration", {"start": [fit.params["random"], fit.tau2]}, nodes=nagq or 0)
    return asked | {
        "direct integration": (direct, Oracle(fit, "quadrature", referee=True)),
        "lme4 strict": (call("by_lme4", nodes=nodes), Oracle(like_lme4, "strict")),
        "meta": (
            call("by_metaprop", level=fit.level),
            Oracle(fit.refit(nagq=7, ci="wald"), "lme4_default"),
        ),
    }


def _judge(oracles: Mapping[str, Oracle], answers: Mapping[str, Answer]) -> Iterator[Check]:
    rivals: dict[Any, list[Rival]] = {}
    for name, answer in answers.items():
        if answer.problem:
            yield not_run(name, answer.problem)
            continue
        oracle, values = oracles[name], answer.values
        fit = oracle.fit
        for check in _compare(name, fit, values.get("closed", {}), "closed_form"):
            yield _infinite_ratio(fit, check)
        checks = _compare(name, fit, values.get("random", {}), oracle.limits)
        if values.get("llf") is None:
            yield from checks
            continue
        loglik = _loglik(fit)
        ours = np.array([fit.params["random"], fit.tau2])
        theirs = np.array([values["random"]["random"], values["random"]["tau2"]])
        heights = loglik(*ours), values["llf"], loglik(*theirs)
        midway = loglik(*(ours + theirs) / 2)
        rival = Rival(name, oracle.limits, checks, *heights, midway=midway, referee=oracle.referee)
        rivals.setdefault(fit, []).append(rival)
    for group in rivals.values():
        yield from judge(group)


def _infinite_ratio(fit: UnivariateFit, check: Check) -> Check:
    infinite = check.quantity in ("common", "se_common") and not np.isfinite(check.reference)
    reason = "The Mantel-Haenszel ratio is 0 or infinite. Neither side has a finite value here."
    both = infinite and np.isinf(fit.params["common"])
    return check.explained(reason if both else None, "infinite-mantel-haenszel")


def _compare(
    oracle: str, fit: UnivariateFit, theirs: Mapping[str, Any], limits: str
) -> list[Check]:
    ours = _values(fit)
    return [
        compare(
            oracle,
            name,
            ours[name],
            value,
            limits,
            "se" if name.startswith("se_") else "estimate",
            stage=_STAGES.get(name, "derived"),
        )
        for name, value in theirs.items()
        if value is not None
    ]


@np.errstate(all="ignore")
def _values(fit: UnivariateFit) -> dict[str, Any]:
    scale = np.log if fit.is_ratio else logit
    own = scale(fit.table[["estimate", "upper"]].to_numpy().T)
    return {
        **fit.params,
        **fit.bse.add_prefix("se_"),
        **{name: getattr(fit, name) for name in ("tau2", "q", "q_p", "i2")},
        **{f"{name}_weights": fit.weights[name] / 100 for name in ("common", "random")},
        "q_likelihood_ratio": fit.likelihood_ratio and fit.likelihood_ratio.q,
        "study": own[0],
        "se_study": (own[1] - own[0]) / critical_value(fit.level),
        "limits": scale([fit.random.lower, fit.random.upper]),
        "prediction": scale([fit.prediction.lower, fit.prediction.upper]),
        # With few studies these come too near 0 and 1 to give back their logits.
        "predicted_proportions": [fit.prediction.lower, fit.prediction.upper],
        "exact_limits": [fit.lower, fit.upper],
    }


def _loglik(fit: UnivariateFit) -> Callable[[float, float], float]:
    """Of the mean and τ², with R's constant."""
    if fit.optimizer is not None:
        x, n = events_and_totals(fit.studies.counts, fit.measure)
        return partial(random_logit_loglik, x, n, nodes=fit.optimizer.nodes)
    settings = fit.settings
    counts, _ = corrected(fit.studies, settings["correction"], settings["correction_control"])
    y, v = log_ratio(counts, fit.measure)
    constant = (np.log(len(y)) - (len(y) - 1) * np.log(2 * np.pi)) / 2
    return lambda mean, tau2: constant + restricted_loglik(y, v, tau2)
