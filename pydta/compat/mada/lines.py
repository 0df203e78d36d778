"""Two summary curves that need no bivariate model: Moses-Littenberg and Rücker-Schumacher."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from pydta.arrays import Array
from pydta.choices import CorrectionControl
from pydta.compat.arguments import GRAPHICAL, r_arguments
from pydta.compat.graphics import line, roc_axes
from pydta.compat.mada.curves import GRID
from pydta.compat.mada.inputs import numbers, studies_of
from pydta.compat.objects import RList
from pydta.data.studies import Studies
from pydta.errors import FitError
from pydta.measures.correction import add_correction
from pydta.models.accuracy.tables.rucker import rucker_schumacher
from pydta.models.classical.moses import moses_littenberg
from pydta.models.classical.result import curve_rates

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROUNDING_NOTE = (
    "lambda comes from the bivariate fit to the corrected counts. mada rounds them to whole "
    "numbers first, so its curve differs where there are zero cells."
)


@r_arguments(GRAPHICAL)
def mslSROC(
    data: object = None,
    subset: object = None,
    TP: ArrayLike = "TP",
    FN: ArrayLike = "FN",
    FP: ArrayLike = "FP",
    TN: ArrayLike = "TN",
    fpr: ArrayLike | None = None,
    extrapolate: bool = False,
    correction: float = 0.5,
    correction_control: CorrectionControl = "all",
    add: bool = False,
    lty: int | str = 1,
    lwd: float = 1,
    col: object = 1,
    *,
    ax: Axes | None = None,
    **frame: Any,
) -> RList:
    """Draw the curve of `pydta.moses_littenberg`, and return its points and parameters.

    The line is D = A1 + B1 S, or logit Se = A2 + B2 logit FPR. `frame` takes `xlim`, `ylim`,
    `main`, `xlab` and `ylab`.
    """
    fit = moses_littenberg(
        studies_of(data, subset, TP, FN, FP, TN),
        correction=correction,
        correction_control=correction_control,
        pool=True,
    )
    a, b = fit.intercept.estimate, fit.slope.estimate
    if abs(1 - b) < 1e-9:
        raise FitError("The curve is vertical: every study has the same false positive rate.")
    parameters = {"A1": a, "B1": b, "A2": a / (1 - b), "B2": (1 + b) / (1 - b)}
    rates = _rates(fit.studies, fpr, extrapolate, correction, correction_control)
    sens = expit(parameters["A2"] + parameters["B2"] * logit(rates))
    with roc_axes(ax, add, **frame) as ax:
        ax.plot(rates, sens, gid="sroc", **line(lty, lwd, col))
    values = {"fpr": rates, "sens": sens, **parameters}
    return RList("Moses-Shapiro-Littenberg curve", values, tuple(parameters), fit.notes, fit)


@r_arguments(GRAPHICAL)
def rsSROC(
    data: object = None,
    subset: object = None,
    TP: ArrayLike = "TP",
    FN: ArrayLike = "FN",
    FP: ArrayLike = "FP",
    TN: ArrayLike = "TN",
    lambda_: float | str = "from_bivariate",
    fpr: ArrayLike | None = None,
    extrapolate: bool = False,
    plotstudies: bool = False,
    correction: float = 0.5,
    correction_control: CorrectionControl = "all",
    add: bool = False,
    lty: int | str = 1,
    lwd: float = 1,
    col: object = 1,
    *,
    ax: Axes | None = None,
    **frame: Any,
) -> RList:
    """Draw the curve of `pydta.rucker_schumacher`, and return its points and parameters.

    In logit space it has the intercept `alpha2` and slope `beta2`; the studies' are `aa` and `bb`.
    """
    weight: Any = None if lambda_ == "from_bivariate" else lambda_
    fit = rucker_schumacher(
        studies_of(data, subset, TP, FN, FP, TN),
        weight=weight,
        correction=correction,
        correction_control=correction_control,
        pool=True,
    )
    rates = _rates(fit.studies, fpr, extrapolate, correction, correction_control)
    sens = expit(fit.intercept + fit.slope * logit(rates))
    with roc_axes(ax, add, **frame) as ax:
        if plotstudies:
            each = expit(fit.intercepts + fit.slopes * logit(rates)[:, None])
            ax.plot(rates, each, gid="study", **line(2, 0.5, "grey"))
        ax.plot(rates, sens, gid="sroc", **line(lty, lwd, col))
    values = {
        "fpr": rates,
        "sens": sens,
        "lambda_": fit.weight,
        "bb": fit.slopes,
        "aa": fit.intercepts,
        "v_logbb": fit.variances,
        "beta2": fit.slope,
        "alpha2": fit.intercept,
    }
    notes = fit.notes
    if weight is None and not fit.studies.counts.all():
        notes += (_ROUNDING_NOTE,)
    return RList("Rücker-Schumacher curve", values, ("lambda_", "alpha2", "beta2"), notes, fit)


def _rates(
    studies: Studies, fpr: ArrayLike | None, extrapolate: bool, correction: float, control: str
) -> Array:
    """The rates given, or mada's grid with NaN beyond the corrected rates of the studies."""
    if fpr is not None:
        return curve_rates(studies, numbers("fpr", fpr))
    _, fp, _, tn = add_correction(studies.counts, correction, control)[0].T
    observed = fp / (fp + tn)
    return np.where(
        extrapolate | ((observed.min() <= GRID) & (observed.max() >= GRID)), GRID, np.nan
    )
