"""One study: ROC curves, the marker's two distributions, and predictive values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator
from scipy.special import expit

from pydta.arrays import Array
from pydta.document.percent import in_figure
from pydta.errors import InputError
from pydta.measures.empirical import running
from pydta.models.single_study.added_value import AddedValue
from pydta.models.single_study.cutoff import Cutoff
from pydta.models.single_study.markers import Markers
from pydta.models.single_study.roc import Roc
from pydta.models.single_study.roc_comparison import RocComparison
from pydta.models.single_study.roc_subgroups import Subgroups
from pydta.models.single_study.two_by_two import TwoByTwo
from pydta.plots import style
from pydta.plots.methods import Plots

_DASHES = ("-", "--", "-.", ":")
_MOST_IN_KEY = 12
_MOST_BARS = 25
_DRAWABLE = 1e100


class RocPlots(Plots[Roc]):
    def roc(self, cutoff: Cutoff | bool = True, ax: Axes | None = None) -> Axes:
        """The curve, with its cut-off, another cut-off or none."""
        return curves([self.fit], self._chosen(cutoff), ax)

    def distributions(self, cutoff: Cutoff | bool = True, ax: Axes | None = None) -> Axes:
        """The marker in the two classes, either side of the cut-off."""
        return distributions(self.fit, self._chosen(cutoff), ax)

    def predictive_values(self, cutoff: Cutoff | bool = True, ax: Axes | None = None) -> Axes:
        """PPV and NPV at the cut-off, against prevalence."""
        return (self._chosen(cutoff) or self.fit.cutoff()).table.plot.predictive_values(ax)

    def _chosen(self, cutoff: Cutoff | bool) -> Cutoff | None:
        if isinstance(cutoff, bool):
            return self.fit.cutoff() if cutoff else None
        if not isinstance(cutoff, Cutoff):
            raise InputError("cutoff must be True, False or a result of .cutoff().")
        return cutoff


class MarkersPlots(RocPlots):
    """Those of the first marker, except that `roc` draws every curve."""

    def __init__(self, result: Markers) -> None:
        super().__init__(result.curves[0])
        object.__setattr__(self, "_curves", result.curves)

    _curves: Sequence[Roc]

    def roc(self, cutoff: Cutoff | bool = True, ax: Axes | None = None) -> Axes:
        return curves(self._curves, self._chosen(cutoff and len(self._curves) == 1), ax)


class CurvePlots(Plots[RocComparison | Subgroups | AddedValue]):
    def roc(self, ax: Axes | None = None) -> Axes:
        """The curves together."""
        return curves(self.fit._curves, None, ax)


class TwoByTwoPlots(Plots[TwoByTwo]):
    def predictive_values(self, ax: Axes | None = None) -> Axes:
        """PPV and NPV against prevalence, with their intervals."""
        return predictive(self.fit, ax)


def curves(shown: Sequence[Roc], cutoff: Cutoff | None, ax: Axes | None) -> Axes:
    with style.panel(ax) as ax:
        style.unit_square(ax, "1 − specificity", "Sensitivity")
        key: list[tuple[str, object]] = []
        for i, curve in enumerate(shown):
            x, y = (running(c) / c.sum() for c in (curve._tally.healthy, curve._tally.diseased))
            dashes = _DASHES[i % len(_DASHES)]
            (line,) = ax.plot(x, y, color=style.colour(i), ls=dashes, gid="curve")
            name = curve.name if len(curve.name) <= 40 else f"{curve.name[:39]}…"
            key.append((f"{name}: AUC {curve.auc}", line))
        notes = []
        if len(key) > _MOST_IN_KEY:
            notes.append(f"The key names the first {_MOST_IN_KEY} curves.")
        key = key[:_MOST_IN_KEY]
        if cutoff is not None:
            sens, spec = cutoff.sensitivity, cutoff.specificity
            at = 1 - spec.estimate, sens.estimate
            look: style.Look = {"color": style.ORANGE, "linewidth": 0.8}
            ax.plot([1 - spec.upper, 1 - spec.lower], [at[1]] * 2, **look)
            ax.plot([at[0]] * 2, [sens.lower, sens.upper], **look)
            (point,) = ax.plot(*at, "o", gid="cutoff", **look)
            accuracy = in_figure(
                f"sensitivity {sens.estimate:.3f}, specificity {spec.estimate:.3f}"
            )
            key.append((f"{cutoff.label}: {accuracy}", point))
            notes.append(f"Cut-off by {cutoff.rule}. Bars: {_level(cutoff)} intervals.")
        style.legend(ax, key, width=50)
        style.footnote(ax, notes)
    return ax


def distributions(curve: Roc, cutoff: Cutoff | None, ax: Axes | None) -> Axes:
    """Shares of each class, the diseased above the axis. No bar straddles the cut-off."""
    tally = curve._tally
    drawable = np.abs(tally.values) < _DRAWABLE
    values, notes = tally.values[drawable], []
    if lost := int((tally.diseased + tally.healthy)[~drawable].sum()):
        notes.append(f"Not drawn: {lost:,} infinite or extreme values.")
    with style.panel(ax, 4.6, 3.0) as ax:
        key: dict[str, object] = {}
        if len(values):
            counts = np.array([tally.diseased, tally.healthy])[:, drawable]
            split = int(drawable[: cutoff._position].sum()) if cutoff else 0
            logged = _is_skewed(values, counts.sum(axis=0))
            back: Any = np.exp if logged else np.asarray
            bins, left, right, line = _bins(np.log(values) if logged else values, split)
            classes = (("With the condition", style.ORANGE, 1), ("Without it", style.BLUE, -1))
            for (name, colour, sign), side, size in zip(classes, counts, tally.sizes, strict=True):
                shares = sign * np.bincount(bins, side, len(left)) / size
                key[f"{name} (n = {size:,})"] = ax.bar(
                    back(left), shares, back(right) - back(left), align="edge", color=colour
                )
            if logged:
                style.log_axis(ax, "x", back(left.min()), back(right.max()))
                if values.max() < 1000 * values.min():
                    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
                ax.set_xlim(back(left.min() - 0.1), back(right.max() + 0.1))
            if cutoff is not None:
                notes.append("The line lies midway between the values either side of the cut-off.")
                key[cutoff.label] = ax.axvline(
                    float(back(line)), color=style.INK, ls="--", gid="cutoff"
                )
        ax.axhline(0, color=style.GREY, linewidth=0.7)
        ax.yaxis.set_major_formatter(lambda value, _: f"{abs(100 * value):.3g}%")
        ax.set(xlabel=style.literal(curve.name, 60), ylabel="Share of the class")
        style.legend(ax, key)
        style.footnote(ax, notes)
    return ax


def _is_skewed(values: Array, counts: Array) -> bool:
    """Whether a linear axis would crowd most of a positive marker into its first tenth."""
    if (
        len(values) <= _MOST_BARS
        or values.min() < 1 / _DRAWABLE
        or values.max() < 30 * values.min()
    ):
        return False
    return bool(counts[values < values.max() / 10].sum() > counts.sum() / 2)


def _bins(values: Array, split: int) -> tuple[Array, Array, Array, float]:
    """Each value's bar, the bars' sides, and the line after the first `split` values."""
    span = np.ptp(values) or 1.0
    gap = np.abs(np.diff(values)).min(initial=span)
    outward = gap / 2 if values[0] >= values[-1] else -gap / 2
    padded = np.concatenate([[values[0] + 2 * outward], values, [values[-1] - 2 * outward]])
    line = float(padded[split] + padded[split + 1]) / 2
    if span <= gap * 2 * _MOST_BARS:
        return np.arange(len(values)), values - 0.4 * gap, values + 0.4 * gap, line
    width = span / _MOST_BARS
    steps = np.floor((values - line) / width).astype(int)
    left = line + width * np.arange(steps.min(), steps.max() + 1)
    return steps - steps.min(), left + 0.04 * width, left + 0.96 * width, line


def predictive(table: TwoByTwo, ax: Axes | None) -> Axes:
    grid = table.predictive_values(expit(np.linspace(-8, 8, 161)))
    stated = table.settings["prevalence"]
    at = table.prevalence.estimate if stated is None else stated
    with style.panel(ax) as ax:
        style.unit_square(ax, "Prevalence", "Predictive value")
        key: dict[str, object] = {}
        for name, colour, dashes in (("ppv", style.ORANGE, "-"), ("npv", style.BLUE, "--")):
            limits = grid[f"{name}_lower"], grid[f"{name}_upper"]
            ax.fill_between(grid["prevalence"], *limits, color=colour, alpha=0.15, linewidth=0)
            (line,) = ax.plot(grid["prevalence"], grid[name], color=colour, ls=dashes, gid=name)
            ax.plot(at, getattr(table, name).estimate, "o", color=colour)
            key[in_figure(f"{name.upper()} {getattr(table, name)}")] = line
        origin = "Sample's" if stated is None else "Stated"
        key[in_figure(f"{origin} prevalence {at:.3g}")] = ax.axvline(at, color=style.GREY, ls=":")
        style.legend(ax, key)
        notes = [f"Bands: {_level(table)} intervals at a known prevalence."]
        notes += ["The key's intervals also allow for the sample's own."] * (stated is None)
        style.footnote(ax, notes)
    return ax


def _level(result: Cutoff | TwoByTwo) -> str:
    return f"{100 * result.settings['level']:g}%"
