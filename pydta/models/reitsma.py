"""Reitsma's model: a normal approximation to the logits of sensitivity and specificity."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from pydta.arrays import Array
from pydta.data.names import listing
from pydta.data.studies import Studies
from pydta.engine import lmm
from pydta.engine.basis import Basis, orthogonal
from pydta.engine.covariance import KINDS
from pydta.engine.families import Gaussian
from pydta.engine.glmm import covariance_of
from pydta.engine.layout import arrange
from pydta.engine.links import t_alpha
from pydta.engine.normal import NormalLikelihood
from pydta.engine.predictors import Linear
from pydta.errors import FitError, InputError, check_choice
from pydta.measures.correction import corrected
from pydta.measures.moments import MARGINS
from pydta.models.design import Form, Mods, check_enough_studies, study_design
from pydta.models.estimation import Estimation, OptimizerRecord, WorkingModel, check_rank
from pydta.models.fit import AccuracyFit, check_interval
from pydta.models.rows import Rows

METHODS = ("reml", "ml", "fixed", "mm", "vc")


def reitsma(
    data: Any,
    mods: Mods = None,
    *,
    method: str = "reml",
    correction: float = 0.5,
    correction_control: str = "all",
    paired: str | None = None,
    variance_by: str | None = None,
    direct: bool = False,
    pool: bool = False,
    covariance: str = "unstructured",
    alpha: tuple[float, float] = (1, 1),
    level: float = 0.95,
    ci: str = "wald",
) -> AccuracyFit:
    """Fit the linear mixed model of Reitsma and others (2005).

    Each study's observed (logit Se, logit Sp) is normal around its true pair, with variances
    1/TP + 1/FN and 1/TN + 1/FP, and the true pairs are normal across studies. In R:
    `mada::reitsma`, whose log-likelihood, of the proportions, this also gives.

    Parameters
    ----------
    method
        "reml", "ml", "fixed" (common effect), "mm" (method of moments) or "vc" (variance
        components). The last two have no likelihood.
    correction, correction_control
        What to add where there are zero cells: to "all" studies, to the "single" studies that
        have one, or to "none".
    alpha
        Of Doebler's transform, alpha log p - (2 - alpha) log(1 - p), for sensitivity and for
        specificity; 1 is the logit.

    The other options are those of `pydta.bivariate`.

    Examples
    --------
    >>> import pydta
    >>> pydta.reitsma(pydta.example("pet")).converged
    True
    """
    check_choice("method", method, METHODS)
    check_choice("covariance", covariance, KINDS)
    check_interval(level, ci)
    if np.shape(alpha) != (2,) or not all(isinstance(a, Real) and 0 <= a <= 2 for a in alpha):
        raise InputError(f"alpha must be two numbers from 0 to 2; got {alpha!r}.")
    links = t_alpha(alpha[0]), t_alpha(alpha[1])
    form = Form.bivariate("logit" if tuple(alpha) == (1, 1) else "talpha")
    design = study_design(data, form, mods, paired, variance_by, direct, pool)
    kind = "zero" if method == "fixed" else covariance
    check_enough_studies(design, kind, _simpler)
    check_rank(design.rows)

    counts, notes = corrected(design.studies, correction, correction_control)
    y, weight, jacobian = transformed(counts, alpha)
    model = WorkingModel(design.rows, Gaussian(), y, weight, _basis(design.rows), kind)
    if method in ("mm", "vc") and kind != "zero":
        estimation = _by_moments(model, method, design.studies)
        notes += ("Intervals treat the moment estimate of the between-study covariance as known.",)
    else:
        estimation = _by_likelihood(model, method == "reml", float(jacobian))
    settings = {
        "model": "reitsma",
        "mods": mods if isinstance(mods, str | None) else dict(mods),
        "method": method,
        "correction": correction,
        "correction_control": correction_control,
        "paired": paired,
        "variance_by": variance_by,
        "direct": direct,
        "pool": pool,
        "covariance": covariance,
        "alpha": tuple(alpha),
        "level": level,
        "ci": ci,
    }
    notes = (*design.notes, *notes, *_perfect_margin_notes(design.studies))
    return AccuracyFit(design.studies, design, estimation, links, settings, notes, reitsma)


def transformed(counts: Array, alpha: tuple[float, float] = (1, 1)) -> tuple[Array, Array, Array]:
    """Responses, precisions and log Jacobian, from corrected counts shaped (k, 4, ...)."""
    right = np.concatenate([counts[:, 0], counts[:, 3]])
    total = right + np.concatenate([counts[:, 2], counts[:, 1]])
    present = total > 0
    p = np.divide(right, total, out=np.full(right.shape, 0.5), where=present)
    a = np.repeat(alpha, len(counts)).reshape(-1, *[1] * (p.ndim - 1))
    slope = a / p + (2 - a) / (1 - p)
    y = a * np.log(p) - (2 - a) * np.log1p(-p)
    return y, total / (slope**2 * p * (1 - p)), (np.log(slope) * present).sum(axis=0)


def normal_likelihood(
    model: WorkingModel, y: Array, weight: Array, restricted: bool
) -> NormalLikelihood:
    """For responses and precisions shaped (rows, data sets), on the model's design."""
    layout = arrange(model.rows.group, single=True)
    predictor = model.predictor(model.rows).take(layout.rows)
    assert isinstance(predictor, Linear)
    weight = weight[layout.rows] * layout.real[:, None]
    height = layout.rectangles[0].height
    return NormalLikelihood(predictor, y[layout.rows], weight, height, restricted)


