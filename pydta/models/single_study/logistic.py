"""Logistic regression of one outcome a subject, allowing for separation."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit

from pydta.arrays import Array
from pydta.engine.basis import Basis, binomial_basis, orthogonal
from pydta.errors import FitError
from pydta.measures.estimate import Estimate, wald

# Under separation the search ends with some |logit| far above this; only then is it looked for.
_SUSPECT_LOGIT = 12.0
_MOST_STEPS = 200
# Predictions equal in theory differ by rounding, which must not rank one subject above another.
_DECIMALS = 9


@dataclass(frozen=True, eq=False)
class Logistic:
    """`beta` and `cov` hold the estimable part of the coefficients; see `Basis`."""

    basis: Basis
    beta: Array
    cov: Array
    llf: float
    logits: Array

    @property
    def separated(self) -> int:
        return int(np.count_nonzero(self.basis.side))

    @np.errstate(over="ignore")
    def odds_ratio(self, column: int, level: float) -> Estimate:
        """With Wald limits; 0 or infinite, with none, if the coefficient runs off."""
        if limit := self.basis.limit(np.eye(len(self.beta))[column]):
            return Estimate(float(np.exp(limit)), math.nan, math.nan, math.nan)
        log = wald(self.beta[column], math.sqrt(self.cov[column, column]), level)
        value, lower, upper = np.exp([log.estimate, log.lower, log.upper]).tolist()
        return Estimate(value, value * log.se, lower, upper)

    def predict(self, x: Array) -> Array:
        return np.round(x @ self.beta, _DECIMALS)


def fit_logistic(x: Array, y: Array) -> Logistic:
    """`y` is boolean. Rows that can be predicted perfectly get a logit of ±inf."""
    basis = orthogonal(x, np.ones(len(y), dtype=bool))
    found = _maximise(x @ basis.transform, y)
    if found is None or np.abs(x @ (basis.transform @ found[0])).max() > _SUSPECT_LOGIT:
        basis = binomial_basis(x, y.astype(float), np.ones(len(y)))
        if basis.side.any():
            found = _maximise(x[basis.side == 0] @ basis.transform, y[basis.side == 0])
    if found is None:
        raise FitError("The logistic model did not converge. Look for extreme covariate values.")
    fitted, cov, llf = found
    beta = basis.transform @ fitted
    logits = np.where(basis.side, np.copysign(np.inf, basis.side), np.round(x @ beta, _DECIMALS))
    return Logistic(basis, beta, basis.transform @ cov @ basis.transform.T, llf, logits)


def _maximise(x: Array, y: Array) -> tuple[Array, Array, float] | None:
    """Newton's method with halved steps: the coefficients, their covariance and the maximum."""
    signed = x * np.where(y, 1.0, -1.0)[:, None]
    beta, llf = np.zeros(x.shape[1]), -len(y) * math.log(2)
    last = False
    for _ in range(_MOST_STEPS):
        miss = expit(-signed @ beta)
        gradient = miss @ signed
        try:
            cov = np.linalg.inv((signed.T * (miss * (1 - miss))) @ signed)
        except np.linalg.LinAlgError:
            return None
        if last:
            return beta, cov, llf
        step = cov @ gradient
        if not np.isfinite(step).all():
            return None
        last = gradient @ step < 1e-14
        while (new := float(log_expit(signed @ (beta + step)).sum())) < llf - 1e-10 * (1 - llf):
            step /= 2
        beta, llf = beta + step, new
    return None
