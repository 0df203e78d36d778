"""Points and weights for integrating against a standard normal density."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import roots_hermitenorm

from pydta.arrays import Array

MOST_POINTS = 30_000
_MOST_HERMITE = 50
_NODES = (3, 5, 7, 11, 17, 27, 43, 67, 105, 161)


@dataclass(frozen=True, eq=False)
class Rule:
    """`features` holds 1, z and the products z zᵀ of each point, one point a column.

    `log_weights` integrate against the constant (2π)^(-q/2), so they include exp(|z|²/2).
    `nodes` counts the points on one axis of a grid, or all the points of any other rule.
    """

    nodes: int
    features: Array
    log_weights: Array

    @classmethod
    def of(cls, nodes: int, points: Array, log_weights: Array) -> "Rule":
        products = (points[:, None] * points).reshape(-1, points.shape[1])
        return cls(nodes, np.vstack([np.ones(points.shape[1]), points, products]), log_weights)


@lru_cache(maxsize=32)
def gauss_hermite(nodes: int, dimensions: int) -> Rule | None:
    """The product rule. One node is Laplace's approximation, which needs no rule.

    Only a wide distribution cut off by a zero cell needs over 50 nodes. Gauss-Hermite resolves
    that wall slowly, so from there the nodes are those of a trapezoid rule, stretched outwards.
    """
    if nodes == 1:
        return None
    if nodes <= _MOST_HERMITE:
        axis, weights = roots_hermitenorm(nodes)
        log_weights = np.log(weights / weights.sum()) + axis**2 / 2
    else:
        even, step = np.linspace(-2.4, 2.4, nodes, retstep=True)
        axis = 3 * np.sinh(even)
        log_weights = np.log(3 * step * np.cosh(even) / np.sqrt(2 * np.pi))
    grid = np.indices((nodes,) * dimensions).reshape(dimensions, -1)
    return Rule.of(nodes, axis[grid], log_weights[grid].sum(axis=0))


def rising_nodes(dimensions: int, large: bool) -> list[int]:
    """The node counts to try in turn. Large data are nearly normal, and dear to evaluate."""
    counts = _NODES if dimensions <= 2 else (3, 5, 7, 9, 13, 19, 29)
    usable = [nodes for nodes in counts if nodes**dimensions <= MOST_POINTS]
    return usable if large or dimensions > 2 else usable[2:]
