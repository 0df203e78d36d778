"""meta's summaries of a pooled estimate: limits, tests, the prediction interval, H and I²."""

from typing import Any

import numpy as np
from scipy.special import ndtr

from pydta.arrays import Array, frozen
from pydta.errors import check_choice, check_fraction
from pydta.measures import pooling
from pydta.measures.estimate import critical_value
from pydta.measures.pooling import Homogeneity, Pooled

# What each prediction interval takes from the number of studies, for its degrees of freedom.
_PREDICTION = {"V": 1, "HTS": 2}


def check_levels(level: float, level_ma: float, level_predict: float, method_predict: str) -> None:
    check_fraction("level", level)
    check_fraction("level_ma", level_ma)
    check_fraction("level_predict", level_predict)
    check_choice("method_predict", method_predict, _PREDICTION)


def own_limits(y: Array, v: Array, level: float) -> dict[str, Array]:
    half = critical_value(level) * np.sqrt(v)
    own = {"TE": y, "seTE": np.sqrt(v), "lower": y - half, "upper": y + half}
    return {name: frozen(values) for name, values in own.items()}


def normal_effects(y: Array, v: Array, method_tau: str, q: float) -> Pooled:
    """The moment estimate of τ² starts from `q`, which need not be the inverse-variance one."""
    tau2 = 0.0
    if len(y) > 1 and method_tau == "REML":
        tau2 = pooling.tau2_reml(y, v)
    elif len(y) > 1:
        w = 1 / v
        tau2 = max(0.0, float((q - len(y) + 1) / (w.sum() - w @ w / w.sum())))
    return pooling.inverse_variance(y, v, tau2)


def pooled_values(name: str, pooled: Pooled, level: float, tested: bool) -> dict[str, float]:
    half, z = critical_value(level) * pooled.se, pooled.mean / pooled.se if tested else np.nan
    values = {"TE": pooled.mean, "seTE": pooled.se, "statistic": z, "pval": 2 * ndtr(-abs(z))}
    values |= {"lower": pooled.mean - half, "upper": pooled.mean + half}
    return {f"{key}_{name}": float(value) for key, value in values.items()}


def spread_values(random: Pooled, k: int, level: float, method: str) -> dict[str, float]:
    tau2, df = random.tau2 if k > 1 else np.nan, k - _PREDICTION[method]
    se = float(np.sqrt(random.se**2 + tau2))
    half = critical_value(level, df) * se if df > 0 else np.nan
    limits = {"lower_predict": random.mean - half, "upper_predict": random.mean + half}
    return {"tau2": tau2, "tau": tau2**0.5, "seTE_predict": se, **limits}


def heterogeneity_values(*tests: Homogeneity) -> dict[str, Any]:
    """H and I² come from the first test, with Higgins and Thompson's 95% limits on ln H."""
    q, k = tests[0].q, tests[0].df + 1
    se = np.nan
    if q > k:
        se = 0.5 * np.log(q / (k - 1)) / (np.sqrt(2 * q) - np.sqrt(2 * k - 3))
    elif k > 2:
        se = np.sqrt((1 - 1 / (3 * (k - 2) ** 2)) / (2 * (k - 2)))
    centre = np.sqrt(np.maximum(q / max(k - 1, 1), 1))
    values: dict[str, Any] = {}
    for prefix, step in (("", 0.0), ("lower_", -se), ("upper_", se)):
        h = float(np.maximum(centre * np.exp(critical_value(0.95) * step), 1))
        values |= {f"{prefix}H": h, f"{prefix}I2": 1 - h**-2}
    for name, field in (("Q", "q"), ("df_Q", "df"), ("pval_Q", "p")):
        found = tuple(getattr(test, field) for test in tests)
        values[name] = found if len(tests) > 1 else found[0]
    return values
