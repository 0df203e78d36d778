"""The priors of the model of several thresholds, which do not depend on the marker's units."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pydta.arrays import Array
from pydta.inference.model import Model
from pydta.inference.posterior.prior import Prior
from pydta.models.bayesian.fit import BayesFit
from pydta.models.bayesian.priors import Priors, Stated, regression, usual_clauses
from pydta.models.thresholds.design import ThresholdDesign
from pydta.models.thresholds.fit import ThresholdFit

if TYPE_CHECKING:
    from pydta.models.thresholds.plots import BayesThresholdPlots

_ORDINAL_SPAN = 4.0


@dataclass(frozen=True, eq=False, kw_only=True)
class _InScales(Prior):
    """Each group's first `terms` coefficients are stated from `origin`, in units of its scale.

    So are the random locations, of which each of the `levels` has a pair.
    """

    origin: float
    terms: int
    levels: int

    def natural(self, positions: Array) -> tuple[Array, Array]:
        coefficients, sigma = super().natural(positions)
        means, scales = 2 * self.terms, np.exp(coefficients[:, 2 * self.terms :][:, :2])
        coefficients[:, :means] *= np.tile(scales, self.terms)
        coefficients[:, :2] += self.origin
        factor = np.ones(sigma.shape[:2])
        units = np.diag(self.model.rotation)[:2]  # type: ignore[arg-type]
        factor[:, : 2 * self.levels] = np.tile(scales / units, self.levels)
        return coefficients, sigma * factor[:, None] * factor[..., None]

    def near(self, coefficients: Array) -> Array:
        stated, means = coefficients.copy(), 2 * self.terms
        stated[:2] -= self.origin
        stated[:means] /= np.tile(np.exp(stated[means : means + 2]), self.terms)
        return super().near(stated)


def thresholds(design: ThresholdDesign, models: Sequence[Model], priors: Priors) -> Stated:
    """At the median threshold, or the first free cut point, they are the bivariate model's."""
    (model,), scale, x = models, design.scale, design.covariates
    size, means = len(model.names), 2 * x.shape[1]
    matrix, centre = np.eye(size) / (2 * priors.shape_sd), np.zeros(size)
    sign = 1 if design.tables.direction == "higher" else -1
    for group, side in enumerate((sign, -sign)):
        own = np.arange(group, means, 2)
        mean, *spreads = (priors.pair(n)[group] for n in ("mean", "mean_sd", "coefficient_sd"))
        matrix[np.ix_(own, own)], centre[own] = regression(
            x, np.ones(len(x)), side * mean, *spreads
        )
    levels = design.spreads.spreads.count
    deviations = np.r_[np.tile(priors.pair("between_sd"), levels), priors.pair("slope_sd")]
    deviations = deviations[: len(model.effects)]
    if scale.is_ordinal:
        centre[means:] = np.log(_ORDINAL_SPAN / len(scale.levels)) * matrix.diagonal()[means:]
        units = np.diag(model.rotation)  # type: ignore[arg-type]
        prior = Prior(model, matrix, centre, deviations / units, priors.lkj)
        clauses = ["each log gap was normal, about even spacing, with twice {shape_sd} as its SD"]
    else:
        centre[means : means + 2] = np.log(scale.position(scale.reported).std()) * matrix[-1, -1]
        origin = float(scale.position(np.median(scale.reported, keepdims=True))[0])
        prior = _InScales(
            model,
            matrix,
            centre,
            deviations,
            priors.lkj,
            origin=origin,
            terms=x.shape[1],
            levels=levels,
        )
        clauses = [
            "these held at the median threshold",
            "each log scale was normal about the log SD of the transformed thresholds"
            + (", and lambda about 0" if scale.transform == "box-cox" else "")
            + ", with twice {shape_sd} as its SD",
        ]
    if design.dimensions > 2 and model.structure.size:
        clauses.append("the between-study SDs of log scales had scale {slope_sd}")
    return Stated([prior], usual_clauses([prior], means > 2) + clauses)


class BayesThresholdFit(BayesFit, ThresholdFit):
    @property
    def plot(self) -> BayesThresholdPlots:
        """The figures, each a method that takes `ax=`."""
        from pydta.models.thresholds.plots import BayesThresholdPlots

        return BayesThresholdPlots(self)
