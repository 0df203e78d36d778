"""Covariance structures, as a factor F that is linear in its parameters: Sigma = F Fᵀ.

Zero variance and correlation ±1 are then ordinary points. An unstructured block uses the
symmetric square root. Unlike a Cholesky factor it treats its effects alike, and has no flat
direction where the first variance is near zero.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import get_args

import numpy as np

from pydta.arrays import Array
from pydta.choices import Covariance

KINDS = get_args(Covariance)
SINGULAR = 1e-4  # A standard deviation below this is zero, as in lme4's isSingular.


@dataclass(frozen=True, eq=False)
class Structure:
    """`basis` is (parameters, effects, dimensions); `blocks` lists the independent effects.

    The first `nested` dimensions belong to the arms within a group, and the rest to the group.
    """

    basis: Array
    blocks: tuple[tuple[int, ...], ...]
    nested: int = 0

    @property
    def size(self) -> int:
        return len(self.basis)

    @property
    def effects(self) -> int:
        return self.basis.shape[1]

    @property
    def dimensions(self) -> int:
        return self.basis.shape[2]

    @cached_property
    def flat(self) -> Array:
        """The basis as (dimensions × effects, parameters)."""
        return self.basis.T.reshape(self.dimensions * self.effects, self.size)

    @cached_property
    def same_block(self) -> Array:
        mask = np.zeros((self.effects, self.effects), dtype=bool)
        for block in self.blocks:
            mask[np.ix_(block, block)] = True
        return mask

    @cached_property
    def of_arms(self) -> Array:
        """Which effects are drawn afresh in each arm."""
        return np.abs(self.basis[:, :, : self.nested]).sum(axis=(0, 2)) > 0

    @cached_property
    def possible(self) -> Array:
        """Which entries of Sigma may be other than zero."""
        reached = np.any(self.basis, axis=0)
        return reached @ reached.T & self.same_block

    def factor(self, theta: Array) -> Array:
        """F for parameters shaped (..., size)."""
        shape = (*theta.shape[:-1], self.dimensions, self.effects)
        return (theta @ self.flat.T).reshape(shape).swapaxes(-1, -2)

    def entries(self, theta: Array) -> Array:
        """F as (dimensions × effects, B), for parameters shaped (size, B)."""
        return self.flat @ theta

    def pull_back(self, theta: Array, d_entries: Array) -> Array:
        """From derivatives in those entries to derivatives in the parameters."""
        return self.flat.T @ d_entries

    def stored(self, rotation: Array | None) -> Array:
        """The matrix that takes the parameters to what a saved fit holds: F, row by row."""
        roots = self.basis if rotation is None else rotation @ self.basis
        return roots.reshape(self.size, np.prod(roots.shape[1:])).T

    def covariance(self, theta: Array) -> Array:
        factor = self.factor(theta)
        return factor @ factor.swapaxes(-1, -2) * self.same_block

    def parameters(self, covariance: Array) -> Array:
        """The inverse of `covariance`; the nearest parameters if the structure cannot hold it."""
        factor = np.zeros((*covariance.shape[:-1], self.dimensions))
        for block, columns in zip(self.blocks, self._columns, strict=True):
            rows = np.array(block)[:, None]
            values, axes = np.linalg.eigh(covariance[..., rows, rows.T])
            root = axes * np.sqrt(np.maximum(values, 0))[..., None, :]
            if len(columns) == len(block):
                root = root @ axes.swapaxes(-1, -2)
            factor[..., rows, columns] = root[..., len(block) - len(columns) :]
        return self._project(factor)

    def snap(self, theta: Array, below: float = SINGULAR) -> tuple[Array, Array]:
        """Put nearly singular estimates, (B, size), on the boundary. Also says which are there."""
        factor = self.factor(theta).copy()
        singular = np.zeros(len(theta), dtype=bool)
        for block in self.blocks:
            left, values, right = np.linalg.svd(factor[:, block], full_matrices=False)
            vanishing = values < below
            singular |= vanishing.any(axis=1)
            factor[:, block] = left * np.where(vanishing, 0, values)[:, None] @ right
        if not singular.any():
            return theta, singular
        snapped = self._project(factor)
        # A variance this small is rounding. A larger one can still carry a covariance that matters.
        silent = np.linalg.norm(factor, axis=2) < SINGULAR / 100
        snapped[silent @ self.basis.any(axis=2).T] = 0
        return np.where(singular[:, None], snapped, theta), singular

    def with_rank(self, index: int, rank: int) -> "Structure":
        """With one block held at zero or to a single dimension. A diagonal one stays diagonal."""
        block = list(self.blocks[index])
        owned = self.basis[:, block].any(axis=(1, 2))
        if rank and len(block) == owned.sum():
            return self
        column = np.eye(self.dimensions)[self._columns[index][0]]
        line = np.eye(self.effects)[block * rank, :, None] * column
        basis = np.concatenate([self.basis[~owned], line])
        if self.nested:
            return Structure(basis, self.blocks, self.nested)
        used = np.any(basis, axis=(0, 1))
        used[0] |= not used.any()
        return Structure(basis[:, :, used], self.blocks)

    @cached_property
    def _columns(self) -> list[Array]:
        """The dimensions that each block uses."""
        return [np.flatnonzero(self.basis[:, list(b)].any(axis=(0, 1))) for b in self.blocks]

    def _project(self, factor: Array) -> Array:
        return np.einsum("...rq,trq->...t", factor, self.basis) / (self.basis**2).sum(axis=(1, 2))


@lru_cache(maxsize=64)
def structure(kind: str, sizes: tuple[int, ...], exclusive: bool = False) -> Structure:
    """Independent blocks of one kind.

    `exclusive` says that no group has effects from two blocks. They then share the dimensions
    of the integral, which keeps quadrature cheap.
    """
    effects = sum(sizes)
    if kind == "zero" or not effects:
        return Structure(np.zeros((0, effects, 1)), ())
    dimensions = max(sizes) if exclusive else effects
    basis, blocks, first = [], [], 0
    for size in filter(None, sizes):
        column = 0 if exclusive else first
        for i, j in zip(*np.tril_indices(size), strict=True):
            if i == j or kind == "unstructured":
                element = np.zeros((effects, dimensions))
                element[first + i, column + j] = element[first + j, column + i] = 1
                basis.append(element)
        blocks.append(tuple(range(first, first + size)))
        first += size
    return Structure(np.array(basis), tuple(blocks))


@lru_cache(maxsize=64)
def side_by_side(first: Structure, second: Structure) -> Structure:
    """The effects of both, which are independent. The second's dimensions come first."""
    if not second.effects:
        return first
    basis = np.zeros(np.add(first.basis.shape, second.basis.shape))
    basis[: first.size, : first.effects, second.dimensions :] = first.basis
    basis[first.size :, first.effects :, : second.dimensions] = second.basis
    later = (tuple(first.effects + effect for effect in block) for block in second.blocks)
    return Structure(basis, (*first.blocks, *later))


