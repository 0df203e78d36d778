"""The three tables of a whole review, as they are printed."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pydta.data.groups import group_name, heading_of
from pydta.document.blocks import Table
from pydta.document.numbers import fill
from pydta.measures.clinical import OUTCOMES
from pydta.measures.moments import MARGINS
from pydta.models.reviews.analysis import EXACT, NO_CORRELATION, NO_MODEL
from pydta.models.reviews.result import Review, Row

_MARKS = {
    EXACT: ("*", "one study, with its exact limits"),
    NO_CORRELATION: ("†", "sensitivity and specificity pooled without their correlation"),
    NO_MODEL: ("‡", "no model could be fitted"),
}


def findings_table(review: Review, prevalence: Sequence[float] = (), brief: bool = False) -> Table:
    """`brief` leaves out the findings per 1000, so that it fits a terminal."""
    found, step = (
        review.finding_rows(prevalence or None),
        len(review.prevalences(prevalence or None)),
    )
    threshold = review.settings["threshold"] not in (None, *review.settings["by"])
    lines = {}
    for index, row in enumerate(found):
        key = f"findings.{index}"
        line = _naming(row) | ({"Threshold": row.cells["threshold"]} if threshold else {})
        line |= _accuracy(review, row, key)
        if index % step:
            if brief:
                continue
            line = dict.fromkeys(line, "")
        if not brief:
            line["Prevalence"] = fill("{given}", given=f"{100 * row.cells['prevalence']:g}%")
            for name, heading in OUTCOMES.items():
                line[heading] = _count(row.cells[name], key, name)
            line["Certainty (GRADE)"] = ""
        lines[index] = line
    caption = "" if brief else "Summary accuracy, and results per 1000 people tested."
    return _table(lines, caption, found)


def subgroups_table(review: Review) -> Table:
    found, lines = review.subgroup_rows(), {}
    for index, row in enumerate(found):
        key = f"subgroups.{index}"
        first = _starts(found, index)
        line = _naming(row) | {"Subgroup": heading_of(row.cells["subgroup"])}
        line = line if first else dict.fromkeys(line, "")
        line |= {"Level": group_name(row.cells["level"]), **_accuracy(review, row, key)}
        lines[index] = line | {"p": _p(row, key) if first else ""}
    caption = (
        "Each group's meta-regression on each column that varies in it. p tests that sensitivity "
        "and specificity are the same at every level."
    )
    return _table(lines, caption, found)


def sensitivity_table(review: Review) -> Table:
    found, lines = review.sensitivity_rows(), {}
    for index, row in enumerate(found):
        key = f"sensitivity_analyses.{index}"
        line = _naming(row) if _starts(found, index) else dict.fromkeys(_naming(row), "")
        analysis = "Without {name}" if row.cells["without"] else "All studies"
        line |= {
            "Analysis": fill(analysis, name=row.cells["without"]),
            **_accuracy(review, row, key),
        }
        lines[index] = line | {"p": _p(row, key)}
    caption = (
        "Each group that has such studies, with and without them. p tests that they have the "
        "sensitivity and specificity of the others."
    )
    return _table(lines, caption, found)


def _naming(row: Row) -> dict[str, str]:
    values = row.group.values.items()
    return {heading_of(name): fill("{name}", name=group_name(level)) for name, level in values}


def _accuracy(review: Review, row: Row, key: str) -> dict[str, str]:
    level = f"{100 * review.settings['each']['level']:g}% CI"
    mark = _MARKS.get(row.cells["model"], [""])[0]
    line: dict[str, str] = {
        "Studies (participants)": fill("{studies:,} ({participants:,})" + mark, key, **row.cells)
    }
    for name in MARGINS:
        shown = row.cells[name].defined or getattr(row.cells[name], "undetermined", ())
        line[f"{name.capitalize()} ({level})"] = (
            fill(f"{{{name}}}", key, **row.cells) if shown else "–"
        )
    return line


def _count(value: Any, key: str, name: str) -> str:
    return fill(f"{{{name}:.0f}}", key, **{name: value}) if value.defined else "–"


def _p(row: Row, key: str) -> str:
    return "" if np.isnan(row.cells["p"]) else fill("{p}", key, p=row.cells["p"])


def _starts(rows: Sequence[Row], index: int) -> bool:
    """Whether a row is the first of its group, or of its column of subgroups."""
    this, last = ((row.group, row.cells.get("subgroup")) for row in (rows[index], rows[index - 1]))
    return index == 0 or this != last


def _table(lines: Mapping[int, Mapping[str, str]], caption: str, rows: Sequence[Row]) -> Table:
    used = {row.cells["model"] for row in rows}
    marks = (
        f" {mark} {text.capitalize()}." for name, (mark, text) in _MARKS.items() if name in used
    )
    frame = pd.DataFrame.from_dict(dict(lines), orient="index", dtype=object)
    return Table(frame, (caption + "".join(marks)).strip())
