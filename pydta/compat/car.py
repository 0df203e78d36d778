"""car's `deltaMethod`."""

from typing import Any

import numpy as np
import pandas as pd

from pydta.compat.arguments import r_arguments
from pydta.compat.lme4_fit import GlmerMod
from pydta.compat.mada.objects import limits_frame
from pydta.errors import InputError, check_fraction
from pydta.measures.delta import delta_method
from pydta.measures.estimate import wald

__all__ = ["deltaMethod"]


@r_arguments("func", {"g_": "g", "vcov_": "vcov"})
def deltaMethod(object: Any, g: str, vcov: object = None, *, level: float = 0.95) -> pd.DataFrame:
    """A function `g` of named estimates, or of a `glmer` fit's coefficients, with Wald's limits.

    >>> float(deltaMethod({"a": 3, "b": 4}, "a * b", [[1, 0], [0, 1]]).SE.item())
    5.0
    """
    check_fraction("level", level)
    if isinstance(object, GlmerMod):
        object, vcov = object.params, object.cov_params() if vcov is None else vcov
    if vcov is None or not hasattr(object, "items"):
        raise InputError("Give a fit by glmer, or named estimates with their covariance vcov.")
    means = {str(k).replace("(Intercept)", "Intercept"): float(v) for k, v in object.items()}
    text = g.replace("`(Intercept)`", "Intercept")
    value, cov = delta_method([text], means, np.array(vcov, dtype=float, ndmin=2))
    found = wald(value[0], np.sqrt(cov[0, 0]), level)
    table = pd.DataFrame({"Estimate": found.estimate, "SE": found.se}, [g])
    return table.join(limits_frame([[found.lower], [found.upper]], level, [g]))
