"""Maps from a model's parameters to each row's offset and loadings, and back for gradients.

Parameters are shaped (B, P): the fixed effects, then those of the covariance structure.
Offsets are (rows, B) and loadings (dimensions, rows, B).
"""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from pydta.arrays import Array
from pydta.engine.covariance import Structure


class Predictor(Protocol):
    @property
    def structure(self) -> Structure: ...

    @property
    def fixed(self) -> int:
        """The number of fixed effects."""

    def take(self, rows: Array) -> Self: ...

    def restructured(self, structure: Structure) -> Self: ...

    def predict(self, params: Array) -> tuple[Array, Array]: ...

    def pull_back(self, params: Array, d_offset: Array, d_loadings: Array) -> Array: ...

    def start(self, eta: Array, weight: Array, paired: bool) -> Array:
        """Rough parameters from each row's own eta and its precision, both (rows, B).

        `paired` says that the two halves of the rows are the two rows of each group.
        """


@dataclass(frozen=True, eq=False)
class Linear:
    """eta = known + X beta + Z F u, where `known` is a model's offset, if it has one."""

    x: Array
    z: Array
    structure: Structure
    known: Array | None = None

    @property
    def fixed(self) -> int:
        return self.x.shape[1]

    def take(self, rows: Array) -> Self:
        known = None if self.known is None else self.known[rows]
        return replace(self, x=self.x[rows], z=self.z[rows], known=known)

    def restructured(self, structure: Structure) -> Self:
        return replace(self, structure=structure)

    def predict(self, params: Array) -> tuple[Array, Array]:
        columns, structure = params.T, self.structure
        factor = structure.entries(columns[self.fixed :])
        shape = (structure.dimensions, structure.effects, len(params))
        offset = self.x @ columns[: self.fixed]
        if self.known is not None:
            offset += self.known[:, None]
        return offset, self.z @ factor.reshape(shape)

    def less_known(self, eta: Array) -> Array:
        return eta if self.known is None else eta - self.known[:, None]

    def pull_back(self, params: Array, d_offset: Array, d_loadings: Array) -> Array:
        d_factor = (self.z.T @ d_loadings).reshape(-1, len(params))
        d_theta = self.structure.pull_back(params.T[self.fixed :], d_factor)
        return np.concatenate([self.x.T @ d_offset, d_theta]).T

    def start(self, eta: Array, weight: Array, paired: bool) -> Array:
        """One scoring step from independent effects of variance 1, which suits most reviews."""
        eta, shrunk = self.less_known(eta), weight / (1 + weight)
        weighted = self.x.T * shrunk.T[:, None]
        information = weighted @ self.x + 1e-9 * np.eye(self.fixed)
        beta = np.linalg.solve(information, weighted @ eta.T[..., None])[..., 0]
        residual = shrunk * (eta - self.x @ beta.T)
        z2 = self.z.T**2
        excess = z2 @ (residual**2 - shrunk) / (z2**2 @ shrunk**2 + 1e-9)
        sd = np.sqrt(np.clip(1 + excess, 0.1, 4)).T
        sigma = sd[:, :, None] * sd[:, None]
        correlation = np.eye(len(z2))
        if paired and len(z2) == 2:
            shape = (2, 2, -1, len(beta))
            first, second = (self.z.T[:, :, None] * residual).reshape(shape).sum(axis=1)
            scale = (z2[:, :, None] * shrunk).reshape(shape).sum(axis=1).prod(axis=0).sum(axis=0)
            moment = (first * second).sum(axis=0) / (scale * sigma[:, 0, 1] + 1e-9)
            correlation = np.where(correlation, 1, moment.clip(-0.8, 0.8)[:, None, None])
        sigma *= correlation
        return np.hstack([beta, self.structure.parameters(sigma)])


@dataclass(frozen=True, eq=False)
class Scaled:
    """eta = exp(W delta) (X beta + Z F u), the form of the HSROC model. Delta follows beta."""

    linear: Linear
    w: Array

    @property
    def structure(self) -> Structure:
        return self.linear.structure

    @property
    def fixed(self) -> int:
        return self.linear.fixed + self.w.shape[1]

    def take(self, rows: Array) -> "Scaled":
        return Scaled(self.linear.take(rows), self.w[rows])

    def restructured(self, structure: Structure) -> "Scaled":
        return Scaled(self.linear.restructured(structure), self.w)

    def predict(self, params: Array) -> tuple[Array, Array]:
        inner, scale = self._split(params)
        offset, loadings = self.linear.predict(inner)
        return offset * scale, loadings * scale

    def pull_back(self, params: Array, d_offset: Array, d_loadings: Array) -> Array:
        inner, scale = self._split(params)
        offset, loadings = self.linear.predict(inner)
        d_offset, d_loadings = d_offset * scale, d_loadings * scale
        d_delta = (d_offset * offset + (d_loadings * loadings).sum(axis=0)).T @ self.w
        return self._join(self.linear.pull_back(inner, d_offset, d_loadings), d_delta)

    def start(self, eta: Array, weight: Array, paired: bool) -> Array:
        inner = self.linear.start(eta, weight, paired)
        return self._join(inner, np.zeros((len(inner), self.w.shape[1])))

    def _split(self, params: Array) -> tuple[Array, Array]:
        delta = slice(self.linear.fixed, self.fixed)
        return np.delete(params, delta, axis=1), np.exp(self.w @ params[:, delta].T)

    def _join(self, inner: Array, delta: Array) -> Array:
        return np.hstack([inner[:, : self.linear.fixed], delta, inner[:, self.linear.fixed :]])
