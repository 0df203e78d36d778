"""Where a threshold cuts the scale on which a marker has a location and a spread."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pydta.arrays import Array


class Cuts(Protocol):
    @property
    def size(self) -> int:
        """The number of shape parameters."""

    def at(self, position: Array, group: Array, shape: Array) -> tuple[Array, Array]:
        """The cut points (M,) and their derivatives (size, M), for `shape` (size, M)."""

    def rows(self, location: Array, log_scale: Array) -> Array:
        """The locations, log scales and shapes that match these, found for the plain positions."""


class Fixed:
    """The positions are the cut points."""

    size = 0

    def at(self, position: Array, group: Array, shape: Array) -> tuple[Array, Array]:
        return position, shape

    def rows(self, location: Array, log_scale: Array) -> Array:
        return np.concatenate([location, log_scale])


class BoxCox:
    """(exp(λx) - 1) / λ, where the position x is a logarithm."""

    size = 1

    def at(self, position: Array, group: Array, shape: Array) -> tuple[Array, Array]:
        z = shape[0] * position
        small = np.abs(z) < 1e-3
        safe = np.where(small, 1, z)
        ratio = np.where(small, 1 + z / 2 + z**2 / 6 + z**3 / 24, np.expm1(safe) / safe)
        slope = np.where(small, 1 / 2 + z / 3 + z**2 / 8 + z**3 / 30, (np.exp(z) - ratio) / safe)
        return position * ratio, (position**2 * slope)[None]

    def rows(self, location: Array, log_scale: Array) -> Array:
        return np.concatenate([location, log_scale, 0 * location[:1]])


@dataclass(frozen=True)
class Free:
    """Each group's own `count` cut points, the first at zero. A position is a rank from zero.

    The parameters are the logarithms of the gaps, so that the cut points stay in order.
    """

    count: int

    @property
    def size(self) -> int:
        return 2 * (self.count - 1)

    def at(self, position: Array, group: Array, shape: Array) -> tuple[Array, Array]:
        owner, rank = np.indices((2, self.count - 1)).reshape(2, -1, 1)
        gaps = np.exp(shape) * ((owner == group) & (rank < position))
        return gaps.sum(axis=0), gaps

    def rows(self, location: Array, log_scale: Array) -> Array:
        slope = np.exp(-log_scale)
        return np.concatenate([location * slope, 0 * slope, -log_scale.repeat(self.count - 1, 0)])
