"""Four checks of a fit: residuals, normality, influence and outliers."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.special import chdtri, ndtri

from pydta.arrays import Array
from pydta.choices import CovariateValues
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.accuracy.plots import groups
from pydta.models.classical import funnel_plot
from pydta.models.classical.deeks import deeks
from pydta.plots import style


def diagnostics(fit: AccuracyFit, *, ax: style.Panels | None = None) -> Figure:
    """Deviance residuals, normality of the random effects, Cook's distance, and outliers.

    The values are those of `fit.diagnostics()`; flagged studies are named. `ax` is four Axes.
    """
    frame = fit.diagnostics()
    with style.panels(ax, [2.7] * 2, [2.3] * 2) as axes:
        _goodness_of_fit(axes[0], frame)
        _normality(axes[1], frame)
        # Cook's distance is a whole study's, and a residual is one table's.
        first = ~pd.Series(fit.layout.tables.group[: len(frame)]).duplicated()
        unnamed = _influence(axes[2], frame[first], 4 * fit.df_model / fit.layout.study_count)
        unnamed += _outliers(axes[3], frame if first.all() else _with_tests(fit, frame))
        if unnamed:
            style.footnote(axes[2], ["Not every flagged study has room for its name."])
    return style.figure_of(axes[0])


def _with_tests(fit: AccuracyFit, frame: pd.DataFrame) -> pd.DataFrame:
    member, tests = groups.coloured_groups(fit)
    if len(tests) == 1:
        return frame
    pairs = zip(frame["study"], member, strict=True)
    return frame.assign(study=[f"{name}, {tests[i]}" if i >= 0 else name for name, i in pairs])


def _goodness_of_fit(ax: Axes, frame: pd.DataFrame) -> None:
    ax.set(title="(a) Goodness of fit", xlabel="Normal quantile", ylabel="Deviance residual")
    values = _ordered(frame[["deviance_sensitivity", "deviance_specificity"]].to_numpy())
    _against_quantiles(ax, ndtri(_positions(values)), values)


def _normality(ax: Axes, frame: pd.DataFrame) -> None:
    effects = frame[["effect_sensitivity", "effect_specificity"]].to_numpy()
    # With a zero variance or a correlation of ±1 the effects span one dimension, not two.
    spread = np.cov(effects.T) if len(effects) > 1 else np.zeros((2, 2))
    df = int(np.linalg.matrix_rank(spread, rtol=1e-10, hermitian=True))
    ax.set(title="(b) Normality of the random effects", ylabel="Squared Mahalanobis distance")
    if not df:
        return _undefined(ax, "no variation between studies")
    ax.set_xlabel(f"χ² quantile, {df} df")
    values = _ordered(frame["mahalanobis"].to_numpy())
    return _against_quantiles(ax, chdtri(df, 1 - _positions(values)), values)


def _influence(ax: Axes, frame: pd.DataFrame, limit: float) -> int:
    ax.set(title="(c) Influence", xlabel="Study, in the order of the data")
    ax.set_ylabel("Cook's distance")
    rows, distance = np.arange(1, len(frame) + 1), frame["cooks_distance"].to_numpy()
    if not np.isfinite(distance).any():
        _undefined(ax, "no standard errors")
        return 0
    ax.axhline(limit, color=style.GREY, linestyle=":", linewidth=0.8)
    ax.vlines(rows, 0, distance, color=style.PALE, lw=0.8, rasterized=_many(rows))
    ax.set_ylim(0, 1.15 * max(limit, distance[np.isfinite(distance)].max()))
    ax.set_xlim(0.5 - 0.02 * len(rows), 0.5 + 1.02 * len(rows))
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    return _flagged(ax, rows, distance, frame, "influential")


def _outliers(ax: Axes, frame: pd.DataFrame) -> int:
    ax.set_title("(d) Outliers: standardised residuals")
    sens, spec = frame[["residual_sensitivity", "residual_specificity"]].to_numpy().T
    if np.isnan(sens).all() and np.isnan(spec).all():
        _undefined(ax, "no variation between studies")
        return 0
    reach = 1.25 * np.nanmax(np.abs(np.r_[2.4, sens, spec]))
    ax.set(xlim=(-reach, reach), ylim=(-reach, reach))
    for axis, name, values in ((ax.xaxis, "Specificity", spec), (ax.yaxis, "Sensitivity", sens)):
        axis.set_label_text(f"{name} (0 where undefined)" if np.isnan(values).any() else name)
    ax.plot([-2, 2, 2, -2, -2], [-2, -2, 2, 2, -2], ":", color=style.GREY, linewidth=0.8)
    return _flagged(ax, np.nan_to_num(spec), np.nan_to_num(sens), frame, "outlier")


def _flagged(ax: Axes, x: Array, y: Array, frame: pd.DataFrame, column: str) -> int:
    flagged = frame[column].to_numpy(dtype=bool)
    _dots(ax, x[~flagged], y[~flagged])
    _dots(ax, x[flagged], y[flagged], color=style.ORANGE, marker="D", gid="flagged")
    return style.label_points(ax, x[flagged], y[flagged], frame["study"][flagged])


def _against_quantiles(ax: Axes, expected: Array, values: Array) -> None:
    _dots(ax, expected, values)
    ax.axline((0, 0), slope=1, color=style.GREY, linestyle=":", linewidth=0.8)


def _dots(ax: Axes, x: Array, y: Array, **look: Any) -> None:
    plain: style.Look = {"color": style.BLUE, "gid": "studies", "lw": 0, "zorder": 3}
    ax.scatter(x, y, 12, rasterized=_many(x), **plain | look)


def _many(values: Array) -> bool:
    return len(values) > style.MOST_VECTOR_MARKS


def _ordered(values: Array) -> Array:
    return np.sort(values[np.isfinite(values)])


def _positions(values: Array) -> Array:
    return (np.arange(len(values)) + 0.5) / len(values)


def _undefined(ax: Axes, reason: str) -> None:
    ax.set(xticks=[], yticks=[], xlabel="", ylabel="")
    ax.text(0.5, 0.5, f"Undefined:\n{reason}", ha="center", va="center", transform=ax.transAxes)


def funnel(fit: AccuracyFit, *, at: CovariateValues | None = None, ax: Axes | None = None) -> Axes:
    """Deeks' funnel plot. With categories, of the studies at the levels `at`, or at the first."""
    point = groups.chosen_point(fit, at)
    test = deeks(groups.studies_at(fit, point), pool=True, level=point.level)
    return funnel_plot.funnel(test, ax, groups.at_note(point) if len(fit.points) > 1 else "")
