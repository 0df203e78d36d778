"""The report's section on what a test's accuracy means for patients."""

import statistics
from collections.abc import Sequence

import pandas as pd

from pydta.measures.point import OperatingPoint
from pydta.measures.prevalence import prevalence_quartiles
from pydta.models.fit import AccuracyFit
from pydta.plots.groups import interval_name
from pydta.report.document import Block, Section, Table
from pydta.report.parts import at, figure, for_each_point, with_limits

_FROM_STUDIES = (
    "The prevalences below are the median and quartiles of the studies' own. They are "
    "illustrations: a case-control study fixes its prevalence by design, and yours may differ."
)


def clinical_section(fit: AccuracyFit, prevalence: Sequence[float] = ()) -> Section:
    """At these prevalences, or the studies' quartiles. The nomogram takes the middle one."""
    values = sorted(set(prevalence)) or prevalence_quartiles(fit.studies.counts)
    middle = statistics.median_low(prevalence) if prevalence else None

    def build(point: OperatingPoint) -> list[Block]:
        where = {"at": point.values}
        curves = f"Probability of disease after each result{at(point)}."
        return [
            findings_table(point, values),
            predictive_table(point, values),
            *_averaged(point, values[0], values[-1]),
            figure(fit.plot.fagan, f"Fagan's nomogram{at(point)}.", prevalence=middle, **where),
            figure(fit.plot.conditional_probability, curves, **where),
        ]

    opening = "Prevalence is treated as known." if prevalence else _FROM_STUDIES
    matrix = figure(fit.plot.lr_matrix, "Likelihood-ratio matrix, cut at 10 and 0.1.")
    return Section("Clinical use", [opening, *for_each_point(fit, build), matrix])


def findings_table(point: OperatingPoint, prevalences: Sequence[float]) -> Table:
    columns: dict[str, list[str]] = {}
    for prevalence in prevalences:
        rows = list(point.per_1000(prevalence).itertuples())
        columns["Outcome"] = [row.outcome for row in rows]
        columns["Participants (studies)"] = [f"{r.participants:,} ({r.studies:,})" for r in rows]
        columns[f"Prevalence {_percent(prevalence)}"] = [
            f"{row.estimate} ({row.lower} to {row.upper})".replace("<NA>", "n/a") for row in rows
        ]
    caption = f"Findings per 1000 people tested ({interval_name(point)}){at(point)}."
    return Table(pd.DataFrame(columns), caption)


def predictive_table(point: OperatingPoint, prevalences: Sequence[float]) -> Table:
    names = {"ppv": "Positive predictive value", "npv": "Negative predictive value"}
    columns = {
        "Prevalence": list(map(_percent, prevalences)),
        **with_limits(point.predictive_values(prevalences), names),
        "Disease after a negative result": [point.post_test(p).negative for p in prevalences],
    }
    return Table(pd.DataFrame(columns), f"Predictive values ({interval_name(point)}){at(point)}.")


def _averaged(point: OperatingPoint, low: float, high: float) -> list[Block]:
    if low == high:
        return []
    found = point.unconditional_predictive_values(low, high)
    return [
        f"Averaged over prevalences from {_percent(low)} to {_percent(high)}, the positive "
        f"predictive value is {found.ppv} and the negative predictive value {found.npv}."
    ]


def _percent(value: float) -> str:
    return f"{100 * value:g}%"
