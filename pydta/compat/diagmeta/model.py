"""diagmeta's model: a weighted linear mixed model of the transformed proportions of negatives."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pydta.arrays import Array
from pydta.compat.arguments import matched, r_arguments
from pydta.compat.diagmeta.lines import DISTRIBUTIONS, Lines, log_density, position
from pydta.compat.diagmeta.result import Diagmeta
from pydta.compat.diagmeta.tables import faults_of, read_tables
from pydta.compat.diagmeta.weighted_lmm import WeightedFit, fit_weighted
from pydta.compat.objects import RList
from pydta.data.names import abridged
from pydta.errors import FitError, InputError, check_fraction
from pydta.measures.estimate import critical_value

_TERMS = np.array(["(Intercept)", "Group", "Cutoff", "Group:Cutoff"])
# Which terms vary between studies: a Common or Different Intercept and Slope in the two groups.
MODELS = {
    "CI": [0], "DI": [0, 1], "CS": [2], "DS": [2, 3],
    "CICS": [0, 2], "DICS": [0, 2, 1], "CIDS": [0, 2, 3], "DIDS": [0, 1, 2, 3],
}  # fmt: skip
_COEFFICIENTS = ("alpha0", "alpha1", "beta0", "beta1")
_FROM_TERMS = np.kron(np.eye(2), [[1, 0], [1, 1]])


class _Options(NamedTuple):
    distr: str
    model: str
    equalvar: bool
    lambda_: float
    log_cutoff: bool
    method_weights: str
    level: float
    incr: float
    direction: str
    REML: bool

    @property
    def sign(self) -> int:
        return 1 if self.direction == "increasing" else -1


@r_arguments("n_iter_max tol silent control")
def diagmeta(
    TP: ArrayLike,
    FP: object,
    TN: ArrayLike,
    FN: ArrayLike,
    cutoff: ArrayLike,
    studlab: ArrayLike,
    data: object = None,
    distr: str = "logistic",
    model: str = "CICS",
    equalvar: bool = False,
    lambda_: float = 0.5,
    log_cutoff: bool = False,
    method_weights: str = "invvar",
    level: float = 0.95,
    incr: float = 0.5,
    *,
    direction: str = "increasing",
    REML: bool = True,
) -> Diagmeta:
    """The multiple cutoffs model (`diagmeta::diagmeta`). TN comes before FN, as in R.

    The first six arguments are vectors, or columns of `data`. `lambda_` is the weight of
    sensitivity in the optimal cutoff. `direction` is "decreasing" if low values are positive.
    """
    check_fraction("lambda_", lambda_)
    check_fraction("level", level)
    if not isinstance(incr, Real) or not 0 <= float(incr) <= 1:
        raise InputError(f"incr must be a number from 0 to 1; got {incr!r}.")
    for name, value in {"equalvar": equalvar, "log_cutoff": log_cutoff, "REML": REML}.items():
        if value not in (True, False):
            raise InputError(f"{name} must be True or False; got {value!r}.")
    options = _Options(
        distr=matched("distr", distr, DISTRIBUTIONS),
        model=matched("model", model, MODELS),
        equalvar=bool(equalvar),
        lambda_=lambda_,
        log_cutoff=bool(log_cutoff),
        method_weights=matched("method_weights", method_weights, ["invvar", "size", "equal"]),
        level=level,
        incr=incr,
        direction=matched("direction", direction, ["increasing", "decreasing"]),
        REML=bool(REML),
    )
    given = {"TP": TP, "FP": FP, "TN": TN, "FN": FN, "cutoff": cutoff, "studlab": studlab}
    tables = read_tables(given, data, options.log_cutoff)
    rows = _by_group(tables, options)
    used = rows[rows.N > 0]
    lines, fit, weights = _fit(used, options)
    _check_slopes(lines, options)
    values = _components(used, lines, fit, options)
    notes = [*faults_of(tables, "higher" if options.sign > 0 else "lower")]
    notes += _cautions(values, lines, fit, tables, options)
    in_r = {}
    if len(used) < len(rows):
        empty = np.unique(rows.index[rows.N == 0] % len(tables) + 1).astype(str).tolist()
        notes.append(
            f"Left out the groups without participants, in rows {abridged(empty, 10)}. R takes "
            "each as an observed proportion of 0.5."
        )
        if incr and options.method_weights != "size":
            theirs = _components(rows, *_fit(rows, options)[:2], options)
            in_r = {name: value for name, value in theirs.items() if isinstance(value, Real)}
    specificity, negative = rows.NN.where(rows.N > 0).to_numpy().reshape(2, -1)
    values |= {str(name): column.to_numpy() for name, column in tables.items()}
    values |= {"Sens": 1 - negative, "Spec": specificity, "data_lmer": rows, **options._asdict()}
    values["weights"] = pd.Series(weights, used.index).reindex(rows.index, fill_value=0).to_numpy()
    return Diagmeta("diagmeta", values, notes=tuple(notes), in_r=in_r, lines=lines)


def _by_group(tables: pd.DataFrame, options: _Options) -> pd.DataFrame:
    """The non-diseased of every table, then the diseased. NN is the corrected proportion."""
    negative = np.r_[tables.TN, tables.FN]
    rows = pd.DataFrame(
        {
            "Study": np.tile(tables.studlab, 2),
            "Group": np.repeat([0, 1], len(tables)),
            "Cutoff": np.tile(position(tables.cutoff, options.log_cutoff, options.sign), 2),
            "N": negative + np.r_[tables.FP, tables.TP],
            "Negative": negative,
        }
    )
    rows["NN"] = (rows.Negative + options.incr) / (rows.N + 2 * options.incr)
    if (bad := np.flatnonzero(rows.NN.isin([0, 1]))).size:
        raise InputError(f"Row {bad[0] % len(tables) + 1} has a zero cell. Use an incr above 0.")
    return rows


def _fit(rows: pd.DataFrame, options: _Options) -> tuple[Lines, WeightedFit, Array]:
    link, p = DISTRIBUTIONS[options.distr], rows.NN.to_numpy()
    group, x, size = (rows[name].to_numpy() for name in ("Group", "Cutoff", "N"))
    study, labels = pd.factorize(rows.Study)
    terms = np.column_stack([np.ones(len(x)), group, x, group * x])
    fixed, random = terms[:, : 4 - options.equalvar], terms[:, MODELS[options.model]]
    if len(labels) < 2 or any(len(np.unique(x[group == g])) < 2 for g in (0, 1)):
        raise FitError(
            "diagmeta needs two studies, and two different cutoffs in each group. For one common "
            "cutoff, use pydta.bivariate."
        )
    if len(rows) <= max(len(labels) * random.shape[1], fixed.shape[1]):
        raise FitError(
            f"Model {options.model} has {len(labels) * random.shape[1]} random effects and "
            f"{fixed.shape[1]} fixed ones for {len(rows)} proportions, which is too many. Choose a "
            "smaller model."
        )
    y = link.forward(p)
    if np.allclose(fixed @ np.linalg.lstsq(fixed, y)[0], y, rtol=0, atol=1e-9):
        raise FitError("The tables lie exactly on two lines, so no variance can be estimated.")
    precision = (size + 2 * options.incr) * np.exp(2 * log_density(link, y)) / (p * (1 - p))
    weights = {"invvar": precision, "size": size, "equal": np.ones(len(y))}[options.method_weights]
    weights = weights / weights.mean()
    fit = fit_weighted(fixed, random, y, weights, study, options.REML)
    if not fit.converged:
        raise FitError(f"Model {options.model} did not converge. Choose a smaller model.")
    change = _FROM_TERMS[:, : fixed.shape[1]]
    alpha, beta = (change @ fit.beta).reshape(2, 2)
    within = len(labels) / np.bincount(group, precision)
    cov = change @ fit.cov_beta @ change.T
    return Lines(link, alpha, beta, cov, within, options.log_cutoff, options.sign), fit, weights


def _check_slopes(lines: Lines, options: _Options) -> None:
    if (lines.beta <= 0).any():
        other = "decreasing" if options.sign > 0 else "increasing"
        raise FitError(
            f"The fitted {'sensitivity' if lines.beta[1] <= 0 else 'specificity'} moves the wrong "
            f"way with the cutoff. If the marker runs the other way, use direction={other!r}. "
            "Otherwise too few studies report several cutoffs."
        )


def _components(
    rows: pd.DataFrame, lines: Lines, fit: WeightedFit, options: _Options
) -> dict[str, object]:
    values: dict[str, object] = {"k": rows.Study.nunique()}
    best = lines.optimum(options.lambda_) if (lines.beta > 0).all() else np.nan
    se = lines.normal_optimum_se(best) if options.distr == "normal" else np.nan
    half = options.sign * critical_value(options.level) * se
    found = {
        "optcut": lines.cutoff(np.array([best, best - half, best + half])),
        "Sens_optcut": lines.accuracy(1, best, options.level),
        "Spec_optcut": lines.accuracy(0, best, options.level),
    }
    for name, three in found.items():
        values |= zip((name, f"lower_{name}", f"upper_{name}"), three.tolist(), strict=True)
    for group, name in enumerate(("AUCSpec", "AUCSens")):
        three = lines.area(group, options.level)
        values |= zip((name, f"{name}_lower", f"{name}_upper"), three.tolist(), strict=True)
    cov = pd.DataFrame(lines.cov, _COEFFICIENTS, _COEFFICIENTS)
    return values | {
        "AUC": values["AUCSens"],
        "var_nondiseased": lines.within[0],
        "var_diseased": lines.within[1],
        "AIC": 2 * fit.parameters - 2 * fit.llf,
        "BIC": np.log(len(rows)) * fit.parameters - 2 * fit.llf,
        "regr": _regression(lines),
        "dist": _distributions(lines),
        "Cov_common": cov,
        "Cov_fixed": cov,
        "result_lmer": _mixed_model(fit, len(rows), options.model),
    }


def _regression(lines: Lines) -> RList:
    values = dict(zip(_COEFFICIENTS, np.r_[lines.alpha, lines.beta], strict=True))
    for i, j in zip(*np.triu_indices(4), strict=True):
        first, second = _COEFFICIENTS[i], _COEFFICIENTS[j]
        values[f"var_{first}" if i == j else f"cov_{first}_{second}"] = lines.cov[i, j]
    return RList("Regression lines", values)


def _distributions(lines: Lines) -> RList:
    """Each group's location and scale, with their variances by the delta method."""
    values = {}
    for group, slope in enumerate(lines.beta):
        mean = lines.reaching(group, 0)
        values[f"mean{group}"] = mean
        values[f"var_mean{group}"] = lines.covariance(group, group, mean) / slope**2
        values[f"sd{group}"] = 1 / slope
        values[f"var_sd{group}"] = lines.cov[2 + group, 2 + group] / slope**4
    return RList("Distributions of the marker", values)


