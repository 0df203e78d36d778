"""The plots of a whole review, as `review.plot`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pydta.data.cells import as_text
from pydta.data.names import CELLS
from pydta.document.lists import in_words
from pydta.errors import FitError, InputError
from pydta.measures.moments import MARGINS
from pydta.measures.point import OperatingPoint
from pydta.models.accuracy.plots import quadas, sroc
from pydta.models.accuracy.plots.groups import observed
from pydta.models.reviews.analysis import EXACT, sizes
from pydta.models.reviews.group import Group
from pydta.models.reviews.result import Review
from pydta.models.reviews.rows import DIRECT
from pydta.models.reviews.tables import informed_mark, interval_name, pair_name
from pydta.models.thresholds.fit import ThresholdFit
from pydta.plots import rows, style
from pydta.plots.differences import differences
from pydta.plots.methods import Plots
from pydta.plots.rows import Row, Scale
from pydta.plots.style import Panels


class ReviewPlots(Plots[Review]):
    """One group's own plots are those of its fit, in `review.fits`."""

    def forest(self, *, percent: bool = False, ax: Panels | None = None) -> Figure:
        """Every group's summary sensitivity and specificity. `ax` is two Axes."""
        return summaries(self.fit, self.fit.groups, percent, ax)

    def sroc(self, *, zoom: Any = None, ax: Panels | None = None) -> Figure:
        """One small SROC plot for each group. `ax` is one Axes for each."""
        return panels(self.fit, self.fit.groups, zoom, ax)

    def differences(self, *, ax: Panels | None = None) -> Figure:
        """The differences between the tests that were compared. `ax` is two Axes."""
        if not self.fit.compared:
            raise FitError('No tests were compared. Give compare="test".')
        return contrasts(self.fit, main_contrasts(self.fit), ax)

    def quadas(self, *, ax: Axes | None = None) -> Axes:
        """The share of studies at each QUADAS judgement."""
        return quadas.quadas(self.fit.studies, columns=self.fit.options["quadas"], ax=ax)

    def traffic_lights(self, *, ax: Axes | None = None) -> Axes:
        """Each study's QUADAS judgements."""
        return quadas.traffic_lights(self.fit.studies, columns=self.fit.options["quadas"], ax=ax)


def summaries(
    review: Review, chosen: Sequence[Group], percent: bool = False, ax: Panels | None = None
) -> Figure:
    table = []
    for group in chosen:
        counts, name = sizes(group.main.independent), review.labels.group(group.values)
        cells = [f"{counts[name]:,}" for name in ("studies", "participants")]
        kind = "study" if group.main.model == EXACT else "summary"
        for at in group.cutoffs:
            rates = group.main.rates(at).values()
            text = name if at is None else f"{name}, at {at:g}" if group.values else f"At {at:g}"
            values = list(map(rows.limits, rates)) if group.main.fit else []
            table.append(Row(text, values, cells, kind, bold=False))
    first = ", ".join(map(review.labels.column, review.options["by"]))
    notes = ["Diamonds: summaries of two or more studies. Squares: single studies."]
    notes *= any(row.kind == "study" for row in table)
    if informed := [review.labels.group(g.values) for g in chosen if g.main.is_informed]:
        which = "all" if len(informed) == len(chosen) else in_words(informed)
        notes.append(f"Informed intervals: {which}.")
    header, digits = [first, "Studies", "Participants"], 3
    return rows.draw(table, header, _scales(review), notes, ax, digits, percent=percent)


def panels(
    review: Review, chosen: Sequence[Group], zoom: object = None, ax: Panels | None = None
) -> Figure:
    if review.options["each"]["model"] == "thresholds":
        if zoom is not None:
            raise InputError("zoom does not apply to the curves of several thresholds.")
        return _curves(review, chosen, ax)
    parts = []
    for group in chosen:
        point = group.main.point()
        summary = point if isinstance(point, OperatingPoint) else None
        parts.append(sroc.Panel(review.labels.group(group.values), group.main.studies, summary))
    return sroc.small_multiples(parts, zoom, ax)


def main_contrasts(review: Review) -> list[int]:
    """The rows of the comparisons to draw: of many tests, those against the most studied one."""
    return [
        index
        for index, row in enumerate(review.rows("comparisons"))
        for each in review.compared
        if each.values == row.values
        and (len(each.tests) <= 3 or row.cells["reference"] == each.tests[0])
    ]


def contrasts(review: Review, indices: Sequence[int], ax: Panels | None = None) -> Figure:
    table: list[Row] = []
    place, name = None, None
    for row in (review.rows("comparisons")[index] for index in indices):
        if row.values and row.values != place:
            table.append(Row(review.labels.group(row.values), kind="heading"))
        same = (place, name) == (row.values, pair_name(review, row))
        place, name = row.values, pair_name(review, row)
        values = [rows.limits(row.cells[f"{margin}_difference"]) for margin in MARGINS]
        cells = [row.cells["evidence"].capitalize() + informed_mark(row), str(row.cells["studies"])]
        kind = "study" if row.cells["evidence"] == DIRECT else "summary"
        table.append(Row("" if same else name, values, cells, kind, bold=False))
    shown = [review.rows("comparisons")[index].analysis for index in indices]
    notes = ["§ Informed intervals."] * any(each.is_informed for each in shown)
    header = ["Tests", "Evidence", "Studies"]
    return differences(table, header, interval_name(review, shown), ax, notes)


