"""The priors of the bivariate and HSROC models."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pydta.arrays import Array
from pydta.engine.families import Binomial
from pydta.errors import InputError
from pydta.inference.informed.wording import SOURCE, heterogeneity_clauses
from pydta.inference.model import Model
from pydta.inference.posterior.prior import Prior
from pydta.models.accuracy.informed import learned_prior
from pydta.models.accuracy.rows import Design, Rows
from pydta.models.bayesian.priors import LEARNED, MEANS, Priors, Stated, regression, usual_clauses


def bivariate(design: Design, models: Sequence[Model], priors: Priors) -> Stated:
    """Also for participants and for paired tests."""
    (model,), rows = models, design.rows
    if priors.between_sd == LEARNED and rows is design.tables:
        return _learned(model, rows, priors)
    matrix, centre = np.zeros((len(rows.names),) * 2), np.zeros(len(rows.names))
    for margin in (0, 1):
        own = np.flatnonzero(rows.x[rows.margin == margin].any(axis=0))
        given = (priors.pair(name)[margin] for name in ("mean", "mean_sd", "coefficient_sd"))
        weights = _study_weights(rows) * (rows.margin == margin)
        matrix[np.ix_(own, own)], centre[own] = regression(rows.x[:, own], weights, *given)
    margins = rows.z[rows.margin == 1].any(axis=0).astype(int)
    slope = np.arange(len(margins)) >= len(margins) - len(getattr(design, "slopes", ()))
    scale = np.where(slope, priors.pair("slope_sd")[margins], priors.pair("between_sd")[margins])
    prior = Prior(model, matrix, centre, scale, priors.lkj)
    slopes = ["those of slopes, per SD, had scale {slope_sd}"] if slope.any() else []
    return Stated([prior], usual_clauses([prior], len(rows.names) > 2) + slopes)


def hsroc(design: Design, models: Sequence[Model], priors: Priors) -> Stated:
    """Accuracy is the sum of the two margins at a shape of 0, and threshold half their difference.

    Each gets the spread that independent priors on the margins would give it.
    """
    (model,), rows = models, design.rows
    if priors.between_sd == LEARNED:
        return _learned(model, rows, priors)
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


def _learned(model: Model, rows: Rows, priors: Priors) -> Stated:
    assert isinstance(model.family, Binomial)
    if not model.structure.size:
        raise InputError('covariance="zero" has no between-study SD for the learned prior.')
    prior = learned_prior(model, rows, "", (model.family.link, model.family.link))
    first, second = priors.pair("mean")
    of_sens, of_spec = priors.pair("mean_sd") / prior.units
    prior = replace(prior, centres=(first, second), mean_sds=(of_sens, of_spec))
    return Stated([prior], [MEANS, *heterogeneity_clauses(prior), f"these were {SOURCE}"])


def _study_weights(rows: Rows) -> Array:
    """Each row's share of its study's participants in its margin."""
    cell = 2 * rows.group + rows.margin
    return rows.n / np.bincount(cell, rows.n).clip(1)[cell]
