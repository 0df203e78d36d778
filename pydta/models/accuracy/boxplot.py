"""The geometry of the bivariate boxplot."""

from dataclasses import dataclass

import numpy as np

from pydta.arrays import Array
from pydta.errors import FitError

FENCE = 1.58
_ROTATION = np.array([[1.0, 1.0], [-1.0, 1.0]])


@dataclass(frozen=True, eq=False)
class Boxplot:
    """Every point is (logit Se, logit Sp). `outside` marks the studies beyond the fence."""

    centre: Array
    inner: Array
    fence: Array
    outside: Array


def bivariate_boxplot(logits: Array, points: int = 361) -> Boxplot:
    """The polar smooth that Stata's midas draws, for logits shaped (studies, 2).

    Both logits are centred on their medians and divided by their MADs; so are, without centring,
    their difference d and sum s. With R = √(d² + s²) and φ = atan2(d, s), R^(2/3) is regressed on
    1, sin φ and cos φ. The inner contour is the fit to the power 3/2, and the fence 1.58 times it.

    >>> logits = np.random.default_rng(0).normal(size=(20, 2))
    >>> bivariate_boxplot(np.r_[logits, [[9, 9]]]).outside[-1].item()
    True
    """
    if len(logits) < 4:
        raise FitError("The boxplot's contours need 4 studies with both groups.")
    centre, spread = np.median(logits, axis=0), _mad(logits)
    turned = (logits - centre) / spread @ _ROTATION
    turned_spread = _mad(turned)
    d, s = (turned / turned_spread).T
    radius, angle = np.hypot(d, s), np.arctan2(d, s)
    coefficients = np.linalg.lstsq(_harmonics(angle), radius ** (2 / 3))[0]

    def reach(angles: Array) -> Array:
        return np.maximum(_harmonics(angles) @ coefficients, 0) ** 1.5

    around = np.linspace(-np.pi, np.pi, points)
    contour = reach(around)[:, None] * _harmonics(around)[:, 1:] * turned_spread
    offsets = contour @ np.linalg.inv(_ROTATION) * spread
    outside = radius > FENCE * reach(angle)
    return Boxplot(centre, centre + offsets, centre + FENCE * offsets, outside)


def _harmonics(angle: Array) -> Array:
    return np.c_[np.ones(len(angle)), np.sin(angle), np.cos(angle)]


def _mad(values: Array) -> Array:
    spread = np.median(np.abs(values - np.median(values, axis=0)), axis=0)
    if (spread < 1e-9).any():
        raise FitError("The boxplot's contours are undefined: most studies lie on one line.")
    return spread
