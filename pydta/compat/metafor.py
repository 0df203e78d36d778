"""metafor's `escalc` and `rma` for proportions and ratios, and what follows from a fit."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pydta.arrays import Array
from pydta.compat.arguments import r_arguments
from pydta.compat.frames import chosen_rows, counts_of, frame_of, numbers_of, vector
from pydta.compat.meta.effect_sizes import proportion_effect
from pydta.compat.meta.pooling import binomial_fits
from pydta.compat.metafor_bias import leave1out, regtest, trimfill
from pydta.compat.metafor_plots import forest, funnel
from pydta.compat.metafor_predictions import predict, transf_iarcsin, transf_ilogit, transf_logit
from pydta.compat.objects import Summarised
from pydta.compat.regression import (
    COMMON_EFFECT,
    Rma,
    RmaGlmm,
    coefficient_values,
    fitted_rma,
    moderators,
    spread_values,
)
from pydta.data.names import listing
from pydta.errors import FitError, InputError, check_choice, check_fraction
from pydta.measures.correction import add_correction
from pydta.measures.ratios import log_ratio
from pydta.models.classical.meta_regression import ESTIMATORS

__all__ = [
    "coef", "escalc", "forest", "funnel", "leave1out", "predict", "regtest", "rma", "rma_glmm",
    "rma_uni", "summary", "transf_iarcsin", "transf_ilogit", "transf_logit", "trimfill", "vcov",
]  # fmt: skip
_PROPORTIONS = {"PLO": "logit", "PLN": "log", "PR": "raw", "PAS": "arcsine", "PFT": "freeman-tukey"}
_RATIOS = {"OR": "dor", "RR": "lr_positive"}
_TARGETS = {"only0": "single", "if0all": "all", "all": "all", "none": "none"}


@r_arguments("digits slab")
def escalc(
    measure: str,
    ai: ArrayLike | None = None,
    bi: ArrayLike | None = None,
    ci: ArrayLike | None = None,
    di: ArrayLike | None = None,
    n1i: object = None,
    n2i: object = None,
    *,
    xi: object = None,
    mi: object = None,
    ni: object = None,
    data: object = None,
    subset: ArrayLike | None = None,
    add: float | None = None,
    to: str = "only0",
    var_names: Any = ("yi", "vi"),
    append: bool = True,
) -> pd.DataFrame:
    """`data` with each study's effect `yi` and variance `vi` (`metafor::escalc`).

    "OR" and "RR" take the cells `ai`, `bi`, `ci` and `di`, or the totals `n1i` and `n2i` in place
    of the second and fourth. "PLO", "PLN", "PR", "PAS" and "PFT" take `xi` with `mi` or `ni`.

    >>> escalc("PR", xi=[1], ni=[4]).yi.tolist()
    [0.25]
    """
    check_choice("measure", measure, [*_RATIOS, *_PROPORTIONS])
    check_choice("to", to, _TARGETS)
    add = (0.0 if measure in ("PAS", "PFT") else 0.5) if add is None else add
    if not isinstance(add, int | float) or not 0 <= add < np.inf:
        raise InputError(f"add must be a number, zero or more; got {add!r}.")
    frame = frame_of(data)
    if measure in _RATIOS:
        a, b = _group(frame, None, ai=ai, bi=bi, n1i=n1i)
        c, d = _group(frame, len(a), ci=ci, di=di, n2i=n2i)
    else:
        a, b = _group(frame, None, xi=xi, mi=mi, ni=ni)
        c = d = 0 * a
    counts = np.column_stack([a, c, b, d])
    rows = chosen_rows(subset, frame, len(counts))
    counts = counts[rows]
    counts = counts + add if to == "all" else add_correction(counts, add, _TARGETS[to])[0]
    if measure in _RATIOS:
        y, v = log_ratio(counts, _RATIOS[measure])
    else:
        y, v = proportion_effect(counts[:, 0], counts[:, 0] + counts[:, 2], _PROPORTIONS[measure])
    found = np.where(np.isfinite(y) & np.isfinite(v), [y, v], np.nan)
    columns = dict(zip(var_names, found, strict=True))
    return frame[rows].assign(**columns) if append and data is not None else pd.DataFrame(columns)


@r_arguments("control digits verbose")
def rma(
    yi: ArrayLike | None = None,
    vi: ArrayLike | None = None,
    sei: ArrayLike | None = None,
    *,
    mods: str | None = None,
    data: object = None,
    subset: ArrayLike | None = None,
    measure: str | None = None,
    method: str = "REML",
    test: str = "z",
    level: float = 95,
    slab: ArrayLike | None = None,
    **counts: Any,
) -> Rma:
    """The normal random-effects model, with moderators if `mods` is a formula (`metafor::rma`).

    Give `yi` with `vi` or `sei`; or the result of `escalc`; or `measure` with its counts. `method`
    is "REML", "ML", "DL", "PM" or "EE", and `test` is "z", "t" or "knha".

    >>> rma([0.0, 1.0, 3.0], [1.0, 1.0, 1.0]).k
    3
    """
    check_choice("method", method, (*ESTIMATORS, *COMMON_EFFECT))
    check_choice("test", test := "knha" if test == "hksj" else test, ("z", "t", "knha"))
    check_fraction("level / 100", level := level / 100 if level >= 1 else max(level, 1 - level))
    if isinstance(yi, pd.DataFrame):
        data, yi, vi = yi, "yi", "vi"
    elif isinstance(yi, str) and "~" in yi:
        yi, mods = (side.strip() for side in yi.split("~", 1))
    frame = frame_of(data)
    if yi is None and measure is not None:
        rows = chosen_rows(subset, frame, len(escalc(measure, data=data, **counts)))
        yi, vi = np.full((2, len(rows)), np.nan)
        own = escalc(measure, data=data, subset=rows, append=False, **counts)
        yi[rows], vi[rows] = own.to_numpy().T
    elif counts:
        raise InputError(f"With yi, rma does not support the arguments {listing(counts)}.")
    if yi is None or (vi is None) == (sei is None) or not isinstance(mods, str | None):
        raise InputError('Give yi with one of vi and sei, and any mods as text such as "~ year".')
    y = numbers_of("yi", vector("yi", yi, frame))
    v = numbers_of("vi", vector("vi", sei if vi is None else vi, frame, len(y)))
    chosen = chosen_rows(subset, frame, len(y))
    if (bad := np.flatnonzero(chosen & (v <= 0))).size:
        raise InputError(f"Row {bad[0] + 1}: the variance must be above 0. Correct it.")
    v, known = v**2 if vi is None else v, np.isfinite(y) & np.isfinite(v)
    frame = frame if len(frame) == len(y) else pd.DataFrame(index=range(len(y)))
    design, used, notes = moderators(mods or "1", frame, chosen & known)
    if (lost := np.flatnonzero(chosen & ~known)).size:
        notes += (f"Left out for a missing value: rows {listing(lost + 1)}.",)
    labels = np.arange(1, len(y) + 1) if slab is None else slab
    names = vector("slab", labels, frame, len(y))[used].tolist()
    return fitted_rma(y[used], v[used], design, names, method, test, level, notes)


rma_uni = rma


@r_arguments("control digits verbose")
def rma_glmm(
    *,
    measure: str,
    xi: object,
    mi: object = None,
    ni: object = None,
    data: object = None,
    subset: ArrayLike | None = None,
    method: str = "ML",
    level: float = 95,
    slab: ArrayLike | None = None,
) -> Rma:
    """Proportions pooled by the binomial likelihood, with "ML" or "EE" (`metafor::rma.glmm`).

    >>> round(rma_glmm(measure="PLO", xi=[6, 9], ni=[10, 10], method="EE").beta.item(), 4)
    1.0986
    """
    check_choice("measure", measure, ("PLO",))
    check_choice("method", method, ("ML", *COMMON_EFFECT))
    check_fraction("level / 100", level := level / 100 if level >= 1 else max(level, 1 - level))
    frame = frame_of(data)
    x, rest = (
        counts_of("a count", pd.Series(each)) for each in _group(frame, None, xi=xi, mi=mi, ni=ni)
    )
    chosen = chosen_rows(subset, frame, len(x))
    used = chosen & (x + rest > 0)
    labels = vector("slab", np.arange(1, len(x) + 1) if slab is None else slab, frame, len(x))[used]
    x, rest = x[used], rest[used]
    if not (x.any() and rest.any()):
        raise FitError("Every proportion is 0, or every one is 1. Use meta.metaprop for its limit.")
    cells = np.column_stack([x, 0 * x, rest, 0 * x])
    common, mixed, tests, notes = binomial_fits(cells, labels.to_numpy(), method == "ML")
    fit, notes = (mixed, notes) if method == "ML" else (common, ())
    if (lost := np.flatnonzero(chosen & ~used)).size:
        notes += (f"Left out for a missing value or no participants: rows {listing(lost + 1)}.",)
    y, v = escalc(measure, xi=x, mi=rest).to_numpy().T
    design = pd.DataFrame({"intrcpt": np.ones(len(x))})
    values = coefficient_values(design, np.array([fit.mean]), np.array([[fit.se**2]]), level, None)
    values |= spread_values(fit.tau2, v, design.to_numpy())
    for name, test in zip(("Wld", "LRT"), tests, strict=False):
        # Without two studies away from 0 and 1, Wald's sum has no terms.
        q, p = (0.0, 1.0) if np.isnan(test.q) else (test.q, test.p)
        values |= {f"QE_{name}": q, f"QEp_{name}": p, "QE_df": test.df}
    values |= {"method": method, "test": "z", "yi": y, "vi": v, "X": design, "level": 1 - level}
    return RmaGlmm(f"Binomial meta-analysis, {method}", values | {"slab": list(labels)}, (), notes)


def coef(object: Rma) -> pd.Series:
    """The coefficients, under metafor's names."""
    return object.beta


def vcov(object: Rma) -> pd.DataFrame:
    """The covariance of the coefficients."""
    return object.vb


@r_arguments("digits")
def summary(object: Rma) -> Summarised:
    """The results as text. It has the components of `object`."""
    return Summarised.about(object, object.document())


def _group(frame: pd.DataFrame, length: int | None, **given: object) -> tuple[Array, Array]:
    """A group's events and the rest, from `given`: the events, the rest and the total."""
    (first, events), (second, rest), (third, total) = given.items()
    if events is None or (rest is None and total is None):
        raise InputError(f"This measure needs {first}, and {second} or {third}.")
    x = numbers_of(first, vector(first, events, frame, length))
    name = third if rest is None else second
    others = numbers_of(name, vector(name, given[name], frame, len(x)))
    others = others - x if rest is None else others
    if (bad := np.flatnonzero((x < 0) | (others < 0))).size:
        raise InputError(f"Row {bad[0] + 1}: {first} and {name} leave a negative count.")
    return x, others
