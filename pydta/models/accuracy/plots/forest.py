"""Coupled forest plots of sensitivity and specificity."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pydta.arrays import Array
from pydta.data.cells import as_text
from pydta.data.formula.terms import level_name
from pydta.data.groups import group_name, heading_of, natural_levels
from pydta.data.names import CELLS, listing, matching
from pydta.data.studies import Studies
from pydta.errors import InputError, PydtaError, check_choice, check_whole
from pydta.measures.moments import MARGINS
from pydta.measures.point import OperatingPoint
from pydta.models import refits
from pydta.models.accuracy import refits as accrual
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.accuracy.plots import groups
from pydta.models.accuracy.plots.quadas import Lights, lights_of
from pydta.models.accuracy.simpler import covariance_option, fullest
from pydta.plots import rows
from pydta.plots.rows import Row, Scale
from pydta.plots.style import Panels

# The label and the cells of each refit that is drawn, by its row in the table of refits.
_Steps = dict[int, tuple[str, list[str]]]
_LACKING = ", as where another level has none"


def forest(
    subject: AccuracyFit | Studies,
    by: str | None = None,
    *,
    columns: str | Sequence[str] = (),
    zoom: Sequence[float] | Mapping[str, Sequence[float]] | None = None,
    percent: bool = False,
    empirical_bayes: bool = False,
    sort: str | None = None,
    interval: str = "wilson",
    page: tuple[int, int] = (1, 1),
    ax: Panels | None = None,
) -> Figure:
    """Each study's counts, sensitivity and specificity; of a fit, with its summary as a diamond.

    `by` names a column of subgroups; by default it is the model's first category. For a column
    that is not in the model, each subgroup's summary is a separate fit. `columns` are printed
    beside the counts, and "quadas" adds the QUADAS judgements in colour. `zoom` is the part of the
    axes to show, such as (0.5, 1) or {"specificity": (0.8, 1)}. `empirical_bayes` adds the shrunken
    estimates. `sort` is "sensitivity", "specificity" or a column. `page=(1, 2)` draws the first of
    two equal parts of a long plot. `ax` is two Axes.
    """
    check_choice("interval", interval, rows.INTERVAL_NAMES)
    data, fit = groups.studies_and_fit(subject)
    values = groups.observed(data, groups.level_of(fit), interval)
    notes = [f"Squares: studies, with {rows.INTERVAL_NAMES[interval]} intervals."]
    shrunken: Sequence[Any] = [()] * len(values)
    if empirical_bayes:
        if fit is None:
            raise InputError("Empirical Bayes estimates need a fit, such as pydta.bivariate(data).")
        shrunken = _margins(fit.empirical_bayes()).tolist()
        notes.append("Circles: empirical Bayes estimates.")
    extra, lights = _columns(data, [columns] if isinstance(columns, str) else columns)
    cells = zip(*extra.values(), *data.counts.T.astype(str).tolist(), strict=True)
    parts = zip(data.labels, values.tolist(), cells, shrunken, lights.rows, strict=True)
    studies = [
        Row(name, rates, texts, second=s, lights=own) for name, rates, texts, s, own in parts
    ]
    order = _order(data, values, sort)
    by = by or (_first_category(fit) if fit else None)
    table, separately = [studies[i] for i in order] if not by else [], False
    if by:
        column = data.column(by)
        separately = fit is not None and column.name not in fit.layout.levels
        for level, mask in groups.subgroups(column).items():
            name = f"{heading_of(column.name)}: {group_name(level)}"
            table += [Row(name, kind="heading"), *(studies[i] for i in order[mask[order]])]
            table += _subgroup_summaries(fit, str(column.name), level, mask) if fit else []
    if fit is not None:
        held = groups.point_name(fit.point, fit.point.values.keys() - _held(fit))
        kind = {"informed": "informed", "equal-tailed": "credible"}.get(fit.ci)
        limits = f", with its {kind} interval" * bool(kind)
        notes += [f"Diamonds: the model's summary{limits}{f', at {held}' if held else ''}."]
        if separately or not by:
            table += _summaries(fit.points, "All studies" if by else "Summary", _held(fit))
        if separately:
            notes.append("Each subgroup of two or more studies is fitted on its own.")
    header, scales = ["Study", *extra, *CELLS], _scales(fit, zoom)
    digits = groups.fit_decimals(fit) if fit else 2
    table, notes = _page(table, *page), [" ".join(notes), lights.key]
    return rows.draw(table, header, scales, notes, ax, digits, None, percent, lights.headings)


def _columns(studies: Studies, names: Sequence[str]) -> tuple[dict[str, list[str]], Lights]:
    """The text of each extra column under its heading, and any QUADAS judgements."""
    found, lights = {}, Lights([()] * len(studies))
    for name in names:
        if str(name).casefold() == "quadas" and not matching(name, list(studies.covariates)):
            lights = lights_of(studies)
        else:
            column = studies.column(name)
            found[heading_of(column.name)] = list(map(as_text, column.tolist()))
    return found, lights


def _page(table: list[Row], number: int, count: int) -> list[Row]:
    check_whole("The number of pages", count, 1, len(table))
    check_whole("page", number, 1, count)
    start, end = (len(table) * part // count for part in (number - 1, number))
    headings = [row for row in table[: start + 1] if row.kind == "heading"]
    continued = headings and table[start].kind != "heading"
    again = [Row(f"{headings[-1].label}, continued", kind="heading")] if continued else []
    return again + table[start:end]


def leave_one_out(fit: AccuracyFit, *, ax: Panels | None = None) -> Figure:
    """Each summary without each of its studies in turn. `ax` is two Axes."""
    frame = refits.leave_one_out(fit, rates := accrual.Rates())
    study = np.unique(fit.contract.study_of_row, return_inverse=True)[1]

    def steps(own: Array) -> _Steps:
        return {place: (frame["study"][place], []) for place in np.unique(study[own])}

    return _refits(fit, frame, rates, steps, ["Without"], ax)


def cumulative(fit: AccuracyFit, by: str | None = None, *, ax: Panels | None = None) -> Figure:
    """Each summary as its studies accrue, by year or by the column `by`. `ax` is two Axes."""
    return cumulative_plot(fit, by)(ax=ax)


def cumulative_plot(fit: AccuracyFit, by: str | None) -> Callable[..., Figure]:
    """Makes the refits now, and returns what draws them."""
    frame = accrual.cumulative(fit, by, rates := accrual.Rates())
    order = frame.iloc[:, 0]
    step = pd.Index(order).get_indexer(fit.studies.column(frame.columns[0]))

    def steps(own: Array) -> _Steps:
        def count(place: int) -> int:
            return len(np.unique(fit.layout.pair[own & (step <= place)]))

        return {p: (level_name(order[p]), [str(count(p))]) for p in np.unique(step[own])}

    return partial(_refits, fit, frame, rates, steps, [f"Up to {order.name}", "Studies"])


def _refits(
    fit: AccuracyFit,
    frame: pd.DataFrame,
    rates: accrual.Rates,
    steps: Callable[[Array], _Steps],
    header: list[str],
    ax: Panels | None = None,
) -> Figure:
    """`steps` takes the mask of a summary's tables, and names the refits that concern them."""
    table, failed, several = [], [], len(fit.points) > 1
    for index, point in enumerate(fit.points):
        own, values = np.ones(len(fit.studies), dtype=bool), _margins(frame, f"{index}.").tolist()
        for name in fit.layout.levels.keys() & set(fit.studies.covariates):
            own &= (fit.studies.column(name) == point.values[name]).to_numpy(dtype=bool)
        table += [Row(groups.point_name(point, _held(fit)), kind="heading")] * several
        for place, (label, cells) in steps(own).items():
            table.append(Row(label, values[place], cells))
            failed += [label] * ("converge" in frame["note"][place])
        table += _summaries([point], "All studies", list(point.values) if several else _held(fit))
    notes = [
        "Not estimable: the model cannot be fitted to those studies" + _LACKING * several + "."
    ]
    notes *= bool(np.isnan([row.values for row in table if row.kind == "study"]).any())
    if failed:
        notes.append(f"Did not converge: {listing(list(dict.fromkeys(failed)), 10)}.")
    scales = _scales(fit)
    if rates.any_informed:
        where = "Where studies are few, intervals" if fit.ci != "informed" else "Intervals"
        notes.append(f"{where} are informed by the variation between studies in earlier reviews.")
        scales = [replace(scale, title=scale.title.replace(" CI", " interval")) for scale in scales]
    return rows.draw(table, header, scales, notes, ax, groups.fit_decimals(fit) + 1)


