"""How much evidence each level of a covariate has, and whether the covariate matters at all."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import islice, product
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from pydta.arrays import Array
from pydta.models.likelihood_ratio import outcome_count, spans

if TYPE_CHECKING:
    from pydta.models.accuracy.fit import AccuracyFit
    from pydta.models.accuracy.rows import Rows, Setting

_MOST_SETTINGS = 64
_NUMBERS_TRIED = 6


def level_counts(fit: AccuracyFit) -> pd.DataFrame:
    rows = [
        {"covariate": name, "level": level, **fit.evidence({name: level})}
        for name, levels in fit.layout.levels.items()
        for level in levels
    ]
    return pd.DataFrame(rows, columns=["covariate", "level", "studies", "participants"])


def lone_levels(fit: AccuracyFit) -> list[tuple[str, object]]:
    """Levels that are a single study, whose effect cannot be told from that study's own."""
    if fit.ci != "adjusted" or not fit.estimation.varies:
        return []
    return [
        (name, level)
        for name, levels in fit.layout.levels.items()
        for level in levels
        if name in fit.studies.covariates and fit.evidence({name: level})["studies"] == 1
    ]


def resting_on(fit: AccuracyFit, levels: Iterable[tuple[str, object]]) -> list[str]:
    """The coefficients that could not be estimated without these levels."""
    kept = np.ones(len(fit.studies), dtype=bool)
    for name, level in levels:
        kept &= ~fit._in_categories({name: level})
    if kept.all():
        return []
    tables = fit.layout.tables
    whole = _design(tables)
    rest = whole[np.resize(kept, len(whole))]
    return [
        name
        for name, unit in zip(tables.names, np.eye(whole.shape[1])[..., None], strict=True)
        if spans(whole.T, unit) and not spans(rest.T, unit)
    ]


def constraints(fit: AccuracyFit, observed: Mapping[str, Array]) -> dict[str, Array]:
    """For each covariate, the combinations of coefficients that are zero if it has no effect.

    They are the changes in the design as it moves, wherever the other covariates stand.
    `observed` holds the values of the numeric ones.
    """
    options = {name: _spread_out(values) for name, values in observed.items()}
    for name, levels in fit.layout.levels.items():
        options[name] = [level for level in levels if (name, level) not in fit._lone_levels]
    found = {}
    for name in [name for name in fit.point.values if name in options]:
        others = {key: values for key, values in options.items() if key != name and values}
        others |= {key: others[key][:2] for key in observed.keys() & others.keys()}
        rows = np.zeros((0, len(fit.params)))
        for setting in islice(product(*others.values()), _MOST_SETTINGS):
            held = dict(zip(others, setting, strict=True))
            designs = [_design(fit.layout.at(held | {name: value})) for value in options[name]]
            for row in (row for design in designs[1:] for row in design - designs[0]):
                if row.any() and not spans(rows.T, row[:, None]):
                    rows = np.vstack([rows, row])
        found[name] = rows
    return found


def tests(fit: AccuracyFit) -> pd.DataFrame:
    inference, estimation, rows = fit.inference(), fit.estimation, []
    for name, matrix in fit.covariate_constraints.items():
        p = np.nan
        if len(matrix) and not np.any(matrix[:, estimation.coefficient_limits != 0]):
            outcomes = outcome_count(estimation.names, matrix)
            p = inference.joint_p_value(matrix @ estimation.transform, outcomes)
        rows.append((name, len(matrix), p))
    return pd.DataFrame(rows, columns=["covariate", "df", "p"])


def _design(rows: Rows | Setting) -> Array:
    return rows.x if rows.scale is None else block_diag(rows.x, rows.scale)


def _spread_out(values: Array) -> list[float]:
    distinct = np.unique(values)
    places = np.unique(np.linspace(0, len(distinct) - 1, _NUMBERS_TRIED).astype(int))
    return distinct[places].tolist()
