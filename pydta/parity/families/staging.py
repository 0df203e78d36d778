"""The staging model against glmmTMB's Poisson form, and against likelihoods written in R."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.errors import InputError
from pydta.inference.methods import PROFILED
from pydta.models.result import Result
from pydta.models.staging.covariance import pieces_in
from pydta.models.staging.fit import StagingFit
from pydta.models.staging.views import levels_of
from pydta.parity import staged
from pydta.parity.calls import Answer, RArguments, RCall, RList
from pydta.parity.checks import Check, Plan, Reference, compare, not_run
from pydta.parity.dispatch import model_of
from pydta.parity.spreads import point_level, reported_levels, study_levels

_DIRECT, _LAPLACE, _SAMPLED = "direct integration", "direct Laplace", "Monte Carlo integration"
_CUTS, _POOLED, _COUNTS = "direct bivariate fits", "pooled counts in R", "study counts in R"
_MOST_DIRECT_DIMENSIONS = 3
# Groups of printed numbers whose precision is not that of the fit.
_LIMITS = {"counted": "closed_form", "pooled": "exact", "integrated": "quadrature"}


def accepts(fit: Result) -> bool:
    return model_of(fit) == "staging"


def spec_of(fit: Any) -> RArguments:
    """The counts and the model, as `r/staging.R` takes them. Positions count from 1."""
    design = fit.layout
    counts = design.tables.counts
    possible = np.ones(counts.shape, dtype=int)
    for logit in design.logits:
        possible[:, logit.result, logit.stage] = logit.basis.side == 0
    study, result, stage = np.indices(counts.shape).reshape(3, -1) + 1
    cells = {"study": study, "stage": stage, "result": result, "y": counts.ravel()}
    pieces = [
        {
            "stages": [stage + 1 for stage in piece.stages],
            "kind": piece.kind,
            "rank": piece.rank,
            "blocks": {f"b{i}": np.add(block, 1) for i, block in enumerate(piece.blocks)},
        }
        | (_kinds_of_error(fit) if piece.kind == "shared" else {})
        for piece in pieces_in(fit.estimation)
    ]
    return {
        "cells": pd.DataFrame(cells | {"possible": possible.ravel()}),
        "x": design.x,
        "baselines": np.add(design.baselines, 1),
        "pieces": {f"p{i}": piece for i, piece in enumerate(pieces)},
        **study_levels(design.spreads),
    }


def _kinds_of_error(fit: StagingFit) -> RArguments:
    scale = fit.tables.scale
    side = np.nan_to_num(scale.side, nan=2)
    return {
        "side": side,
        "graded": scale.graded.astype(int),
        "baselines": np.add(fit.layout.baselines, 1),
    }


def view_of(fit: Any) -> RArguments:
    """The labels, the order of the stages and the intervals, as `r/staging_table.R` takes them."""
    scale = fit.tables.scale
    return {
        "stages": fit.stages,
        "results": fit.results,
        "logits": fit.cov_re.index,
        "terms": fit.params.index,
        "side": np.nan_to_num(scale.side, nan=2),
        "graded": scale.graded.astype(int),
        "at": fit.design_row,
        "level": fit.settings["level"],
        "ci": fit.settings["ci"],
        **point_level(fit.layout.spreads, fit.values),
        **reported_levels(fit.layout.spreads, levels_of(fit), lambda at: fit.at(at).design_row),
    }


def plan(fit: Any) -> Plan:
    if not fit.df_model:
        raise InputError("Each true stage has one result only, so there is no fit to check.")
    spec, view, nagq = spec_of(fit), view_of(fit), fit.estimation.parts[0].model.nagq
    varies = bool(fit.integration["dimensions"].any())
    laplace = fit if nagq == 1 or not varies else _with_nodes(fit, 1)
    fits = {"glmmTMB": laplace}
    calls = {"glmmTMB": RCall("staging_glmmtmb:fit_glmmtmb", {"spec": spec})}
    notes = [
        "glmmTMB fits the Poisson form of the model, with a random intercept of standard deviation "
        "1000 for each study and true stage. It offers only Laplace's approximation, so it is "
        "compared with pydta's fit at nagq=1."
    ]

    def ask(name: str, rival: Any, function: str, params: Array, **args: object) -> None:
        args |= {"spec": spec} | ({"view": view} if rival is fit else {})
        hints = {"ours": _reported(rival, params)}
        fits[name], calls[name] = rival, RCall(f"staging_fit:{function}", args, hints, own=True)

    if varies:
        ask(_LAPLACE, laplace, "fit_staging", laplace.params.to_numpy(), laplace=True)
        notes.append("Direct Laplace is R code that maximises from a neutral start.")
    if (nagq != 1 or not varies) and not (varies and fit.settings["covariance"] == "shared"):
        exact = fit if nagq is None or not varies else _with_nodes(fit, None)
        if exact.integration["dimensions"].max() <= _MOST_DIRECT_DIMENSIONS:
            ask(_DIRECT, exact, "fit_staging", exact.params.to_numpy(), laplace=False)
            notes.append("Direct integration is R code that maximises from a neutral start.")
        else:
            ask(_SAMPLED, exact, "sample_staging", _completed(exact, [])[0])
            notes.append(
                "Past three dimensions a neutral start is out of R's reach. R samples the "
                "likelihood, its slope and its curvature at pydta's estimate, and derives the "
                "probabilities and intervals there. The estimate itself is tested by the slope."
            )
        if exact is not fit:
            notes.append(f"R integrates exactly, so it meets the default fit and not nagq={nagq}.")
    if fit.settings["ci"] in PROFILED:
        notes.append(
            "R profiles the typical study's cells first, and stops after a fixed amount of work. "
            'The limits that it does not reach are not compared; with ci="wald" all are.'
        )
    table = {"spec": spec, "view": view}
    covariance = "zero" if fit.settings["covariance"] == "zero" else "unstructured"
    bivariate = table | {"nodes": fit.settings["nagq"] or 0, "covariance": covariance}
    calls[_CUTS] = RCall("staging_cuts:fit_cuts", bivariate, own=True)
    calls[_POOLED] = RCall("staging_measures:count_staging", table, own=True)
    calls[_COUNTS] = RCall("staging_table:study_counts", {"spec": spec}, own=True)

    def judge(answers: Mapping[str, Answer]) -> Iterator[Check]:
        yield from (not_run(name, each.problem) for name, each in answers.items() if each.problem)
        yield from staged.absent_covariances(fit.cov_re, fit.pairs)
        found = {k: each.values for k, each in answers.items() if k in fits and not each.problem}
        for model in {id(each): each for each in (fit, *fits.values())}.values():
            own = {name: r for name, r in found.items() if fits[name] is model}
            yield from _judge_fit(model, own, list(found.values()))

    def references(answers: Mapping[str, Answer]) -> Iterator[Reference]:
        for name, answer in answers.items():
            r = {} if answer.problem else answer.values
            nodes = {_LAPLACE: nagq, _CUTS: fit.settings["nagq"]}.get(name)
            limits = "strict" if nodes == 1 else "quadrature"
            for group, values in r.get("printed", {}).items():
                at_ours = r.get("at_ours", {}).get(group)
                yield Reference(name, values, _LIMITS.get(group, limits), at_ours)

    return Plan(calls, judge, spec["cells"], tuple(notes), references, (_COUNTS,))


def _reported(fit: StagingFit, params: Array) -> RArguments:
    known = np.isfinite(params)
    return {
        "params": np.where(known, params, 0),
        "known": known.astype(int),
        "bse": np.nan_to_num(fit.bse.to_numpy()),
        "between": fit.cov_re.to_numpy(),
        "error": np.nan_to_num(fit.integration_error),
    }


def _completed(fit: StagingFit, guesses: Sequence[Array]) -> tuple[Array, float]:
    """The reported params, finite throughout, and the likelihood there with the reported cov_re.

    One that is infinite or undefined takes its value from R's likeliest fit. If R has no fit at
    this maximum, those alone are then maximised, which cannot make up for an error in the others.
    """
    from scipy.optimize import minimize

    reported, between = fit.params.to_numpy(), fit.cov_re.to_numpy()
    unknown = ~np.isfinite(reported)
    if not unknown.any():
        return reported, fit.loglik_at(reported, between)

    def filled(values: Array) -> Array:
        params = reported.copy()
        params[unknown] = values
        return params

    def deviance(values: Array) -> float:
        return -2 * float(fit.loglik_at(filled(values), between))

    best = min([guess[unknown] for guess in guesses] or [np.zeros(unknown.sum())], key=deviance)
    if deviance(best) > -2 * fit.llf + 1e-7:
        best = minimize(deviance, best, jac="3-point").x
    return filled(best), -deviance(best) / 2


def _judge_fit(
    fit: StagingFit, own: Mapping[str, Mapping[str, object]], every: Sequence[RList]
) -> Iterator[Check]:
    """`own` holds the answers for this fit, and `every` those for any integration of its model."""
    ours, at_own = _completed(fit, [np.ravel(r["params"]) for r in every])
    rivals = [_rival(name, fit, r, ours, at_own) for name, r in own.items() if name != _SAMPLED]
    if rivals:
        yield from staged.judge(rivals)
    else:
        yield from staged.reported_likelihood(fit.llf, at_own, "quadrature")
    if _SAMPLED in own:
        yield from _sampled(fit, own[_SAMPLED])


def _with_nodes(fit: StagingFit, nagq: int | None) -> Any:
    """The same structure: a selection is not made again."""
    if fit.settings["covariance"] != "selected":
        return fit.refit(nagq=nagq).at(fit.values)
    return fit.refit(nagq=nagq, covariance="diagonal", pairs=fit.pairs).at(fit.values)


def _point(fit: StagingFit, r: RList) -> tuple[Array, Array]:
    return np.ravel(r["params"]), np.reshape(r["cov_re"], fit.cov_re.shape)


def _rival(name: str, fit: StagingFit, r: RList, ours: Array, at_own: float) -> staged.Rival:
    limits = "quadrature" if name == _DIRECT else "strict"
    params, between = _point(fit, r)
    sigma, finite = fit.cov_re.to_numpy(), np.isfinite(fit.params.to_numpy())
    scale = np.maximum(np.sqrt(np.diag(sigma)), 1)
    scaled, their_scaled = (matrix / np.outer(scale, scale) for matrix in (sigma, between))
    bse, their_bse = fit.bse.to_numpy()[finite], np.ravel(r["bse"])[finite]
    checks = [
        compare(name, "logits", ours[finite], params[finite], limits, stage="optimum"),
        compare(
            name,
            "covariance, relative above 1",
            scaled,
            their_scaled,
            limits,
            "correlation",
            stage="optimum",
        ),
        compare(name, "standard errors", bse, their_bse, limits, "se", stage="covariance"),
    ]
    return staged.Rival(
        name,
        limits,
        checks,
        fit.llf,
        r["llf"],
        fit.loglik_at(params, between),
        at_own,
        recomputed=r.get("llf_direct", np.nan),
        midway=fit.loglik_at((ours + params) / 2, (sigma + between) / 2),
        restarted=_rival(name, fit, r["restarted"], ours, at_own) if "restarted" in r else None,
    )


def _sampled(fit: StagingFit, r: RList) -> Iterator[Check]:
    error = np.hypot(r["llf_error"], fit.integration_error)
    there = fit.loglik_at(*_point(fit, r))
    for stage, name, ours in (
        ("likelihood", "log-likelihood at R's point", there),
        ("optimum", staged.MAXIMUM, fit.llf),
    ):
        yield compare(_SAMPLED, name, ours, r["llf"], "monte_carlo", stage=stage, mcse=error)
    name, score = "slope of the log-likelihood", np.ravel(r["score"])
    yield compare(
        _SAMPLED, name, 0 * score, score, "monte_carlo", stage="optimum", mcse=r["score_error"]
    )
