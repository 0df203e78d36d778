"""How much accuracy varies between studies."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit, logit, ndtr

from pydta.arrays import Array
from pydta.measures.estimate import UNDEFINED, Estimate, critical_value
from pydta.measures.moments import Moments

if TYPE_CHECKING:
    from pydta.measures.point import OperatingPoint


@dataclass(frozen=True)
class Heterogeneity:
    """I² is Zhou and Dendukuri's, as a fraction; it is defined for the logit link.

    `prediction_*` has the limits for a new study's true value, from Student's t on k - 2
    degrees of freedom. `averaged_*` is the mean over studies, where the summary is the median.
    A model that assumes no variation between studies has neither I² nor a prediction interval.
    """

    i2_sensitivity: Estimate
    i2_specificity: Estimate
    i2_bivariate: Estimate
    prediction_sensitivity: Estimate
    prediction_specificity: Estimate
    averaged_sensitivity: Estimate
    averaged_specificity: Estimate


def heterogeneity(point: OperatingPoint) -> Heterogeneity:
    return Heterogeneity(
        *(_i2(point, margins) for margins in ((0,), (1,), (0, 1))),
        *(_prediction(point, margin) for margin in (0, 1)),
        *(
            point.exact[margin] or point.derive(partial(_averaged, point, margin), expit)
            for margin in (0, 1)
        ),
    )


def _is_estimated(point: OperatingPoint, margin: int) -> bool:
    """Whether the margin's variance is a parameter; one that is only estimated as 0 can move."""
    moved = point.inference.params + np.linspace(0.3, 0.5, len(point.inference.params))
    return not point.exact[margin] and bool(point.locate(moved[None])[2 + margin].any())


def _i2(point: OperatingPoint, margins: tuple[int, ...]) -> Estimate:
    sizes = (point.counts[:, :2] + point.counts[:, 2:]).T
    if not all(
        point.links[m].name == "logit" and _is_estimated(point, m) and sizes[m].any()
        for m in margins
    ):
        return UNDEFINED

    def within(m: Moments, margin: int) -> Array:
        """The expected sampling variance of a study's logit."""
        n = sizes[margin][sizes[margin] > 0]
        return (2 + 2 * np.exp(m[2 + margin] / 2) * np.cosh(m[margin])) * np.mean(1 / n)

    def ratio(m: Moments) -> Array:
        if len(margins) == 1:
            return m[2 + margins[0]] / within(m, margins[0])
        determinant = m.var_sens * m.var_spec - m.cov**2
        determinant *= determinant > 1e-9 * m.var_sens * m.var_spec
        return np.sqrt(determinant / (within(m, 0) * within(m, 1)))

    return point.derive_non_negative(ratio, expit)


def _prediction(point: OperatingPoint, margin: int) -> Estimate:
    if point.study_count < 3 or not _is_estimated(point, margin):
        return UNDEFINED
    mean, tail = point.mean[margin], (1 - point.level) / 2
    if point.is_posterior:
        m = point.locate(point.inference.sample())
        new = np.random.default_rng(0).normal(m[margin], np.sqrt(m[2 + margin]), (20, len(m.sens)))
        on_link = np.quantile(new, [0.5, tail, 1 - tail])
    else:
        sd = np.sqrt(point.cov_between[margin, margin] + point.cov_mean[margin, margin])
        on_link = mean + critical_value(point.level, point.study_count - 2) * sd * np.array(
            [0, -1, 1]
        )
    estimate, lower, upper = point.links[margin].inverse(on_link).tolist()
    return Estimate(estimate, np.nan, lower, upper)


def _averaged(point: OperatingPoint, margin: int, m: Moments) -> Array:
    """The logit of E link⁻¹(mean + sd z), by the trapezoid rule on whichever scale is smooth."""
    mean, sd, link = m[margin][:, None], np.sqrt(m[2 + margin])[:, None], point.links[margin]
    z = np.linspace(-9, 9, 181)
    narrow = link.inverse(mean + sd * z) @ np.exp(-z * z / 2) * (z[1] - z[0]) / np.sqrt(2 * np.pi)
    if sd.max() < 1.5:
        return logit(narrow)
    # P(correct) = P(link(U) < mean + sd z) for uniform U, taken over the logit of U.
    t = np.linspace(-36, 36, 289)
    below = ndtr((mean - link.forward(expit(t))) / sd)
    return logit(np.where(sd[:, 0] < 1.5, narrow, below @ (expit(t) * expit(-t)) * (t[1] - t[0])))
