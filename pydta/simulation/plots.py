"""Figures of a simulation study."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from pydta.errors import InputError, check_choice
from pydta.plots import style
from pydta.simulation.words import FIELDS, method_words

if TYPE_CHECKING:
    from pydta.simulation.result import Simulation

_MOST_ROWS = 600
_SHARES = ("coverage", "coverage_of_all", "failure", "boundary")


@dataclass(frozen=True)
class SimulationPlots:
    simulation: Simulation

    def coverage(self, ax: style.Panels | None = None) -> Figure:
        return self.metric("coverage", ax)

    def bias(self, ax: style.Panels | None = None) -> Figure:
        return self.metric("bias", ax)

    def metric(self, name: str, ax: style.Panels | None = None) -> Figure:
        """Any metric of `tidy()`: a row a scenario, a mark a method, with Monte Carlo limits."""
        tidy, count = self.simulation.tidy(), len(self.simulation.scenarios)
        check_choice("metric", name, list(tidy["metric"].unique()))
        rows = tidy[(tidy["metric"] == name) & ~tidy["target"].str.startswith("region")]
        targets, methods = list(rows["target"].unique()), list(rows["method"].unique())
        if count * len(methods) > _MOST_ROWS:
            raise InputError(f"A figure holds {_MOST_ROWS} scenarios and methods. Plot tidy().")
        lines = len(self.simulation.varied)
        height = max(1.2, count * max(0.3, 0.15 * lines + 0.05, 0.09 * (len(methods) + 1)))
        aim = {"coverage": self.simulation.level, "coverage_of_all": self.simulation.level}
        with style.panels(ax, [2.8] * len(targets), [height], gap=0.35) as axes:
            marks = {}
            for panel, target in zip(axes, targets, strict=True):
                for index, method in enumerate(methods):
                    own = rows[(rows["target"] == target) & (rows["method"] == method)]
                    place = own["scenario"] + (index + 1) / (len(methods) + 1) - 0.5
                    marks[method_words(str(method))] = panel.errorbar(
                        own["estimate"],
                        place,
                        xerr=_whiskers(own["estimate"], own["mcse"], name in _SHARES),
                        fmt=style.marker(index),
                        color=style.colour(index),
                        markersize=3.5,
                        linewidth=0.9,
                    )
                panel.axvline(aim.get(name, 0), color=style.GREY, linewidth=0.7, linestyle=":")
                for between in np.arange(0.5, count - 1):
                    panel.axhline(between, color=style.PALE, linewidth=0.4)
                label = "RMSE" if name == "rmse" else name.replace("_", " ").capitalize()
                panel.set(
                    ylim=(count - 0.5, -0.5), yticks=[], xlabel=label, title=target.capitalize()
                )
                panel.locator_params(axis="x", nbins=4)
                if name in _SHARES:
                    panel.xaxis.set_major_formatter(PercentFormatter(1))
            axes[0].set_yticks(range(count), self._labels())
            style.legend(axes[-1], marks)
        return style.figure_of(axes[0])

    def _labels(self) -> list[str]:
        varied = self.simulation.varied
        return [
            "\n".join(f"{FIELDS[name]} = {scenario.describe()[name]:.4g}" for name in varied)
            for scenario in self.simulation.scenarios
        ]


def _whiskers(estimate: pd.Series, mcse: pd.Series, is_share: bool) -> list[pd.Series]:
    half = 1.96 * mcse.fillna(0)
    return [half.clip(upper=estimate), half.clip(upper=1 - estimate)] if is_share else [half, half]
