"""The regression and the tests of R's stats package that reviews of accuracy use."""

from itertools import permutations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from pydta.compat.arguments import matched, r_arguments
from pydta.compat.frames import frame_of, numbers_of, vector
from pydta.compat.logistic_fit import Glm, glm, predict
from pydta.compat.mada.objects import limits_frame
from pydta.compat.objects import RList
from pydta.compat.regression import coefficient_values, moderators
from pydta.errors import FitError, InputError, check_fraction
from pydta.measures.estimate import critical_value
from pydta.models.classical.moderators import regress

__all__ = [
    "binom_test", "chisq_test", "coef", "confint", "cor_test", "fitted", "glm", "lm", "predict",
    "prop_test", "summary",
]  # fmt: skip
# As in R, the orderings are counted up to here, and a series is used beyond.
_MOST_EXACT_RANKS = 9


@r_arguments()
def lm(formula: str, data: object = None, *, weights: ArrayLike | None = None) -> RList:
    """Least squares, as in Deeks' or Moses' regression written out.

    >>> lm("y ~ x", {"x": [0, 1, 2], "y": [0, 2, 1]}).coefficients.round(9).tolist()
    [0.5, 0.5]
    """
    left, tilde, right = formula.partition("~")
    if not tilde or not left.strip():
        raise InputError(f'Write the formula as "y ~ x"; got {formula!r}.')
    frame = frame_of(data)
    y = numbers_of("The response", vector("The response", left.strip(), frame))
    w = (
        np.ones(len(y))
        if weights is None
        else numbers_of("weights", vector("weights", weights, frame, len(y)))
    )
    if (bad := np.flatnonzero(np.isinf(y) | np.isinf(w) | (w <= 0))).size:
        raise InputError(f"Row {bad[0] + 1}: the response must be finite, and the weight above 0.")
    design, used, notes = moderators(right, frame, ~np.isnan(y + w))
    y, w, x = y[used], w[used], design.to_numpy()
    if (fit := regress(y, 1 / w, x)).df < 1:
        raise FitError(f"{len(y)} rows are too few for {x.shape[1]} coefficients. Use fewer.")
    tests = coefficient_values(design, fit.params, fit.hartung_knapp, 0.95, fit.df)
    names = [name.replace("intrcpt", "(Intercept)") for name in design]
    columns = {"Std. Error": tests["se"], "t value": tests["zval"], "Pr(>|t|)": tests["pval"]}
    has_intercept = "intrcpt" in design
    total = w @ (y - has_intercept * np.average(y, weights=w)) ** 2
    values = {
        "coefficients": pd.Series(fit.params, names),
        "fitted_values": x @ fit.params,
        "residuals": y - x @ fit.params,
        "df_residual": fit.df,
    }
    told = {
        "coefficients": pd.DataFrame({"Estimate": fit.params, **columns}, names),
        "sigma": np.sqrt(fit.q / fit.df),
        "r_squared": 1 - fit.q / total,
        "adj_r_squared": 1 - fit.q / total * (len(y) - has_intercept) / fit.df,
        "fstatistic": pd.Series({"value": tests["QM"], "numdf": tests["m"], "dendf": fit.df}),
    }
    whole = RList("Linear regression", told, notes=notes)
    return RList("Linear regression", values | {"told": whole}, ("coefficients",), notes)


@r_arguments()
def summary(object: RList) -> RList:
    """The coefficients of `lm` or `glm` with their tests, and how well the model fits."""
    return object.told


def coef(object: RList) -> pd.Series | pd.DataFrame:
    """The coefficients of `lm` or `glm`, or the table of its summary."""
    return object.coefficients


def fitted(object: RList) -> ArrayLike:
    """The fitted values of `lm`, or the probabilities of `glm`."""
    return object.fitted_values


def confint(object: RList, *, level: float = 0.95) -> pd.DataFrame:
    """The limits of the coefficients of `lm`, from Student's t."""
    check_fraction("level", level)
    if isinstance(object, Glm):
        raise InputError("R profiles the limits of glm, and pydta does not. Use its summary.")
    table = object.told.coefficients
    half = critical_value(level, object.df_residual) * table["Std. Error"]
    return limits_frame([table["Estimate"] - half, table["Estimate"] + half], level, table.index)


@r_arguments()
def cor_test(
    x: ArrayLike,
    y: ArrayLike,
    *,
    method: str = "pearson",
    exact: bool | None = None,
    conf_level: float = 0.95,
) -> RList:
    """Pearson's or Spearman's correlation, with its two-sided test.

    Without ties, Spearman's test counts all orderings, unless `exact` is False.
    """
    check_fraction("conf_level", conf_level)
    method = matched("method", method, ("pearson", "spearman"))
    pairs = pd.DataFrame({"x": np.ravel(x), "y": np.ravel(y)}, dtype=float).dropna()
    if (n := len(pairs)) < 3 or (pairs.nunique() < 2).any():
        raise FitError("A correlation needs three pairs, and both sides must vary.")
    found = stats.pearsonr(*(pairs if method == "pearson" else pairs.rank()).to_numpy().T)
    r = float(found.statistic)
    values: dict[str, object] = {"estimate": r, "p_value": float(found.pvalue)}
    if method == "pearson":
        values |= {"statistic": r * np.sqrt((n - 2) / (1 - r**2)), "parameter": n - 2}
        values |= {"conf_int": np.array(found.confidence_interval(conf_level))} if n > 3 else {}
    else:
        values["statistic"] = squares = (n**3 - n) * (1 - r) / 6
        if exact is not False and (pairs.nunique() == n).all():
            values["p_value"] = _spearman_p(round(squares), n)
    return RList(f"{method.capitalize()}'s correlation", values)


