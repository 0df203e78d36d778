"""The linear mixed model whose residual variance is estimated: var(e) = sigma² / weight.

The fixed effects and sigma² are profiled out, and the covariance of the random effects is relative
to sigma² (Bates and others 2015). Each group enters through its cross-products, so the cost does
not grow with its rows, as it does in `NormalLikelihood`.
"""

from typing import NamedTuple

import numpy as np

from pydta.arrays import Array
from pydta.engine.covariance import structure
from pydta.engine.optimise import Point, maximise

_START_SCALES = (0.3, 1.0, 3.0, 10.0)
_RANDOM_STARTS = 8


class WeightedFit(NamedTuple):
    """`covariance` is that of the random effects, and `parameters` counts all that is estimated."""

    beta: Array
    cov_beta: Array
    covariance: Array
    sigma: float
    llf: float
    parameters: int
    singular: bool
    converged: bool


def fit_weighted(
    x: Array, z: Array, y: Array, weight: Array, group: Array, restricted: bool
) -> WeightedFit:
    """The highest maximum from several starts. `x` and `z` have full rank; weights are positive."""
    root = np.sqrt(weight)
    # Orthogonal columns make the search the same in any units of the predictors.
    x_axes, x_scale = np.linalg.qr(x * root[:, None])
    z_axes, z_scale = np.linalg.qr(z * root[:, None])
    common, size = x_axes.T @ (y * root), np.sqrt(len(y))
    columns = np.column_stack([z_axes * size, x_axes, y * root - x_axes @ common])
    likelihood = _Likelihood(columns, z.shape[1], group, restricted)
    shape = likelihood.structure
    starts = np.vstack(
        [
            np.outer(_START_SCALES, shape.parameters(np.eye(shape.effects))),
            2 * np.random.default_rng(0).standard_normal((_RANDOM_STARTS, shape.size)),
        ]
    )
    runs = np.zeros(len(starts), dtype=int)
    best = maximise(likelihood, starts, runs, np.zeros((0, len(runs))), tolerance=1e-11).best()
    theta, singular = shape.snap(best.params)
    value, beta, inverse, variance, _ = (part[0] for part in likelihood.profile(theta))
    to_x, to_z = np.linalg.inv(x_scale), size * np.linalg.inv(z_scale)
    return WeightedFit(
        beta=to_x @ (common + beta),
        cov_beta=variance * to_x @ inverse @ to_x.T,
        covariance=variance * to_z @ shape.covariance(theta[0]) @ to_z.T,
        sigma=float(np.sqrt(variance)),
        llf=float(value + np.log(root).sum() - restricted * np.linalg.slogdet(x_scale)[1]),
        parameters=x.shape[1] + shape.size + 1,
        singular=bool(singular[0]),
        converged=bool(best.converged[0]),
    )


class _Likelihood:
    """`columns` are the weighted Z, X and y, side by side; the first `effects` are Z."""

    def __init__(self, columns: Array, effects: int, group: Array, restricted: bool) -> None:
        self.structure, self.restricted = structure("unstructured", (effects,)), restricted
        self._products = np.zeros((group.max() + 1, columns.shape[1], columns.shape[1]))
        np.add.at(self._products, group, columns[:, :, None] * columns[:, None])
        self._df = len(columns) - restricted * (columns.shape[1] - effects - 1)
        self.cells = len(self._products) * effects

    def profile(self, theta: Array) -> tuple[Array, Array, Array, Array, Array]:
        """The value, beta, its covariance over sigma², sigma², and the gradient in the factor."""
        q, factor = self.structure.effects, self.structure.factor(theta)
        loaded = factor.mT[:, None] @ self._products[:, :q]
        inner = np.eye(q) + loaded[..., :q] @ factor[:, None]
        # By Woodbury's identity, each group's cross-products under its inverse covariance.
        reduced = self._products - loaded.mT @ np.linalg.solve(inner, loaded)
        total = reduced[..., q:, q:].sum(axis=1)
        inverse = np.linalg.inv(total[:, :-1, :-1])
        beta = (inverse @ total[:, :-1, -1:])[..., 0]
        variance = (total[:, -1, -1] - (beta * total[:, -1, :-1]).sum(axis=1)) / self._df
        deviance = np.linalg.slogdet(inner)[1].sum(axis=1)
        deviance += self._df * (1 + np.log(2 * np.pi * variance))
        zx = reduced[..., :q, q:-1]
        residual = reduced[..., :q, -1:] - zx @ beta[:, None, :, None]
        slope = residual @ residual.mT / variance[:, None, None, None] - reduced[..., :q, :q]
        if self.restricted:
            deviance -= np.linalg.slogdet(inverse)[1]
            slope += zx @ inverse[:, None] @ zx.mT
        return -deviance / 2, beta, inverse, variance, slope.sum(axis=1) @ factor

    def __call__(self, params: Array, datasets: Array, guess: Array) -> Point:
        value, *_, d_factor = self.profile(params)
        return Point(value, np.einsum("bij,tij->bt", d_factor, self.structure.basis), guess)
