"""R's mada package, with its names, arguments and defaults. Dots in names become underscores.

>>> import pydta
>>> from pydta.compat import mada
>>> list(mada.coef(mada.reitsma(pydta.example("pet"))).columns)
['tsens', 'tfpr']
"""

from pydta.compat.mada.bivariate import anova, reitsma
from pydta.compat.mada.curves import AUC, mcsroc, sroc
from pydta.compat.mada.descriptive import CIrho, cochran_Q, fpr, madad, sens, spec
from pydta.compat.mada.forests import forest, forestmada
from pydta.compat.mada.generics import (
    AIC,
    BIC,
    coef,
    confint,
    fitted,
    logLik,
    print_,
    residuals,
    vcov,
)
from pydta.compat.mada.hazards import phm
from pydta.compat.mada.lines import mslSROC, rsSROC
from pydta.compat.mada.link import talpha
from pydta.compat.mada.roc_space import ROCellipse, crosshair, plot
from pydta.compat.mada.sampled import SummaryPts, predv_d, predv_r
from pydta.compat.mada.summaries import summary
from pydta.compat.mada.univariate import madauni

__all__ = [
    "AIC", "AUC", "BIC", "CIrho", "ROCellipse", "SummaryPts", "anova", "cochran_Q", "coef",
    "confint", "crosshair", "forest", "forestmada", "fpr", "logLik", "madad", "madauni", "mcsroc",
    "mslSROC", "phm", "plot", "predv_d", "predv_r", "print_", "reitsma", "rsSROC", "sens", "spec",
    "sroc", "summary", "talpha", "vcov", "fitted", "residuals",
]  # fmt: skip
