"""Pooling one quantity over studies, on plain arrays: effects `y` with variances `v`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from pydta.arrays import Array

_GRID = 200


class Pooled(NamedTuple):
    """On the scale of the analysis. `weights` sum to 1; `tau2` is 0 for a common effect."""

    mean: float
    se: float
    tau2: float
    weights: Array


class Homogeneity(NamedTuple):
    """A χ² test that the studies share one value. I² = max(0, 1 - df / Q), as a fraction."""

    q: float
    df: int
    p: float
    i2: float

    @classmethod
    def of(cls, q: float, df: int) -> "Homogeneity":
        if df < 1 or np.isnan(q):
            return cls(np.nan, df, np.nan, np.nan)
        q = max(float(q), 0.0)
        return cls(q, df, float(chdtrc(df, q)), 1 - df / max(q, df))


def inverse_variance(y: Array, v: Array, tau2: float = 0.0) -> Pooled:
    """The mean with weights 1 / (v + tau2)."""
    w = 1 / (v + tau2)
    return Pooled(float(w @ y / w.sum()), float(w.sum() ** -0.5), tau2, w / w.sum())


def cochran_q(y: Array, v: Array) -> float:
    return float(((y - inverse_variance(y, v).mean) ** 2 / v).sum())


def tau2_dl(y: Array, v: Array) -> float:
    """DerSimonian and Laird's moment estimate of the between-study variance."""
    return max(0.0, (cochran_q(y, v) - (len(y) - 1)) / float(_trace(1 / v)))


def restricted_loglik(y: Array, v: Array, tau2: float) -> float:
    """Up to a constant."""
    total = v + tau2
    return -float(np.log(total).sum() + np.log((1 / total).sum()) + cochran_q(y, total)) / 2


def tau2_reml(y: Array, v: Array) -> float:
    """The highest maximum of the restricted likelihood, which can have several."""
    from scipy.optimize import brentq

    def slope(tau2: ArrayLike) -> Array:
        w = 1 / np.add.outer(tau2, v)
        mean = (w @ y / w.sum(axis=-1))[..., None]
        return ((w * (y - mean)) ** 2).sum(axis=-1) - _trace(w)

    # Beyond s² + sqrt(s² max v), for the sample variance s², the likelihood only falls.
    spread = y.var(ddof=1)
    reach = 2 * (spread + np.sqrt(spread * v.max()))
    grid = v.min() * np.expm1(np.linspace(0, np.log1p(reach / v.min()), _GRID))
    parts = np.array_split(grid, 1 + len(y) // 1000)
    rising = np.concatenate([slope(part) > 0 for part in parts])
    peaks = np.flatnonzero(rising[:-1] & ~rising[1:])
    maxima = [0.0, *(brentq(slope, grid[i], grid[i + 1], xtol=1e-15) for i in peaks)]
    return max(maxima, key=lambda tau2: restricted_loglik(y, v, tau2))


TAU2: dict[str, Callable[[Array, Array], float]] = {"reml": tau2_reml, "dl": tau2_dl}


def _trace(w: Array) -> Array:
    """Σw - Σw² / Σw, in a form that survives one weight being far the largest."""
    return 2 * (w[..., 1:] * np.cumsum(w, axis=-1)[..., :-1]).sum(axis=-1) / w.sum(axis=-1)


@np.errstate(all="ignore")
def fit_line(x: Array, y: Array, w: Array) -> tuple[Array, Array]:
    """Weighted least squares with an estimated scale: intercept and slope, and their covariance.

    Points that lie on the line to within rounding give a covariance of exactly zero.
    """
    w = w / w.sum()
    centre, height = w @ x, w @ y
    spread = w @ (x - centre) ** 2
    slope = w @ ((x - centre) * (y - height)) / spread
    scatter = w @ (y - height - slope * (x - centre)) ** 2
    scale = scatter / (len(y) - 2) if scatter > 1e-24 * (1 + w @ y**2) else 0.0
    cov = scale / spread * np.array([[spread + centre**2, -centre], [-centre, 1]])
    return np.array([height - slope * centre, slope]), cov
