"""One study's proportion on the scales used for pooling, with its variance, and the way back."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from pydta.arrays import Array

SCALES = ("logit", "log", "raw", "arcsine", "freeman-tukey")


@np.errstate(all="ignore")
def to_scale(p: Array, n: Array, scale: str) -> Array:
    """Proportions `p` of `n`."""
    if scale == "freeman-tukey":
        return np.arcsin(np.sqrt(np.array([p * n, p * n + 1]) / (n + 1))).mean(axis=0)
    if scale == "arcsine":
        return np.arcsin(np.sqrt(p))
    return logit(p) if scale == "logit" else np.log(p) if scale == "log" else p


@np.errstate(all="ignore")
def proportion_effect(x: Array, n: Array, scale: str) -> tuple[Array, Array]:
    """The value of `x` events out of `n`, and its large-sample variance."""
    variances = {
        "logit": 1 / x + 1 / (n - x),
        "log": 1 / x - 1 / n,
        "raw": x * (n - x) / n**3,
        "arcsine": 1 / (4 * n),
        "freeman-tukey": 1 / (4 * n + 2),
    }
    return to_scale(x / n, n, scale), variances[scale]


@np.errstate(all="ignore")
def to_proportion(values: ArrayLike, n: ArrayLike, scale: str) -> Array:
    """Within 0 and 1. Only Freeman and Tukey's scale depends on `n`, by Miller's formula (1978)."""
    values, n = np.asarray(values, dtype=float), np.asarray(n, dtype=float)
    if scale == "freeman-tukey":
        lowest, sine = np.arcsin(np.sqrt(1 / (n + 1))) / 2, np.sin(2 * values)
        root = np.sqrt((1 - (sine + (sine - 1 / sine) / n) ** 2).clip(0))
        inside = (1 - np.sign(np.cos(2 * values)) * root) / 2
        return np.select([values <= lowest, values >= np.pi / 2 - lowest], [0.0, 1.0], inside)
    if scale == "arcsine":
        return np.sin(values.clip(0, np.pi / 2)) ** 2
    if scale == "logit":
        return expit(values)
    return np.clip(np.exp(values) if scale == "log" else values, 0, 1)
