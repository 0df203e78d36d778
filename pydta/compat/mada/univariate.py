"""Pooling the diagnostic odds ratio or a likelihood ratio."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pydta.compat.arguments import r_arguments
from pydta.compat.mada import errors
from pydta.compat.mada.descriptive import RATIOS, cochran_Q, madad, q_test
from pydta.compat.mada.generics import confint
from pydta.compat.mada.inputs import studies_of
from pydta.compat.mada.objects import Madauni
from pydta.compat.meta.tau2_limits import q_profile
from pydta.compat.objects import RList
from pydta.errors import FitError, check_choice
from pydta.measures import pooling
from pydta.measures.ratios import log_ratio, mantel_haenszel
from pydta.models.classical.selection import corrected_counts, require_studies, studies_for

_NOTES = {
    "DSL": "Q, I² and the limits of tau^2 use the within-study variances. mada adds tau^2 to "
    "them first, which understates the heterogeneity.",
    "MH": "This is the Mantel-Haenszel estimate from the uncorrected counts, with the variance of "
    "Robins and Greenland, and Q is of the log ratios. mada's variance and Q differ, and so does "
    "its estimate where there are zero cells.",
}


@r_arguments("comb_fixed comb_random common plotci random snames")
def madauni(
    x: object,
    type: str = "DOR",
    method: str = "DSL",
    suppress: bool = True,
    *,
    correction: float = 0.5,
    correction_control: str = "all",
    **options: Any,
) -> Madauni:
    """Pool the log of "DOR", "posLR" or "negLR", by "DSL" (DerSimonian-Laird) or "MH".

    `options` go to `madad`, whose result is the component `descr`. Native: `pydta.univariate`.

    >>> import pydta
    >>> list(madauni(pydta.example("pet")).coefficients.index)
    ['lnDOR']
    """
    check_choice("type", type, RATIOS)
    check_choice("method", method, _NOTES)
    measure = RATIOS[type]
    studies = studies_for(studies_of(x, None), None, pool=True)
    require_studies(studies, 2, "madauni")
    counts, notes = corrected_counts(studies, correction, correction_control)
    options |= {"correction": correction, "correction_control": correction_control}
    descr = madad(studies, suppress=suppress, **options)
    y, v = log_ratio(counts, measure)
    if method == "DSL":
        pooled = pooling.inverse_variance(y, v, pooling.tau2_dl(y, v))
        weights, q = 1 / (v + pooled.tau2), pooling.cochran_q(y, v)
    else:
        pooled = mantel_haenszel(studies.counts, measure)
        if not np.isfinite(pooled.mean):
            raise FitError(
                f"The Mantel-Haenszel {type} is 0 or infinite, because every study has a zero "
                'on the same side of the ratio. Use method="DSL", or pydta.bivariate.'
            )
        tp, fp, fn, tn = studies.counts.T.astype(float)
        below = {"DOR": fp * fn, "posLR": fp * (tp + fn), "negLR": tn * (tp + fn)}[type]
        weights, q = below / (tp + fp + fn + tn), float(((y - pooled.mean) ** 2 / v).sum())
    names = [f"ln{type}"]
    values = {
        "coefficients": pd.Series([pooled.mean], names),
        "vcov": pd.DataFrame([[pooled.se**2]], names, names),
        "tau_sq": pooled.tau2 if method == "DSL" else None,
        "weights": weights,
        "type": type,
        "method": method,
        "data": descr.data,
        "theta": np.exp(y),
        "CQ": q_test(q, len(y) - 1),
        "nobs": len(y),
        "descr": descr,
        type: float(np.exp(pooled.mean)),
    }
    notes = tuple(dict.fromkeys([*notes, *descr.notes, _NOTES[method]]))
    in_r: dict[str, Any] = {"CQ": cochran_Q(y if method == "DSL" else np.exp(y), weights)}
    if method == "MH":
        in_r[type] = float(np.average(np.exp(y), weights=weights))
        in_r["coefficients"] = pd.Series([np.log(in_r[type])], names)
        variance = errors.mantel_haenszel_variance(studies.counts, type)
        in_r["vcov"] = pd.DataFrame([[variance]], names, names)
    return Madauni(f"Pooled {type}, {method}", values, (type, "tau_sq"), notes, in_r=in_r)


@r_arguments("digits")
def summarise(fit: Madauni, level: float = 0.95) -> RList:
    right = fit.quiet
    theirs = replace(right, _values={**right._values, **fit.in_r})
    in_r, values = _inference(theirs, level, True), _inference(right, level, False)
    in_r = {name: value for name, value in in_r.items() if value is not None}
    shown = "CIcoef", "CQ", "Isq"
    return RList(
        fit.title, values | {"x": fit}, shown, fit.notes, None, in_r, ("x", "Isq", "CIcoef")
    )


def _inference(fit: Madauni, level: float, as_mada: bool) -> dict[str, object]:
    table = confint(fit, level=level)
    table.insert(0, f"{fit.method} estimate", fit.coefficients)
    rows = {fit.type: np.exp(table.to_numpy()[0]), table.index[0]: table.to_numpy()[0]}
    i2 = None
    if fit.method == "DSL":
        y, v = np.log(fit.theta), fit.descr[fit.type][f"se_ln{fit.type}"] ** 2
        ends = errors.tau2_limits(y, v, fit.tau_sq, level) if as_mada else q_profile(y, v, level)
        tau2 = np.array([fit.tau_sq, *ends])
        rows |= {"tau^2": tau2, "tau": np.sqrt(tau2)}
        i2 = 100 * pooling.Homogeneity.of(fit.CQ["Q"], fit.nobs - 1).i2
    estimates = pd.DataFrame(list(rows.values()), list(rows), table.columns)
    return {"CIcoef": estimates, "CQ": fit.CQ, "Isq": i2}
