"""The plots of a latent class fit, as `fit.plot`."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pydta.measures.moments import MARGINS
from pydta.models.accuracy.plots import sroc
from pydta.models.bayesian.plots import PriorPlots
from pydta.models.latent.fit import LatentClassFit
from pydta.plots import style


class LatentClassPlots(PriorPlots[LatentClassFit]):
    def sroc(self, *, labels: bool = False, ax: Axes | None = None) -> Axes:
        """Accuracy against the true state, over the studies as observed against the reference."""
        fit: Any = self.fit
        with style.panel(ax) as ax:
            sroc.sroc(fit, labels=labels, prediction=False, ax=ax)
            at = 1 - fit.perfect.specificity.estimate, fit.perfect.sensitivity.estimate
            (mark,) = ax.plot(*at, "X", color=style.ORANGE, ms=7, zorder=6, gid="perfect")
            # In the key, since beside its mark the name would cover the studies.
            old = ax.get_legend()
            assert old
            names = (text.get_text() for text in old.get_texts())
            key = dict(zip(names, old.legend_handles, strict=True))
            style.legend_in_corner(ax, key | {"If the reference is perfect": mark}, width=48)
            ax.set_title(
                "Studies against the reference; summary against the truth", size=style.SIZE
            )
        return ax

    def comparison(self, *, ax: style.Panels | None = None) -> Figure:
        """Sensitivity and specificity with a perfect reference, and at each dependence."""
        fits = self.fit.alternatives()
        rows = np.arange(len(fits))
        with style.panels(ax, [2.2, 2.2], [0.3 * len(fits) + 0.2], gap=0.4) as axes:
            for panel, name in zip(axes, MARGINS, strict=True):
                for row, each in enumerate(fits.values()):
                    value, colour = (
                        getattr(each, name),
                        style.BLUE if each is self.fit else style.GREY,
                    )
                    panel.hlines(row, value.lower, value.upper, color=colour, gid="limits")
                    panel.plot(value.estimate, row, "o", color=colour, gid="estimate")
                panel.set(xlabel=name.title(), ylim=(len(fits) - 0.5, -0.5), yticks=[])
            axes[0].set_yticks(rows, [label.capitalize() for label in fits])
            level = f"{100 * self.fit.level:g}%"
            style.footnote(
                axes[0], [f"Medians and {level} credible intervals. The main fit is blue."]
            )
        return style.figure_of(axes[0])
