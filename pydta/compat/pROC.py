"""pROC's empirical curve, its area and its cut-offs, over `pydta.roc`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pydta.arrays import Array
from pydta.compat.arguments import GRAPHICAL, matched, r_arguments
from pydta.compat.frames import frame_of, numbers_of, vector
from pydta.compat.graphics import colour, line, roc_axes
from pydta.compat.objects import RList
from pydta.errors import InputError, check_choice, check_fraction
from pydta.measures.estimate import critical_value
from pydta.models.single_study import roc as native

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["auc", "ci", "ci_auc", "coords", "plot", "plot_roc", "roc", "roc_test"]
_USUAL = ("threshold", "specificity", "sensitivity")


class Roc(RList):
    """The result of `roc`; `native` is that of `pydta.roc`."""


@r_arguments("quiet auc algorithm na_rm")
def roc(
    response: ArrayLike,
    predictor: ArrayLike | None = None,
    *,
    data: object = None,
    levels: Sequence[object] | None = None,
    direction: str = "auto",
    ci: bool = False,
    percent: bool = False,
) -> Roc:
    """The curve of a marker. `response` may be a formula, as "outcome ~ marker".

    `levels` are the controls' and the cases'; by default, the first two in order. `direction` "<"
    has the higher values in cases. As in R, "auto" follows the medians, which raises the area.

    >>> roc([1, 1, 1, 1, 0, 0, 0, 0], [3, 4, 5, 6, 1, 2, 3, 5]).auc
    0.8125
    """
    check_choice("direction", direction, ("auto", "<", ">"))
    if isinstance(response, str) and "~" in response:
        data = predictor if data is None else data
        response, predictor = (side.strip() for side in response.split("~", 1))
    frame = frame_of(data)
    truth = vector("response", response, frame)
    marker = numbers_of("predictor", vector("predictor", predictor, frame, len(truth)))
    levels = list(pd.Categorical(truth).categories[:2] if levels is None else levels)
    known = np.isfinite(marker) | np.isinf(marker)
    if len(levels) != 2 or not all(((truth == level) & known).any() for level in levels):
        raise InputError(f"The response needs controls and cases; its levels are {levels}.")
    controls, cases = (marker[(truth == level).to_numpy() & known] for level in levels)
    notes: tuple[str, ...] = ()
    if direction == "auto":
        direction = "<" if np.median(controls) <= np.median(cases) else ">"
        notes = (f"The direction, controls {direction} cases, was chosen from the data.",)
    status = np.where(truth.isin(levels), truth == levels[1], np.nan)
    curve = native.roc(
        status, marker, direction="higher" if direction == "<" else "lower", ci="wald"
    )
    table, seen = curve.table[::-1], np.unique(np.r_[controls, cases])
    between = np.r_[-np.inf, (seen[1:] + seen[:-1]) / 2, np.inf]
    whole = 100 if percent else 1
    values = {
        "auc": whole * curve.auc.estimate,
        "sensitivities": whole * table["sensitivity"].to_numpy(),
        "specificities": whole * table["specificity"].to_numpy(),
        "percent": percent,
        "thresholds": between if direction == "<" else between[::-1],
        "direction": direction,
        "levels": levels,
        "cases": cases,
        "controls": controls,
    }
    title = f"ROC curve of {len(cases)} cases and {len(controls)} controls"
    found = Roc(title, values, ("auc",), (*notes, *curve.notes), curve)
    return found.having(ci=ci_auc(found)) if ci else found


def _whole(curve: Roc) -> int:
    return 100 if curve.percent else 1


def _curve(x: Roc | ArrayLike, predictor: ArrayLike | None, **options: object) -> Roc:
    if isinstance(x, Roc) and (options or predictor is not None):
        raise InputError(f"With a curve, this takes no {', '.join(options) or 'predictor'}.")
    return x if isinstance(x, Roc) else roc(x, predictor, **options)  # type: ignore[arg-type]


@r_arguments()
def auc(x: Roc | ArrayLike, predictor: ArrayLike | None = None, **options: object) -> float:
    """The area under a curve, or under that of a response and a predictor."""
    return float(_curve(x, predictor, **options).auc)


@r_arguments()
def ci_auc(
    x: Roc | ArrayLike,
    predictor: ArrayLike | None = None,
    *,
    conf_level: float = 0.95,
    method: str = "delong",
    **options: object,
) -> Array:
    """DeLong's lower limit, the area, and the upper limit."""
    check_fraction("conf_level", conf_level)
    matched("method", method, ("delong",))
    curve = _curve(x, predictor, **options)
    area = curve.native.auc
    return _whole(curve) * np.clip(
        area.estimate + np.array([-1, 0, 1]) * critical_value(conf_level) * area.se, 0, 1
    )


