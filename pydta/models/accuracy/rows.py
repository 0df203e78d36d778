"""What every model of sensitivity and specificity hands to the engine."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from pydta.arrays import Array
from pydta.choices import CovariateValues
from pydta.data.studies import Studies
from pydta.engine.basis import Basis, dependent_column
from pydta.engine.covariance import Structure, structure, with_arms
from pydta.errors import FitError


@dataclass(frozen=True, eq=False)
class Rows:
    """`y` correct results out of `n`, in the margin (0 sensitivity, 1 specificity) of each row.

    `x` has the fixed effects called `names`, and `z` the random `effects`, which come in
    independent blocks of `sizes`; no group touches two blocks. `scale` is HSROC's design for
    the shape, whose coefficients come last in `names`. `plain` marks a design that is just the
    two margins. `units` gives the size of each column of `z`, if it is not 1.

    With `arm`, the first block belongs to the group. The others are drawn afresh for each value of
    `arm`, and their kind of covariance is `arm_covariance`.
    """

    y: Array
    n: Array
    margin: Array
    group: Array
    x: Array
    names: tuple[str, ...]
    z: Array
    effects: tuple[str, ...]
    sizes: tuple[int, ...]
    scale: Array | None = None
    plain: bool = False
    units: tuple[float, ...] = ()
    arm: Array | None = None
    arm_covariance: str = "zero"

    def structure(self, covariance: str, sizes: tuple[int, ...] | None = None) -> Structure:
        """Of all the random effects, or of as many in each block as `sizes` says."""
        sizes = self.sizes if sizes is None else sizes
        if self.arm is None or not any(sizes):
            return structure(covariance, sizes, True)
        arms = structure(self.arm_covariance, sizes[1:], True)
        return with_arms(structure(covariance, sizes[:1]), arms)

    def check_rank(self) -> None:
        first = 0
        for matrix in () if self.plain else (self.x, self.scale):
            if matrix is None or not matrix.size:
                continue
            if (column := dependent_column(matrix[self.n > 0])) is not None:
                raise FitError(
                    f"{self.names[first + column]} cannot be estimated: it is constant, repeats "
                    "other terms, or has no participants. Remove that covariate or merge its "
                    "levels."
                )
            first += matrix.shape[1]

    def model_fields(self, basis: Basis, covariance: str) -> dict[str, Any]:
        """The design of a `Model`. A random effect that only separated rows have is left out."""
        kept = np.any(self.z[(self.n > 0) & (basis.side == 0)], axis=0)
        block = np.arange(len(self.sizes)).repeat(self.sizes)
        rotation = None
        if self.units or not kept.all():
            rotation = np.diag(1 / np.array(self.units or [1.0] * len(kept)))[:, kept]
        return {
            **{
                name: getattr(self, name)
                for name in ("group", "x", "names", "z", "effects", "scale")
            },
            "basis": basis,
            "structure": self.structure(covariance, tuple(np.bincount(block[kept]).tolist())),
            "arm": self.arm if kept.any() else None,
            "rotation": rotation,
        }


@dataclass(frozen=True, eq=False)
class Setting:
    """The two design rows, sensitivity then specificity, at some covariate values.

    `studies` marks the rows of the review that it describes, `study_count` says how many
    independent studies inform its covariance, and `df` is for Student's interval.
    """

    values: CovariateValues
    x: Array
    z: Array
    studies: Array
    study_count: int
    df: int
    scale: Array | None = None


class Design(Protocol):
    @property
    def studies(self) -> Studies: ...

    @property
    def rows(self) -> Rows: ...

    @property
    def tables(self) -> Rows:
        """One row for each margin of each 2x2 table: all the sensitivities come first."""

    @property
    def pair(self) -> Array:
        """Numbers the independent study that each table belongs to."""

    @property
    def study_count(self) -> int: ...

    @property
    def levels(self) -> Mapping[str, tuple[Any, ...]]:
        """The levels of each categorical covariate."""

    def alike(self, values: Mapping[str, object], margin: int) -> Array:
        """Which of `rows` are in this margin and share these values of every category."""

    def at(self, values: CovariateValues) -> Setting:
        """Covariates left out take their first level, or their mean."""
