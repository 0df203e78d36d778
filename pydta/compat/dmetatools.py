"""dmetatools' bootstrap interval for the area under the summary curve."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from pydta.compat.arguments import r_arguments
from pydta.compat.mada.bivariate import reitsma
from pydta.compat.mada.curves import AUC, GRID, by_trapezoids
from pydta.compat.objects import RList
from pydta.errors import check_fraction, check_whole
from pydta.inference.replicates import bootstrap
from pydta.measures import sroc
from pydta.measures.moments import Moments

__all__ = ["AUC_boot"]


@r_arguments()
def AUC_boot(
    TP: ArrayLike,
    FP: ArrayLike,
    FN: ArrayLike,
    TN: ArrayLike,
    B: int = 2000,
    alpha: float = 0.95,
    *,
    seed: int = 0,
) -> RList:
    """mada's `AUC` of `reitsma`, with percentile limits `AUC_CI` at the level `alpha`.

    Each of the `B` replicates draws the studies' logits from the fitted model, and fits it again.
    """
    check_whole("B", B, 2, 100_000)
    check_fraction("alpha", alpha)
    fit = reitsma(TP=TP, FN=FN, FP=FP, TN=TN)
    point = fit.native.point
    draws = bootstrap(fit.native.estimation, alpha, B, seed).draws
    moments = Moments(*(part[:, None] for part in point.locate(draws)))
    # A variance of zero makes the curve a step or a level line, as its limit is.
    slope = np.sqrt((moments.var_sens + 1e-20) / (moments.var_spec + 1e-20))
    areas = by_trapezoids(expit(sroc.height(moments, slope, point.links, 1 - GRID)))
    limits = np.quantile(areas, [(1 - alpha) / 2, (1 + alpha) / 2])
    area = AUC(fit)
    values = {"AUC": area.AUC, "AUC_CI": limits}
    return RList("Area under the curve", values, notes=(*fit.notes, *area.notes), native=fit.native)
