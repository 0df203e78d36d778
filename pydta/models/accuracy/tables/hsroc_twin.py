"""The bivariate model that an HSROC model is, or is near to (Harbord et al. 2007)."""

from dataclasses import dataclass

import numpy as np

from pydta.arrays import Array
from pydta.engine.basis import orthogonal
from pydta.inference.model import Model, Twin
from pydta.measures.moments import MARGINS
from pydta.models.accuracy.binomial import binomial_model
from pydta.models.accuracy.options import HsrocOptions
from pydta.models.accuracy.rows import Rows

_LEAST_VARIANCE = 1e-12  # Keeps the shape finite.


def bivariate_rows(rows: Rows) -> Rows:
    """With every covariate on both margins, and one covariance."""
    z = np.eye(2)[rows.margin]
    x = np.hstack([rows.x * z[:, :1], rows.x * z[:, 1:]])
    x = x @ orthogonal(x, rows.n > 0).transform
    names = tuple(map(str, range(x.shape[1])))
    return Rows(rows.y, rows.n, rows.margin, rows.group, x, names, z, MARGINS, (2,))


def hsroc_variances(sigma: Array) -> tuple[Array, Array]:
    """The shape, and the variances of accuracy and threshold, from matrices (..., 2, 2)."""
    sd = np.sqrt(np.diagonal(sigma, axis1=-2, axis2=-1) + _LEAST_VARIANCE)
    parts = sd.prod(axis=-1, keepdims=True) + np.array([1, -1]) * sigma[..., 0, 1:]
    return np.log(sd[..., 1] / sd[..., 0]), np.array([2, 0.5]) * np.maximum(parts, 0)


def twin_of(model: Model, rows: Rows, options: HsrocOptions) -> Twin | None:
    """None unless there is one shape, one covariance, and the same covariates on both parts."""
    one_shape = np.array_equal(rows.scale, rows.margin[:, None] - 0.5)  # type: ignore[arg-type]
    if not one_shape or len(rows.sizes) > 1:
        return None
    if (other := bivariate_rows(rows)).x.shape[1] != rows.x.shape[1]:
        return None
    twin = binomial_model(other, covariance="unstructured", bounded=True, **options)
    own, theirs = (each.x @ each.basis.transform for each in (model, twin))
    back = np.linalg.pinv(own[model.used])
    by_margin = [back @ (theirs * (rows.margin == m)[:, None])[model.used] for m in (0, 1)]
    return Twin(twin, _ToHsroc(twin, np.array(by_margin), float(model.transform[-1, -1])))


@dataclass(frozen=True, eq=False)
class _ToHsroc:
    """`by_margin` takes the twin's means to each margin's share of HSROC's, at a shape of zero."""

    twin: Model
    by_margin: Array
    shape_unit: float

    def __call__(self, params: Array) -> Array:
        shape, variances = hsroc_variances(self.twin.between(params))
        first, second = params[:, : self.twin.fixed] @ self.by_margin.swapaxes(1, 2)
        stretch = np.exp(shape / 2)[:, None]
        means = first * stretch + second / stretch
        return np.column_stack([means, shape / self.shape_unit, np.sqrt(variances)])
