"""meta's forest plot, in pydta's style."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pydta.compat.arguments import python_name, r_arguments
from pydta.compat.graphics import colour
from pydta.compat.meta.analyses import OLDER
from pydta.compat.meta.effects import LOGARITHMS, PROPORTIONS
from pydta.compat.meta.result import LIMITS, MODELS, Meta, require_meta
from pydta.compat.meta.series import Series, sorted_rows
from pydta.data.formula.terms import r_level_name
from pydta.data.names import listing
from pydta.errors import InputError, check_whole
from pydta.measures.estimate import number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COSMETIC = """
    addrow* allstudies arrow_* backtransf big_mark bmj_* bottom_lr bylab calcwidth_* col_* colgap*
    details digits_* ff_* fill* font* fs_* header_line hetlab just* lab_NA* label* LRT lty_* lwd*
    new plotwidth pooled_events pooled_totals print_* *_pval resid_* sep_subgroup smlab_pos
    sort_subgroup spacing squaresize studlab subgroup subgroup_hetstat subgroup_name test_effect_*
    test_overall* test_subgroup_* text_* type_* warn_deprecated weight_study width xlab_pos
"""
_TITLES = {
    "studlab": "Study",
    "event": "Events",
    "n": "Total",
    "event_e": "Events",
    "n_e": "Total",
    "event_c": "Events",
    "n_c": "Total",
    "w_common": "Weight (common)",
    "w_random": "Weight (random)",
}
Line = dict[str, Any]


@r_arguments(_COSMETIC, OLDER | {"col_by": "col_subgroup", "hetstat": "overall_hetstat"})
def forest(
    x: Meta | Series,
    sortvar: Any = None,
    *,
    layout: str = "meta",
    common: bool | None = None,
    random: bool | None = None,
    prediction: bool | None = None,
    overall: bool = True,
    overall_hetstat: bool = True,
    test_subgroup: bool = True,
    study_results: bool = True,
    leftcols: Any = None,
    rightcols: Any = None,
    leftlabs: Any = None,
    rightlabs: Any = None,
    digits: int = 2,
    pscale: float = 1,
    xlab: str = "",
    smlab: str = "",
    main: str = "",
    xlim: Any = None,
    at: Sequence[float] | None = None,
    ref: float | None = None,
    col_square: object = None,
    col_diamond: object = None,
    col_predict: object = None,
    ax: Axes | None = None,
) -> Axes:
    """Each study's estimate, by subgroup, above the pooled ones (`meta::forest`).

    `leftcols` and `rightcols` name "studlab", the counts, "TE", "seTE", "effect", "ci",
    "effect.ci", "w.common", "w.random" or columns of the data; False means none. The layouts "JAMA"
    and "RevMan5" put the intervals on the left. Other arguments for the look have no effect.
    """
    from pydta.plots import rows, style

    check_whole("digits", digits, 0, 17)
    whole = x.x if isinstance(x, Series) else x
    require_meta(whole, "forest")
    asked = {"common": common, "random": random, "prediction": prediction}
    shown = {name: value for name, value in asked.items() if value is not None}
    whole = replace(whole, _values={**whole._values, **shown})
    if isinstance(x, Series):
        lines = [{"studlab": row["study"], **row} for row in x.tidy().to_dict("records")]
        left, weights, models = ["studlab"], [], [x.pooled]
    else:
        lines = [line for line in _lines(whole, sortvar) if study_results or "kind" in line]
        left, models = ["studlab", *whole.counts], whole.models
        weights = [f"w_{model}" for model in models if whole.method != "GLMM"]
    for model in [*models, *(["predict"] if whole.prediction else [])] if overall else ():
        label, kind = (
            MODELS.get(model, "Prediction interval"),
            "summary" if model in MODELS else "prediction",
        )
        lines.append({"studlab": label, "kind": kind, **whole.pooled(model).to_dict()})

    right = ["effect", "ci", *weights]
    if layout.casefold() in ("jama", "revman5"):
        left = (
            ["studlab", "effect_ci"]
            if layout.casefold() == "jama"
            else [*left, *weights, "effect_ci"]
        )
        right = []
    is_ratio, is_proportion = whole.sm in LOGARITHMS, whole.sm in PROPORTIONS
    factor = pscale if is_proportion else 1
    ends = factor * np.array([[line.get(name, np.nan) for name in LIMITS] for line in lines])
    for line, (value, lower, upper) in zip(lines, ends, strict=True):
        effect, ci = f"{value:.{digits}f}", f"[{lower:.{digits}f}; {upper:.{digits}f}]"
        if not np.isnan(value):
            effect = "" if line.get("kind") == "prediction" else effect
            line.update(effect=effect, ci=ci, effect_ci=f"{effect} {ci}".strip())
    levels = " and ".join(f"{100 * v:g}%" for v in dict.fromkeys([whole.level, whole.level_ma]))
    titles = _TITLES | {"effect": whole.measure, "ci": f"{levels} CI"}
    titles["effect_ci"] = f"{whole.measure} [{levels} CI]"
    known = {name for line in lines for name in line} | titles.keys()
    columns = [
        _columns(*side, titles, known)
        for side in ((leftcols, left, leftlabs), (rightcols, right, rightlabs))
    ]
    (first, *cells), after = columns[0] or [("", "")], columns[1]
    drawn = [
        rows.Row(
            _cell(line, first[0]),
            [] if line.get("kind") == "heading" else [values.tolist()],
            [style.literal(_cell(line, name)) for name, _ in cells],
            line.get("kind", "study"),
            size=line.get("size", 1.0),
            after=[style.literal(_cell(line, name)) for name, _ in after],
        )
        for line, values in zip(lines, ends, strict=True)
    ]
    span = None
    if xlim is not None and not isinstance(xlim, str):
        span = (float(xlim[0]), float(xlim[1]))
        if not (0 if is_ratio else -np.inf) < span[0] < span[1]:
            raise InputError(f"xlim must rise, and be above 0 for a ratio; got {xlim!r}.")
    elif is_proportion and factor != 1:
        span = (-0.03 * factor, 1.03 * factor)
    elif not is_ratio and not is_proportion:
        finite = np.r_[0, ends[np.isfinite(ends)]]
        span = (finite.min() - 0.04 * np.ptp(finite), finite.max() + 0.04 * np.ptp(finite))
    null = (1 if is_ratio else np.nan if is_proportion else 0) if ref is None else ref
    scale = rows.Scale(style.literal(smlab), is_ratio, null, span, at, style.literal(xlab))
    notes = []
    if overall_hetstat and np.isfinite(whole.I2):
        notes.append(f"I² = {whole.I2:.0%}, τ² = {number(whole.tau2)}.")
    if test_subgroup and "subgroup" in list(x):
        notes += [whole.subgroup_test(model) for model in models]
    header, panels = (
        [first[1], *(style.literal(title) for _, title in cells)],
        None if ax is None else [ax],
    )
    figure = rows.draw(
        drawn, header, [scale], notes, panels, digits, [style.literal(title) for _, title in after]
    )
    panel = ax or figure.axes[0]
    colours = {"studies": col_square, "summary": col_diamond, "prediction": col_predict}
    for artist in (*panel.collections, *panel.patches, *panel.lines):
        if (chosen := colours.get(str(artist.get_gid()))) is not None:
            artist.set(color=colour(chosen))
    if main:
        panel.set_title(style.literal(main), pad=22)
        if ax is None:
            style.trim(figure)
    return panel


def _lines(x: Meta, sortvar: object) -> list[Line]:
    table = x.rows.frame.rename(columns=python_name).reset_index(drop=True)
    table = table.assign(**x.table).assign(
        studlab=x.studlab, TE=x.TE.round(4), seTE=x.seTE.round(4)
    )
    table = table.drop(columns=["kind", "size"], errors="ignore")
    for model in MODELS if x.method != "GLMM" else ():
        share = x[f"w_{model}"] / x[f"w_{model}"].sum()
        table[f"w_{model}"] = [f"{value:.1%}" for value in share]
        if model in x.models[:1]:
            table["size"] = 0.3 + 2 * share / share.max()
    table = table.iloc[sorted_rows(x, sortvar)]
    if "subgroup" not in list(x):
        return table.to_dict("records")
    lines, groups = list[Line](), np.array(x.subgroup, dtype=object)[table.index]
    pooled = {model: x.subgroups(model)[LIMITS].to_dict("records") for model in x.models}
    for index, level in enumerate(x.subgroup_levels):
        lines += [{"studlab": level, "kind": "heading"}, *table[groups == level].to_dict("records")]
        for model, estimates in pooled.items():
            spread = f" (I² = {x.I2_w[index]:.0%})" if np.isfinite(x.I2_w[index]) else ""
            lines.append({"studlab": MODELS[model] + spread, "kind": "summary", **estimates[index]})
    return [*lines, {"studlab": "All studies", "kind": "heading"}]


def _columns(
    given: Any, default: list[str], labels: Any, titles: Mapping[str, str], known: set[str]
) -> list[tuple[str, str]]:
    """Labels are for every column, for those without a title of their own, or for the first."""
    names = default if given is None else [] if given is False else np.atleast_1d(given).tolist()
    names = [python_name(name).replace("w_fixed", "w_common") for name in names]
    if unknown := [name for name in names if name not in known]:
        raise InputError(
            f"There is no column {listing(unknown)}; there are {listing(sorted(known), 40)}."
        )
    labels = [] if labels is None else [labels] if isinstance(labels, str) else list(labels)
    added = [name for name in names if name not in titles]
    pairs = zip(added if len(labels) == len(added) else names, labels, strict=False)
    chosen = {**titles, **{name: label for name, label in pairs if not pd.isna(label)}}
    return [(name, chosen.get(name, name)) for name in names]


def _cell(line: Line, name: str) -> str:
    return "" if pd.isna(value := line.get(name)) else r_level_name(value)