def _held(fit: AccuracyFit) -> list[str]:
    """Several numeric covariates would overflow a row's label, so the footnote gives them."""
    numeric = [name for name in fit.point.values if name not in fit.layout.levels]
    return numeric if len(numeric) > 1 else []


def _first_category(fit: AccuracyFit) -> str | None:
    few = (
        name for name, levels in fit.layout.levels.items() if len(levels) <= groups.MOST_SUBGROUPS
    )
    return next((name for name in few if name in fit.studies.covariates), None)


def _scales(fit: AccuracyFit | None, zoom: object = None) -> list[Scale]:
    spans, point = groups.zoom_spans(zoom), fit.point if fit and len(fit.points) == 1 else None
    interval = groups.interval_name(fit.point, with_studies=True) if fit else "95% CI"
    return [
        Scale(
            f"{name.capitalize()} ({interval})",
            reference=getattr(point, name).estimate if point else np.nan,
            span=None if spans[name] == (0, 1) else groups.padded(spans[name]),
        )
        for name in MARGINS
    ]


def _margins(frame: pd.DataFrame, start: str = "") -> Array:
    columns = [start + name + end for name in MARGINS for end in ("", "_lower", "_upper")]
    return frame[columns].to_numpy(dtype=float).reshape(-1, 2, 3)


def _order(studies: Studies, values: Array, sort: str | None) -> Array:
    if sort is None:
        return np.arange(len(values))
    if sort in MARGINS:
        return np.argsort(values[:, MARGINS.index(sort), 0], kind="stable")
    column = studies.column(sort)
    rank = {level: place for place, level in enumerate(natural_levels(column))}
    return np.argsort([rank.get(value, len(rank)) for value in column], kind="stable")


def _subgroup_summaries(fit: AccuracyFit, by: str, level: object, mask: Array) -> list[Row]:
    """None for a subgroup that has no summary, such as one of a single study."""
    if by in fit.layout.levels:
        points = [point for point in fit.points if point.values[by] == level]
        return _summaries(points or [fit.at({by: level})], without=[by, *_held(fit)])
    if mask.sum() < 2:
        return []
    try:
        part = fullest(partial(fit.subset, mask), **covariance_option(fit.settings))
    except PydtaError:
        return []
    simpler = part.covariance != fit.covariance
    return _summaries(part.points, "Summary, with no correlation" if simpler else "Summary")


def _summaries(
    points: Sequence[OperatingPoint], label: str = "Summary", without: Sequence[str] = ()
) -> list[Row]:
    return [
        Row(
            " at ".join(filter(None, [label, groups.point_name(point, without)])),
            [rows.limits(point.sensitivity), rows.limits(point.specificity)],
            kind="summary",
        )
        for point in points
    ]
