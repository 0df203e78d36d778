"""Rücker and Schumacher's summary ROC curve."""

from dataclasses import dataclass
from typing import Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from pydta.arrays import Array, frozen
from pydta.choices import CorrectionControl
from pydta.data.reading import Data, Reading, to_read
from pydta.document.blocks import Document
from pydta.errors import check_fraction
from pydta.measures.pooling import inverse_variance
from pydta.measures.ratios import log_ratio
from pydta.models.accuracy.tables.reitsma import reitsma
from pydta.models.classical.result import ReviewResult, curve_frame, curve_rates, terms_table
from pydta.models.classical.selection import corrected_counts, studies_for

_DEFAULT_WEIGHT = (
    " λ was chosen to give a slope of 1 at the summary point of the bivariate normal model "
    "(Reitsma 2005)."
)
_VALUES = ("weight", "intercept", "slope")


@dataclass(frozen=True, eq=False, repr=False)
class RuckerSchumacher(ReviewResult):
    """The curve logit Se = `intercept` + `slope` logit FPR.

    `intercepts` and `slopes` are the studies' own, averaged with weights 1 / `variances`.
    """

    weight: float
    intercept: float
    slope: float
    intercepts: Array
    slopes: Array
    variances: Array

    def sroc(self, fpr: ArrayLike | None = None) -> pd.DataFrame:
        """The curve, by default over the observed false positive rates."""
        rates = curve_rates(self.studies, fpr)
        sensitivity = expit(self.intercept + self.slope * logit(rates))
        return curve_frame(rates, sensitivity)

    def tidy(self) -> pd.DataFrame:
        return pd.DataFrame({"term": _VALUES, "estimate": [getattr(self, v) for v in _VALUES]})

    def _summary(self) -> Document:
        text = " On the curve, logit sensitivity = intercept + slope × logit false positive rate."
        table = terms_table(self.tidy(), "The parameters of the summary curve", "{row}")
        return self._document(text, table)

    def _method(self) -> str:
        return (
            "We supposed that each study chose the cut-off that maximised λ × sensitivity + "
            "(1 − λ) × specificity, which gives the slope of its ROC curve on the logit scale "
            "(Rücker and Schumacher 2010). The studies' intercepts and log slopes were averaged, "
            "weighted by the precision of their log diagnostic odds ratios."
        ) + _DEFAULT_WEIGHT * (self._settings["weight"] is None)


def rucker_schumacher(
    data: Data,
    *,
    weight: float | None = None,
    pool: bool = False,
    correction: float = 0.5,
    correction_control: CorrectionControl = "all",
    **reading: Unpack[Reading],
) -> RuckerSchumacher:
    """Average the studies' ROC curves, supposing that each chose its best cut-off.

    If a study maximised λ Se + (1 - λ) Sp, its line in logit space has the slope (1 - λ) / λ × FPR
    (1 - FPR) / (Se (1 - Se)). Intercepts and log slopes are averaged with the precision of ln DOR.
    In R: `mada::rsSROC`.

    Parameters:
        weight: λ. By default, the one that gives the summary point of `pydta.reitsma` a slope of 1.
        data, pool, correction, correction_control, reading: As in `pydta.univariate`.

    Returns:
        The summary curve.

    >>> import pydta
    >>> rucker_schumacher(pydta.example("pet"), weight=0.5).slopes.shape
    (43,)
    """
    studies = studies_for(to_read(data, reading), None, pool)
    counts, notes = corrected_counts(studies, correction, correction_control)
    settings = {"model": "rucker_schumacher", "weight": weight, "pool": pool}
    settings |= {"correction": correction, "correction_control": correction_control}
    if weight is None:
        fit = reitsma(
            studies, correction=correction, correction_control=correction_control, pool=pool
        )
        spread = expit(fit.point.mean) * expit(-fit.point.mean)
        weight = float(spread[1] / spread.sum())
    check_fraction("The weight of sensitivity", weight)
    tp, fp, fn, tn = counts.T
    slopes = (1 / weight - 1) * (fp * tn / (fp + tn) ** 2) / (tp * fn / (tp + fn) ** 2)
    intercepts = np.log(tp / fn) - slopes * np.log(fp / tn)
    variances = log_ratio(counts, "dor")[1]
    intercept, log_slope = (
        inverse_variance(values, variances).mean for values in (intercepts, np.log(slopes))
    )
    each = frozen(intercepts), frozen(slopes), frozen(variances)
    slope = float(np.exp(log_slope))
    return RuckerSchumacher(
        studies, weight, intercept, slope, *each, notes=notes, _settings=settings
    )
