"""Tables of what one sensitivity and specificity mean for patients. `about` ends a caption."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pydta.document.blocks import Table
from pydta.document.numbers import fill
from pydta.measures.clinical import Point, complement
from pydta.measures.estimate import Estimate


def findings_table(per_1000: pd.DataFrame, key: str, about: str) -> Table:
    found = per_1000.astype(dict.fromkeys(("estimate", "lower", "upper"), float))
    columns: dict[str, list[str]] = {}
    for prevalence, part in found.groupby("prevalence", sort=False):
        rows = part.to_dict("index").items()
        columns["Outcome"] = list(part["outcome"])
        columns["Participants (studies)"] = [
            fill("{participants:,} ({studies:,})", str(index), **row) for index, row in rows
        ]
        columns[f"Prevalence {100 * prevalence:g}%"] = [
            fill(
                "{count:.0f}", str(i), count=Estimate(r["estimate"], np.nan, r["lower"], r["upper"])
            )
            for i, r in rows
        ]
    caption = "Findings per 1000 people tested" + about + "."
    return Table(pd.DataFrame(columns, dtype=object), caption, f"{key}.per_1000")


def predictive_table(point: Point, prevalences: Sequence[float], key: str, about: str) -> Table:
    names = {"ppv": "Positive predictive value", "npv": "Negative predictive value"}
    negative = "Disease after a negative result"
    columns = {
        "Prevalence": list(map(given_percent, prevalences)),
        names["ppv"]: [point.post_test(p).positive for p in prevalences],
        names["npv"]: [complement(point.post_test(p).negative) for p in prevalences],
        negative: [point.post_test(p).negative for p in prevalences],
    }
    row = f"{key}.predictive_values.{{row}}"
    keys = {heading: f"{row}.{name}" for name, heading in (names | {"negative": negative}).items()}
    caption = "Predictive values" + about + "."
    return Table(pd.DataFrame(columns, dtype=object), caption, keys, shares=[negative])


def given_percent(value: float) -> str:
    return fill("{given}", given=f"{100 * value:g}%")
