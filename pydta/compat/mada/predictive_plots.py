"""The figures that mada draws when it prints predictive values."""

from collections.abc import Sequence
from typing import Any

from pydta.compat.mada.objects import PredictiveDistribution, PredictiveRange

_LABELS = {"NPV": "Negative predictive value", "PPV": "Positive predictive value"}


def plot_range(
    x: PredictiveRange,
    ylim_npv: Sequence[float] = (0, 1),
    ylim_ppv: Sequence[float] = (0, 1),
    *,
    ax: Any = None,
) -> Any:
    """The mean and the 95% band against prevalence. `ax` is two Axes; returns the Figure."""
    from pydta.plots import style

    with style.panels(ax, [3, 3], [3]) as axes:
        for panel, name, ylim in zip(axes, _LABELS, (ylim_npv, ylim_ppv), strict=True):
            table = x[name]
            at = table["prevalence"]
            panel.fill_between(at, table["p2.5"], table["p97.5"], color=style.PALE)
            panel.plot(at, table["mean"], ".-", color=style.INK, gid="mean")
            panel.set(xlabel="Prevalence", ylabel=_LABELS[name], ylim=ylim)
    return style.figure_of(axes[0])


def plot_distribution(
    x: PredictiveDistribution,
    xlim_npv: Sequence[float] = (0, 1),
    xlim_ppv: Sequence[float] = (0, 1),
    *,
    ax: Any = None,
) -> Any:
    """A histogram of each predictive value. `ax` is two Axes; returns the Figure."""
    from pydta.plots import style

    with style.panels(ax, [3, 3], [3]) as axes:
        for panel, name, xlim in zip(axes, _LABELS, (xlim_npv, xlim_ppv), strict=True):
            draws = x.results_pred[name.lower()]
            panel.hist(draws, 60, density=True, histtype="stepfilled", color=style.BLUE)
            panel.set(xlabel=_LABELS[name], ylabel="Density", xlim=xlim)
    return style.figure_of(axes[0])
