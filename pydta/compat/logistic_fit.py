"""R's `glm` for binomial data, over the native logistic regression."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, rel_entr

from pydta.arrays import Array
from pydta.compat.arguments import matched, r_arguments
from pydta.compat.frames import columns_of, frame_of
from pydta.compat.lme4_design import design_of
from pydta.compat.objects import RList
from pydta.compat.regression import coefficient_values
from pydta.errors import FitError, InputError, check_choice
from pydta.models.single_study.logistic import fit_logistic

# The native fit takes a row for each person.
_MOST_PEOPLE = 2_000_000


class Glm(RList):
    """The result of `glm`; `native` is its design."""


@r_arguments("control")
def glm(
    formula: str, family: str, data: object = None, weights: object = None, subset: object = None
) -> Glm:
    """Logistic regression of two values, of `cbind(events, others)`, or of shares with `weights`.

    >>> fit = glm("cbind(TP, FN) ~ 1", "binomial", {"TP": [6, 9], "FN": [4, 1]})
    >>> fit.fitted_values.round(9).tolist()
    [0.75, 0.75]
    """
    check_choice("family", family, ("binomial",))
    design = design_of(formula, frame_of(data), None, weights, subset, is_mixed=False)
    y, n, x, names = design.y, design.n, design.x, design.fixed.r_names
    if design.formula.offsets or not x.size or not 0 < n.sum() <= _MOST_PEOPLE:
        raise InputError(f"glm needs a term, no offset, and from 1 to {_MOST_PEOPLE:,} people.")
    repeats = np.r_[y, n - y].astype(int)
    fit = fit_logistic(np.vstack([x, x]).repeat(repeats, 0), np.arange(repeats.sum()) < y.sum())
    if fit.separated:
        raise FitError("Some outcomes are predicted perfectly, so a coefficient is infinite.")
    # Rounded, so that equal predictions stay tied in a ROC curve.
    logits = fit.predict(x)
    shares, rows = expit(logits), int(np.count_nonzero(n))
    has_intercept = design.formula.fixed.intercept
    fitness = {
        "deviance": _deviance(y, n, shares),
        "null_deviance": _deviance(y, n, y.sum() / n.sum() if has_intercept else 0.5),
        "aic": float(2 * len(names) - 2 * stats.binom.logpmf(y, n, shares).sum()),
        "df_residual": rows - len(names),
        "df_null": rows - has_intercept,
    }
    tests = coefficient_values(pd.DataFrame(x, columns=names), fit.beta, fit.cov, 0.95, None)
    columns = {"Std. Error": tests["se"], "z value": tests["zval"], "Pr(>|z|)": tests["pval"]}
    table = pd.DataFrame({"Estimate": fit.beta, **columns}, names)
    title, shown = "Logistic regression", ("coefficients", *fitness)
    told = {"coefficients": table, "cov_scaled": tests["vb"], **fitness}
    values = {
        "coefficients": table["Estimate"],
        "fitted_values": shares,
        "linear_predictors": logits,
        "told": RList(title, told, shown, design.notes),
    }
    return Glm(title, values | fitness, shown, design.notes, design)


def _deviance(y: Array, n: Array, shares: Array | float) -> float:
    return float(2 * (rel_entr(y, n * shares) + rel_entr(n - y, n - n * shares)).sum())


@r_arguments()
def predict(object: Glm, newdata: object = None, type: str = "link") -> Array:
    """The logits of `glm`, or with `type="response"` its probabilities; NaN for a missing value."""
    if not isinstance(object, Glm):
        raise InputError("predict takes the result of glm.")
    logits = object.linear_predictors
    if newdata is not None:
        frame, coding = frame_of(newdata), object.native.fixed
        columns = pd.DataFrame(columns_of(frame, coding.formula.variables), range(len(frame)))
        known, logits = columns.notna().all(axis=1).to_numpy(), np.full(len(frame), np.nan)
        x = coding.matrix(dict(columns[known].items()), int(known.sum()))
        logits[known] = x @ object.coefficients.to_numpy()
    return expit(logits) if matched("type", type, ("link", "response")) == "response" else logits
