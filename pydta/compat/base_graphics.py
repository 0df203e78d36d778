"""R's base graphics, as scripts use them to add to a plot and to save it."""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pydta.arrays import Array
from pydta.compat.arguments import GRAPHICAL, r_arguments
from pydta.compat.graphics import colour, line, recycled, symbol
from pydta.errors import InputError, check_choice
from pydta.files import PathLike, replacing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_CORNERS = {"top": "upper", "bottom": "lower"}
_PLACES = {
    f"{r}{side}": f"{ours} {side}" for r, ours in _CORNERS.items() for side in ("left", "right")
}
_PLACES |= {r: f"{ours} center" for r, ours in _CORNERS.items()}
_PLACES |= {"left": "center left", "right": "center right", "center": "center"}
_SIDES = {1: (0, -1), 2: (-1, 0), 3: (0, 1), 4: (1, 0)}


@dataclass
class _Device:
    path: Path
    dpi: float
    earlier: list[int]
    panels: tuple[int, int] = (1, 1)
    by_column: bool = False


_DEVICES: list[_Device] = []


def device(file: PathLike, dpi: float = 300) -> None:
    """As `png` or `pdf`: what is drawn from now on is saved by `dev_off`."""
    import matplotlib.pyplot as plt

    _DEVICES.append(_Device(Path(file), dpi, plt.get_fignums()))


def par(mfrow: Sequence[int] | None = None, mfcol: Sequence[int] | None = None) -> None:
    """Lay the open device's plots out in rows and columns."""
    if _DEVICES and (shape := mfrow or mfcol):
        _DEVICES[-1].panels, _DEVICES[-1].by_column = (int(shape[0]), int(shape[1])), not mfrow


def dev_off() -> None:
    """Save and close the device's plots. A PDF has every page, and any other file the last."""
    import matplotlib.pyplot as plt
    from matplotlib.backends.backend_pdf import PdfPages

    if not _DEVICES:
        return
    opened = _DEVICES.pop()
    figures = [plt.figure(number) for number in plt.get_fignums() if number not in opened.earlier]
    pages, count = figures, opened.panels[0] * opened.panels[1]
    if count > 1:
        pages = [_tiled(figures[i : i + count], opened) for i in range(0, len(figures), count)]
    if pages:
        with replacing(opened.path) as scratch:
            if opened.path.suffix.lower() == ".pdf":
                with PdfPages(scratch) as book:
                    for page in pages:
                        book.savefig(page, bbox_inches="tight")
            else:
                pages[-1].savefig(scratch, dpi=opened.dpi, bbox_inches="tight")
    for figure in figures:
        plt.close(figure)


def close_all() -> None:
    """Forget every device that is still open, without saving."""
    _DEVICES.clear()


def _tiled(figures: Sequence[Figure], opened: _Device) -> Figure:
    """Each plot has its own layout, so they are set side by side as pictures."""
    from matplotlib.figure import Figure
    from matplotlib.image import imread

    pictures = []
    for figure in figures:
        figure.savefig(stream := io.BytesIO(), format="png", dpi=opened.dpi, bbox_inches="tight")
        pictures.append(imread(io.BytesIO(stream.getvalue())))
    height, width = np.max([picture.shape[:2] for picture in pictures], axis=0)
    rows, columns = opened.panels
    page = Figure(figsize=(columns * width / opened.dpi, rows * height / opened.dpi))
    for place, picture in enumerate(pictures):
        row, column = divmod(place, rows)[::-1] if opened.by_column else divmod(place, columns)
        tall, wide = picture.shape[0] / height / rows, picture.shape[1] / width / columns
        ax = page.add_axes((column / columns, 1 - row / rows - tall, wide, tall))
        ax.imshow(picture)
        ax.set_axis_off()
    return page


@contextmanager
def _current() -> Iterator[Axes]:
    """As in R, what is added does not move the axes."""
    import matplotlib.pyplot as plt

    from pydta.plots import style

    if not plt.get_fignums():
        raise InputError("There is no plot to add to. Draw one first.")
    with style.panel(plt.gca()) as ax:
        ax.set_autoscale_on(False)
        yield ax


def _pairs(x: Any, y: ArrayLike | None) -> tuple[Array, Array]:
    if y is not None:
        across, up = np.broadcast_arrays(np.ravel(x), np.ravel(y))
    elif hasattr(x, "x") and hasattr(x, "y"):
        across, up = x.x, x.y
    elif np.ndim(x) == 2:
        across, up = np.asarray(x).T[:2]
    else:
        across, up = np.arange(1, np.size(x) + 1), np.ravel(x)
    return np.asarray(across, dtype=float), np.asarray(up, dtype=float)


