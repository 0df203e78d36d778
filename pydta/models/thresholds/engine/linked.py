"""The covariance of two groups' locations and log scales in Jones et al. (2019).

The locations have one correlation. Each log scale depends on its own group's location alone, with
a second correlation that the groups share. No factor of that matrix is linear in its parameters.
"""

from dataclasses import dataclass, field

import numpy as np

from pydta.arrays import Array
from pydta.engine.covariance import SINGULAR, Structure, structure

_IMAGINARY_STEP = 1e-30


@dataclass(frozen=True, eq=False)
class Linked(Structure):
    """The parameters are the square roots of the four standard deviations, and two angles.

    The correlations are the angles' sines. `basis` only says which entries of F can be reached.
    """

    basis: Array = field(default_factory=lambda: np.ones((6, 4, 4)))
    blocks: tuple[tuple[int, ...], ...] = ((0, 1, 2, 3),)

    def factor(self, theta: Array) -> Array:
        half, link = theta[..., 4] / 2, theta[..., 5]
        rows = np.zeros((*theta.shape[:-1], 4, 4), theta.dtype)
        for group in (0, 1):
            rows[..., group, group], rows[..., group, 1 - group] = np.cos(half), np.sin(half)
            rows[..., 2 + group, :] = np.sin(link)[..., None] * rows[..., group, :]
            rows[..., 2 + group, 2 + group] = np.cos(link)
        return theta[..., :4, None] ** 2 * rows

    def entries(self, theta: Array) -> Array:
        return self.factor(theta.T).T.reshape(16, -1)

    def pull_back(self, theta: Array, d_entries: Array) -> Array:
        # A complex step gives the derivatives of F without rounding error.
        moved = self.factor(theta.T[:, None] + 1j * _IMAGINARY_STEP * np.eye(self.size))
        return np.einsum("btrq,qrb->tb", moved.imag / _IMAGINARY_STEP, d_entries.reshape(4, 4, -1))

    def parameters(self, covariance: Array) -> Array:
        sd = np.sqrt(np.maximum(np.diagonal(covariance, axis1=-2, axis2=-1), 0))

        def correlation(weights: Array, pairs: tuple[list[int], list[int]]) -> Array:
            """By least squares, so that a variance of zero leaves the other pairs to decide."""
            x = weights[..., pairs[0]] * weights[..., pairs[1]]
            fitted = (x * covariance[..., *pairs]).sum(axis=-1) / ((x * x).sum(axis=-1) + 1e-300)
            return np.clip(fitted, -1, 1)

        link = correlation(sd, ([0, 1], [2, 3]))
        through = np.concatenate([sd[..., :2], link[..., None] * sd[..., 2:]], axis=-1)
        across = correlation(through, ([0, 0, 2, 2], [1, 3, 1, 3]))
        return np.concatenate([np.sqrt(sd), np.arcsin(np.stack([across, link], axis=-1))], axis=-1)

    def snap(self, theta: Array, below: float = SINGULAR) -> tuple[Array, Array]:
        roots, angles = theta[:, :4], theta[:, 4:]
        vanishing = np.hstack([roots**2, np.abs(np.cos(angles))]) < below
        ends = np.hstack([0 * roots, np.pi * (np.floor(angles / np.pi) + 0.5)])
        return np.where(vanishing, ends, theta), np.asarray(vanishing.any(axis=1))

    def with_rank(self, index: int, rank: int) -> Structure:
        return structure("unstructured", (4,)).with_rank(index, rank)

    def stored(self, rotation: Array | None) -> Array:
        scales = np.ones(4) if rotation is None else np.diag(rotation)
        return np.diag([*np.sqrt(scales), 1, 1])