def _spearman_p(squares: int, n: int) -> float:
    """By symmetry, twice the upper tail of the sum of squared differences of ranks."""
    upper = max(squares, (n**3 - n) // 3 - squares)
    if n <= _MOST_EXACT_RANKS:
        sums = ((np.array(list(permutations(range(n)))) - np.arange(n)) ** 2).sum(axis=1)
        return min(1.0, 2 * float(np.mean(sums >= upper)))
    # Edgeworth's series, with the coefficients of Best and Roberts (1975), algorithm AS 89.
    b = 1 / n
    z = (6 * (upper - 1) * b / (n**2 - 1) - 1) * np.sqrt(n - 1)
    terms = [
        0.2274 + b * (0.2531 + 0.1745 * b),
        -0.0758 + b * (0.1033 + 0.3932 * b),
        -b * (0.0879 + 0.0151 * b),
        b * (0.0072 - 0.0831 * b),
        0.0131 * b**2,
        -4.6e-4 * b**2,
    ]
    tail = z * b * np.polyval(terms[::-1], z**2) * np.exp(-(z**2) / 2) + stats.norm.sf(z)
    return float(np.clip(2 * tail, 0, 1))


@r_arguments()
def chisq_test(x: ArrayLike, *, correct: bool = True) -> RList:
    """Pearson's test of independence in a table; in a 2×2 one, with Yates's correction."""
    table = np.asarray(x, dtype=float)
    if table.ndim != 2 or min(table.shape) < 2 or not (table >= 0).all():
        raise InputError("Give a table of counts with at least two rows and two columns.")
    if not (table.any(axis=0).all() and table.any(axis=1).all()):
        raise FitError("The test is undefined: a row or a column is empty. Remove it.")
    found = stats.chi2_contingency(table, correction=correct)
    values = {"statistic": found.statistic, "parameter": found.dof, "p_value": found.pvalue}
    return RList("Pearson's chi-squared test", values)


@r_arguments()
def binom_test(x: float, n: float, p: float = 0.5, *, conf_level: float = 0.95) -> RList:
    """The exact two-sided test of a proportion, with Clopper and Pearson's limits."""
    check_fraction("conf_level", conf_level)
    if not (x == int(x) and n == int(n) and 0 <= x <= n and n > 0):
        raise InputError(f"x and n must be whole, with x from 0 to n; got {x} and {n}.")
    found = stats.binomtest(int(x), int(n), p)
    values = {"estimate": x / n, "conf_int": np.array(found.proportion_ci(conf_level))}
    return RList(
        "Exact binomial test", values | {"p_value": found.pvalue, "statistic": x, "parameter": n}
    )


@r_arguments()
def prop_test(
    x: ArrayLike,
    n: ArrayLike,
    p: float | None = None,
    *,
    conf_level: float = 0.95,
    correct: bool = True,
) -> RList:
    """The two-sided score test that one proportion is `p`, or that several are equal.

    The limits are Wilson's for one, and Wald's for the difference of two. `correct` moves each
    count by a half towards what is expected, but not past it, unless there are more than two.
    """
    check_fraction("conf_level", conf_level)
    x, n = (np.array(each, dtype=float, ndmin=1) for each in (x, n))
    if x.ndim > 1 or x.shape != n.shape or not ((x >= 0) & (x <= n) & (n > 0)).all():
        raise InputError("Give one n above 0 for each x, with x from 0 to n.")
    if p is not None and len(x) > 1:
        raise InputError("p is for one proportion. Leave it out to compare several.")
    null = x.sum() / n.sum() if len(x) > 1 else 0.5 if p is None else p
    check_fraction("The proportion under the hypothesis", null)
    gaps, z, df = np.abs(x - n * null), critical_value(conf_level), max(len(x) - 1, 1)
    shift = min(0.5, gaps.min()) if correct and len(x) <= 2 else 0.0
    statistic = float(((gaps - shift) ** 2 / (n * null * (1 - null))).sum())
    values: dict[str, object] = {"statistic": statistic, "parameter": df}
    values |= {"p_value": stats.chi2.sf(statistic, df), "estimate": x / n}
    sides = np.array([-1, 1])
    if len(x) == 1:
        moved = (x + sides * shift).clip(0, n)
        half = z * np.sqrt(moved * (1 - moved / n) + z**2 / 4)
        values["conf_int"] = ((moved + z**2 / 2 + sides * half) / (n + z**2)).clip(0, 1)
    elif len(x) == 2:
        half = z * np.sqrt((x * (n - x) / n**3).sum()) + shift * (1 / n).sum()
        values["conf_int"] = (x[0] / n[0] - x[1] / n[1] + sides * half).clip(-1, 1)
    return RList("Score test of proportions", values)
