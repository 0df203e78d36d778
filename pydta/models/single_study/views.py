"""The summary and report of an ROC curve, and the reports of what is derived from curves."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pydta.document.blocks import Block, Document, Figure, Section, Table, notes_section
from pydta.document.numbers import Number, Text
from pydta.models.result import Views
from pydta.models.single_study.added_value import AddedValue
from pydta.models.single_study.cutoff import Cutoff
from pydta.models.single_study.named import count_subjects, records_table
from pydta.models.single_study.roc import Roc
from pydta.models.single_study.roc_comparison import RocComparison
from pydta.models.single_study.roc_subgroups import Subgroups

_MOST_ROWS = 100
_METHODS = {
    "score": "score",
    "wald": "DeLong",
    "logit": "DeLong, logit scale",
    "bootstrap": "bootstrap",
}
_COLUMNS = {"sensitivity": "Sensitivity", "specificity": "Specificity", "ppv": "PPV", "npv": "NPV"}
_COLUMNS |= {"lr_positive": "LR+", "lr_negative": "LR−", "youden": "Youden"}


class RocViews(Views[Roc]):
    def summary(self) -> Document:
        return _document(self.result, full=False)

    def report(self, prevalence: Sequence[float] = (), by: str | None = None) -> Document:
        return _document(self.result, full=True)


class CurveViews(Views[Cutoff | RocComparison | Subgroups | AddedValue]):
    """The report of what is derived from curves is its summary with those curves."""

    def report(self, prevalence: Sequence[float] = (), by: str | None = None) -> Document:
        if isinstance(result := self.result, Cutoff):
            drawn = figures(result.curve, result)
        else:
            caption = "The ROC curves, with their areas."
            drawn = Section("Curves", [_figure(result.plot.roc, caption)])
        short = self.summary()
        return Document(short.title, [*short.sections, drawn])


def _document(curve: Roc, full: bool) -> Document:
    cutoff, groups = curve.cutoff(), curve.subgroups
    together = "" if groups is None else f"All subjects as one sample, ignoring {groups.by}"
    sections = [Section(together, _area(curve)), Section("Cut-off", cutoff._blocks("cutoff"))]
    notes = [*curve.notes, *cutoff.notes]
    if full:
        sections.append(figures(curve, cutoff))
    if groups is not None:
        drawn = [_figure(groups.plot.roc, "The curve of each subgroup.")] if full else []
        sections.insert(
            0, Section(f"Subgroups by {groups.by}", [*groups._blocks("subgroups"), *drawn])
        )
        notes += groups.notes
    sections += notes_section(notes)
    if full:
        sections.append(Section("All cut-offs", [_cutoffs(curve)], appendix=True))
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
    text = count_subjects(curve) + f" {curve.settings['direction'].title()} values are positive."
    ci = curve.settings["ci"]
    varies = curve._area.variance > 0
    areas = {"auc": (_METHODS[ci if varies else "score"], curve.auc)}
    if varies and ci != "wald":
        areas["auc_wald"] = "DeLong, as pROC prints", curve.auc_wald
    if curve.auc_hanley_mcneil.se:
        areas["auc_hanley_mcneil"] = "Hanley-McNeil", curve.auc_hanley_mcneil
    listed = curve._listed({f"AUC ({method})": area for method, area in areas.values()}, [*areas])
    header = ["Test against chance", "Standard error", "z", "p"]
    return [text, listed, records_table(curve.chance, header, "chance", "Tests of the area.")]


def _cutoffs(curve: Roc) -> Table:
    table = curve.table
    rows = np.unique(np.linspace(0, len(table) - 1, _MOST_ROWS).round().astype(int))
    caption = "Each cut-off. The threshold itself is positive. Predictive values are the sample's."
    if len(rows) < len(table):
        caption += f" Shown: {len(rows)} of {len(table):,} cut-offs, evenly spaced."
    shown = table.iloc[rows][["threshold", "TP", "FP", "FN", "TN", *_COLUMNS]]
    exact = [_in_full(value) for value in shown["threshold"].tolist()[1:]]
    shown = shown.assign(threshold=pd.Series(["none positive", *exact], shown.index, object))
    header = ["Threshold", "TP", "FP", "FN", "TN", *_COLUMNS.values()]
    return records_table(shown, header, "table", caption)


def _in_full(threshold: float) -> Text:
    digits = repr(threshold).removesuffix(".0")
    return Text.of(digits, [Number("value", threshold, digits)])
