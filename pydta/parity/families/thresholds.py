"""The model of several thresholds against its likelihood written in R."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pydta.measures.prevalence import observed_prevalence
from pydta.models.result import Result
from pydta.models.thresholds.fit import UNPLACED_SE, ThresholdFit
from pydta.models.thresholds.views import levels_of
from pydta.parity import staged
from pydta.parity.calls import Answer, RArguments, RCall, RList
from pydta.parity.checks import Check, Plan, Reference, compare, not_run
from pydta.parity.dispatch import model_of
from pydta.parity.spreads import point_level, reported_levels, study_levels

_LAPLACE, _QUADRATURE, _AREAS = "direct Laplace", "direct Gauss-Hermite", "pROC areas"
_DETAILED = "report's numbers in R"
_FINE_NODES = 27
_NOTE = (
    "No R package fits this model as it stands, so the oracle is R code that maximises the same "
    "likelihood from a neutral start, with the same number of nodes. `pydta validate` compares "
    "its special cases with glmmTMB, ordinal and dtametaTMB."
)


def accepts(fit: Result) -> bool:
    return model_of(fit) == "thresholds"


def spec_of(fit: Any) -> RArguments:
    """The checked tables and the model, as `r/thresholds.R` takes them."""
    design, settings = fit.layout, fit.settings
    return {
        "tables": design.tables.to_frame().assign(study=design.tables.study + 1),
        "X": design.covariates,
        "transform": design.scale.transform,
        "shift": design.scale.shift,
        "random": design.random,
        **{name: settings[name] for name in ("direction", "distribution", "covariance")},
        **study_levels(design.spreads),
    }


def plan(fit: Any) -> Plan:
    spec, nodes = spec_of(fit), fit.optimizer.nodes
    coarser = fit.estimation.model.limit_rules
    # In two dimensions pydta refines the rule at each limit, where studies vary more.
    finer = nodes if nodes == 1 or fit.settings["nagq"] else max(nodes, _FINE_NODES)
    limit_nodes = coarser[-1].nodes if coarser else finer
    name, limits = (_LAPLACE, "strict") if nodes == 1 else (_QUADRATURE, "quadrature")
    start = {"params": fit.params.to_numpy(), "between": fit.cov_re.to_numpy()}
    hints = {"units": np.diag(fit.estimation.model.rotation)[:2], "start": start}

    def direct(detailed: bool) -> RCall:
        args = {"spec": spec, "nodes": nodes, "limit_nodes": limit_nodes}
        args["shown"] = _shown(fit, detailed)
        return RCall("thresholds_fit:fit_thresholds", args, hints, own=True)

    calls = {name: direct(False), _DETAILED: direct(True)}
    if (markers := fit.layout.markers) is not None:
        rows = {"group": markers.study + 1, "truth": 1 * markers.diseased, "marker": markers.values}
        args = {"data": pd.DataFrame(rows), "direction": spec["direction"], "level": fit.level}
        calls[_AREAS] = RCall("thresholds_areas:study_areas", args, own=True)

    def judge(answers: Mapping[str, Answer]) -> Iterator[Check]:
        yield from (not_run(key, each.problem) for key, each in answers.items() if each.problem)
        effects, possible = fit.cov_re.index, fit.estimation.model.structure.possible
        estimated = [(effects[i], effects[j]) for i, j in np.argwhere(possible)]
        yield from staged.absent_covariances(fit.cov_re, estimated)
        if name in answers and not answers[name].problem:
            yield from staged.judge([_rival(name, limits, fit, answers[name].values)])

    def references(answers: Mapping[str, Answer]) -> Iterator[Reference]:
        for key, answer in answers.items():
            if key == _AREAS and not answer.problem:
                yield Reference(key, answer.values, "strict")
            elif not answer.problem:
                for values in answer.values["printed"].values():
                    yield Reference(key, values, limits)

    return Plan(calls, judge, spec["tables"], (_NOTE,), references, (_DETAILED,))


def categories_of(fit: ThresholdFit) -> RArguments:
    design = fit.layout
    return reported_levels(design.spreads, levels_of(fit), lambda at: design.covariates_at(at)[0])


def _shown(fit: ThresholdFit, detailed: bool) -> RArguments:
    """Which numbers the fit prints, as `r/thresholds_measures.R` takes it. It holds no result."""
    aim = fit.reported_aim
    usual = [observed_prevalence(fit.curve.counts)] if detailed else []
    return {
        "ci": fit.settings["ci"],
        "level": fit.level,
        "covariates": fit.layout.covariates_at(fit.curve.values)[0],
        "coefficients": list(fit.params.index),
        "effects": list(fit.cov_re.index),
        "thresholds": [point.threshold for point in fit.reported_points],
        "prevalences": list(fit.reported_prevalence) or usual,
        "aim": aim.kind,
        "value": aim.value,
        "detailed": detailed,
        **point_level(fit.layout.spreads, fit.curve.values),
        **categories_of(fit),
    } | ({"effective": fit.settings["replicates"]} if fit.settings["ci"] == "bootstrap" else {})


def _rival(name: str, limits: str, fit: ThresholdFit, r: RList) -> staged.Rival:
    """Locations are compared in units of the marker's spread, where that is above 1."""
    ours, sigma = fit.params.to_numpy(), fit.cov_re.to_numpy()
    params, between = np.ravel(r["params"]), np.reshape(r["cov_re"], sigma.shape)
    unit = np.where(fit.params.index.str.startswith("location"), max(fit.curve.marker.unit, 1), 1)
    sd = np.maximum(np.sqrt(np.diag(sigma)), 1)
    scaled = (matrix / np.outer(sd, sd) for matrix in (sigma, between))
    checks = [
        compare(name, "coefficients", ours / unit, params / unit, limits, stage="optimum"),
        compare(
            name,
            "covariance, relative above 1",
            next(scaled),
            next(scaled),
            limits,
            "correlation",
            stage="optimum",
        ),
    ]
    if fit.settings["ci"] != "bootstrap":
        errors = np.array([fit.bse, np.ravel(r["bse"])])
        if fit.layout.scale.is_ordinal:
            errors = np.minimum(errors, UNPLACED_SE)
        checks.append(
            compare(name, "standard errors", errors[0], errors[1], limits, "se", stage="covariance")
        )
    return staged.Rival(
        name,
        limits,
        checks,
        fit.llf,
        r["llf"],
        fit.loglik_at(params, between),
        fit.loglik_at(ours, sigma),
        midway=fit.loglik_at((ours + params) / 2, (sigma + between) / 2),
        restarted=_rival(name, limits, fit, r["restarted"]) if "restarted" in r else None,
    )
