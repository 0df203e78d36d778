"""Meta-regression on plain arrays: effects `y` with known variances `v`, and a design `x`."""

from typing import NamedTuple

import numpy as np

from pydta.arrays import Array


class Regression(NamedTuple):
    """Weighted least squares. `q` is the weighted sum of squared residuals, on `df`."""

    params: Array
    cov: Array
    q: float
    df: int

    @property
    def hartung_knapp(self) -> Array:
        """The covariance rescaled by the observed scatter, for use with Student's t on `df`."""
        return self.cov * (self.q / self.df if self.df else np.nan)


def regress(y: Array, v: Array, x: Array) -> Regression:
    inverse = np.linalg.pinv(x / np.sqrt(v)[:, None])
    params = inverse @ (y / np.sqrt(v))
    q = float(((y - x @ params) ** 2 / v).sum())
    return Regression(params, inverse @ inverse.T, q, len(y) - x.shape[1])


def residual_traces(v: Array, x: Array) -> tuple[float, float]:
    """tr P and tr P², for P = W - W X (Xᵀ W X)⁻¹ Xᵀ W and W = diag(1 / v)."""
    basis = np.linalg.qr(x / np.sqrt(v)[:, None]).Q
    leverage, inner = (basis**2).sum(axis=1), basis.T / v @ basis
    return float(((1 - leverage) / v).sum()), float(v**-2 @ (1 - 2 * leverage) + (inner**2).sum())


def typical_variance(v: Array, x: Array) -> float:
    """Higgins and Thompson's s², with which I² = τ² / (τ² + s²)."""
    return (len(v) - x.shape[1]) / residual_traces(v, x)[0]


def tau2_moments(q: float, v: Array, x: Array) -> float:
    """DerSimonian and Laird's estimate, from the residual `q` of the common-effect fit."""
    return max(0.0, (q - len(v) + x.shape[1]) / residual_traces(v, x)[0])


def tau2_at(y: Array, v: Array, x: Array, q: float) -> float:
    """The τ² at which the residual Q falls to `q`; at its df, Paule and Mandel's estimate."""
    from scipy.optimize import brentq

    def excess(tau2: float) -> float:
        return regress(y, v + tau2, x).q - q

    return brentq(excess, 0, 2 * (y @ y) / q, xtol=1e-14 * v.min()) if excess(0) > 0 else 0.0