@dataclass(frozen=True, eq=False)
class NormalEstimation(Estimation):
    """`offset` takes the engine's log-likelihood to that of the proportions."""

    restricted: bool = False
    offset: float = np.nan

    def loglik_at(self, params: Array) -> float:
        model, fixed = self.model, self.model.transform.shape[1]
        likelihood = normal_likelihood(model, model.y[:, None], model.n[:, None], self.restricted)
        profile = likelihood.profile(params[None, fixed:], np.zeros(1, dtype=int))
        gap = params[:fixed] - profile.beta[:, 0]
        loss = gap @ np.linalg.solve(profile.cov_beta[..., 0], gap) / 2
        return float(profile.value[0] - loss + self.offset)


def _by_likelihood(model: WorkingModel, restricted: bool, jacobian: float) -> Estimation:
    likelihood = normal_likelihood(model, model.y[:, None], model.n[:, None], restricted)
    solution = lmm.maximum_likelihood(likelihood)
    params, cov = _with_means(likelihood, solution.params[0], covariance_of(solution.hessian[0]))
    # REML's determinant depends on the basis; report it for the named coefficients.
    offset = jacobian + (np.linalg.slogdet(model.transform)[1] if restricted else 0)
    llf, boundary = float(solution.value[0] + offset), bool(solution.boundary[0])
    record = OptimizerRecord.of(solution)
    return NormalEstimation(model, params, cov, llf, boundary, record, restricted, offset)


def _by_moments(model: WorkingModel, method: str, studies: Studies) -> Estimation:
    rows, k = model.rows, len(studies)
    if rows.group.max() + 1 < k or len(rows.sizes) > 1 or model.covariance != "unstructured":
        raise InputError(
            f'method="{method}" estimates one unstructured covariance from unpaired studies. '
            'Use method="reml" with paired, variance_by or covariance.'
        )
    parts = (
        (rows.x @ model.transform).reshape(2, k, -1),
        model.y.reshape(2, k),
        model.n.reshape(2, k),
    )
    if method == "vc" and not rows.n.all():
        empty = [studies.labels[row % k] for row in np.flatnonzero(rows.n == 0)]
        raise FitError(f'method="vc" needs both groups in {listing(empty)}. Use "reml" or "mm".')
    sigma, converged = (
        (lmm.method_of_moments(*parts), True) if method == "mm" else lmm.variance_components(*parts)
    )
    theta, boundary = model.structure.snap(model.structure.parameters(sigma)[None])
    likelihood = normal_likelihood(model, model.y[:, None], model.n[:, None], False)
    params, cov = _with_means(likelihood, theta[0], np.zeros((3, 3)))
    record = OptimizerRecord("moments", converged, 1, 1, 0.0, 1)
    return NormalEstimation(model, params, cov, np.nan, bool(boundary[0]), record)


def _with_means(
    likelihood: NormalLikelihood, theta: Array, cov_theta: Array
) -> tuple[Array, Array]:
    profile = likelihood.profile(theta[None], np.zeros(1, dtype=int))
    fixed = len(profile.beta)
    cov = np.zeros((fixed + len(theta),) * 2)
    cov[:fixed, :fixed], cov[fixed:, fixed:] = profile.cov_beta[..., 0], cov_theta
    return np.concatenate([profile.beta[:, 0], theta]), cov


def _basis(rows: Rows) -> Basis:
    if rows.plain:
        return Basis(
            np.eye(2), np.zeros((2, 0)), np.zeros(len(rows.y), dtype=int), np.zeros((0, 0))
        )
    return orthogonal(rows.x, rows.n > 0)


def _simpler(kind: str) -> str:
    return 'method="fixed"' if kind == "zero" else f'covariance="{kind}"'


def _perfect_margin_notes(studies: Studies) -> list[str]:
    errors = studies.counts[:, [2, 1]].any(axis=0)
    return [
        f"Every study has a {name} of 1, so this estimate reflects the continuity correction "
        "alone. pydta.bivariate needs no correction."
        for name, seen in zip(MARGINS, errors, strict=True)
        if not seen
    ]
