"""Covariance structures for many random effects: chosen blocks, one variance, and low rank."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from pydta.arrays import Array
from pydta.engine.covariance import Structure


def in_blocks(effects: int, blocks: Sequence[tuple[int, ...]]) -> Structure:
    """Independent unstructured blocks of any effects. An effect in no block does not vary."""
    basis, first = [], 0
    dimensions = max(1, sum(map(len, blocks)))
    for block in blocks:
        for i, j in combinations_with_replacement(range(len(block)), 2):
            element = np.zeros((effects, dimensions))
            element[block[i], first + j] = element[block[j], first + i] = 1
            basis.append(element)
        first += len(block)
    return Structure(np.reshape(basis, (len(basis), effects, dimensions)), tuple(blocks))


def common_variance(effects: int, dimension: Mapping[int, int]) -> Structure:
    """Independent effects of one variance. Two that never meet in a group may share a dimension."""
    basis = np.zeros((1, effects, max(dimension.values()) + 1))
    basis[0, list(dimension), list(dimension.values())] = 1
    return Structure(basis, tuple((effect,) for effect in dimension))


@dataclass(frozen=True, eq=False)
class LowRank(Structure):
    """Loadings on a few factors. The block's first effects fix the rotation, as a triangle."""

    def parameters(self, covariance: Array) -> Array:
        values, axes = np.linalg.eigh(covariance)
        factor = (axes * np.sqrt(np.maximum(values, 0))[..., None, :])[..., -self.dimensions :]
        anchors = factor[..., self.blocks[0][: self.dimensions], :]
        return self._project(factor @ np.linalg.qr(anchors.swapaxes(-1, -2))[0])


def low_rank(effects: int, order: Sequence[int], rank: int) -> Structure:
    """`order` lists the effects that vary, the best determined first."""
    places = [(effect, k) for i, effect in enumerate(order) for k in range(min(i + 1, rank))]
    basis = np.zeros((len(places), effects, min(rank, len(order))))
    for index, place in enumerate(places):
        basis[index][place] = 1
    return LowRank(basis, (tuple(order),))
