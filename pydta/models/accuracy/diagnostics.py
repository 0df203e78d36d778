"""Each study's place in a fit: shrunken estimates, residuals, influence and weight."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import xlogy

from pydta.arrays import Array
from pydta.engine.families import Gaussian
from pydta.inference.model import Model
from pydta.measures.estimate import critical_value
from pydta.measures.moments import MARGINS

if TYPE_CHECKING:
    from pydta.models.accuracy.fit import AccuracyFit

_STEP = 1e-5


class _Shrunken(NamedTuple):
    """On the link scale, shaped (2, tables): each margin of each 2x2 table."""

    mean: Array
    effect: Array
    variance: Array
    prior_variance: Array


def empirical_bayes(fit: AccuracyFit) -> pd.DataFrame:
    shrunken = _shrunken(fit)
    half = critical_value(fit.options["level"]) * np.sqrt(shrunken.variance)
    frame = pd.DataFrame({"study": fit.studies.labels})
    for margin, name in enumerate(MARGINS):
        centre = shrunken.mean[margin] + shrunken.effect[margin]
        for suffix, sign in (("", 0), ("_lower", -1), ("_upper", 1)):
            values = fit.links[margin].inverse(centre + sign * half[margin])
            frame[name + suffix] = np.where(np.isfinite(centre) | (not sign), values, np.nan)
    return frame


@np.errstate(all="ignore")
def diagnostics(fit: AccuracyFit) -> pd.DataFrame:
    shrunken, counts = _shrunken(fit), fit.studies.counts.T
    frame = pd.DataFrame({"study": fit.studies.labels})
    explained = shrunken.prior_variance - shrunken.variance
    residual = shrunken.effect / np.sqrt(np.where(explained > 1e-10, explained, np.nan))
    for margin, (name, right, wrong) in enumerate(
        zip(MARGINS, counts[[0, 3]], counts[[2, 1]], strict=True)
    ):
        n = right + wrong
        expected = _expected(fit, shrunken, margin)
        deviance = (
            xlogy(right, right)
            - xlogy(right, expected)
            + xlogy(wrong, wrong)
            - xlogy(wrong, n - expected)
        )
        signed = np.sign(right - expected) * np.sqrt(2 * np.maximum(deviance, 0))
        frame[f"effect_{name}"] = shrunken.effect[margin]
        frame[f"residual_{name}"] = np.where(n > 0, residual[margin], np.nan)
        frame[f"deviance_{name}"] = np.where(n > 0, signed, np.nan)
    spread = np.cov(shrunken.effect) if len(frame) > 1 else np.zeros((2, 2))
    precision = np.linalg.pinv(spread, 1e-10, hermitian=True)
    frame["mahalanobis"] = np.einsum("ai,ab,bi->i", shrunken.effect, precision, shrunken.effect)
    frame["cooks_distance"] = _cooks_distance(fit)
    frame["outlier"] = (frame.filter(like="residual_").abs() > 2).any(axis=1)
    frame["influential"] = frame["cooks_distance"] > 4 * fit.df_model / fit.layout.study_count
    return frame


def weights(fit: AccuracyFit) -> pd.DataFrame:
    """Burke and others (2018): each study's share of the linearised variance of a coefficient."""
    estimation, model = fit.estimation, fit.estimation.model
    likelihood, params = estimation.part.integrated, estimation.params
    fixed, rows = model.fixed, fit.layout.rows
    precision = _row_precision(model, likelihood.posterior(params).eta)
    predictor = model.predictor(rows.x, rows.z, rows.scale)
    steps = _STEP * np.eye(fixed, len(params))
    x = (predictor.predict(params + steps)[0] - predictor.predict(params - steps)[0]) / (2 * _STEP)
    loadings = model.group_loadings(predictor.predict(params[None])[1][..., 0].T)

    def by_group(left: Array, right: Array) -> Array:
        total = np.zeros((rows.group.max() + 1, left.shape[1], right.shape[1]))
        for a, b in np.ndindex(total.shape[1:]):
            total[:, a, b] = np.bincount(rows.group, precision * left[:, a] * right[:, b])
        return total

    mixed = by_group(loadings, x)
    inner = np.eye(loadings.shape[1]) + by_group(loadings, loadings)
    information = by_group(x, x) - mixed.swapaxes(1, 2) @ np.linalg.solve(inner, mixed)
    cov = model.transform @ np.linalg.pinv(information.sum(axis=0))
    shares = np.einsum("ra,iab,rb->ir", cov, information, cov)
    shares[:, model.coefficient_limits != 0] = np.nan
    frame = pd.DataFrame(shares, columns=list(rows.names))
    frame["overall"] = frame.sum(axis=1, min_count=1)
    frame = 100 * frame / frame.sum()
    # A study that has several rows is named once, at its first.
    first = np.unique(fit.layout.tables.group[: len(fit.studies)], return_index=True)[1]
    frame.insert(0, "study", [fit.studies.labels[row] for row in first])
    return frame


def _expected(fit: AccuracyFit, shrunken: _Shrunken, margin: int) -> Array:
    """Each table's fitted count of right results: a sum over participants, where they differ."""
    rows, tables, inverse = fit.layout.rows, fit.layout.tables, fit.links[margin].inverse
    if rows is tables:
        eta = shrunken.mean[margin] + shrunken.effect[margin]
        return tables.n.reshape(2, -1)[margin] * inverse(eta)
    estimation = fit.estimation
    side, eta = (
        estimation.model.basis.side,
        estimation.part.integrated.posterior(estimation.params).eta,
    )
    right = rows.n * (rows.margin == margin) * np.where(side, side > 0, inverse(eta))
    return np.bincount(rows.group, right)


def _row_precision(model: Model, eta: Array) -> Array:
    """Fisher's information about each row's linear predictor."""
    if isinstance(model.family, Gaussian):
        return model.n
    a, b, *_ = model.family.link.hazards(eta)  # type: ignore[attr-defined]
    return model.n * model.used * a * b


def _shrunken(fit: AccuracyFit) -> _Shrunken:
    estimation, tables = fit.estimation, fit.layout.tables
    posterior = estimation.part.integrated.posterior(estimation.params)
    offset, loadings = estimation.model.predictor(tables.x, tables.z, tables.scale).predict(
        estimation.params[None]
    )
    loadings = loadings[..., 0].T
    if tables is fit.layout.rows:
        effect, variance = posterior.eta - offset[:, 0], posterior.eta_variance
    else:
        effect = (loadings * posterior.mode[tables.group]).sum(axis=1)
        variance = np.einsum("ia,iab,ib->i", loadings, posterior.spread[tables.group], loadings)
    mean = offset[:, 0] + estimation.model.limits(tables.x)
    parts = mean, effect, variance, (loadings**2).sum(axis=1)
    return _Shrunken(*(part.reshape(2, -1) for part in parts))


def _cooks_distance(fit: AccuracyFit) -> Array:
    """2 gᵀ C g, from each study's score g for all the parameters; no refit."""
    estimation = fit.estimation
    group, params = estimation.model.group, estimation.params
    scores = np.zeros((group.max() + 1, len(params)))
    np.add.at(scores, group, estimation.part.integrated.row_scores(params))
    distance = 2 * np.einsum("ia,ab,ib->i", scores, estimation.cov, scores)
    return distance[fit.layout.tables.group[: len(fit.studies)]]