def study_rows(review: Review, group: Group) -> list[Row]:
    """A group's part of the forest plot: its name, its studies and their summary."""
    studies, name = group.main.studies, _threshold(review)
    values = observed(studies, review.options["each"]["level"]).tolist()
    stated = [list(map(as_text, studies.column(name)))] if name else []
    cells = zip(*stated, *studies.counts.T.astype(str).tolist(), strict=True)
    lights = quadas.lights_of(studies, review.quadas).rows if review.quadas else [()] * len(values)
    parts = zip(studies.labels, values, cells, lights, strict=True)
    table = [Row(label, rates, texts, lights=own) for label, rates, texts, own in parts]
    if group.main.fit and len(studies) > 1:
        label = "Summary (informed)" if group.main.is_informed else "Summary"
        table.append(Row(label, list(map(rows.limits, group.main.rates().values())), (), "summary"))
    heading = [Row(review.labels.group(group.values), kind="heading")] if group.values else []
    return heading + table


def studies_forest(review: Review, table: Sequence[Row]) -> Figure:
    name = _threshold(review)
    header = ["Study", *([review.labels.column(name)] if name else []), *CELLS]
    lights = quadas.lights_of(review.studies, review.quadas) if review.quadas else quadas.Lights([])
    notes = ["Squares: studies, with Wilson intervals. Diamonds: summaries.", lights.key]
    return rows.draw(table, header, _scales(review), notes, lights=lights.headings)


def _threshold(review: Review) -> str | None:
    name = review.options["threshold"]
    return None if name in review.options["by"] else name


def _scales(review: Review) -> list[Scale]:
    return [Scale(f"{name.capitalize()} ({_main_interval(review)})") for name in MARGINS]


def _main_interval(review: Review) -> str:
    return interval_name(review, (group.main for group in review.groups))


def _curves(review: Review, chosen: Sequence[Group], ax: Panels | None) -> Figure:
    """Each group's curve over its studies, with the thresholds of its table marked."""
    across = len(chosen) if ax is not None else min(len(chosen), 2)
    side = style.SQUARE if len(chosen) == 1 else 2.6
    with style.panels(ax, [side] * across, [side] * -(-len(chosen) // across)) as axes:
        for panel, group in zip(axes, chosen, strict=False):
            style.unit_square(panel, "1 − specificity", "Sensitivity")
            if group.values:
                panel.set_title(style.literal(review.labels.group(group.values), 36, 2))
            sens, spec = observed(group.main.studies)[..., 0].T
            labels, xy = np.array(group.main.studies.labels), np.c_[1 - spec, sens]
            own = [xy[labels == label] for label in dict.fromkeys(labels)]
            lines = [points[np.lexsort(points.T[::-1])] for points in own]
            panel.add_collection(LineCollection(lines, color=style.PALE, lw=0.6, zorder=1))
            panel.scatter(1 - spec, sens, 6, style.GREY, lw=0, alpha=0.6, gid="studies")
            if isinstance(fit := group.main.fit, ThresholdFit):
                curve = fit.sroc()
                panel.plot(curve["fpr"], curve["sensitivity"], c=style.BLUE, lw=1.6, gid="summary")
                for at in group.cutoffs:
                    _mark(panel, group, at)
        for spare in axes[len(chosen) :]:
            spare.set_axis_off()
        key = {
            "Studies": Line2D([], [], color=style.GREY, marker="o", ms=3, lw=0.6),
            "Summary curve": Line2D([], [], color=style.BLUE, lw=1.6),
            f"Threshold, {_main_interval(review)}": Line2D([], [], color=style.ORANGE, marker="o"),
        }
        style.legend_in_corner(axes[len(chosen) - 1], key)
    return style.figure_of(axes[0])


def _mark(ax: Axes, group: Group, at: float | None) -> None:
    sens, spec = group.main.rates(at).values()
    place = 1 - spec.estimate, sens.estimate
    ax.vlines(place[0], sens.lower, sens.upper, color=style.ORANGE, lw=0.9, zorder=4)
    ax.hlines(place[1], 1 - spec.upper, 1 - spec.lower, color=style.ORANGE, lw=0.9, zorder=4)
    ax.plot(*place, "o", color=style.ORANGE, mec="white", ms=6, zorder=5, gid="threshold")
    look: style.Look = {"textcoords": "offset points", "va": "top", "weight": "bold"}
    ax.annotate(f"{at:g}", place, (4, -4), zorder=6, **look)
