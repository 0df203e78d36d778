"""metafor's predictions from a fit, and its transformations."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from pydta.arrays import Array
from pydta.compat.arguments import r_arguments
from pydta.compat.objects import RList
from pydta.compat.regression import COMMON_EFFECT, Rma, require_rma
from pydta.errors import InputError, check_fraction
from pydta.measures.estimate import critical_value

Transform = Callable[[Array], Array]


def transf_ilogit(xi: ArrayLike) -> Array:
    """From logits to proportions."""
    return expit(xi)


def transf_logit(xi: ArrayLike) -> Array:
    """From proportions to logits."""
    return logit(xi)


def transf_iarcsin(xi: ArrayLike) -> Array:
    """From the arcsine of a proportion's root to the proportion, which stops at 0 and 1."""
    return np.sin(np.clip(np.asarray(xi), 0, np.pi / 2)) ** 2


@r_arguments("digits")
def predict(
    object: Rma,
    newmods: ArrayLike | None = None,
    *,
    transf: Transform | None = None,
    level: float | None = None,
) -> RList:
    """The mean `pred` with its confidence limits, and the prediction limits of a new study.

    With moderators there is a row for each study, or for each row of `newmods`, which has no
    intercept. After `transf` `se` is NaN.
    """
    require_rma(object, "predict")
    level = 1 - object.level if level is None else level / 100 if level >= 1 else level
    check_fraction("level / 100", level)
    x, has_intercept = object.X.to_numpy(), "intrcpt" in object.X
    if newmods is not None:
        given, width = np.asarray(newmods, dtype=float), x.shape[1] - has_intercept
        if not width or given.size % width or given.shape[1:] not in ((), (width,)):
            raise InputError(f"newmods needs {width} columns, one for each moderator.")
        x = given.reshape(-1, width)
        x = np.column_stack([np.ones(len(x)), x]) if has_intercept else x
    elif list(object.X) == ["intrcpt"]:
        x = x[:1]
    mean, variance = x @ object.beta.to_numpy(), np.einsum("ia,ab,ib->i", x, object.vb, x)
    critical = critical_value(level, None if object.test == "z" else object.k - object.p)
    spreads = {"ci": variance} | (
        {} if object.method in COMMON_EFFECT else {"pi": variance + object.tau2}
    )
    values = {"pred": (transf or np.asarray)(mean)} | {
        "se": np.sqrt(variance) * (np.nan if transf else 1)
    }
    for name, spread in spreads.items():
        ends = (transf or np.asarray)(mean + np.outer([-1, 1], critical * np.sqrt(spread)))
        values |= {f"{name}_lb": ends.min(axis=0), f"{name}_ub": ends.max(axis=0)}
    older = {f"cr_{end}": values[f"pi_{end}"] for end in ("lb", "ub") if "pi" in spreads}
    return RList("Predictions", values | older | {"table": pd.DataFrame(values)}, ("table",))
