"""metafor's regression test for asymmetry of the funnel plot, and its refits."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pydta.arrays import Array
from pydta.compat.arguments import r_arguments
from pydta.compat.meta.series import MOST_STUDIES
from pydta.compat.metafor_predictions import Transform
from pydta.compat.objects import RList
from pydta.compat.regression import Rma, fitted_rma, require_rma
from pydta.compat.trimming import NOTE, mirror_images
from pydta.errors import FitError, InputError, check_choice


def _refit(x: Rma, y: Array, v: Array, **moderators: Array) -> Rma:
    design = pd.DataFrame({"intrcpt": np.ones(len(y)), **moderators})
    return fitted_rma(y, v, design, range(1, len(y) + 1), x.method, x.test, 1 - x.level)


@r_arguments("digits ret_fit control")
def regtest(
    x: Rma | ArrayLike,
    vi: ArrayLike | None = None,
    sei: ArrayLike | None = None,
    *,
    model: str = "rma",
    predictor: str = "sei",
) -> RList:
    """Regress the effects on "sei" or "vi". `model="lm"` is Egger's test.

    `zval` and `pval` test the slope, and `est` is the effect of an infinitely large study.
    """
    check_choice("model", model, ("rma", "lm"))
    check_choice("predictor", predictor, ("sei", "vi"))
    if isinstance(x, Rma):
        require_rma(x, "regtest", plain=True)
        y, v, method, test, level = x.yi, x.vi, x.method, x.test, 1 - x.level
    elif (vi is None) == (sei is None):
        raise InputError("Give the result of rma, or the effects with one of vi and sei.")
    else:
        y, method, test, level = np.asarray(x, dtype=float), "REML", "z", 0.95
        v = np.square(np.asarray(sei, dtype=float)) if vi is None else np.asarray(vi, dtype=float)
    if len(y) < 3 or np.ptp(v) == 0:
        raise FitError("The test is undefined: it needs three studies that differ in precision.")
    design = pd.DataFrame({"intrcpt": 1.0, predictor: np.sqrt(v) if predictor == "sei" else v})
    # Least squares with a multiplicative dispersion is the common effect with Knapp's scaling.
    method, test = ("EE", "knha") if model == "lm" else (method, test)
    fit = fitted_rma(y, v, design, range(1, len(y) + 1), method, test, level)
    values = {
        "zval": fit.zval[1],
        "pval": fit.pval[1],
        "dfs": np.nan if test == "z" else len(y) - 2,
    }
    values |= {"est": fit.beta.iloc[0], "ci_lb": fit.ci_lb[0], "ci_ub": fit.ci_ub[0]}
    shown = tuple(values)
    values |= {"fit": fit} if model == "rma" else {}
    return RList("Regression test for funnel plot asymmetry", values, shown, (NOTE,))


@r_arguments("digits progbar")
def leave1out(x: Rma, *, transf: Transform | None = None) -> RList:
    """The fit without each study in turn. After `transf`, `se` is NaN."""
    require_rma(x, "leave1out", plain=True)
    if not 2 <= x.k <= MOST_STUDIES:
        raise InputError(f"leave1out takes 2 to {MOST_STUDIES:,} studies; there are {x.k:,}.")
    fits = [_refit(x, np.delete(x.yi, row), np.delete(x.vi, row)) for row in range(x.k)]
    table = pd.concat([fit.tidy() for fit in fits]).drop(columns="term").set_axis(x.slab)
    spreads = {"Q": "QE", "Qp": "QEp", "tau2": "tau2", "I2": "I2", "H2": "H2"}
    table = table.assign(**{key: [fit[name] for fit in fits] for key, name in spreads.items()})
    if transf:
        limits = np.sort(transf(table[["ci_lb", "ci_ub"]].to_numpy()))
        table = table.assign(estimate=transf(table["estimate"].to_numpy()), se=np.nan)
        table[["ci_lb", "ci_ub"]] = limits
    values = {str(name): column.to_numpy() for name, column in table.items()}
    return RList("Leaving one study out", values | {"table": table}, ("table",), x.notes)


@r_arguments("verbose control")
def trimfill(x: Rma, side: str | None = None, estimator: str = "L0") -> Rma:
    """Duval and Tweedie's method: the fit with `k0` studies added on one `side` of the funnel.

    By default the side is the one that the regression test finds short of studies.
    """
    require_rma(x, "trimfill", plain=True)
    check_choice("estimator", estimator, ("L0", "R0"))
    if side is None:
        side = "right" if _refit(x, x.yi, x.vi, sei=np.sqrt(x.vi)).beta.iloc[1] < 0 else "left"
    check_choice("side", side, ("left", "right"))
    rows, added = mirror_images(
        x.yi, x.vi, side, estimator == "R0", lambda y, v: _refit(x, y, v).beta.iloc[0]
    )
    effects, missing = np.r_[x.yi, added], len(rows)
    labels = [*x.slab, *(f"Filled {number + 1}" for number in range(missing))]
    design = pd.DataFrame({"intrcpt": np.ones(len(effects))})
    notes = (*x.notes, f"Studies added on the {side}: {missing}.", NOTE)
    options = x.method, x.test, 1 - x.level, notes
    fit = fitted_rma(effects, np.r_[x.vi, x.vi[rows]], design, labels, *options)
    return fit.having(k0=missing, side=side, fill=np.arange(len(effects)) >= x.k)
