"""What the sections about studies and their summary points are built with."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pydta.data.studies import Studies
from pydta.document.blocks import Block
from pydta.document.numbers import fill
from pydta.measures.point import OperatingPoint
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.accuracy.plots.groups import point_name
from pydta.models.accuracy.quadas import Columns, judgements, quadas_tool
from pydta.report.parts import figure
from pydta.report.references import QUADAS

# Fewer studies than this show no pattern in a funnel plot, a boxplot or a plot of residuals.
FEWEST_FOR_PATTERNS = 10
_ROWS_A_PAGE, _MOST_NAMED_ROWS = 50, 300


def forest_figures(subject: Any, caption: str, **options: object) -> list[Block]:
    """A forest plot of a fit or of studies, in as many parts as pages that it needs."""
    count = len(getattr(subject, "studies", subject))
    pages = -(-count // _ROWS_A_PAGE) if count <= _MOST_NAMED_ROWS else 1
    parts = (f" Part {page} of {pages}." if pages > 1 else "" for page in range(1, pages + 1))
    return [
        figure(
            subject.plot.forest, fill("{text}", text=caption + part), page=(page, pages), **options
        )
        for page, part in enumerate(parts, 1)
    ]


def quality_figures(studies: Studies, columns: Columns = None) -> list[Block]:
    """The QUADAS summary, and the traffic lights in as many parts as pages that they need."""
    rows = pd.DataFrame(judgements(studies, columns).to_numpy()).assign(study=studies.labels)
    tool = quadas_tool(studies, columns)
    distinct = np.flatnonzero(~rows.duplicated())
    # A study whose tables have the same judgements counts once.
    blocks: list[Block] = [
        figure(
            studies.take(distinct).plot.quadas,
            f"The studies at each judgement, in the domains of {QUADAS.get(tool, tool)} that "
            "were assessed.",
            columns=columns,
        )
    ]
    if len(distinct) <= _MOST_NAMED_ROWS:
        for part in np.array_split(distinct, -(-len(distinct) // _ROWS_A_PAGE)):
            plot = studies.take(part).plot.traffic_lights
            blocks.append(figure(plot, f"Each study's {tool} judgements.", columns=columns))
    return blocks


def revman_keys(fields: Iterable[str]) -> list[str]:
    """Where each of RevMan's fields stands among a point's numbers."""
    names = ("accuracy", "threshold", "shape", "var_accuracy", "var_threshold")
    elsewhere = {
        "Var(logitSe)": "variance.sensitivity",
        "Var(logitSp)": "variance.specificity",
        "Corr(logits)": "correlation",
    }
    rest = [
        elsewhere.get(field, f"revman.se.{field}" if "SE(" in field else f"revman.{field}")
        for field in list(fields)[len(names) :]
    ]
    return [f"hsroc.{name}.estimate" for name in names] + rest


def at(point: OperatingPoint) -> str:
    """Completes a caption. Several numbers, each at its mean, would only clutter it."""
    categories = {k: v for k, v in point.values.items() if not isinstance(v, float)}
    if len(point.values) - len(categories) > 1 and any(k.startswith("mean_") for k in point.values):
        start = f"{replace(point, values=categories).label} and " if categories else ""
        return fill(", at {start}the means of the covariates", start=start)
    return fill(", at {at}" if point.values else "", at=point_name(point))


def by_studies(fit: AccuracyFit) -> list[tuple[OperatingPoint, str]]:
    """A point for each set of studies that has a summary, with the words that name the set.

    A test of whole tables is at no value of a number, or of a participant's category.
    """
    own = [name for name in fit.layout.levels if name in fit.studies.covariates]
    found: dict[str, OperatingPoint] = {}
    for point in fit.points:
        found.setdefault(point_name(point, [k for k in point.values if k not in own]), point)
    return [(point, fill(", at {at}" if name else "", at=name)) for name, point in found.items()]


def for_each_point(
    fit: AccuracyFit, build: Callable[[OperatingPoint], Sequence[Block]]
) -> list[Block]:
    return [block for point in fit.points for block in build(point)]
