"""Handing lme4's matrices to the engine."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.compat.lme4_design import MixedDesign
from pydta.engine.basis import Basis, binomial_basis, orthogonal
from pydta.engine.covariance import Structure, structure
from pydta.engine.families import Family, binomial
from pydta.engine.likelihood import MixedLikelihood
from pydta.engine.predictors import Linear
from pydta.errors import FitError, InputError

MOST_EFFECTS = 12


@dataclass(frozen=True, eq=False)
class MixedModel:
    """The design with alike rows summed, since the likelihood is the same up to `constant`.

    Random terms that share no row are integrated apart: each group is then `parts` units, one a
    term. `rotation` takes the engine's well-conditioned random effects to the formula's.
    """

    family: Family
    basis: Basis
    rotation: Array
    structure: Structure
    x: Array
    z: Array
    y: Array
    n: Array
    unit: Array
    parts: int
    constant: float

    @property
    def fixed(self) -> int:
        return self.basis.transform.shape[1]

    def likelihood(self, rotation: Array | None = None) -> MixedLikelihood:
        z = self.z @ (self.rotation if rotation is None else rotation)
        predictor = Linear(self.x @ self.basis.transform, z, self.structure)
        return MixedLikelihood(self.family, predictor, self.y[:, None], self.n[:, None], self.unit)

    def factor(self, params: Array) -> Array:
        """F, with the formula's random effects equal to F u."""
        return self.rotation @ self.structure.factor(params[self.fixed :])

    def limits(self, x: Array) -> Array:
        """For each row: 0, or the infinity that separation sends it to, or NaN if undefined."""
        if not self.basis.free.size or not len(x):
            return np.zeros(len(x))
        distinct, where = np.unique(x, axis=0, return_inverse=True)
        if not self.basis.side.any():
            return np.where(np.abs(x @ self.basis.free).max(axis=1) < 1e-7, 0, np.nan)
        return np.array([self.basis.limit(row) for row in distinct])[where.ravel()]


def model_of(design: MixedDesign, link: str, nagq: int) -> MixedModel:
    from scipy.linalg import block_diag

    if design.z.shape[1] > MOST_EFFECTS:
        raise InputError(
            f"The random terms make {design.z.shape[1]} effects a group, and the limit is "
            f"{MOST_EFFECTS}. Simplify them."
        )
    touched = np.column_stack([design.z[:, block].any(axis=1) for block in design.blocks])
    apart = bool(touched.sum(axis=1).max() <= 1)
    parts = len(design.blocks) if apart else 1
    unit = design.group * parts + apart * touched.argmax(axis=1)
    table = pd.DataFrame(np.column_stack([design.y, design.n, unit, design.x, design.z]))
    sums = table[design.n > 0].groupby(list(table.columns[2:])).sum().reset_index()
    y, n, unit = sums[0].to_numpy(), sums[1].to_numpy(), sums[2].to_numpy(dtype=int)
    x, z = np.hsplit(sums[table.columns[3:]].to_numpy(), [design.x.shape[1]])

    basis = binomial_basis(x, y, n) if x.size else replace(orthogonal(x, n > 0), side=0 * unit)
    if not (used := basis.side == 0).any():
        raise FitError(
            "The fixed effects predict every result perfectly, so no estimate is finite. "
            "pydta.bivariate and pydta.univariate give exact limits for such counts."
        )
    rotations = [_rotation(z[used, block]) for block in design.blocks]
    sizes = tuple(rotation.shape[1] for rotation in rotations)
    family = binomial(link, expected=nagq == 1)
    constant = float(family.constant(design.y, design.n) - family.constant(y, n))
    kept = (x[used], z[used], y[used], n[used], unit[used])
    covariance = structure("unstructured", sizes, apart)
    return MixedModel(family, basis, block_diag(*rotations), covariance, *kept, parts, constant)


def _rotation(z: Array) -> Array:
    """To indicators, which the engine's search is made for, or else to orthogonal columns."""
    present = np.any(z, axis=1)
    kinds = np.unique(z[present], axis=0)[::-1]
    if not len(kinds):
        return np.zeros((z.shape[1], 0))
    if len(kinds) == np.linalg.matrix_rank(kinds):
        return np.linalg.pinv(kinds) * np.any(z, axis=0)[:, None]
    return orthogonal(z, present).transform
