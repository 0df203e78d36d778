"""Distributions with skewed, lighter or heavier tails than a link's own.

The link is applied to h(w), a sinh-arcsinh transformation (Jones and Pewsey 2009) with h(0) = 0 and
h'(0) = 1, so that location and scale keep their meaning. With s = asinh(w / 2),

    h = 2 (sinh(δs) - τ (cosh(δs) - 1)) / δ.

Its parameters are `power`, log δ, and `skew`, atanh τ. Where both are zero, h(w) = w.
"""

from typing import NamedTuple

import numpy as np

from pydta.arrays import Array
from pydta.engine.links import Link


class Warp(NamedTuple):
    """A function of w, and its first three derivatives.

    `by_tails` has the derivatives of the first three of those in the power and the skew, as
    (3, 2, ...). It is None where the tails are the link's own.
    """

    value: Array
    first: Array
    second: Array
    third: Array
    by_tails: Array | None = None

    def then(self, outer: "Warp") -> "Warp":
        """The chain rule, for a function `outer` that was evaluated at `value`."""

        def varied(value: Array, first: Array, second: Array) -> list[Array]:
            bent = 2 * self.first * first + self.second * value
            return [
                outer.first * value,
                outer.second * self.first * value + outer.first * first,
                outer.third * self.first**2 * value + outer.second * bent + outer.first * second,
            ]

        by_tails = None if self.by_tails is None else np.array(varied(*self.by_tails))
        first, second, third = varied(self.first, self.second, self.third)
        return Warp(outer.value, first, second, third, by_tails)


def warp(w: Array, power: Array, skew: Array) -> Warp:
    delta, tau, r = np.exp(power), np.tanh(skew), 1 / np.sqrt(4 + w * w)
    s = delta * np.arcsinh(w / 2)
    sinh, cosh = np.sinh(s), np.cosh(s)
    even, odd = 2 * (cosh - tau * sinh), 2 * (sinh - tau * cosh)
    # The first two derivatives of r, each over r.
    bend, twist = -w * r * r, r * r * (3 * (w * r) ** 2 - 1)
    value, rise = (odd + 2 * tau) / delta, delta * r
    by_tails = np.empty((3, 2, *s.shape))
    by_tails[0] = s * even / delta - value, (cosh - 1) / delta
    by_tails[1] = s * odd * r, sinh * r
    by_tails[2] = r * (rise * (odd + s * even) + s * odd * bend), r * (rise * cosh + sinh * bend)
    by_tails[:, 1] *= 2 * (tau * tau - 1)
    third = r * (rise * (rise * even + 3 * odd * bend) + even * twist)
    return Warp(value, even * r, r * (rise * odd + even * bend), third, by_tails)


def with_tails(link: Link, power: Array, skew: Array) -> Link:
    """The link at h(w). The parameters broadcast against its argument."""
    delta, tau = np.exp(power), np.tanh(skew)

    def warped(w: Array) -> Array:
        grown = np.exp(delta * np.arcsinh(w / 2))
        return ((1 - tau) * grown - (1 + tau) / grown + 2 * tau) / delta

    def forward(p: Array) -> Array:
        odd = (delta * link.forward(p) / 2 - tau) * np.cosh(skew)
        return 2 * np.sinh((np.arcsinh(odd) + skew) / delta)

    def hazards(w: Array) -> tuple[Array, ...]:
        inner = warp(w, power, skew)._replace(by_tails=None)
        own = link.hazards(inner.value)
        a, b = (inner.then(Warp(w, *own[side::2]))[1:4] for side in (0, 1))
        return tuple(each for pair in zip(a, b, strict=True) for each in pair)

    return Link(
        f"{link.name} with other tails",
        forward,
        lambda w: link.inverse(warped(w)),
        lambda w: link.logs(warped(w)),
        hazards,
    )
