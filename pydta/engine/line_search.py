"""The mode of a group's random effects where the log-density is not concave in them."""

import numpy as np

from pydta.arrays import Array
from pydta.engine.families import Family
from pydta.engine.stacked import cross, definite_inverse, times, transposed_times

_MOST_ITERATIONS = 100
_LAST_STEP = 1e-5  # Newton's method then leaves an error of about its square.
_LAST_ROUGH_STEP = 0.05
_LONGEST_STEP = 2.0
_FARTHEST_START = 6.0
# Where a mode is about to split in two its curvature vanishes, and Laplace's approximation rises
# without bound. A mode with less than this share of the prior's curvature is not used.
_LEAST_CURVATURE = 0.1


def climb(
    family: Family,
    y: Array,
    n: Array,
    offset: Array,
    loadings: Array,
    guess: Array,
    gradient: bool,
    iterations: int = _MOST_ITERATIONS,
) -> tuple[Array, Array, Array | None]:
    """Newton steps in u, shortened until they gain. Returns eta, u, and any groups that failed.

    A `gradient` needs the mode to many more digits than the integral's value does.
    """
    expand = family.local if gradient else family.steering
    last_step = _LAST_STEP if gradient else _LAST_ROUGH_STEP
    identity = np.eye(len(loadings))[:, :, None]
    # The guess need not be a value that eta can take, so the first step only finds one near it.
    score, weight = family.slopes(y, n, guess)
    spread, definite = definite_inverse(
        cross(family.weigh(n, weight, loadings), loadings) + identity
    )
    mode = times(spread, times(loadings, score + family.weigh(n, weight, guess - offset)))
    mode = np.where(definite & (np.abs(mode) < _FARTHEST_START).all(axis=0), mode, 0)

    step, height = mode.copy(), np.full(mode.shape[1], -np.inf)
    active = np.arange(mode.shape[1])
    for _ in range(iterations):
        u, own, totals = mode[:, active], loadings[..., active], n[:, active]
        local = expand(y[:, active], totals, offset[:, active] + transposed_times(own, u))
        value = local.log_density - 0.5 * (u * u).sum(axis=0)
        spread, definite = definite_inverse(
            cross(family.weigh(totals, local.weight, own), own) + identity
        )
        newton = times(spread, times(own, local.score) - u)
        size = np.abs(newton).max(axis=0)
        gained = (value >= height[active] - 1e-12 * np.abs(value)) & np.isfinite(value + size)
        # A step that lost is taken back to a quarter of its length.
        forward = np.where(
            gained, newton / np.maximum(size / _LONGEST_STEP, 1), step[:, active] / 4
        )
        mode[:, active] = np.where(gained, u, u - step[:, active]) + forward
        step[:, active], height[active[gained]] = forward, value[gained]
        found = definite & (size < last_step)
        mode[:, active[found]] = (u + newton)[:, found]
        flat = found & (np.trace(spread) > len(spread) + 1 / _LEAST_CURVATURE)
        stuck = flat | (~found & (np.abs(forward).max(axis=0) < 1e-9))
        height[active[stuck]] = -np.inf
        active = active[~(found | stuck)]
        if not len(active):
            break
    height[active] = -np.inf
    lost = np.isinf(height)
    return offset + transposed_times(loadings, mode), mode, lost if lost.any() else None
