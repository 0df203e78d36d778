"""R's accessors for a fitted model."""

from typing import Any

import numpy as np
import pandas as pd

from pydta.compat.arguments import r_arguments
from pydta.compat.mada.inputs import positions
from pydta.compat.mada.objects import Madauni, Phm, Reitsma, limits_frame, require
from pydta.compat.objects import RList
from pydta.document.text import Summary
from pydta.errors import InputError, check_choice, check_fraction, check_whole
from pydta.measures.estimate import critical_value


def coef(object: RList) -> Any:
    """The estimates; for `reitsma`, one row a term and the columns tsens and tfpr."""
    require(object, "coef", Reitsma, Madauni, Phm)
    return object.coefficients


def vcov(object: RList) -> pd.DataFrame:
    """The sampling covariance of the estimates."""
    require(object, "vcov", Reitsma, Madauni, Phm)
    return object.vcov


def residuals(object: Reitsma) -> pd.DataFrame:
    """Each study's tsens and tfpr, less the fitted means."""
    require(object, "residuals", Reitsma)
    return object.residuals


def fitted(object: Reitsma) -> pd.DataFrame:
    """The mean tsens and tfpr at each study's covariates."""
    require(object, "fitted", Reitsma)
    return object.fitted_values


def confint(object: RList, parm: Any = None, level: float = 0.95) -> pd.DataFrame:
    """Wald limits. `parm` chooses rows by name, or by number from 1."""
    require(object, "confint", Reitsma, Madauni, Phm)
    check_fraction("level", level)
    estimates = object.coefficients.to_numpy().T.ravel()
    half = critical_value(level) * np.sqrt(np.diag(object.vcov))
    table = limits_frame([estimates - half, estimates + half], level, object.vcov.index)
    if parm is None:
        return table
    chosen = np.atleast_1d(parm).tolist()
    if not any(isinstance(name, str) for name in chosen):
        return table.iloc[positions(parm, len(table))]
    for name in chosen:
        check_choice("parm", name, list(table.index))
    return table.loc[chosen]


def logLik(object: RList) -> float:
    """The log-likelihood; NaN for a fit by moments."""
    require(object, "logLik", Reitsma, Phm)
    return object.logLik


def AIC(object: RList) -> float:
    """2 df - 2 logLik."""
    require(object, "AIC", Reitsma, Phm)
    return object.AIC


def BIC(object: RList) -> float:
    """df log n - 2 logLik, where a study counts twice in `reitsma` and once in `phm`."""
    require(object, "BIC", Reitsma, Phm)
    return object.BIC


@r_arguments("signif_stars")
def print_(x: RList, digits: int = 3) -> None:
    """Print a result with this many decimals."""
    check_whole("digits", digits, 0, 17)
    if not isinstance(x, RList):
        raise InputError(f"print_ takes a result of pydta.compat.mada; got {type(x).__name__}.")
    print(Summary.of(x.document(digits)))
