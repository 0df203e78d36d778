"""The bivariate model in the terms of signal detection: bias and discrimination."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pydta.errors import FitError, check_fraction
from pydta.measures.estimate import Estimate, ShownAsTable, estimates_frame

_NAMES = ["bias", "discrimination"]
_ROTATION = np.array([[1, -1], [1, 1]]) / 2


@dataclass(frozen=True, eq=False)
class SignalDetection(ShownAsTable):
    """`cov` is the sampling covariance of the two, and `cov_between` that between studies.

    `tp`, `fn`, `fp` and `tn` are probabilities given the true status, so each pair sums to 1;
    with a `prevalence` they are joint, and all four do. `at` gives the covariate values.
    """

    bias: Estimate
    discrimination: Estimate
    cov: pd.DataFrame
    cov_between: pd.DataFrame
    tp: Estimate
    fn: Estimate
    fp: Estimate
    tn: Estimate
    prevalence: float | None
    at: str

    def tidy(self) -> pd.DataFrame:
        frame = estimates_frame({k: v for k, v in vars(self).items() if isinstance(v, Estimate)})
        return frame.assign(at=self.at) if self.at else frame


def signal_detection(fit: Any, prevalence: float | None = None) -> SignalDetection:
    """Bias and discrimination of a fit, or of `fit.at(...)`, on the scale of the link.

    link P(positive) = bias + discrimination·T, with T = 1 for the diseased and -1 for the
    others. So bias = (link Se - link Sp) / 2 and discrimination = (link Se + link Sp) / 2: half
    of ln DOR under the logit, and half of d′ under the probit. In R, with that coding of T:
    `glmer(result ~ 1 + T + (1 + T | study), family=binomial)`.

    >>> import pydta
    >>> round(signal_detection(pydta.bivariate(pydta.example("pet"))).bias.estimate, 2)
    -1.08
    """
    point = getattr(fit, "point", fit)
    if {link.name for link in point.links} not in ({"logit"}, {"probit"}):
        raise FitError('Bias and discrimination need a symmetric link: "logit" or "probit".')
    shares = 1.0, 1.0
    if prevalence is not None:
        check_fraction("prevalence", prevalence)
        shares = prevalence, 1 - prevalence
    tp, fn = _cells(point.sensitivity, shares[0])
    tn, fp = _cells(point.specificity, shares[1])
    cov, between = (
        pd.DataFrame(_ROTATION @ matrix @ _ROTATION.T, _NAMES, _NAMES)
        for matrix in (point.cov_mean, point.cov_between)
    )
    bias = point.derive(lambda m: (m.sens - m.spec) / 2)
    discrimination = point.derive(lambda m: (m.sens + m.spec) / 2)
    return SignalDetection(
        bias, discrimination, cov, between, tp, fn, fp, tn, prevalence, point.label
    )


def _cells(rate: Estimate, share: float) -> tuple[Estimate, Estimate]:
    right = rate.estimate, rate.se, rate.lower, rate.upper
    wrong = 1 - rate.estimate, rate.se, 1 - rate.upper, 1 - rate.lower
    return Estimate(*(share * v for v in right)), Estimate(*(share * v for v in wrong))