@r_arguments(GRAPHICAL)
def plot(
    x: ArrayLike,
    y: ArrayLike | None = None,
    *,
    type: str = "p",
    xlim: Sequence[float] | None = None,
    ylim: Sequence[float] | None = None,
    main: str = "",
    xlab: str = "",
    ylab: str = "",
    pch: object = 1,
    col: object = 1,
    cex: object = 1,
    lty: int | str = 1,
    lwd: float = 1,
) -> Axes:
    """A new plot of points ("p"), a line ("l"), both ("b") or neither ("n")."""
    from pydta.plots import style

    check_choice("type", type, ("p", "l", "b", "o", "n"))
    across, up = _pairs(x, y)
    with style.panel(None) as ax:
        ax.plot(across, up, **(line(lty, lwd, col) if type in "lbo" else {"linestyle": ""}))
        ax.set(xlim=xlim or ax.get_xlim(), ylim=ylim or ax.get_ylim())
        title(main, xlab=xlab, ylab=ylab)
        if type in "pbo":
            points(across, up, pch=pch, col=col, cex=cex)
    return ax


@r_arguments(GRAPHICAL)
def points(
    x: ArrayLike,
    y: ArrayLike | None = None,
    *,
    type: str = "p",
    pch: object = 1,
    col: object = 1,
    cex: object = 1,
    lty: int | str = 1,
    lwd: float = 1,
) -> None:
    """Add symbols ("p"), a line ("l") or both ("b") to the current plot."""
    check_choice("type", type, ("p", "l", "b", "o"))
    across, up = _pairs(x, y)
    if type != "p":
        lines(across, up, lty=lty, lwd=lwd, col=col)
    if type == "l":
        return
    with _current() as ax:
        for (shape, shade, size), own in recycled(len(across), pch, col, cex).items():
            ax.plot(across[own], up[own], **symbol(shape, shade) | {"markersize": 5 * size})


@r_arguments(GRAPHICAL)
def lines(
    x: ArrayLike,
    y: ArrayLike | None = None,
    *,
    type: str = "l",
    lty: int | str = 1,
    lwd: float = 1,
    col: object = 1,
) -> None:
    """Add a line to the current plot."""
    check_choice("type", type, ("l",))
    with _current() as ax:
        ax.plot(*_pairs(x, y), **line(lty, lwd, col))


@r_arguments(GRAPHICAL)
def polygon(
    x: ArrayLike,
    y: ArrayLike | None = None,
    *,
    col: object = 0,
    border: Any = 1,
    lty: int | str = 1,
) -> None:
    """Add a closed outline, filled with `col`. A `border` of NaN draws no line."""
    edge = line(lty, 1, 0 if pd.isna(border) else border)
    with _current() as ax:
        ax.fill(*_pairs(x, y), facecolor=colour(col), edgecolor=edge.pop("color"), **edge)


@r_arguments(GRAPHICAL)
def rect(
    xleft: ArrayLike,
    ybottom: ArrayLike,
    xright: ArrayLike,
    ytop: ArrayLike,
    *,
    col: object = 0,
    border: object = 1,
    lty: int | str = 1,
) -> None:
    """Add rectangles, as `polygon` would."""
    sides = np.broadcast_arrays(*map(np.ravel, (xleft, ybottom, xright, ytop)))
    for (fill, edge), own in recycled(len(sides[0]), col, border).items():
        for left, bottom, right, top in np.array(sides).T[own]:
            across, up = [left, right, right, left], [bottom, bottom, top, top]
            polygon(across, up, col=fill, border=edge, lty=lty)


@r_arguments(GRAPHICAL)
def segments(
    x0: ArrayLike,
    y0: ArrayLike,
    x1: ArrayLike,
    y1: ArrayLike,
    *,
    lty: int | str = 1,
    lwd: float = 1,
    col: object = 1,
) -> None:
    """Add a line from each (x0, y0) to its (x1, y1)."""
    ends = np.array(np.broadcast_arrays(*map(np.ravel, (x0, x1, y0, y1))), dtype=float)
    with _current() as ax:
        for (shade,), own in recycled(ends.shape[1], col).items():
            ax.plot(ends[:2, own], ends[2:, own], **line(lty, lwd, shade))


@r_arguments(GRAPHICAL)
def abline(
    a: Any = None,
    b: float | None = None,
    *,
    h: ArrayLike = (),
    v: ArrayLike = (),
    lty: int | str = 1,
    lwd: float = 1,
    col: object = 1,
) -> None:
    """Add the line a + b x, or that of a regression, and lines at heights `h` and places `v`."""
    look = line(lty, lwd, col)
    with _current() as ax:
        if a is not None:
            height, slope = np.ravel(getattr(a, "coefficients", a)) if b is None else (a, b)
            ax.axline((0, height), slope=slope, **look)
        for height in np.ravel(h):
            ax.axhline(height, **look)
        for place in np.ravel(v):
            ax.axvline(place, **look)


