"""The kinds of result that mada's functions return."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pydta.compat.objects import RList
from pydta.errors import InputError


class Madad(RList):
    """The result of `madad`."""


class Madauni(RList):
    """The result of `madauni`."""


class Reitsma(RList):
    """The result of `reitsma`; `native` is an `AccuracyFit`."""


class Phm(RList):
    """The result of `phm`; `native` is a `ProportionalHazards`."""


class Samples(RList):
    """The result of `SummaryPts`: the draws of each function. It prints their means."""

    def _frames(self) -> list[tuple[str, pd.DataFrame]]:
        return [("Means", pd.DataFrame([{k: v.mean() for k, v in self._values.items()}]))]


class PredictiveRange(RList):
    """The result of `predv_r`."""


class PredictiveDistribution(RList):
    """The result of `predv_d`."""


def limits_frame(
    limits: ArrayLike, level: float, index: object = None, gap: str = " "
) -> pd.DataFrame:
    """Rows of lower and upper limits as two columns under R's names, such as "2.5 %"."""
    names = [f"{50 * (1 + side * level):.6g}{gap}%" for side in (-1, 1)]
    return pd.DataFrame(np.transpose(limits), index, names)


def require(value: object, function: str, *kinds: type[RList]) -> None:
    if not isinstance(value, kinds):
        makers = {Samples: "SummaryPts", PredictiveRange: "predv_r"}
        makers[PredictiveDistribution] = "predv_d"
        names = ", ".join(f"mada.{makers.get(kind, kind.__name__.lower())}" for kind in kinds)
        raise InputError(f"{function} takes the result of {names}; got {type(value).__name__}.")
