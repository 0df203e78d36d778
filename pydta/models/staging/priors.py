"""The priors of the staging model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import block_diag

from pydta.inference.model import Model
from pydta.inference.posterior.prior import Prior
from pydta.models.bayesian.fit import BayesFit
from pydta.models.bayesian.priors import Priors, Stated, regression, usual_clauses
from pydta.models.staging.design import StagingDesign
from pydta.models.staging.fit import StagingFit

if TYPE_CHECKING:
    from pydta.models.staging.plots import BayesStagingPlots


def staging(design: StagingDesign, models: Sequence[Model], priors: Priors) -> Stated:
    """`mean` is that of the baseline result against each other, as for a correct result."""
    mean, *spreads, between = (
        priors.single(name, "staging")
        for name in ("mean", "mean_sd", "coefficient_sd", "between_sd")
    )
    matrix, centre = regression(design.x, np.ones(len(design.x)), -mean, *spreads)
    found = []
    for model in models:
        count = len(model.names) // design.x.shape[1]
        scales = np.full(model.structure.effects, between)
        own = block_diag(*[matrix] * count), np.tile(centre, count), scales
        found.append(Prior(model, *own, priors.lkj))
    return Stated(found, usual_clauses(found, design.x.shape[1] > 1))


class BayesStagingFit(BayesFit, StagingFit):
    @property
    def plot(self) -> BayesStagingPlots:
        """The figures, each a method that takes `ax=`."""
        from pydta.models.staging.plots import BayesStagingPlots

        return BayesStagingPlots(self)
