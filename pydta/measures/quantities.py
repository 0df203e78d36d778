"""Functions of a model's parameters, and what a measure needs in order to give them intervals.

A `Quantity` maps parameter vectors, (n, P), to n values on a scale where they are roughly
normal; `back` takes that scale to the reported one, so limits never leave its range.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np

from pydta.arrays import Array
from pydta.measures.estimate import Estimate
from pydta.measures.moments import Moments

Quantity = Callable[[Array], Array]
Back = Callable[[Array], Array]
Locate = Callable[[Array], Moments]
STEP = 1e-5


class Measure(NamedTuple):
    """`vanishing` is for a quantity that is least where a variance is zero: it is that variance.

    `guide` is for one that can swing far where another quantity is least: it is that other.
    """

    quantity: Quantity
    back: Back = np.asarray
    vanishing: Quantity | None = None
    guide: Quantity | None = None

    def translated(self, translate: Callable[[Quantity], Quantity]) -> "Measure":
        """The same measure, with each of its quantities a function of other parameters."""
        vanishing, guide = (each and translate(each) for each in (self.vanishing, self.guide))
        return Measure(translate(self.quantity), self.back, vanishing, guide)


class Spread(NamedTuple):
    """A value that is normal across studies, before `back` is applied."""

    mean: Quantity
    variance: Quantity
    back: Back


class Variation(NamedTuple):
    """`variance`, divided by `scale` if there is one. It is zero where `vanishing` is."""

    variance: Quantity
    back: Back = np.asarray
    scale: Quantity | None = None
    vanishing: Quantity | None = None


class Inference(Protocol):
    """The one route to intervals and tests; `pydta.inference.intervals` has the methods."""

    @property
    def params(self) -> Array: ...

    @property
    def cov(self) -> Array: ...

    @property
    def level(self) -> float: ...

    @property
    def is_posterior(self) -> bool: ...

    def estimates(self, measures: Sequence[Measure]) -> list[Estimate]:
        """Each measure with its interval. Several at once cost less than one at a time."""

    def estimate(self, quantity: Quantity, back: Back = np.asarray) -> Estimate: ...

    def p_value(self, quantity: Quantity, shown: Quantity | None = None) -> float:
        """The two-sided test that the quantity is zero.

        `shown` is the same hypothesis on the scale of the interval that stands beside it.
        """

    def joint_p_value(self, constraints: Array, outcomes: int) -> float:
        """The test that `constraints @ params` is zero; its rows divide among the `outcomes`."""

    def variations(self, measures: Sequence[Variation]) -> list[Estimate]:
        """For quantities such as a variance, whose estimate or lower limit may be zero."""

    def predictions(self, spreads: Sequence[Spread], studies: int) -> list[Estimate]:
        """The limits of each value in a new study."""

    def region(
        self, locate: Locate, new_study: bool, level: float, studies: int, points: int
    ) -> Array:
        """The outline, (2, points), for the two means or for a new study's two values."""

    def admits_zero(self, variance: Quantity) -> bool:
        """Whether the interval of this between-study variance reaches zero."""

    def sample(self) -> Array:
        """Parameter vectors that show their uncertainty, for a quantity that is not smooth."""


def in_units(measure: Measure, unit: float) -> Measure:
    """The same measure, with a quantity that is free of its units, as a link scale is."""
    quantity, back = measure[:2]
    return measure._replace(quantity=lambda x: quantity(x) / unit, back=lambda x: back(x * unit))


@np.errstate(all="ignore")
def gradients(quantity: Quantity, params: Array) -> tuple[Array, Array]:
    """Values (n,) and, by central differences, gradients (n, P) at each row of `params`."""
    count, size = params.shape
    moved = (params[:, None] + _steps(size)).reshape(count * (2 * size + 1), size)
    values = quantity(moved).reshape(count, -1)
    return values[:, 0], (values[:, 1 : size + 1] - values[:, size + 1 :]) / (2 * STEP)


@cache
def _steps(size: int) -> Array:
    return STEP * np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])