@r_arguments(GRAPHICAL)
def grid(*, col: object = "lightgrey", lty: int | str = 3, lwd: float = 0.6) -> None:
    """Add lines at the ticks."""
    with _current() as ax:
        ax.grid(True, **line(lty, lwd, col))


@r_arguments(f"{GRAPHICAL} line")
def title(main: str = "", *, xlab: str = "", ylab: str = "") -> None:
    """Name the current plot or its axes."""
    from pydta.plots import style

    with _current() as ax:
        labels = {"title": main, "xlabel": xlab, "ylabel": ylab}
        ax.set(**{name: style.literal(words) for name, words in labels.items() if words})


@r_arguments(f"{GRAPHICAL} line")
def mtext(text: str, side: int = 3, *, col: object = 1, cex: float = 1) -> None:
    """Write beyond the labels of a `side`: 1 to 4 are below, left, above and right."""
    from pydta.plots import style

    right, above = _SIDES.get(side, (0, 1))
    with _current() as ax:
        box = ax.get_tightbbox() or ax.bbox
        edges = box.transformed(ax.transAxes.inverted())
        ax.annotate(
            style.literal(str(text)),
            ((0.5, edges.x1, edges.x0)[right], (0.5, edges.y1, edges.y0)[above]),
            (2 * right, 2 * above),
            "axes fraction",
            "offset points",
            ha=("center", "left", "right")[right],
            va=("center", "bottom", "top")[above],
            rotation=90 * abs(right),
            color=colour(col),
            size=style.SIZE * cex,
        )


@r_arguments(f"{GRAPHICAL} offset")
def text(
    x: ArrayLike, y: ArrayLike, labels: object, *, pos: int = 0, col: object = 1, cex: float = 1
) -> None:
    """Add labels; `pos` 1 to 4 puts them below, left of, above or right of their points."""
    from pydta.plots import style

    right, above = _SIDES.get(pos, (0, 0))
    look: style.Look = {
        "ha": ("center", "left", "right")[right],
        "va": ("center", "bottom", "top")[above],
    }
    across, up = _pairs(x, y)
    with _current() as ax:
        for (words, shade), own in recycled(len(across), labels, col).items():
            for place in own:
                ax.annotate(
                    style.literal(str(words)),
                    (across[place], up[place]),
                    (4 * right, 4 * above),
                    textcoords="offset points",
                    color=colour(shade),
                    size=style.SIZE * cex,
                    **look,
                )


@r_arguments(f"{GRAPHICAL} box_* horiz inset merge ncol pt_* seg_len text_* title_* ?_intersp")
def legend(
    x: str | float,
    y: Any = None,
    legend: Any = None,
    *,
    pch: object = np.nan,
    lty: Any = np.nan,
    lwd: object = np.nan,
    col: object = 1,
    fill: object = None,
    title: str = "",
) -> None:
    """Add a key at a named place, such as "bottomright", or with its top left corner at (x, y)."""
    from matplotlib.lines import Line2D

    from pydta.plots import style

    labels = [style.literal(str(each)) for each in np.ravel(y if legend is None else legend)]
    pch, col = (pch, col) if fill is None else (15, fill)
    handles: dict[int, Line2D] = {}
    for (shape, dash, width, shade), own in recycled(len(labels), pch, lty, lwd, col).items():
        look = symbol("" if pd.isna(shape) else shape, 1 if pd.isna(shade) else shade)
        if pd.notna(dash) or (pd.notna(width) and pd.isna(np.ravel(lty)).all()):
            look |= line(
                1 if pd.isna(dash) else dash, 1 if pd.isna(width) else width, look["color"]
            )
        handles |= dict.fromkeys(own, Line2D([], [], **look))
    with _current() as ax:
        if isinstance(x, str):
            check_choice("x", x, _PLACES)
            place: style.Look = {"loc": _PLACES[x]}
        else:
            place = {"loc": "upper left", "bbox_to_anchor": (x, y), "bbox_transform": ax.transData}
        if earlier := ax.get_legend():
            ax.add_artist(earlier)
        ordered = [handles[each] for each in range(len(labels))]
        ax.legend(ordered, labels, title=style.literal(title) or None, **place)


def adjustcolor(col: object, alpha_f: float) -> str:
    """A colour with this opacity."""
    from matplotlib.colors import to_hex, to_rgba

    return to_hex(to_rgba(colour(col), alpha_f), keep_alpha=True)
