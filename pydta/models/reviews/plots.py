"""The plots of a whole review, as `review.plot`."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pydta.data.groups import heading_of
from pydta.measures.moments import MARGINS
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.accuracy.plots import quadas, sroc
from pydta.models.reviews.analysis import sizes
from pydta.models.reviews.result import Group, Review
from pydta.plots import rows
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
        return panels(self.fit.groups, zoom, ax)

    def quadas(self, *, ax: Axes | None = None) -> Axes:
        """The share of studies at each QUADAS-2 judgement."""
        return quadas.quadas(self.fit.studies, columns=self.fit.settings["quadas"], ax=ax)

    def traffic_lights(self, *, ax: Axes | None = None) -> Axes:
        """Each study's QUADAS-2 judgements."""
        columns = self.fit.settings["quadas"]
        return quadas.traffic_lights(self.fit.studies, columns=columns, ax=ax)


def summaries(
    review: Review, chosen: Sequence[Group], percent: bool = False, ax: Panels | None = None
) -> Figure:
    table = []
    for group in chosen:
        counts, rates = sizes(group.main.studies), group.main.rates().values()
        cells = [f"{counts[name]:,}" for name in ("studies", "participants")]
        kind = "summary" if isinstance(group.main.fit, AccuracyFit) else "study"
        table.append(Row(group.name, list(map(rows.limits, rates)), cells, kind, bold=False))
    level = review.settings["each"]["level"]
    scales = [Scale(f"{name.capitalize()} ({100 * level:g}% CI)") for name in MARGINS]
    first = ", ".join(map(heading_of, review.settings["by"]))
    notes = ["Diamonds: summaries of two or more studies. Squares: single studies."]
    header = [first, "Studies", "Participants"]
    digits = rows.decimals(*(v for group in chosen for v in group.main.rates().values()))
    return rows.draw(table, header, scales, notes, ax, min(digits, 3), percent=percent)


def panels(chosen: Sequence[Group], zoom: object = None, ax: Panels | None = None) -> Figure:
    parts = [
        sroc.Panel(group.name, group.main.studies, getattr(group.main.fit, "point", None))
        for group in chosen
    ]
    return sroc.small_multiples(parts, zoom, ax)
