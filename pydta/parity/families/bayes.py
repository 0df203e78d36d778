"""A Bayesian fit against JAGS, and its diagnostics against the package posterior."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pydta.data.formula.terms import level_name
from pydta.errors import PydtaError
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.bayesian.fit import BayesFit
from pydta.models.bayesian.priors import LEARNED, Priors
from pydta.models.latent.model import DEPENDENCE_PRIOR
from pydta.models.registry import fitted_model
from pydta.models.staging.fit import StagingFit
from pydta.models.thresholds.curve import ThresholdCurve
from pydta.models.thresholds.fit import ThresholdFit
from pydta.models.thresholds.views import levels_of
from pydta.parity import informed
from pydta.parity.accuracy import in_detail, references, what_is_shown
from pydta.parity.calls import Answer, RCall
from pydta.parity.checks import Check, Plan, Reference, failure, not_run
from pydta.parity.families import staging, thresholds
from pydta.parity.layout import layout_of
from pydta.parity.participant_layout import participant_layout
from pydta.parity.spreads import point_level

# Gibbs sampling mixes slowly here. For the default draws, it gets about half a minute.
_ROW_ITERATIONS = 800_000
_DEFAULT_DRAWS = 4_000
# In staging it mixes so slowly that a short chain understates its own error.
_STAGING_ROW_ITERATIONS = 4_000_000
_NOTE = "Each limit is four times the combined Monte Carlo error of the two samplers."
# The call to JAGS, the data to show, and any calls that need no sampling.
Asked = tuple[RCall, pd.DataFrame, dict[str, RCall]]


def accepts(fit: object) -> bool:
    return isinstance(fit, BayesFit)


def plan(fit: Any) -> Plan:
    jags, data, exact = _ASK[fitted_model(fit.settings)](fit)
    args = {"priors": vars(Priors.of(fit.settings["priors"])), "iterations": _iterations(fit)}
    hints = {"effective": _effective(fit), **jags.hints}
    jags = replace(jags, args={**jags.args, **args}, hints=hints)
    if fit.settings["priors"]["between_sd"] == LEARNED:
        jags = informed.posterior_call(fit, jags)
    calls = {"JAGS": jags, **exact, "posterior": _diagnostics(fit)}

    def judge(answers: Mapping[str, Answer]) -> list[Check]:
        # The diagnostics alone must not pass a fit whose JAGS model stopped.
        return [
            (failure if answer.error and not answer.interrupted else not_run)(name, answer.problem)
            for name, answer in answers.items()
            if answer.problem
        ]

    def printed(answers: Mapping[str, Answer]) -> Iterator[Reference]:
        found = {name: answer.values for name, answer in answers.items() if not answer.problem}
        for name in exact.keys() & found.keys():
            yield from (Reference(name, v, "exact") for v in found[name]["printed"].values())
        values = found.get("JAGS", {}).get("printed", {})
        if isinstance(fit, AccuracyFit):
            for each in references({"JAGS": "monte_carlo"}, answers):
                yield replace(each, values=_with_finite_errors(each.values))
        else:
            yield Reference("JAGS", values, "monte_carlo")
        yield Reference("posterior", found.get("posterior", {}), "quadrature")

    return Plan(calls, judge, data, (_NOTE,), printed)


def _with_finite_errors(values: Any, path: tuple[str, ...] = ()) -> Any:
    """HSROC's accuracy and threshold divide by an SD that a half-normal prior lets reach zero.

    Their posterior variance is then infinite, so no two samples of it need agree.
    """
    if isinstance(values, list):
        return [_with_finite_errors(each, path) for each in values]
    if not isinstance(values, Mapping):
        return values
    unbounded = path[-2:] in (("hsroc", "accuracy"), ("hsroc", "threshold"))
    return {
        name: _with_finite_errors(value, (*path, name))
        for name, value in values.items()
        if not (unbounded and name == "se")
    }


def _effective(fit: BayesFit) -> float:
    return float(np.nanmin(fit.convergence[["ess_bulk", "ess_tail"]].to_numpy()))


def _iterations(fit: BayesFit) -> int:
    """For each of two chains; fewer for a fit of fewer draws."""
    rows = sum(len(part.model.y) for part in fit.estimation.parts)
    share = min(len(fit.posterior.params) / _DEFAULT_DRAWS, 1) ** 2
    budget = _ROW_ITERATIONS
    if isinstance(fit, StagingFit):
        share, budget = 1, _STAGING_ROW_ITERATIONS
    return 10 * int(max(share * np.clip(budget / rows, 5_000, 50_000), 1_500) / 10)


def _diagnostics(fit: BayesFit) -> RCall:
    """Its recording serves only the same draws, which `run` identifies."""
    draws = fit.draws()[fit.convergence["term"]].to_numpy().T
    chains = {str(i): v.reshape(fit.settings["chains"], -1).T for i, v in enumerate(draws)}
    # One draw that repeats, or crosses a quantile, moves an effective size by more than its limit.
    cuts = np.quantile(draws, [0.05, 0.5, 0.95], axis=1, keepdims=True)
    places = np.arange(draws.shape[1])
    run = {"repeats": (np.diff(draws[-1]) == 0) @ places[1:], "below": (draws <= cuts) @ places}
    run["sums"] = draws.sum(axis=1).round(1)
    return RCall("convergence:chain_diagnostics", {"run": run}, {"draws": chains}, live_only=True)


def _accuracy(file: str, layout_for: Callable[[Any], Any]) -> Callable[[Any], Asked]:
    def ask(fit: Any) -> Asked:
        layout = layout_for(fit)
        shown = what_is_shown(fit, layout)
        args = {"spec": layout.spec, "shown": shown, "details": in_detail(fit, shown)}
        return RCall(f"{file}:fit_jags", args), layout.data, {}

    return ask


def _staging(fit: object) -> Asked:
    args = {"spec": staging.spec_of(fit), "view": staging.view_of(fit)}
    exact = {
        "pooled counts in R": RCall("staging_measures:count_staging", args, own=True),
        "study counts in R": RCall("staging_table:study_counts", {"spec": args["spec"]}, own=True),
    }
    return RCall("staging_jags:fit_jags", args), args["spec"]["cells"], exact


def _thresholds(fit: Any) -> Asked:
    design, settings = fit.layout, fit.settings
    spec = thresholds.spec_of(fit)
    shown = {"level": fit.level, "ci": settings["ci"], "commonest": fit.commonest_threshold}
    shown |= {"coefficients": list(fit.params.index), "effects": list(fit.cov_re.index)}
    shown["covariates"] = design.covariates_at(fit.curve.values)[0]
    shown["thresholds"] = [point.threshold for point in fit.reported_points]
    shown |= {**point_level(design.spreads, fit.curve.values), **thresholds.categories_of(fit)}
    shown["youden"] = fit.reported_aim[:2] == ("weight", 0.5)
    curves = [fit.curve, *(fit.given(level.values) for level in levels_of(fit))]
    hints = {"chosen": [_chosen(fit, curve) for curve in curves]}
    call = RCall("thresholds_jags:fit_jags", {"spec": spec, "shown": shown}, hints)
    return call, spec["tables"], {}


def _chosen(fit: ThresholdFit, curve: ThresholdCurve) -> float:
    """A level that cannot meet the rule prints no accuracy, so any threshold serves."""
    with suppress(PydtaError):
        if not fit.layout.scale.is_ordinal:
            return curve.meeting(fit.reported_aim).threshold.estimate
    return fit.commonest_threshold


def _latent_class(fit: Any) -> Asked:
    fits, settings = list(fit.alternatives().values()), fit.settings
    types = np.zeros(len(fit.studies), dtype=int)
    if settings["reference"] is not None:
        names = [belief.name for belief in fit.beliefs[::2]]
        column = fit.studies.column(settings["reference"])
        types += [names.index(f"reference_sensitivity[{level_name(each)}]") for each in column]
    args = {
        "counts": fit.studies.counts,
        "type": types + 1,
        "beliefs": pd.DataFrame(list(fit.beliefs))[["name", "low", "high"]],
        "dependences": np.array([each.dependence_range for each in fits[1:]]),
        "place_prior": list(DEPENDENCE_PRIOR),
        "reference_sd": settings["reference_sd"],
        "own": fits.index(fit),
        "shown": {"level": fit.level, "ci": settings["ci"], "effects": list(fit.cov_re.index)},
    }
    hints = {"effective": [_effective(each) for each in fits]}
    return RCall("latent_jags:fit_jags", args, hints), fit.studies.to_frame().iloc[:, :5], {}


_ASK = {
    "bivariate": _accuracy("jags", layout_of),
    "hsroc": _accuracy("hsroc_jags", layout_of),
    "ipd": _accuracy("participants_jags", participant_layout),
    "staging": _staging,
    "thresholds": _thresholds,
    "latent_class": _latent_class,
}