ci = ci_auc


@r_arguments("transpose drop")
def coords(
    roc: Roc,
    x: str | ArrayLike = "all",
    input: str = "threshold",
    ret: str | Sequence[str] = _USUAL,
    *,
    best_method: str = "youden",
) -> pd.DataFrame:
    """The measures `ret` at "all" thresholds, at the "best" ones, or at those given."""
    matched("input", input, ("threshold",))
    rule = matched("best_method", best_method, ("youden", "closest.topleft"))
    thresholds, cases, controls = roc.thresholds, np.sort(roc.cases), np.sort(roc.controls)
    if not isinstance(x, str):
        thresholds = np.array(x, dtype=float, ndmin=1)
    elif matched("x", x, ("all", "best")) == "best":
        lacks = 1 - np.array([roc.sensitivities, roc.specificities]) / _whole(roc)
        loss = (lacks if rule == "youden" else lacks**2).sum(axis=0)
        thresholds = thresholds[loss <= loss.min() + 1e-12]
    if roc.direction == "<":
        tp, fp = (len(each) - np.searchsorted(each, thresholds) for each in (cases, controls))
    else:
        tp, fp = (np.searchsorted(each, thresholds, "right") for each in (cases, controls))
    table = pd.DataFrame({"threshold": thresholds, "tp": tp, "fp": fp})
    table = table.assign(fn=len(cases) - tp, tn=len(controls) - fp).eval(
        """sensitivity = tp / (tp + fn)
        specificity = tn / (tn + fp)
        accuracy = (tp + tn) / (tp + fp + fn + tn)
        ppv = tp / (tp + fp)
        npv = tn / (tn + fn)
        youden = sensitivity + specificity"""
    )
    table.loc[:, "sensitivity":] *= _whole(roc)
    return table[[matched("ret", name, list(table)) for name in np.atleast_1d(ret).tolist()]]


@r_arguments("quiet")
def roc_test(roc1: Roc, roc2: Roc, method: str | None = None, paired: bool | None = None) -> RList:
    """DeLong's test of two areas. As in R, curves with the same responses are taken as paired."""
    matched("method", method or "delong", ("delong",))
    if method is None and roc1.direction != roc2.direction:
        raise InputError('For curves of two directions R would resample. Give method="delong".')
    if roc1.percent != roc2.percent:
        raise InputError("One curve is in per cent. Give both the same percent.")
    if paired is None:
        paired = np.array_equal(*(each.native.subjects["truth"] for each in (roc1, roc2)))
    test = roc1.native.compare(roc2.native, paired=paired, ci="wald")
    values = {"statistic": test.statistic, "p_value": test.p}
    values |= {"estimate": _whole(roc1) * np.array([test.first.estimate, test.second.estimate])}
    if paired:
        values["conf_int"] = np.array([test.difference.lower, test.difference.upper])
    return RList("DeLong's test for two ROC curves", values, notes=test.notes, native=test)


@r_arguments(f"{GRAPHICAL} grid identity* print_auc_*")
def plot(
    x: Roc,
    *,
    add: bool = False,
    print_auc: bool = False,
    legacy_axes: bool = False,
    col: object = 1,
    lty: int | str = 1,
    lwd: float = 2,
    ax: Axes | None = None,
    **labels: str,
) -> Axes:
    """Sensitivity against specificity, which falls from left to right.

    `legacy_axes` labels that axis as 1 - specificity. It also takes `main`, `xlab` and `ylab`.
    """
    whole, unit = _whole(x), " (%)" * x.percent
    labels.setdefault("xlab", f"{whole} - " * legacy_axes + f"Specificity{unit}")
    labels.setdefault("ylab", f"Sensitivity{unit}")
    with roc_axes(ax, add, (whole, 0), (0, whole), **labels) as ax:
        if not add:
            ax.axline((0, whole), slope=-1, gid="chance", **line(1, 0.5, "grey"))
        if legacy_axes:
            ax.xaxis.set_major_formatter(lambda value, _: f"{whole - value:z.{int(whole == 1)}f}")
        ax.plot(x.specificities, x.sensitivities, gid="roc", **line(lty, lwd / 2, col))
        if print_auc:
            place = whole * 0.5, whole * (0.5 - 0.07 * len(ax.texts))
            area = f"{x.auc:.1f}%" if x.percent else f"{x.auc:.3f}"
            ax.text(*place, f"AUC: {area}", va="top", color=colour(col))
    return ax


plot_roc = plot
