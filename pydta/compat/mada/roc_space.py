"""Studies and fitted models drawn in ROC space."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from pydta.arrays import Array
from pydta.compat.arguments import GRAPHICAL, r_arguments
from pydta.compat.graphics import line, recycled, roc_axes, symbol
from pydta.compat.mada.bivariate import summary_point, to_rates
from pydta.compat.mada.curves import GRID, sroc
from pydta.compat.mada.descriptive import correlation, madad
from pydta.compat.mada.generics import confint
from pydta.compat.mada.inputs import numbers
from pydta.compat.mada.objects import Phm, PredictiveDistribution, PredictiveRange, Reitsma, require
from pydta.compat.mada.predictive_plots import plot_distribution, plot_range
from pydta.compat.objects import RList
from pydta.errors import InputError, check_fraction
from pydta.measures.estimate import critical_value

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Limits = Sequence[float]


def plot(x: RList, *args: Any, **options: object) -> Any:
    """Draw a `reitsma` or `phm` fit, with the arguments of mada's method, or predictive values.

    A fit also takes `main`, `xlab`, `ylab` and `ax`, and returns the Axes.
    """
    methods: dict[type[RList], Any] = {
        Reitsma: _plot_reitsma,
        Phm: _plot_phm,
        PredictiveRange: plot_range,
        PredictiveDistribution: plot_distribution,
    }
    require(x, "plot", *methods)
    return methods[type(x)](x, *args, **options)


def crosshair(x: Any, *args: object, **options: object) -> Axes:
    """Each study with its two intervals; for a `reitsma` fit, add its summary point with them.

    For data: correction, level, method, xlim, ylim, length, pch, add, suppress. For a fit: level,
    length, pch. Both take `col`, `lwd`, `main`, `xlab`, `ylab` and `ax`.
    """
    method: Any = _crosshair_fit if isinstance(x, Reitsma) else _crosshair_studies
    return method(x, *args, **options)


def ROCellipse(x: object, *args: object, **options: object) -> Any:
    """Each study's confidence region, or that of a `reitsma` fit's summary point (χ² radius).

    For data: correction, level, xlim, ylim, method, pch, add, corr, suppress, ellipsecol; the
    result is the Axes. For a fit: level, add, pch; the result has the outline, `ROCellipse`, and
    the point, `fprsens`, which are drawn only with `add` or `ax`.
    """
    method: Any = _ellipse_fit if isinstance(x, Reitsma) else _ellipse_studies
    return method(x, *args, **options)


@r_arguments(GRAPHICAL)
def _plot_reitsma(
    fit: Reitsma,
    extrapolate: bool = False,
    plotsumm: bool = True,
    level: float = 0.95,
    ylim: Limits = (0, 1),
    xlim: Limits = (0, 1),
    pch: int | str = 1,
    sroclty: int | str = 1,
    sroclwd: float = 1,
    predict: bool = False,
    predlty: int | str = 3,
    predlwd: float = 1,
    type: str = "ruttergatsonis",
    *,
    ax: Axes | None = None,
    **labels: str,
) -> Axes:
    curve = sroc(fit, _rates(fit.native.point.fpr_range, extrapolate), type)
    with roc_axes(ax, False, xlim, ylim, **labels) as ax:
        ax.plot(curve["fpr"], curve["sens"], gid="sroc", **line(sroclty, sroclwd))
        if plotsumm:
            _ellipse_fit(fit, level, True, pch, ax=ax)
        if predict:
            outline = _region(fit, fit.vcov.to_numpy() + fit.Psi.to_numpy(), level)
            ax.plot(*outline, gid="prediction", **line(predlty, predlwd))
    return ax


@r_arguments(GRAPHICAL)
def _plot_phm(
    fit: Phm,
    extrapolate: bool = False,
    confband: bool = True,
    level: float = 0.95,
    ylim: Limits = (0, 1),
    xlim: Limits = (0, 1),
    sroclty: int | str = 1,
    sroclwd: float = 1,
    confbandlty: int | str = 2,
    confbandlwd: float = 0.5,
    *,
    ax: Axes | None = None,
    **labels: str,
) -> Axes:
    rates = _rates(fit.native.fpr_range, extrapolate)
    limits = confint(fit, "theta", level).to_numpy()[0].clip(0)
    with roc_axes(ax, False, xlim, ylim, **labels) as ax:
        ax.plot(rates, sroc(fit, rates)["sens"], gid="sroc", **line(sroclty, sroclwd))
        for theta in limits if confband else ():
            ax.plot(rates, rates**theta, gid="band", **line(confbandlty, confbandlwd))
    return ax


def _rates(observed: tuple[float, float], extrapolate: bool) -> Array:
    """mada's grid within the observed range, or a finer one where that would be no line."""
    inside = GRID[extrapolate | ((observed[0] <= GRID) & (observed[1] >= GRID))]
    return inside if len(inside) > 1 else np.linspace(*observed, 99)


def _crosshair_studies(
    x: object,
    correction: float = 0.5,
    level: float = 0.95,
    method: str = "wilson",
    xlim: Limits = (0, 1),
    ylim: Limits = (0, 1),
    length: float = 0.1,
    pch: int | str = 1,
    add: bool = False,
    suppress: bool = True,
    **options: Any,
) -> Axes:
    fpr, sens = _observed(x, correction, level, method, suppress)
    return _crosses(fpr, sens, length, pch, add, xlim=xlim, ylim=ylim, **options)


