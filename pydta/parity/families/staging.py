"""The staging model against glmmTMB's Poisson form, and against likelihoods written in R."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.errors import InputError
from pydta.parity import staged
from pydta.parity.calls import Answer, RCall
from pydta.parity.checks import Check, Plan, compare, not_run
from pydta.parity.dispatch import model_of

_DIRECT, _LAPLACE, _SAMPLED = "direct integration", "direct Laplace", "Monte Carlo integration"
_MOST_LAPLACE_PARAMETERS = 30  # In one part; R takes its derivatives by differences.
_MOST_DIRECT_DIMENSIONS = 3


def accepts(fit: Any) -> bool:
    return model_of(fit) == "staging"


def spec_of(fit: Any) -> dict[str, Any]:
    """The counts and the model, as `r/staging.R` takes them. Positions count from 1."""
    design = fit.estimation.design
    counts = design.tables.counts
    possible = np.ones(counts.shape, dtype=int)
    for logit in design.logits:
        possible[:, logit.result, logit.stage] = logit.basis.side == 0
    study, result, stage = np.indices(counts.shape).reshape(3, -1) + 1
    cells = {"study": study, "stage": stage, "result": result, "y": counts.ravel()}
    pieces = [
        {
            "stages": [stage + 1 for stage in part.piece.stages],
            "kind": part.piece.kind,
            "rank": part.piece.rank,
            "blocks": {f"b{i}": np.add(block, 1) for i, block in enumerate(part.piece.blocks)},
        }
        for part in fit.estimation.parts
    ]
    return {
        "cells": pd.DataFrame(cells | {"possible": possible.ravel()}),
        "x": design.x,
        "baselines": np.add(design.baselines, 1),
        "pieces": {f"p{i}": piece for i, piece in enumerate(pieces)},
    }


def plan(fit: Any) -> Plan:
    if not fit.df_model:
        raise InputError("Each true stage has one result only, so there is no fit to check.")
    spec, nagq = spec_of(fit), fit.settings["nagq"]
    varies = bool(fit.integration["dimensions"].any())
    laplace = fit if nagq == 1 or not varies else _with_nodes(fit, 1)
    fits = {"glmmTMB": laplace}
    calls = {"glmmTMB": RCall("staging_glmmtmb:fit_glmmtmb", {"spec": spec})}
    notes = [
        "glmmTMB fits the Poisson form of the model, with a random intercept of standard deviation "
        "1000 for each study and true stage. It offers only Laplace's approximation, so it is "
        "compared with pydta's fit at nagq=1."
    ]
    if varies and max(len(p.params) for p in fit.estimation.parts) <= _MOST_LAPLACE_PARAMETERS:
        call = RCall("staging_laplace:fit_laplace", {"spec": spec}, _estimate(laplace))
        fits[_LAPLACE], calls[_LAPLACE] = laplace, call
        notes.append("Direct Laplace is R code that climbs from beside that fit's estimate.")
    if nagq != 1 or not varies:
        exact = fit if nagq is None or not varies else _with_nodes(fit, None)
        hints = _estimate(exact)
        if exact.integration["dimensions"].max() <= _MOST_DIRECT_DIMENSIONS:
            args = {"spec": spec, "at": exact.design_row}
            fits[_DIRECT], calls[_DIRECT] = exact, RCall("staging_direct:fit_direct", args, hints)
            notes.append("Direct integration is R code that climbs from beside pydta's estimate.")
        else:
            call = RCall("staging_direct:sample_direct", {"spec": spec}, hints)
            fits[_SAMPLED], calls[_SAMPLED] = exact, call
            notes.append(
                "Past three dimensions, R samples the likelihood and its slope at pydta's "
                "estimate. It does not check the standard errors."
            )
        if exact is not fit:
            notes.append(f"R integrates exactly, so it meets the default fit and not nagq={nagq}.")

    def judge(answers: Mapping[str, Answer]) -> Iterator[Check]:
        rivals: dict[int, list[staged.Rival]] = {}
        for name, answer in answers.items():
            if answer.problem:
                yield not_run(name, answer.problem)
            elif name == _SAMPLED:
                yield from _sampled(fits[name], answer.values)
            else:
                rival = _rival(name, fits[name], answer.values)
                rivals.setdefault(id(fits[name]), []).append(rival)
        for witnesses in rivals.values():
            yield from staged.judge(witnesses)

    return Plan(calls, judge, spec["cells"], tuple(notes))


def _estimate(fit: Any) -> dict[str, Array]:
    return {"params": fit.estimation.coefficients.ravel(), "between": fit.estimation.between}


def _with_nodes(fit: Any, nagq: int | None) -> Any:
    """The same structure: a selection is not made again."""
    if fit.settings["covariance"] != "selected":
        return fit.refit(nagq=nagq).at(fit.values)
    return fit.refit(nagq=nagq, covariance="diagonal", pairs=fit.pairs).at(fit.values)


def _point(fit: Any, r: Mapping[str, Any]) -> tuple[Array, Array]:
    return np.ravel(r["params"]), np.reshape(r["cov_re"], fit.cov_re.shape)


def _rival(name: str, fit: Any, r: Mapping[str, Any]) -> staged.Rival:
    limits = "quadrature" if name == _DIRECT else "strict"
    params, between = _point(fit, r)
    ours, sigma = fit.params.to_numpy(), fit.cov_re.to_numpy()
    finite = np.isfinite(ours)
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
    # R leaves out a stage whose average has over three dimensions, and knows no separation.
    for kind in ("typical", "averaged") if name == _DIRECT and finite.all() else ():
        theirs, values = np.ravel(r[kind]), getattr(fit, kind).to_numpy().ravel(order="F")
        if (known := ~np.isnan(theirs)).any():
            checks.append(
                compare(name, kind, values[known], theirs[known], limits, stage="derived")
            )
    halfway = (fit.estimation.coefficients.ravel() + params) / 2
    return staged.Rival(
        name,
        limits,
        checks,
        fit.llf,
        r["llf"],
        fit.loglik_at(params, between),
        recomputed=r.get("llf_direct", np.nan),
        midway=fit.loglik_at(halfway, (sigma + between) / 2),
        referee=name in (_DIRECT, _LAPLACE),
    )


def _sampled(fit: Any, r: Mapping[str, Any]) -> Iterator[Check]:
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