@lru_cache(maxsize=64)
def with_arms(groups: Structure, arms: Structure) -> Structure:
    """The effects of a group, and then those of each of its arms."""
    return replace(side_by_side(groups, arms), nested=arms.dimensions if arms.size else 0)


def by_level(base: Structure, leading: int, count: int) -> Structure:
    """The first `leading` effects once for each of `count` levels, and then the others.

    No group is in two levels, so these share the dimensions of the integral.
    """
    if count == 1:
        return base
    own, extra = base.basis[:, :leading].any(axis=(1, 2)), (count - 1) * leading
    shifts = range(0, extra + 1, leading)
    parts = [(base.basis[own], shift) for shift in shifts] + [(base.basis[~own], extra)]
    basis = [np.pad(part, [(0, 0), (shift, extra - shift), (0, 0)]) for part, shift in parts]
    moves = [(block, s) for s in shifts for block in base.blocks if block[0] < leading]
    moves += [(block, extra) for block in base.blocks if block[0] >= leading]
    return Structure(np.concatenate(basis), tuple(tuple(i + s for i in b) for b, s in moves))


def columns_by_level(z: Array, leading: int, level: Array, count: int) -> Array:
    """The design of those effects, for rows in these levels."""
    own = np.eye(count)[level, :, None] * z[:, None, :leading]
    return np.hstack([own.reshape(len(z), -1), z[:, leading:]])
