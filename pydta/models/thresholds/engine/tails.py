"""Distributions whose two tails may each be lighter or heavier than a link's own.

The link is applied to h(w), which has h(0) = 0 and h'(0) = 1, so that location and scale keep their
meaning. It is a sinh-arcsinh transformation with a power for each tail. With s = asinh(w / 4),

    h = 2 (exp(as) - 1) / a - 2 (exp(-bs) - 1) / b.

Its parameters are `upper`, log a, and `lower`, log b. Where both are zero, h(w) = w.
"""

from typing import NamedTuple

import numpy as np

from pydta.arrays import Array
from pydta.engine.links import Link

_KNEE = 4.0  # Beyond this |w|, h is nearly a power. It suits normal and gamma tails best.
_NEWTON_STEPS = 8


class Warp(NamedTuple):
    """A function of w, and its first three derivatives.

    `by_tails` has the derivatives of the first three of those in `upper` and `lower`, as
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


def warp(w: Array, upper: Array, lower: Array) -> Warp:
    r = 1 / np.sqrt(_KNEE**2 + w * w)
    inner = Warp(np.arcsinh(w / _KNEE), r, -w * r**3, r**3 * (3 * (w * r) ** 2 - 1))
    s = inner.value
    # Each array has the two terms of h along its first axis.
    rate = np.stack([np.exp(upper) + 0 * s, -np.exp(lower) + 0 * s])
    angle = rate * s
    grown = _KNEE / 2 * np.exp(angle)
    term, bent = (grown - _KNEE / 2) / rate, rate * grown
    whole = inner.then(Warp(*(each.sum(axis=0) for each in (term, grown, bent, rate * bent))))
    first = angle * grown
    second = bent * (1 + angle) * r * r + first * inner.second
    return whole._replace(by_tails=np.array([s * grown - term, first * r, second]))


def with_tails(link: Link, upper: Array, lower: Array) -> Link:
    """The link at h(w). The parameters broadcast against its argument."""
    a, b = np.exp(upper), np.exp(lower)

    def warped(w: Array) -> Array:
        s = np.arcsinh(w / _KNEE)
        return _KNEE / 2 * (np.expm1(a * s) / a - np.expm1(-b * s) / b)

    def forward(p: Array) -> Array:
        h = link.forward(p)
        y = np.where(np.isinf(h), 0, np.abs(h)) * 2 / _KNEE
        near, far = np.where(h > 0, a, b), np.where(h > 0, b, a)
        s = np.log1p(near * y) / near
        for _ in range(_NEWTON_STEPS):
            rising, fading = np.exp(near * s), np.exp(-far * s)
            miss = (rising - 1) / near - (fading - 1) / far - y
            s = np.maximum(s - miss / (rising + fading), 0)
        return np.where(np.isinf(h), h, np.sign(h) * _KNEE * np.sinh(s))

    def hazards(w: Array) -> tuple[Array, ...]:
        inner = warp(w, upper, lower)._replace(by_tails=None)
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