def _mixed_model(fit: WeightedFit, count: int, model: str) -> RList:
    fixed, random = _TERMS[: len(fit.beta)], _TERMS[MODELS[model]]
    values = {
        "params": pd.Series(fit.beta, fixed),
        "bse": pd.Series(np.sqrt(np.diag(fit.cov_beta)), fixed),
        "cov_re": pd.DataFrame(fit.covariance, random, random),
        "sigma": fit.sigma,
        "llf": fit.llf,
        "nobs": count,
    }
    return RList("Linear mixed model", values)


def _cautions(
    values: dict[str, Any], lines: Lines, fit: WeightedFit, tables: pd.DataFrame, options: _Options
) -> list[str]:
    notes, best, weight = [], values["optcut"], options.lambda_
    if "D" not in options.model:
        notes.append(
            f"Model {options.model} gives both groups the same random effects, which can make its "
            "intervals far too narrow. Compare model='DIDS', or pydta.thresholds."
        )
    if fit.singular:
        notes.append("The covariance of the random effects is singular.")
    if np.isnan(best):
        notes.append("No cutoff is optimal: the weighted densities do not cross.")
    elif lines.merit(weight, lines.position(best)) < abs(2 * weight - 1):
        notes.append("At this lambda_, calling everyone positive or negative beats the optimum.")
    elif not tables.cutoff.min() <= best <= tables.cutoff.max():
        notes.append("The optimal cutoff lies outside the cutoffs that the studies report.")
    if options.distr == "normal" and options.equalvar:
        notes.append("The optimal cutoff's limits are by the delta method. R's are in error here.")
    return notes
