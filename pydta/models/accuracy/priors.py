"""The priors of the bivariate and HSROC models."""

from collections.abc import Sequence

import numpy as np

from pydta.arrays import Array
from pydta.inference.model import Model
from pydta.inference.posterior.prior import Prior
from pydta.models.accuracy.rows import Design, Rows
from pydta.models.bayesian.priors import Priors, Stated, regression, usual_clauses


def bivariate(design: Design, models: Sequence[Model], priors: Priors) -> Stated:
    """Also for participants and for paired tests."""
    (model,), rows = models, design.rows
    matrix, centre = np.zeros((len(rows.names),) * 2), np.zeros(len(rows.names))
    for margin in (0, 1):
        own = np.flatnonzero(rows.x[rows.margin == margin].any(axis=0))
        given = (priors.pair(name)[margin] for name in ("mean", "mean_sd", "coefficient_sd"))
        weights = _study_weights(rows) * (rows.margin == margin)
        matrix[np.ix_(own, own)], centre[own] = regression(rows.x[:, own], weights, *given)
    margins = rows.z[rows.margin == 1].any(axis=0).astype(int)
    slope = np.concatenate([np.arange(size) >= 2 for size in rows.sizes])
    scale = np.where(slope, priors.pair("slope_sd")[margins], priors.pair("between_sd")[margins])
    prior = Prior(model, matrix, centre, scale, priors.lkj)
    slopes = ["those of slopes, per SD, had scale {slope_sd}"] if slope.any() else []
    return Stated([prior], usual_clauses([prior], len(rows.names) > 2) + slopes)


def hsroc(design: Design, models: Sequence[Model], priors: Priors) -> Stated:
    """Accuracy is the sum of the two margins at a shape of 0, and threshold half their difference.

    Each gets the spread that independent priors on the margins would give it.
    """
    (model,), rows = models, design.rows
    x, weights = np.hstack([model.x, model.scale]), _study_weights(rows)  # type: ignore[list-item]
    x, weights = x[rows.margin == 0], weights.reshape(2, -1).sum(axis=0)
    first, second = priors.pair("mean")
    spreads = np.array([np.hypot(*priors.pair(name)) for name in ("mean_sd", "coefficient_sd")])
    parts = {
        "accuracy": (first + second, *spreads),
        "threshold": ((first - second) / 2, *spreads / 2),
        "shape": (0, priors.shape_sd, priors.shape_sd / 2),
    }
    matrix, centre = np.zeros((len(rows.names),) * 2), np.zeros(len(rows.names))
    for part, given in parts.items():
        if own := [i for i, name in enumerate(rows.names) if name.partition(":")[0] == part]:
            matrix[np.ix_(own, own)], centre[own] = regression(x[:, own], weights, *given)
    scale = np.hypot(*priors.pair("between_sd")) * np.tile([1, 0.5], len(rows.sizes))
    prior = Prior(model, matrix, centre, scale, priors.lkj)
    clauses = usual_clauses([prior], any(":" in name for name in rows.names))
    clauses.append("accuracy and threshold had the spreads that these imply at a shape of 0")
    if "shape" in rows.names:
        clauses.append("the shape was normal about 0 with SD {shape_sd}")
    return Stated([prior], clauses)


def _study_weights(rows: Rows) -> Array:
    """Each row's share of its study's participants in its margin."""
    cell = 2 * rows.group + rows.margin
    return rows.n / np.bincount(cell, rows.n).clip(1)[cell]
