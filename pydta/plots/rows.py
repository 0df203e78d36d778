"""A table with intervals drawn beside it: the frame of every forest plot."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator, StrMethodFormatter
from matplotlib.transforms import offset_copy

from pydta.arrays import Array
from pydta.document.percent import draws_percentages, signed_percent
from pydta.measures.digits import common_decimals, signed, together
from pydta.measures.estimate import Estimate, partly_determined
from pydta.plots import style

INTERVAL_NAMES = {"wilson": "Wilson", "clopper-pearson": "Clopper–Pearson"}
MOST_LABELLED_ROWS = 300
Interval = Sequence[float]
_ROW, _UNLABELLED_HEIGHT, _PAD = 0.165, 6.0, 8.0
_CELL, _LIGHT = 24, 10.5


@dataclass(frozen=True)
class Row:
    """`kind` is "study", "summary", "prediction" or "heading".

    Each panel has an (estimate, lower, upper) in `values`.
    `second` is another interval for each panel, drawn just below. `size` scales the mark's area.
    `after` has the cells to the right of the last panel. Only a study is never `bold`.
    """

    label: str
    values: Sequence[Interval] = ()
    cells: Sequence[str] = ()
    kind: str = "study"
    second: Sequence[Interval] = ()
    size: float = 1.0
    after: Sequence[str] = ()
    bold: bool = True
    lights: Sequence["Light"] = ()


class Light(NamedTuple):
    """A coloured disc with a matplotlib marker on it."""

    colour: str
    marker: str


@dataclass(frozen=True)
class Scale:
    """One panel: a proportion, or a ratio on a log axis. `reference` gets a dotted line.

    `span` and `ticks` replace the axis's own range and ticks, and `label` goes under it. A
    difference is `signed`.
    """

    title: str
    ratio: bool = False
    reference: float = np.nan
    span: tuple[float, float] | None = None
    ticks: Sequence[float] | None = None
    label: str = ""
    signed: bool = False


class _Limits(tuple[float, ...]):
    """An estimate and its limits, which are drawn in full but written only where determined."""

    undetermined: tuple[str, ...] = ()


def limits(value: Estimate) -> Interval:
    found = _Limits((value.estimate, value.lower, value.upper))
    found.undetermined = value.undetermined
    return found


def draw(
    rows: Sequence[Row],
    header: Sequence[str],
    scales: Sequence[Scale],
    notes: Sequence[str] = (),
    ax: style.Panels | None = None,
    digits: int = 2,
    after: Sequence[str] | None = None,
    percent: bool = False,
    lights: Sequence[tuple[str, str]] = (),
) -> Figure:
    """`header` names the label and the cells. Past 300 studies they are sorted and unnamed.

    `after` names cells that stand in place of the last panel's written intervals. `lights` has the
    group and the letter of each of the rows' lights, which stand on the far right.
    """
    percent = percent or draws_percentages()
    dense = sum(row.kind == "study" for row in rows) > MOST_LABELLED_ROWS
    if dense:
        rows, header = _sorted_within_groups(rows), ["", *[""] * (len(header) - 1)]
        notes = [*notes, "Too many studies to name: they are sorted by the first estimate."]
    named = [i for i, row in enumerate(rows) if not (dense and row.kind == "study")]
    labels = {i: style.literal(rows[i].label, 36) for i in named}
    cells = {i: [style.literal(cell, _CELL, 5) for cell in rows[i].cells] for i in named}
    studies = len(rows) - len(named)
    heights = np.full(len(rows), _UNLABELLED_HEIGHT / _ROW / max(studies, 1))
    for i, label in labels.items():
        extra = 0.4 * (rows[i].kind != "study" or bool(rows[i].second))
        heights[i] = 1 + 0.85 * max(text.count("\n") for text in (label, *cells[i])) + extra
    y = np.cumsum(heights) - heights / 2

    def column(title: str, texts: dict[int, str]) -> list[tuple[float, str, bool]]:
        body = [(y[i], text, rows[i].bold and rows[i].kind != "study") for i, text in texts.items()]
        return [entry for entry in [(-0.7, title, True), *body] if entry[1]]

    estimates = np.reshape(
        [[v[0] for v in row.values] for row in rows if row.values], (-1, len(scales))
    )
    ratio_decimals = [common_decimals(own[np.isfinite(own)].tolist()) for own in estimates.T]

    def text(value: Interval, scale: Scale) -> str:
        if scale.signed and np.isfinite(value).all() and not getattr(value, "undetermined", ()):
            # Zero is no end of a difference's range, so a value may round to it.
            parts = (f"{part:z.{digits}f}" for part in value)
            shown = map(signed_percent, parts) if percent else parts
            return signed("{} ({} to {})".format(*shown))
        if scale.ratio:
            return interval_text(value, None, decimals=ratio_decimals[scales.index(scale)])
        return interval_text(value, digits, percent)

    left = [column(style.literal(header[0], 36, 1), labels)] + [
        column(style.literal(title, 36, 1), {i: cells[i][c] for i in named if cells[i]})
        for c, title in enumerate(header[1:])
    ]
    beside = [
        column("", {i: text(rows[i].values[p], s) for i in named if rows[i].values})
        for p, s in enumerate(scales)
    ]
    right = beside[-1:]
    if after is not None:
        right = [
            column(title, {i: rows[i].after[c] for i in named if rows[i].after})
            for c, title in enumerate(after)
        ]
    titles = [_width(scale.title, True) for scale in scales]
    width = 2.4 if len(scales) == 1 else 1.05 if lights else 1.35
    gap = max(*map(_column_width, beside), max(titles) - 72 * width) + 2.5 * _PAD
    with style.panels(ax, [width] * len(scales), [_ROW * (heights.sum() + 0.3)], gap / 72) as axes:
        offset = -_PAD / 2
        for entries in left[:0:-1]:
            _write(axes[0], entries, 0, offset - _PAD / 2, "right")
            offset -= _column_width(entries) + (_PAD if entries else 0)
        offset -= _column_width(left[0]) + _PAD / 2
        _write(axes[0], left[0], 0, offset, "left")
        for p, (panel, scale) in enumerate(zip(axes, scales, strict=True)):
            panel.set(ylim=(heights.sum() + 0.3, 0), yticks=[])
            _write(panel, [(-0.7, scale.title, True)], 0, 0, "left")
            reach = _PAD
            for entries in right if p == len(scales) - 1 else [beside[p]]:
                _write(panel, entries, 1, reach, "left")
                reach += _column_width(entries) + _PAD
            if lights and p == len(scales) - 1 and not dense:
                _draw_lights(panel, rows, y, lights, reach + _LIGHT / 2)
            _draw_panel(panel, rows, y, p, scale, dense)
            if lights and not (scale.ratio or scale.span):
                panel.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
            if percent and not scale.ratio:
                panel.xaxis.set_major_formatter(lambda value, _: signed(f"{100 * value:.4g}"))
        span = -offset + len(scales) * (72 * width + gap)
        style.footnote(axes[0], notes, int(span / 4.4), offset)
    return style.figure_of(axes[0])


def _draw_lights(
    ax: Axes, rows: Sequence[Row], y: Array, headings: Sequence[tuple[str, str]], start: float
) -> None:
    groups, points = [group for group, _ in headings], start
    for column, (group, letter) in enumerate(headings):
        if column == groups.index(group):
            points = start
            _write(ax, [(-1.6, group, True)], 1, points - _LIGHT / 2, "left")
            start += max(_width(group, True), _LIGHT * groups.count(group)) + _PAD
        else:
            points += _LIGHT
        _write(ax, [(-0.7, letter, True)], 1, points, "center")
        place = offset_copy(ax.get_yaxis_transform(), style.figure_of(ax), points, units="points")
        look: style.Look = {"transform": place, "clip_on": False, "ls": "", "scalex": False}
        for light in dict.fromkeys(row.lights[column] for row in rows if row.lights):
            at = y[[bool(row.lights) and row.lights[column] == light for row in rows]]
            ax.plot(at**0, at, marker="o", ms=9, mew=0, color=light.colour, gid="light", **look)
            edge = 0.2 if light.marker.startswith("$") else 0.9
            ax.plot(at**0, at, marker=light.marker, ms=5, mew=edge, color=style.INK, **look)


def _draw_panel(
    ax: Axes, rows: Sequence[Row], y: Array, panel: int, scale: Scale, dense: bool
) -> None:
    blank = [np.nan] * 3
    values = np.array([row.values[panel] if row.values else blank for row in rows], dtype=float)
    second = np.array([row.second[panel] if row.second else blank for row in rows], dtype=float)
    _set_scale(ax, scale, np.r_[values.ravel(), second.ravel()])
    ends = ax.get_xlim()
    for side, beyond, head in ((0, values[:, 1] < ends[0], "<"), (1, values[:, 2] > ends[1], ">")):
        if beyond.any():
            at = np.full(beyond.sum(), ends[side]), y[beyond]
            ax.plot(*at, head, color=style.GREY, ms=3, clip_on=False, gid="beyond")
    # A limit beyond the axis runs to an arrowhead at its edge; such an estimate has no mark.
    values[:, 1:] = values[:, 1:].clip(*ends)
    values[(values[:, 0] < ends[0]) | (values[:, 0] > ends[1]), 0] = np.nan
    study = np.array([row.kind == "study" for row in rows])
    shift = 0.22 * (not dense) * np.array([bool(row.second) for row in rows])
    area = (1 if dense else 13) * np.array([row.size for row in rows])[study]
    for gid, found, at, colour, marker in (
        ("studies", values, y - shift, style.BLUE, "s"),
        ("second", second, y + shift, style.ORANGE, "o"),
    ):
        if np.isnan(found[study]).all():
            continue
        look: style.Look = {"color": colour, "rasterized": len(rows) > style.MOST_VECTOR_MARKS}
        estimate, lower, upper = found[study].T
        ax.hlines(at[study], lower, upper, lw=0.2 if dense else 0.9, gid=f"{gid}-limits", **look)
        look["color"] = style.INK if dense and gid == "studies" else colour
        ax.scatter(estimate, at[study], area, marker=marker, lw=0, zorder=3, gid=gid, **look)
    for row, (estimate, lower, upper), at in zip(rows, values, y, strict=True):
        if row.kind == "summary" and not np.isnan(estimate + lower + upper):
            heights = at + np.array([0, -0.4, 0, 0.4])
            ax.fill([lower, estimate, upper, estimate], heights, color=style.INK, gid="summary")
        elif row.kind == "summary":
            ax.plot(estimate, at, "D", color=style.INK, markersize=4, gid="summary")
        elif row.kind == "prediction":
            ax.plot([lower, upper], [at, at], color=style.ORANGE, linewidth=2, gid="prediction")
    if ends[0] < scale.reference < ends[1]:
        ax.axvline(scale.reference, color=style.GREY, linestyle=":", linewidth=0.8, zorder=1)


def _set_scale(ax: Axes, scale: Scale, values: Array) -> None:
    ax.spines["left"].set_visible(False)
    if scale.ratio:
        shown = np.r_[1, values[np.isfinite(values) & (values > 0)]]
        style.log_axis(ax, "x", shown.min(), shown.max(), 5)
    else:
        ax.set_xlim(-0.03, 1.03)
        ax.set_xticks(np.linspace(0, 1, 6), ["0", "0.2", "0.4", "0.6", "0.8", "1"])
    if scale.span is not None and scale.ratio:
        style.log_axis(ax, "x", *scale.span, 5)
    elif scale.span is not None:
        ticks = MaxNLocator(4, steps=[1, 2, 5, 10])
        ax.xaxis.set(major_locator=ticks, major_formatter=StrMethodFormatter("{x:g}"))
    span = scale.span or ax.get_xlim()
    if scale.ticks is not None:
        ax.set_xticks(scale.ticks, [signed(f"{tick:g}") for tick in scale.ticks])
    ax.set(xlim=span, xlabel=scale.label)
    ax.grid(axis="x", color="#ececec", linewidth=0.6)
    ax.set_axisbelow(True)


def _sorted_within_groups(rows: Sequence[Row]) -> list[Row]:
    group = np.cumsum([row.kind != "study" for row in rows])
    key = [row.values[0][0] if row.kind == "study" else -np.inf for row in rows]
    return [rows[i] for i in np.lexsort(np.array([key, group]))]


def interval_text(
    value: Interval, digits: int | None, percent: bool = False, decimals: int | None = None
) -> str:
    """A proportion has `digits`. A ratio has none, and may have the `decimals` of its column."""
    if np.isnan(value[0]):
        return "not estimable"
    texts = together(value, decimals if digits is None else digits)
    percent = percent or (digits is not None and draws_percentages())
    estimate, lower, upper = (
        signed((signed_percent(text) if percent else text).replace("inf", "∞")) for text in texts
    )
    if parts := getattr(value, "undetermined", ()):
        return partly_determined((estimate, lower, upper), parts)
    return estimate if np.isnan(value[1:]).all() else f"{estimate} ({lower} to {upper})"


def _write(
    ax: Axes, entries: Sequence[tuple[float, str, bool]], x: float, points: float, align: str
) -> None:
    place = offset_copy(ax.get_yaxis_transform(), style.figure_of(ax), points, units="points")
    for y, text, bold in entries:
        weight = "bold" if bold else "normal"
        ax.text(x, y, text, transform=place, ha=align, va="center", weight=weight)


def _column_width(entries: Sequence[tuple[float, str, bool]]) -> float:
    lines = ((line, bold) for _, text, bold in entries for line in text.splitlines())
    return max((_width(*line) for line in lines), default=0)


def _width(text: str, bold: bool) -> float:
    """In points, with room for hinting."""
    font = FontProperties(size=style.SIZE, weight="bold" if bold else "normal")
    return 1.05 * sum(_advance(character, font) for character in text.replace(r"\$", "$"))


@lru_cache(maxsize=4096)
def _advance(character: str, font: FontProperties) -> float:
    with_it, without = (
        text_to_path.get_text_width_height_descent(text, font, False)[0]
        for text in (f"|{character}|", "||")
    )
    return with_it - without


def decimals(*values: Estimate) -> int:
    """Two, or more where a proportion would round to exactly 0 or 1."""
    gaps = [gap for value in values if (gap := min(value.estimate, 1 - value.estimate)) > 0]
    return int(np.clip(np.ceil(-np.log10(min(gaps, default=1))), 2, 5))
