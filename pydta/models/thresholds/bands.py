"""Limits of sensitivity and specificity across thresholds, from exact ones at a few."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from pydta.arrays import Array
from pydta.measures.moments import MARGINS
from pydta.measures.quantities import Measure

if TYPE_CHECKING:
    from pydta.models.thresholds.curve import ThresholdCurve

_POINTS = 81
_CLOSE = 1e-3
_MOST_HALVINGS = 5


def bands(curve: ThresholdCurve) -> pd.DataFrame:
    """Each gap between exact limits is halved until interpolation predicts its middle."""
    scale, exact = curve.marker.scale, curve.accuracy()
    grid = np.unique(np.rint(scale.grid(_POINTS))) if scale.shift else scale.grid(_POINTS)
    if len(ends := np.setdiff1d(grid[[0, -1]], exact["threshold"])):
        exact = pd.concat([exact, curve.accuracy(ends)])
    thresholds = np.union1d(grid, exact["threshold"])
    positions = scale.position(thresholds)
    logits = [_logits(curve, margin, positions) for margin in (0, 1)]
    interpolated = partial(_interpolated, thresholds, positions, logits)
    known = doubtful = np.flatnonzero(np.isin(thresholds, exact["threshold"]))
    for _ in range(_MOST_HALVINGS):
        beside = np.isin(known[:-1], doubtful) | np.isin(known[1:], doubtful)
        if not len(middles := np.setdiff1d((known[:-1] + known[1:])[beside] // 2, known)):
            break
        guess, found = interpolated(exact).iloc[middles], curve.accuracy(thresholds[middles])
        miss = np.abs(guess.to_numpy() - found[guess.columns].to_numpy()).max(axis=1)
        exact, known = pd.concat([exact, found]), np.union1d(known, middles)
        doubtful = middles[miss > _CLOSE]
    return interpolated(exact)


def _logits(curve: ThresholdCurve, margin: int, positions: Array) -> Array:
    """The estimates and their standard errors, (2, positions)."""
    measures = [Measure(partial(curve.marker.logit, margin, each)) for each in positions]
    return np.array([(e.estimate, e.se) for e in curve.linearised.estimates(measures)]).T


def _interpolated(
    thresholds: Array, positions: Array, logits: list[Array], exact: pd.DataFrame
) -> pd.DataFrame:
    """What is interpolated is each limit's distance from the estimate, in standard errors."""
    exact, known = exact.sort_values("threshold"), np.isin(thresholds, exact["threshold"])
    columns = {"threshold": thresholds}
    for name, (centre, se) in zip(MARGINS, logits, strict=True):
        columns[name] = expit(centre)
        for limit, side in ((f"{name}_lower", -1), (f"{name}_upper", 1)):
            distance = side * (logit(exact[limit].to_numpy()).clip(-36, 36) - centre[known])
            multiple = np.interp(positions, positions[known], np.maximum(distance, 0) / se[known])
            columns[limit] = expit(centre + side * multiple * se)
    return pd.DataFrame(columns)