def _crosshair_fit(
    fit: Reitsma, level: float = 0.95, length: float = 0.1, pch: int | str = 1, **options: Any
) -> Axes:
    sens, fpr = summary_point(fit, level, "crosshair")[..., None]
    return _crosses(fpr, sens, length, pch, options.pop("add", True), **options)


@r_arguments(GRAPHICAL)
def _crosses(
    fpr: Array,
    sens: Array,
    length: float,
    pch: int | str,
    add: bool,
    col: object = 1,
    lwd: object = 1,
    ax: Axes | None = None,
    **frame: Any,
) -> Axes:
    """`fpr` and `sens` have rows of estimates, lower limits and upper limits."""
    gap = np.full(fpr.shape[1], np.nan)
    across = np.array([[fpr[1], fpr[2], gap], [sens[0], sens[0], gap]])
    upright = np.array([[fpr[0], fpr[0], gap], [sens[1], sens[2], gap]])
    with roc_axes(ax, add, **frame) as ax:
        for (shade, width), own in recycled(len(gap), col, lwd).items():
            look = line(1, 0.6 * width, shade)
            # R's caps reach `length` inches to each side, on a plot twice as wide as ours.
            look |= {"markersize": 72 * length, "markeredgewidth": look["linewidth"]}
            for gid, (x, y), cap in (("fpr", across, "|"), ("sens", upright, "_")):
                ax.plot(x.T[own].ravel(), y.T[own].ravel(), marker=cap, gid=gid, **look)
        _points(ax, fpr[0], sens[0], pch, col)
    return ax


def _points(ax: Axes, x: Array, y: Array, pch: object, col: object) -> None:
    for look, own in recycled(len(x), pch, col).items():
        ax.plot(x[own], y[own], gid="points", **symbol(*look))


@r_arguments(GRAPHICAL)
def _ellipse_studies(
    x: object,
    correction: float = 0.5,
    level: float = 0.95,
    xlim: Limits = (0, 1),
    ylim: Limits = (0, 1),
    method: str = "wilson",
    pch: int | str = 1,
    add: bool = False,
    corr: float | str = 0,
    suppress: bool = True,
    ellipsecol: object = "grey",
    *,
    col: object = 1,
    ax: Axes | None = None,
    **labels: str,
) -> Axes:
    from pydta.plots.style import footnote

    rates = _observed(x, correction, level, method, suppress)
    with np.errstate(invalid="ignore"):
        centres = logit(rates[:, 0])
        sd = (centres - logit(rates[:, 1])) / critical_value(level)
    drawable = np.isfinite(sd).all(axis=0)
    rho = np.nan_to_num(correlation(*centres[:, drawable])) if corr == "logit" else corr
    if isinstance(rho, str) or not -1 <= numbers("corr", rho)[0] <= 1:
        raise InputError(f'corr must be a number from -1 to 1, or "logit"; got {corr!r}.')
    unit = _unit_ellipse(rho, level)[:, None]
    outlines = expit(centres[:, drawable, None] + sd[:, drawable, None] * unit)
    apart = np.pad(outlines, ((0, 0), (0, 0), (0, 1)), constant_values=np.nan)
    with roc_axes(ax, add, xlim, ylim, **labels) as ax:
        for (shade,), own in recycled(len(drawable), ellipsecol).items():
            chosen = apart[:, np.isin(np.flatnonzero(drawable), own)]
            ax.plot(*chosen.reshape(2, -1), gid="ellipse", **line(1, 0.7, shade))
        _points(ax, rates[0, 0], rates[1, 0], pch, col)
        if missing := int((~drawable).sum()):
            footnote(ax, [f"No region for {missing} of the studies: a logit is not finite."])
    return ax


@r_arguments(GRAPHICAL)
def _ellipse_fit(
    fit: Reitsma,
    level: float = 0.95,
    add: bool = False,
    pch: int | str = 1,
    *,
    lty: int | str = 1,
    lwd: float = 1,
    col: object = 1,
    ax: Axes | None = None,
) -> RList:
    point = summary_point(fit, level, "ROCellipse")[::-1, :1]
    outline = _region(fit, fit.vcov.to_numpy(), level)
    if add or ax is not None:
        with roc_axes(ax, add) as ax:
            ax.plot(*outline, gid="ellipse", **line(lty, lwd, col))
            ax.plot(*point, gid="points", **symbol(pch, col))
    values = {"ROCellipse": outline, "fprsens": point}
    frames = {name: pd.DataFrame(v.T, columns=["fpr", "sens"]) for name, v in values.items()}
    return RList("Confidence region", frames, ("fprsens", "ROCellipse"), fit.notes)


def _observed(x: object, correction: float, level: float, method: str, suppress: bool) -> Array:
    """(false positive rate or sensitivity, estimate or limit, study)."""
    found = madad(x, correction=correction, level=level, method=method, suppress=suppress)
    return np.array([[found[n][n], *found[n][f"{n}_ci"].to_numpy().T] for n in ("fpr", "sens")])


def _region(fit: Reitsma, cov: Array, level: float) -> Array:
    sd = np.sqrt(np.diag(cov))
    unit = _unit_ellipse(cov[0, 1] / sd.prod(), level)
    return to_rates(fit, fit.coefficients.to_numpy().T + sd[:, None] * unit)[::-1]


def _unit_ellipse(rho: Any, level: float) -> Array:
    """100 points of the χ² region of two standard normals; their phases differ by acos(rho)."""
    check_fraction("level", level)
    phases = np.array([[0.5], [-0.5]]) * np.arccos(np.clip(rho, -1, 1))
    return np.sqrt(-2 * np.log1p(-level)) * np.cos(np.linspace(0, 2 * np.pi, 100) + phases)
