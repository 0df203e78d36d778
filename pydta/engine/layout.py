"""Arranging rows in rectangles of (rows of a group, groups), so that groups vectorise."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pydta.arrays import Array


class Rectangle(NamedTuple):
    """`cells` is its slice of the arranged rows, which reshapes to (height, len(groups))."""

    cells: slice
    height: int
    groups: Array


@dataclass(frozen=True, eq=False)
class Layout:
    """`rows` gives the source row of each cell, and `real` is False where a cell is padding."""

    rows: Array
    real: Array
    rectangles: tuple[Rectangle, ...]

    @property
    def group_count(self) -> int:
        return sum(len(rectangle.groups) for rectangle in self.rectangles)


def arrange(group: Array, single: bool = False) -> Layout:
    """`group` numbers each row's group. Rows of a group keep their order.

    `single` asks for one rectangle, whatever the padding.
    """
    half = len(group) // 2
    if np.array_equal(group, np.tile(np.arange(half), 2)):
        whole = Rectangle(slice(0, 2 * half), 2, group[:half])
        return Layout(np.arange(2 * half), np.ones(2 * half, dtype=bool), (whole,))
    sizes = np.bincount(group)
    order = np.argsort(group, kind="stable")
    first = np.cumsum(sizes) - sizes
    rows, real, rectangles, used = [], [], [], 0
    for members in [np.flatnonzero(sizes)] if single else _similar_sizes(sizes):
        depth = np.arange(sizes[members].max())[:, None]
        inside = depth < sizes[members]
        rows.append(order[first[members] + depth * inside].ravel())
        real.append(inside.ravel())
        rectangles.append(Rectangle(slice(used, used + inside.size), len(depth), members))
        used += inside.size
    return Layout(np.concatenate(rows), np.concatenate(real), tuple(rectangles))


def _similar_sizes(sizes: Array) -> list[Array]:
    """Sets of groups that share a rectangle: padding stays small, and so does the overhead."""
    present = np.flatnonzero(sizes)
    if sizes.max() * len(present) <= max(2000, 1.2 * sizes.sum()) and sizes.max() < 1000:
        return [present]
    band = np.ceil(np.log(sizes[present]) / np.log(1.3))
    # A very tall group runs fastest alone, where its rows are contiguous.
    band = np.where(sizes[present] >= 1000, -1 - present, band)
    return [present[band == value] for value in np.unique(band)]
