"""A whole review: each of its fits by that fit's own plan, and then the numbers of its tables."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.result import Result
from pydta.models.reviews.analysis import Analysis
from pydta.models.reviews.result import Review, Row
from pydta.parity.calls import Answer, RArguments, RCall, RList
from pydta.parity.checks import Plan, Reference
from pydta.parity.composite import answers_of, combined
from pydta.parity.dispatch import adapter_plan, model_of

_COUNTS = "counts"
_MIRROR = {"estimate": "estimate", "lower": "upper", "upper": "lower"}
_MARGINS = {"sensitivity": ("TP", "FN"), "specificity": ("TN", "FP")}


def accepts(fit: Result) -> bool:
    return model_of(fit) == "review"


def plan(review: Review) -> Plan:
    analyses = [pair for group in review.groups for pair in group.analyses() if pair[1].fit]
    names = {id(analysis): name for name, analysis in analyses}
    plans = {name: _brief(adapter_plan(analysis.fit)) for name, analysis in analyses}
    whole = combined(plans)
    tables = {
        "findings": review.finding_rows(),
        "subgroups": review.subgroup_rows(),
        "sensitivity_analyses": review.sensitivity_rows(),
    }
    counted = {name: [_cells(row) for row in rows] for name, rows in tables.items() if rows}
    calls = {**whole.calls, _COUNTS: RCall("review:count_tables", {"tables": counted}, own=True)}

    def references(answers: Mapping[str, Answer]) -> Iterator[Reference]:
        if _COUNTS in answers and not answers[_COUNTS].problem:
            yield Reference(_COUNTS, answers[_COUNTS].values, "closed_form")
        for table, rows in tables.items():
            for index, row in enumerate(rows):
                for analysis, pick in _sources(row):
                    if (name := names.get(id(analysis))) is None:
                        continue
                    for found in plans[name].references(answers_of(name, plans[name], answers)):
                        values, at_ours = (
                            {table: {str(index): pick(side or {})}}
                            for side in (found.values, found.at_ours)
                        )
                        yield Reference(f"{name}: {found.oracle}", values, found.limits, at_ours)

    return replace(whole, calls=calls, data=review.studies.to_frame(), references=references)


def _brief(plan: Plan) -> Plan:
    """Without the oracles that serve only a single fit's own report."""
    calls = {name: call for name, call in plan.calls.items() if name not in plan.detailed}
    return replace(plan, calls=calls, detailed=())


def _cells(row: Row) -> RArguments:
    counts = row.studies.counts if row.studies else np.zeros((0, 4))
    return {"diseased": counts[:, 0] + counts[:, 2], "healthy": counts[:, 1] + counts[:, 3]}


def _sources(row: Row) -> Iterator[tuple[Analysis, Any]]:
    """The analyses that a row's numbers come from, and how to pick them from R's values."""
    analysis, split = row.analysis, row.split
    place = None
    if split and "level" in row.cells and isinstance(analysis.fit, AccuracyFit):
        levels = [point.values[split.column] for point in analysis.fit.points]
        place = levels.index(row.cells["level"]) if row.cells["level"] in levels else -1

    def rates(values: RList) -> RArguments:
        # One study's values stand under an empty key.
        values = values.get("", values)
        point = values if place is None else _item(values.get("points", ()), place)
        found = {name: point[name] for name in _MARGINS if name in point}
        return (
            found | _per_1000(found, row.cells["prevalence"])
            if "prevalence" in row.cells
            else found
        )

    yield analysis, rates
    if split is not None:
        yield split.regression, _overall_p


def _item(points: Any, place: int) -> Mapping[str, object]:
    if isinstance(points, Mapping):
        return points.get(str(place), {})
    return points[place] if 0 <= place < len(points) else {}


def _overall_p(values: Mapping[str, object]) -> dict[str, object]:
    found = _item(values.get("covariate_tests", ()), 0)
    return {name: found[name] for name in ("p", "mcse") if name in found}


def _per_1000(rates: RList, prevalence: float) -> dict[str, object]:
    """R's sensitivity and specificity, times the people in each group."""
    diseased = round(1000 * prevalence)
    found: dict[str, object] = {}
    for name, people in zip(_MARGINS, (diseased, 1000 - diseased), strict=True):
        right = {k: people * v for k, v in rates.get(name, {}).items() if k in _MIRROR}
        wrong = {_MIRROR[end]: people - value for end, value in right.items()}
        found |= {
            cell: counts | {".kind": "per 1000"}
            for cell, counts in zip(_MARGINS[name], (right, wrong), strict=True)
        }
    return found
