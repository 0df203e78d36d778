"""Participants' rows, covariates and model terms, as r/participants.R takes them.

R gets each participant's own row, and does the centring within study and disease group itself.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.data.frequencies import each_person
from pydta.models.accuracy.participants.fit import ParticipantFit
from pydta.models.accuracy.participants.terms import mean_name
from pydta.parity.calls import RList
from pydta.parity.layout import Layout, Symbols
from pydta.parity.spreads import study_levels

_SHORT = ("sens", "spec")


def participant_layout(fit: ParticipantFit) -> Layout:
    design, settings, people = fit.layout, fit.settings, fit.participants
    result = people.positive.astype(float)
    if settings["threshold"] is not None:
        result = people.table.numbers(people.roles[2])
    data = pd.DataFrame({"study": people.study + 1, "truth": people.diseased * 1, "result": result})
    each = each_person(people.weights)
    only_tables = slice(len(people.labels), None)
    symbols, margins, r_names = Symbols(), {}, {}
    for margin, terms in enumerate(design.sample.terms):
        own = data.loc[people.margin == margin, ["study", "result"]].reset_index(drop=True)
        known = pd.DataFrame(symbols.columns(terms.inner, terms.own))
        own = own.join(known.set_axis(np.flatnonzero(terms.complete)[: len(known)]))
        shared = pd.DataFrame({"study": np.arange(design.study_count) + 1})
        shared = shared.assign(**symbols.columns(terms.outer, terms.shared))
        inner_names, outer_names = map(symbols.r_names, (terms.inner, terms.outer))
        y, n = (v.reshape(2, -1)[margin, only_tables] for v in (design.tables.y, design.tables.n))
        means = dict(zip(inner_names[1:], design.means[margin][only_tables].T, strict=True))
        counted = own.take(each_person(people.weights[people.margin == margin]))
        part = {"people": counted.reset_index(drop=True), "studies": shared}
        part |= {"inner": symbols.terms(terms.inner), "outer": symbols.terms(terms.outer)}
        margins[_SHORT[margin]] = part | ({"y": y, "n": n, "means": means} if len(n) else {})
        for column in design.columns:
            if column.margin == margin:
                r_names[column.name] = f"{_SHORT[margin]}|" + (
                    outer_names[column.position]
                    if column.kind == "study"
                    else f"{column.kind} {inner_names[column.position + 1]}"
                )
        for label, symbol in symbols.names.items():
            if symbol in own:
                data.loc[people.margin == margin, f"covariate {label}"] = np.asarray(own[symbol])

    def points(values: Sequence[RList]) -> pd.DataFrame:
        at = {name: pd.Series([each[name] for each in values]) for name in values[0]}
        columns: dict[str, object] = {"block": [design.spreads.level_at(v) + 1 for v in values]}
        for margin, terms in enumerate(design.sample.terms):
            columns |= symbols.columns(terms.outer, terms.shared, at)
            if design.has_within:
                columns |= symbols.columns(terms.inner, terms.own, at)
            pairs = zip(terms.inner.names[1:], symbols.r_names(terms.inner)[1:], strict=True)
            columns |= {f"{_SHORT[margin]}|mean {r}": at[mean_name(n, margin)] for n, r in pairs}
        return pd.DataFrame(columns)

    names = ("link", "covariance", "level", "threshold", "direction")
    spec = {"margins": margins, "effects": design.effects, **{n: settings[n] for n in names}}
    spec |= study_levels(design.spreads)
    if design.slopes:
        spec["slopes"] = [r_names[column.name] for column in design.slopes]
        if design.slopes_apart:
            spec["apart"] = True
    # Per standard deviation of a slope's covariate, or its variance would pass in any case.
    scales = [*[1, 1] * design.tables.levels, *design.slopes.values()]
    pairs = np.argwhere(np.triu(np.equal.outer(design.tables.blocks, design.tables.blocks)))
    entries = {(i, j): scales[i] * scales[j] for i, j in pairs.tolist()}
    categories = [symbol for symbol in symbols.categories if symbol in points([fit.point.values])]
    data = data.take(each).reset_index(drop=True)
    return Layout(spec, r_names, data, points, categories, _design_sums, entries, _read, np.asarray)


def _read(values: Mapping[str, object]) -> Array:
    return np.array(values["Sigma"])


def _design_sums(fit: ParticipantFit) -> tuple[Array, Array]:
    """Moments that are free of the order of the rows, and of their merging."""
    rows = fit.layout.rows
    sums = (rows.y * np.sin(rows.group + 1) + rows.n) @ (rows.x + rows.x**2) / rows.n.sum()
    return sums, np.maximum(np.abs(sums), 1)
