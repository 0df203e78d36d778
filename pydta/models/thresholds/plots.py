"""The plots of a fit to several thresholds, as `fit.plot`."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from pydta.arrays import Array
from pydta.document.percent import draws_percentages
from pydta.errors import InputError
from pydta.measures.moments import MARGINS
from pydta.models.bayesian.plots import PriorPlots
from pydta.models.thresholds.fit import ThresholdFit
from pydta.plots import style
from pydta.plots.methods import Plots
from pydta.plots.style import Panels, literal
from pydta.report.terms import label_words

MOST_STUDIES = 100
_COLUMNS = 5
_SHARES = (("0", "0.5", "1"), ("0%", "50%", "100%"))
_STUDY: style.Look = {"color": style.GREY, "alpha": 0.45, "linewidth": 0.5}
# Below and to the right of a mark, which a rising curve never crosses.
_LABEL: style.Look = {
    "xytext": (5, -4),
    "textcoords": "offset points",
    "va": "top",
    "color": style.BLUE,
    "weight": "bold",
    "zorder": 8,
    "bbox": {"fc": "white", "ec": "none", "pad": 0.6, "alpha": 0.8},
}


class ThresholdPlots(Plots[ThresholdFit]):
    def accuracy(self, ax: Panels | None = None) -> Figure:
        """Sensitivity and specificity against the threshold, with the studies and bands."""
        fit, bands, observed = self.fit, self.fit.curve.bands(), self.fit.fitted()
        with style.panels(ax, [3.1, 3.1], [3.0], 0.7) as axes:
            for panel, name in zip(axes, MARGINS, strict=True):
                self._observed(panel, observed["threshold"], observed[name])
                x, limits = bands["threshold"], (bands[f"{name}_lower"], bands[f"{name}_upper"])
                panel.fill_between(x, *limits, color=style.BLUE, alpha=0.2, lw=0, gid="band")
                panel.plot(x, bands[name], gid="summary", **self._summary_look)
                if len(bands) == 1:
                    panel.vlines(x, *limits, color=style.BLUE)
                else:
                    best = fit.reported_choice.threshold.estimate
                    panel.axvline(best, color=style.ORANGE, linewidth=0.9, ls="--", gid="choice")
                self._threshold_axis(panel, 7)
                panel.set(xlabel=self._marker_name, ylabel=name.title(), ylim=(-0.025, 1.025))
            key = self._key | {
                f"{100 * fit.level:g}% interval at each threshold": Patch(fc=style.BLUE, alpha=0.2)
            }
            if len(bands) > 1:
                key[self._choice_name] = Line2D([], [], color=style.ORANGE, lw=0.9, ls="--")
            style.legend(axes[1], key, width=24)
            style.footnote(axes[0], [self._place])
        return style.figure_of(axes[0])

    def sroc(self, ax: Axes | None = None) -> Axes:
        """The summary ROC curve with thresholds marked, over each study's own curve."""
        fit, observed, curve = self.fit, self.fit.fitted(), self.fit.sroc()
        with style.panel(ax) as panel:
            style.unit_square(panel, "False positive rate (1 − specificity)", "Sensitivity")
            self._observed(panel, 1 - observed["specificity"], observed["sensitivity"])
            panel.plot(curve["fpr"], curve["sensitivity"], gid="summary", **self._summary_look)
            key, notes = self._key, [self._place]
            if len(curve) > 1:
                whole = fit.curve.whole_sroc()
                look: style.Look = {"color": style.BLUE, "linestyle": ":"}
                panel.plot(whole["fpr"], whole["sensitivity"], gid="extrapolated", **look)
                key["Beyond the studies' thresholds"] = Line2D([], [], **look)
                best = fit.reported_choice
                look = {"marker": "D", "color": style.ORANGE, "mec": "white", "ms": 7, "ls": ""}
                at = 1 - best.specificity.estimate, best.sensitivity.estimate
                panel.plot(*at, zorder=7, gid="choice", **look)
                key[self._choice_name] = Line2D([], [], **look)
                notes.insert(0, f"Area under the curve {fit.auc}.")
            marked = fit.accuracy([point.threshold for point in fit.reported_points] or None)
            x, y = 1 - marked["specificity"], marked["sensitivity"]
            panel.scatter(x, y, 22, style.BLUE, edgecolors="white", zorder=6, gid="thresholds")
            for threshold, *place in zip(marked["threshold"], x, y, strict=True):
                panel.annotate(f"{threshold:g}", (place[0], place[1]), **_LABEL)
            style.legend(panel, key, width=24)
            style.footnote(panel, ["Numbers are thresholds.", *notes])
        return panel

    def studies(self, ax: Panels | None = None) -> Figure:
        """Each study's observed accuracy against its own fitted curves, one panel a study."""
        fit, labels = self.fit, self.fit.layout.tables.labels
        if len(labels) > MOST_STUDIES:
            raise InputError(f"This plot holds up to {MOST_STUDIES} studies. Use fit.fitted().")
        columns = min(_COLUMNS, len(labels))
        rows, grid = -(-len(labels) // columns), fit.layout.scale.grid(61)
        observed, typical = fit.fitted(), fit.sroc()
        with style.panels(ax, [1.25] * columns, [0.95] * rows, 0.42) as axes:
            for index, (panel, label) in enumerate(zip(axes, labels, strict=False)):
                own = observed[fit.layout.tables.study == index]
                rates = fit.study_rates(np.full(len(grid), index), grid)
                for margin, name in enumerate(MARGINS):
                    colour = style.colour(margin)
                    panel.plot(typical["threshold"], typical[name], color=style.PALE, lw=0.8)
                    if own[name].notna().any():
                        panel.plot(grid, rates[margin], color=colour, lw=0.9, gid=f"fitted {name}")
                    look = {"marker": style.marker(margin), "ms": 2.5, "ls": "", "gid": name}
                    panel.plot(own["threshold"], own[name], color=colour, **look)
                self._threshold_axis(panel, 4)
                is_lowest = index >= len(labels) - columns
                panel.set_ylim(-0.05, 1.05)
                panel.set_yticks([0, 0.5, 1], _SHARES[draws_percentages()])
                panel.set_title(literal(label, 22, 2), size=style.SIZE - 1, pad=3, y=1)
                # Ticks take most of the time to draw, so only the outer panels have them.
                panel.xaxis.set_visible(is_lowest)
                panel.yaxis.set_visible(index % columns == 0)
                panel.tick_params(labelsize=style.SIZE - 1)
                if is_lowest:
                    panel.set_xlabel(self._marker_name, size=style.SIZE)
            for panel in axes[len(labels) :]:
                panel.set_axis_off()
            key = {
                name.title(): Line2D([], [], color=style.colour(i), marker=style.marker(i), ms=3)
                for i, name in enumerate(MARGINS)
            }
            key["Typical study"] = Line2D([], [], color=style.PALE)
            style.legend(axes[columns - 1], key)
            note = "Marks are observed. Lines are the model's curves for that study."
            style.footnote(axes[(rows - 1) * columns], [note, self._place])
        return style.figure_of(axes[0])

    def _observed(self, ax: Axes, x: pd.Series, y: pd.Series) -> None:
        """Each study's tables, joined."""
        tables = self.fit.layout.tables
        lines: list[Array] = np.split(np.column_stack([x, y]), tables.first[1:])
        many = len(x) > style.MOST_VECTOR_MARKS
        ax.add_collection(LineCollection(lines, gid="studies", rasterized=many, **_STUDY))
        ax.plot(x, y, "o", ms=2.6, mew=0, gid="tables", rasterized=many, **_STUDY)

    def _threshold_axis(self, ax: Axes, ticks: int) -> None:
        scale = self.fit.layout.scale
        low, high = scale.range
        if scale.is_logarithmic and high > 5 * low > 0:
            ax.set_xscale("log")
            decades = np.log10(high / low)
            steps = (1, 2, 5) if 3 * decades <= ticks else (1, 3) if 2 * decades <= ticks else (1,)
            ax.xaxis.set_major_locator(LogLocator(subs=steps))
            ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
            ax.xaxis.set_minor_locator(NullLocator())
        else:
            whole = bool((scale.levels % 1 == 0).all())
            ax.xaxis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10], integer=whole))

    @property
    def _summary_look(self) -> style.Look:
        marker = "o" if self.fit.layout.scale.is_ordinal else ""
        return {"color": style.BLUE, "linewidth": 1.8, "marker": marker, "ms": 3.5, "zorder": 5}

    @property
    def _key(self) -> style.Look:
        return {
            "Studies": Line2D([], [], marker="o", ms=2.6, mew=0, **_STUDY),
            "Typical study": Line2D([], [], **self._summary_look),
        }

    @property
    def _choice_name(self) -> str:
        choice = self.fit.reported_choice
        return f"Threshold {choice.threshold.estimate:.4g}: {choice.rule}"

    @property
    def _marker_name(self) -> str:
        marker = self.fit.options["marker"]
        return "Threshold" if marker is None else literal(f"Threshold of {marker}", 26, 2)

    @property
    def _place(self) -> str:
        place = label_words(self.fit.curve.values)
        return f"The typical study's curve is at {place}." if place else ""


class BayesThresholdPlots(ThresholdPlots, PriorPlots[ThresholdFit]):
    """The same, with `priors`."""
