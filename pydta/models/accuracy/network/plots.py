"""The graph of a network of tests, and the forest plot of their differences."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pydta.arrays import Array
from pydta.measures.estimate import estimates_in
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.accuracy.network.pairs import between
from pydta.models.accuracy.plots.groups import interval_name
from pydta.plots import differences as forest
from pydta.plots import rows, style

_MOST_NUMBERED_LINES = 12


def differences(fit: AccuracyFit, ax: style.Panels | None = None) -> Figure:
    """Each test's sensitivity and specificity, less the most studied one's. `ax` is two Axes."""
    graph, table = fit.network, []
    for pair in graph.pairs[: len(graph.tests) - 1]:
        test, reference = (graph.tests[index] for index in pair)
        found = estimates_in(between(fit, graph.name, test, reference, None, brief=True))
        name = " minus ".join(graph.labels[index] for index in pair)
        table.append(rows.Row(name, list(map(rows.limits, found[:3:2])), [str(graph.counts[pair])]))
    return forest.differences(table, ["Tests", "Studies of both"], interval_name(fit.point), ax)


def network(fit: AccuracyFit, ax: Axes | None = None) -> Axes:
    """Tests as circles, joined where studies compare them. Sizes show the numbers of studies."""
    graph = fit.network
    counts, size = graph.counts, len(graph.tests)
    # Connected tests stand together.
    angle = np.pi / 2 - 2 * np.pi * np.argsort(np.argsort(graph.component, kind="stable")) / size
    place = np.column_stack([np.cos(angle), np.sin(angle)])
    edges = [pair for pair in graph.pairs if counts[pair]]
    thickest = max((counts[pair] for pair in edges), default=1)
    area = 25 + 400 * counts.diagonal() / counts.max()
    side = max(2.6, 0.28 * size)
    with style.panel(ax, side, side) as ax:
        for pair in edges:
            ends, width = place[list(pair)], 0.5 + 4.5 * counts[pair] / thickest
            ax.plot(*ends.T, color=style.GREY, lw=width, alpha=0.6, zorder=1, gid="comparison")
            if len(edges) <= _MOST_NUMBERED_LINES:
                box = {"facecolor": "white", "edgecolor": "none", "pad": 1.5}
                x, y = _clearest(ends, [place[list(other)] for other in edges if other != pair])
                ax.text(x, y, str(counts[pair]), ha="center", va="center", bbox=box)
        colours = [style.colour(part) for part in graph.component]
        ax.scatter(
            place[:, 0], place[:, 1], s=area, c=colours, edgecolors="white", zorder=3, gid="tests"
        )
        for label, (x, y), studies, own in zip(
            graph.labels, place, counts.diagonal(), area, strict=True
        ):
            reach = np.sqrt(own) / 2 + 3
            ax.annotate(
                f"{style.literal(label, 24, 2)} ({studies})",
                (x, y),
                (reach * x, reach * y),
                textcoords="offset points",
                ha="center" if abs(x) < 0.05 else "left" if x > 0 else "right",
                va="center" if abs(y) < 0.5 else "bottom" if y > 0 else "top",
            )
        ax.set(xlim=(-1.2, 1.2), ylim=(-1.2, 1.2), aspect="equal")
        ax.set_axis_off()
        key = "Studies of each test are in brackets."
        if edges:
            key += f" Line widths show the studies that report both tests, up to {thickest}."
        style.footnote(ax, [key, *graph.notes], width=int(19 * side))
    return ax


def _clearest(ends: Array, others: list[Array]) -> Array:
    """The place on a line that is furthest from the others, so its number is plainly its own."""
    shares = np.linspace(0.2, 0.8, 25)[:, None]
    places = (1 - shares) * ends[0] + shares * ends[1]
    # Of places that are equally clear, the most central.
    room = 1 - np.abs(shares[:, 0] - 0.5)
    for start, end in others:
        along = np.clip((places - start) @ (end - start) / np.sum((end - start) ** 2), 0, 1)
        room = np.minimum(room, np.hypot(*(places - start - along[:, None] * (end - start)).T))
    return np.asarray(places[room.argmax()])
