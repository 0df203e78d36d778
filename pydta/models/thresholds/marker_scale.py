"""The way between thresholds, in the marker's own units, and the positions that a model uses."""

from dataclasses import dataclass

import numpy as np

from pydta.arrays import Array
from pydta.choices import Transform
from pydta.errors import InputError
from pydta.models.thresholds.engine.cuts import BoxCox, Cuts, Fixed, Free


@dataclass(frozen=True, eq=False)
class MarkerScale:
    """`reported` has the threshold of every table. A threshold plus `shift` cuts the marker.

    The data leave the free cut points of `unplaced` anywhere between their neighbours.
    """

    transform: Transform
    reported: Array
    shift: float
    unplaced: tuple[float, ...] = ()

    @property
    def levels(self) -> Array:
        return np.unique(self.reported)

    @property
    def placed(self) -> Array:
        """The levels that make the curve."""
        return np.unique(self.among_placed)

    @property
    def among_placed(self) -> Array:
        """The threshold of every table that is at one of those."""
        return self.reported[~np.isin(self.reported, self.unplaced)]

    @property
    def range(self) -> tuple[float, float]:
        return float(self.reported.min()), float(self.reported.max())

    @property
    def is_ordinal(self) -> bool:
        return self.transform == "ordinal"

    @property
    def is_logarithmic(self) -> bool:
        return self.transform in ("log", "box-cox")

    @property
    def divisor(self) -> float:
        """Box and Cox's transformation is of the threshold over its median."""
        return float(np.median(self.reported)) + self.shift if self.transform == "box-cox" else 1.0

    @property
    def cuts(self) -> Cuts:
        if self.is_ordinal:
            return Free(len(self.levels))
        return BoxCox() if self.transform == "box-cox" else Fixed()

    def position(self, threshold: Array) -> Array:
        if self.is_ordinal:
            if not np.isin(threshold, self.levels).all():
                known = ", ".join(f"{level:g}" for level in self.levels)
                raise InputError(f"This fit gives accuracy only at its own thresholds: {known}.")
            return np.searchsorted(self.levels, threshold).astype(float)
        cut = threshold + self.shift
        if self.is_logarithmic and (cut <= 0).any():
            raise InputError(
                f"A threshold must be above {0 - self.shift:g} on a logarithmic scale."
            )
        return np.log(cut / self.divisor) if self.is_logarithmic else cut

    def threshold(self, position: Array) -> Array:
        """The inverse of `position`, on a scale that is not ordinal."""
        return (np.exp(position) * self.divisor if self.is_logarithmic else position) - self.shift

    def position_of_cut(self, cut: Array, shape: Array) -> Array:
        """The inverse of `cuts`, on a scale that is not ordinal; infinite beyond its reach."""
        if self.transform != "box-cox":
            return cut
        z = np.maximum(shape[0] * cut, -1)
        with np.errstate(all="ignore"):
            return cut * np.where(z == 0, 1, np.log1p(z) / z)

    def grid(self, count: int) -> Array:
        """Thresholds across the observed range, evenly on the model's scale."""
        if self.is_ordinal:
            return self.placed
        low, high = self.position(np.array(self.range))
        even = np.linspace(low, high, count)
        return np.clip(self.threshold(even), *self.range)

    def landmarks(self, count: int) -> Array:
        """A few of the thresholds that studies report, spread as the tables are."""
        if len(self.placed) <= count:
            return self.placed
        shares = (np.arange(count) + 0.5) / count
        return np.unique(np.quantile(self.among_placed, shares, method="inverted_cdf"))
