"""The rows of a participant-level model, and the offsets that allow for missing covariates."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pydta.arrays import Array
from pydta.engine.basis import Basis
from pydta.engine.covariance import Structure, side_by_side, structure
from pydta.engine.links import Link
from pydta.models.accuracy.rows import Rows


@dataclass(frozen=True, eq=False)
class ParticipantRows(Rows):
    """`blocks` numbers each random effect's independent block.

    A study has effects from one of the first `levels` blocks, which are intercepts, and from all
    the others.
    """

    blocks: tuple[int, ...] = (0, 0)
    levels: int = 1
    offset: Array | None = None

    def structure(self, covariance: str, sizes: tuple[int, ...] | None = None) -> Structure:
        sizes = sizes or tuple(np.bincount(self.blocks).tolist())
        own, others = sizes[: self.levels], sizes[self.levels :]
        if self.levels == 1 or not any(own):
            return structure(covariance, sizes)
        return side_by_side(structure(covariance, own, True), structure(covariance, others))

    def model_fields(self, basis: Basis, covariance: str) -> dict[str, Any]:
        fields = super().model_fields(basis, covariance)
        kept = slice(None) if fields["rotation"] is None else fields["rotation"].any(axis=1)
        sizes = tuple(np.bincount(np.array(self.blocks)[kept], minlength=self.levels).tolist())
        return fields | {"structure": self.structure(covariance, sizes), "offset": self.offset}


def selection_offsets(y: Array, n: Array, cell: Array, complete: Array, link: Link) -> Array:
    """How far each row's predictor is moved by its being `complete`, or not, within its `cell`.

    Where wrong results lack a covariate more often than right ones, the complete rows are a
    biased sample of their study. Under the logit link the bias is the log ratio of the two
    sampling fractions, as in a two-phase design. Each fraction is steadied by one participant at
    the cell's overall fraction, so it is never zero.
    """
    part = 2 * cell + complete
    right, wrong = (np.bincount(part, count)[part] for count in (y, n - y))
    all_right, all_wrong = (np.bincount(cell, count)[cell] for count in (y, n - y))
    share = (right + wrong) / (all_right + all_wrong).clip(1)
    own = (right + share) / (all_right + 1), (wrong + share) / (all_wrong + 1)
    rate = (all_right + 0.5) / (all_right + all_wrong + 1)
    with np.errstate(invalid="ignore"):
        selected = rate * own[0] / (rate * own[0] + (1 - rate) * own[1])
    return np.where(n > 0, link.forward(selected) - link.forward(rate), 0)
