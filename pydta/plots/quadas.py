"""The QUADAS-2 summary."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from pydta.measures.quadas import JUDGEMENTS, quadas_summary
from pydta.models.fit import AccuracyFit
from pydta.plots import style

_FILLS = ("#56B4E9", "#F0E442", style.ORANGE, style.PALE)


def quadas(fit: AccuracyFit, *, ax: Axes | None = None) -> Axes:
    """The share of studies at low, unclear and high risk or concern in each QUADAS-2 domain."""
    summary = quadas_summary(fit.studies)
    first = ~summary["aspect"].duplicated().to_numpy()
    y = np.arange(len(summary)) + np.cumsum(first)
    unit = "studies" if fit.layout.study_count == len(fit.studies) else "2×2 tables"
    with style.panel(ax, 4.0, 0.27 * (y[-1] + 1)) as ax:
        left, key = np.zeros(len(y)), {}
        for name, fill in zip(JUDGEMENTS, _FILLS, strict=True):
            share = 100 * summary[name].to_numpy() / len(fit.studies)
            if share.any() or name != JUDGEMENTS[-1]:
                bars = ax.barh(y, share, 0.75, left, color=fill, edgecolor="white", gid=name)
                pairs = zip(summary[name], share, strict=True)
                counts = [str(n) if wide >= 2.5 * len(str(n)) else "" for n, wide in pairs]
                ax.bar_label(bars, counts, label_type="center")
                key[name] = Patch(color=fill)
            left = left + share
        for aspect, height in zip(summary["aspect"][first], y[first], strict=True):
            ax.text(0, height - 0.85, aspect, va="center", weight="bold")
        ax.set(xlim=(0, 100), ylim=(y[-1] + 0.6, -0.4), xlabel=f"Share of {unit} (%)")
        ax.set_yticks(y, summary["domain"])
        ax.tick_params(axis="y", length=0)
        ax.spines["left"].set_visible(False)
        style.legend(ax, key)
    return ax
