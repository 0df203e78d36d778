"""Duval and Tweedie's trim and fill, for both meta and metafor."""

from collections.abc import Callable

import numpy as np
from scipy.stats import rankdata

from pydta.arrays import Array
from pydta.errors import FitError

_MOST_ROUNDS = 100
NOTE = "For diagnostic odds ratios this method finds asymmetry too often; use pydta.deeks."


def mirror_images(
    y: Array, v: Array, side: str, by_run: bool, pooled: Callable[[Array, Array], float]
) -> tuple[Array, Array]:
    """The rows whose mirror images are missing on this side, and those images' effects.

    Their number comes from the sum of the ranks (L₀), or `by_run` from the outermost run (R₀).
    """
    sign = 1 if side == "left" else -1
    order = np.argsort(sign * y, kind="stable")
    y, v, k, missing = sign * y[order], v[order], len(y), 0
    for _ in range(_MOST_ROUNDS):
        centre = pooled(y[: k - missing], v[: k - missing])
        ranks = rankdata(np.abs(y - centre), "ordinal")
        if by_run:
            found = k - ranks[y < centre].max(initial=0) - 1
        else:
            found = (4 * ranks[y > centre].sum() - k * (k + 1)) / (2 * k - 1)
        before, missing = missing, max(0, round(found))
        if missing == before:
            return order[k - missing :], sign * (2 * centre - y[k - missing :])
    raise FitError("The number of missing studies does not settle. Try the other estimator.")
