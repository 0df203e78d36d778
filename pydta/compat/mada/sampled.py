"""Likelihood ratios and predictive values, from draws of the summary point."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import betainc, expit, logit

from pydta.arrays import Array
from pydta.compat.arguments import r_arguments
from pydta.compat.mada.bivariate import reitsma, summary_point
from pydta.compat.mada.curves import require_plain
from pydta.compat.mada.inputs import numbers
from pydta.compat.mada.link import checked_link
from pydta.compat.mada.objects import (
    PredictiveDistribution,
    PredictiveRange,
    Reitsma,
    Samples,
    limits_frame,
)
from pydta.errors import FitError, InputError, check_fraction, check_whole
from pydta.measures import pooling
from pydta.measures.correction import add_correction
from pydta.measures.estimate import critical_value

Functions = Mapping[str, Callable[[Array, Array], ArrayLike]]
_RATIOS: Functions = {
    "posLR": lambda sens, fpr: sens / fpr,
    "negLR": lambda sens, fpr: (1 - sens) / (1 - fpr),
    "invnegLR": lambda sens, fpr: (1 - fpr) / (1 - sens),
    "DOR": lambda sens, fpr: sens * (1 - fpr) / (fpr * (1 - sens)),
}
_PERCENTILES = (2.5, 5, 10, 25, 50, 75, 90, 95, 97.5)
_PERCENTILE_NAMES = [f"p{percent:g}" for percent in _PERCENTILES]
_OWN_PREVALENCE = (
    "The prevalence is taken from the studies, which says little about any population if some "
    "are case-control studies."
)


@r_arguments()
def SummaryPts(
    object: Reitsma | None = None,
    n_iter: int = 10**6,
    FUN: Functions | None = None,
    *,
    mu: ArrayLike | None = None,
    Sigma: ArrayLike | None = None,
    alphasens: float = 1,
    alphafpr: float = 1,
    seed: int = 0,
) -> Samples:
    """Draws of posLR, negLR, invnegLR and DOR, or of each function of (sens, fpr) in `FUN`.

    (tsens, tfpr) is drawn from the normal distribution of a fit's estimates or, without a fit,
    from N(`mu`, `Sigma`). This is the method of Zwinderman and Bossuyt (2008).

    >>> SummaryPts(mu=[1, -1], Sigma=[[0.1, 0], [0, 0.1]], n_iter=100).keys()
    ['posLR', 'negLR', 'invnegLR', 'DOR']
    """
    notes: tuple[str, ...] = ()
    if object is not None:
        require_plain(object, "SummaryPts")
        if mu is not None or Sigma is not None:
            raise InputError("Give either a fit, or mu and Sigma.")
        mu, Sigma, notes = object.coefficients, object.vcov, object.notes
        alphasens, alphafpr = object.alphasens, object.alphafpr
    functions = _RATIOS if FUN is None else FUN
    if not (
        functions and isinstance(functions, Mapping) and all(map(callable, functions.values()))
    ):
        raise InputError('FUN maps names to functions: {"Youden": lambda sens, fpr: sens - fpr}.')
    sens, fpr = _draws(mu, Sigma, (alphasens, alphafpr), n_iter, _generator(n_iter, seed))
    with np.errstate(divide="ignore", invalid="ignore"):
        values = {
            str(name).replace(".", "_"): numbers(name, function(sens.copy(), fpr.copy()))
            for name, function in functions.items()
        }
    return Samples("Summary points", values, notes=notes)


@np.errstate(invalid="ignore")
def summarise(samples: Samples, level: float = 0.95, digits: int = 3) -> pd.DataFrame:
    check_fraction("level", level)
    check_whole("digits", digits, 1, 22)
    names, at = samples.keys(), [0.5, (1 - level) / 2, (1 + level) / 2]
    median, *limits = np.transpose([np.quantile(samples[name], at) for name in names])
    table = limits_frame(limits, level, names, gap="")
    table.insert(0, "Median", median)
    table.insert(0, "Mean", [samples[name].mean() for name in names])
    return table.map(lambda value: float(f"{value:.{digits}g}"))


@r_arguments()
def predv_r(
    x: object,
    prop_min: float | None = None,
    prop_max: float | None = None,
    zb: bool = True,
    n_iter: int = 100_000,
    *,
    seed: int = 0,
) -> PredictiveRange:
    """Tables `NPV` and `PPV`, for prevalences from `prop_min` to `prop_max` in steps of 0.01.

    By default the range is the studies' own. Without `zb`, sensitivity and the false positive
    rate are drawn independently, from beta distributions that have their 95% limits, and
    the ends of the range are rounded to two decimals, as in mada.
    """
    rng, fit = _generator(n_iter, seed), reitsma(x)
    notes = fit.notes
    if prop_min is None and prop_max is None:
        diseased, total = _diseased_and_total(fit)
        high = float((diseased / total).max())
        low = round(float((diseased / total).min()), 2)
        high, notes = max(low, high), (*notes, _OWN_PREVALENCE)
    else:
        low, high = numbers("prop_min and prop_max", [prop_min, prop_max])
    if not 0 <= low <= high <= 1:
        raise InputError("Give both or neither of prop_min and prop_max, in order, from 0 to 1.")
    if not zb:
        low, high = round(low, 2), round(high, 2)
    prevalences = (low + np.arange(int((high - low) * 100 + 1e-9) + 1) / 100).round(12)
    log_ratios = _log_ratios(fit, zb, n_iter, rng)
    tables = {}
    for name, sign, ratios in zip(("NPV", "PPV"), (-1, 1), np.sort(log_ratios), strict=True):
        rows = [[p, *_describe(expit(sign * (logit(p) + ratios)))] for p in prevalences]
        tables[name] = pd.DataFrame(rows, columns=["prevalence", "mean", "sd", *_PERCENTILE_NAMES])
    return PredictiveRange("Predictive values", tables, notes=notes, native=fit.native)


@r_arguments()
def predv_d(
    x: object,
    prop_m: float | None = None,
    prop_sd: float | None = None,
    zb: bool = True,
    n_iter: int = 100_000,
    *,
    seed: int = 0,
) -> PredictiveDistribution:
    """`SummaryData` and the draws, `results_pred`, for a prevalence with a beta distribution.

    That has the mean `prop_m` and standard deviation `prop_sd`; by default, the 95% limits of
    the studies' log prevalences pooled by REML. `zb` is as in `predv_r`.
    """
    rng, fit = _generator(n_iter, seed), reitsma(x)
    notes = fit.notes
    if prop_m is None and prop_sd is None:
        shapes, notes = _beta_between(*_pooled_prevalence(fit)), (*notes, _OWN_PREVALENCE)
    else:
        mean, sd = numbers("prop_m and prop_sd", [prop_m, prop_sd])
        if not (sd > 0 and sd**2 < mean * (1 - mean)):
            raise InputError(
                "Give both or neither of prop_m and prop_sd: prop_m between 0 and 1, and prop_sd "
                "between 0 and sqrt(prop_m × (1 - prop_m))."
            )
        shapes = np.array([mean, 1 - mean]) * (mean * (1 - mean) / sd**2 - 1)
    odds = logit(rng.beta(shapes[0], shapes[1], n_iter)) + _log_ratios(fit, zb, n_iter, rng)
    npv, ppv = expit(-odds[0]), expit(odds[1])
    columns = ["Mean", "SD", *_PERCENTILE_NAMES]
    values = {
        "SummaryData": pd.DataFrame([_describe(npv), _describe(ppv)], ["NPV", "PPV"], columns),
        "results_pred": pd.DataFrame({"npv": npv, "ppv": ppv}),
    }
    return PredictiveDistribution("Predictive values", values, ("SummaryData",), notes, fit.native)


def _generator(n_iter: int, seed: int) -> np.random.Generator:
    check_whole("n_iter", n_iter, 2, 10**7)
    check_whole("seed", seed, 0, 2**63)
    return np.random.default_rng(seed)


def _draws(
    mu: object, Sigma: object, alpha: tuple[float, float], count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    mean, cov = numbers("mu", mu).ravel(), numbers("Sigma", Sigma)
    shaped = mean.shape == (2,) and cov.shape == (2, 2) and np.isfinite(mean + cov).all()
    if not (shaped and np.allclose(cov, cov.T) and np.linalg.eigvalsh(cov)[0] > -1e-12):
        raise InputError("Give a reitsma fit, or two means as mu and their covariance as Sigma.")
    links = checked_link("alphasens", alpha[0]), checked_link("alphafpr", alpha[1])
    tsens, tfpr = rng.multivariate_normal(mean, cov, count, method="eigh").T
    return links[0].inverse(tsens), links[1].inverse(tfpr)


def _log_ratios(fit: Reitsma, zb: bool, count: int, rng: np.random.Generator) -> Array:
    """Draws of the log likelihood ratio of a negative result, then of a positive one."""
    if zb:
        sens, fpr = _draws(fit.coefficients, fit.vcov, (1, 1), count, rng)
    else:
        shapes = [_beta_between(*row[1:]) for row in summary_point(fit, 0.95, "predv")]
        sens, fpr = (rng.beta(a, b, count).clip(1e-300, 1 - 1e-16) for a, b in shapes)
    return np.log(np.array([_RATIOS[name](sens, fpr) for name in ("negLR", "posLR")]))


def _describe(draws: Array) -> list[float]:
    return [draws.mean(), draws.std(ddof=1), *np.percentile(draws, _PERCENTILES)]


def _diseased_and_total(fit: Reitsma) -> tuple[Array, Array]:
    studies = fit.native.studies
    return studies.tp + studies.fn, studies.counts.sum(axis=1)


def _pooled_prevalence(fit: Reitsma) -> Array:
    diseased, total = _diseased_and_total(fit)
    groups = np.column_stack([diseased, 0 * total, total - diseased, 0 * total])
    diseased, _, healthy, _ = add_correction(groups, 0.5, "single")[0].T
    y, v = np.log(diseased / (diseased + healthy)), 1 / diseased - 1 / (diseased + healthy)
    pooled = pooling.inverse_variance(y, v, pooling.tau2_reml(y, v))
    limits = np.exp(pooled.mean + critical_value(0.95) * pooled.se * np.array([-1, 1]))
    if limits[1] >= 1:
        raise FitError("The pooled prevalence has a limit above 1. Give prop_m and prop_sd.")
    return limits


def _beta_between(lower: float, upper: float) -> Array:
    """The shapes of the beta distribution with these 2.5% and 97.5% points."""
    from scipy.optimize import brentq

    def shapes(log_size: float) -> Array:
        size = np.exp(log_size)
        mean = brentq(lambda m: betainc(m * size, (1 - m) * size, lower) - 0.025, 1e-15, 1 - 1e-15)
        return size * np.array([mean, 1 - mean])

    return shapes(brentq(lambda log_size: betainc(*shapes(log_size), upper) - 0.975, -5, 30))
