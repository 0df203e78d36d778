"""The forest plot of one pooled measure."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from pydta.data.names import CELLS
from pydta.measures.digits import p_is
from pydta.measures.estimate import number
from pydta.measures.point import MEASURES
from pydta.models.classical.univariate_fit import UnivariateFit
from pydta.plots import rows
from pydta.plots.methods import Plots
from pydta.plots.rows import Row, Scale


def forest(fit: UnivariateFit, ax: Axes | None = None) -> Axes:
    """Each study's estimate, sized by its weight, above the pooled estimates."""
    frame, effect = fit.table, fit.options["effect"]
    weights = frame[f"weight_{effect}"].fillna(0).to_numpy()
    sizes = 0.4 + 2.6 * weights / (weights.max() or 1)
    table = [
        Row(
            label,
            [values],
            [*map(str, counts), f"{weight:.1f}%" if weights.any() else ""],
            size=size,
        )
        for label, values, counts, weight, size in zip(
            frame["study"],
            frame[["estimate", "lower", "upper"]].to_numpy().tolist(),
            fit.studies.counts.tolist(),
            weights,
            sizes,
            strict=True,
        )
    ]
    for label, value, kind in (
        ("Common effect", fit.common, "summary"),
        ("Random effects", fit.random, "summary"),
        ("Prediction interval", fit.prediction, "prediction"),
    ):
        if value.defined:
            table.append(Row(label, [rows.limits(value)], kind=kind))
    model = "random-effects" if effect == "random" else f"{effect}-effect"
    notes = [f"Weights are those of the {model} estimate."]
    if not fit.is_ratio:
        notes.append(f"Studies have {rows.INTERVAL_NAMES[fit.settings['interval']]} intervals.")
    elif (fit.studies.counts == 0).any():
        notes.append(f"Continuity correction: {fit.settings['correction']:g}.")
    if np.isfinite(fit.i2):
        notes.append(
            f"I² = {number(fit.i2)}, τ² = {number(fit.tau2)}; "
            f"Q = {number(fit.q)} on {fit.df} df, {p_is(fit.q_p)}."
        )
    interval = f"{100 * fit.level:g}% {'interval' if fit.ci == 'informed' else 'CI'}"
    scale = Scale(f"{MEASURES[fit.measure]} ({interval})", fit.is_ratio, fit.estimate)
    digits = 2 if fit.is_ratio else rows.decimals(fit.headline)
    given = None if ax is None else [ax]
    figure = rows.draw(table, ["Study", *CELLS, "Weight"], [scale], notes, given, digits)
    return ax or figure.axes[0]


class UnivariatePlots(Plots[UnivariateFit]):
    def forest(self, ax: Axes | None = None) -> Any:
        """Each study's estimate, above the pooled ones."""
        return forest(self.fit, ax=ax)
