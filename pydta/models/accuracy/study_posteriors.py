"""Each study's own linear predictors, drawn from their posterior."""

import numpy as np

from pydta.arrays import Array
from pydta.engine.effects import draw_effects
from pydta.engine.predictors import Predictor
from pydta.inference.model import Model

_CHUNK_CELLS = 40_000
_MOST_CELLS = 20_000_000
_LEAST_DRAWS = 400


def study_predictors(
    model: Model, params: Array, wanted: Predictor, group: Array, seed: int
) -> Array:
    """At the rows of `wanted`, which are in these groups, as (rows, draws).

    A model of very many rows uses an evenly spaced part of the draws.
    """
    rows, rng = len(model.y), np.random.default_rng(seed)
    params = params[:: -(-len(params) // max(_MOST_CELLS // rows, _LEAST_DRAWS))]
    own, step = model.own_predictor, max(1, _CHUNK_CELLS // rows)
    found = []
    for chunk in np.split(params, range(step, len(params), step)):
        (offset, loadings), (shift, reach) = own.predict(chunk), wanted.predict(chunk)
        if model.arm is not None:
            loadings, reach = (_on_all_effects(model, each) for each in (loadings, reach))
        u = draw_effects(model.family, model.y, model.n, model.group, offset, loadings, rng)
        found.append(shift + (reach * u[:, group]).sum(axis=0))
    return np.hstack(found)


def _on_all_effects(model: Model, loadings: Array) -> Array:
    """Those of a study and of all its arms."""
    return np.array([model.group_loadings(each) for each in loadings.T]).T
