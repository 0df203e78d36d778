"""The summary and report of an ROC curve."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from pydta.report.document import Block, Document, Figure, Section, Table, notes_section

if TYPE_CHECKING:
    from pydta.models.cutoff import Cutoff
    from pydta.models.roc import Roc

_MOST_ROWS = 100
_METHODS = {"wald": "DeLong", "logit": "DeLong, logit scale", "bootstrap": "bootstrap"}
_COLUMNS = {"sensitivity": "Sensitivity", "specificity": "Specificity", "ppv": "PPV", "npv": "NPV"}
_COLUMNS |= {"lr_positive": "LR+", "lr_negative": "LR−", "youden": "Youden"}


def document(curve: Roc, full: bool) -> Document:
    cutoff, groups = curve.cutoff(), curve.subgroups
    sections = [Section("", _area(curve)), Section("Cut-off", cutoff._blocks())]
    notes = [*curve.notes, *cutoff.notes]
    if full:
        sections.append(figures(curve, cutoff))
    if groups is not None:
        drawn = [_figure(groups.plot.roc, "The curve of each subgroup.")] * full
        sections.append(Section(f"Subgroups by {groups.by}", [*groups._blocks(), *drawn]))
        notes += groups.notes
    sections += notes_section(notes)
    if full:
        sections.append(Section("All cut-offs", [_cutoffs(curve)]))
    return Document(f"ROC curve of {curve.name}", sections)


def figures(curve: Roc, cutoff: Cutoff) -> Section:
    blocks = [
        _figure(lambda: curve.plot.roc(cutoff), "The empirical ROC curve and the cut-off."),
        _figure(lambda: curve.plot.distributions(cutoff), "The marker in the two classes."),
        cutoff.table._figure(),
    ]
    return Section("Figures", blocks)


def _figure(plot: Callable[[], Any], caption: str) -> Figure:
    return Figure(lambda: plot().figure, caption)


def _area(curve: Roc) -> list[Block]:
    text = (
        f"Subjects: {curve.n_diseased:,} with the condition, {curve.n_healthy:,} without it, "
        f"{curve.n_missing:,} left out. {curve.settings['direction'].title()} values are positive."
    )
    if curve._variance > 0:
        areas = {f"AUC ({_METHODS[curve.settings['ci']]})": curve.auc}
        areas[f"AUC ({_METHODS['logit']})"] = curve._interval(curve._variance, "logit")
    else:
        areas = {"AUC (score interval)": curve.auc}
    if curve.auc_hanley_mcneil.se:
        areas["AUC (Hanley-McNeil)"] = curve.auc_hanley_mcneil
    chance = curve.chance.set_axis(["Test against chance", "Standard error", "z", "p"], axis=1)
    return [text, curve._listed(areas), Table(chance)]


def _cutoffs(curve: Roc) -> Table:
    table = curve.table
    rows = np.unique(np.linspace(0, len(table) - 1, _MOST_ROWS).round().astype(int))
    caption = "The threshold itself is positive. Predictive values are the sample's."
    if len(rows) < len(table):
        caption += f" Shown: {len(rows)} of {len(table):,} cut-offs, evenly spaced."
    shown = table.iloc[rows][["threshold", "TP", "FP", "FN", "TN", *_COLUMNS]]
    exact = [repr(value).removesuffix(".0") for value in shown["threshold"].tolist()]
    shown = shown.assign(threshold=["none positive", *exact[1:]])
    return Table(shown.rename(columns={"threshold": "Threshold", **_COLUMNS}), caption)
