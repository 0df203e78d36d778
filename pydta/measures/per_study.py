"""Each study's own accuracy, with intervals."""

from typing import Unpack, get_args

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.choices import ProportionInterval
from pydta.data.names import CELLS
from pydta.data.reading import Data, Reading, to_read
from pydta.data.studies import as_studies
from pydta.errors import check_choice, check_fraction
from pydta.measures.correction import add_correction
from pydta.measures.estimate import critical_value
from pydta.measures.proportion import proportion_interval
from pydta.measures.ratios import RATIOS, has_ratio, log_ratio

# The cells of the numerator and of the denominator, as positions in TP, FP, FN, TN.
_PROPORTIONS = {
    "sensitivity": ([0], [0, 2]),
    "specificity": ([3], [1, 3]),
    "ppv": ([0], [0, 1]),
    "npv": ([3], [2, 3]),
    "accuracy": ([0, 3], [0, 1, 2, 3]),
    "prevalence": ([0, 2], [0, 1, 2, 3]),
}
_ORDER = ("sensitivity", "specificity", *RATIOS, "ppv", "npv", "accuracy", "prevalence", "youden")


def per_study(
    studies: Data,
    level: float = 0.95,
    interval: ProportionInterval = "wilson",
    **reading: Unpack[Reading],
) -> pd.DataFrame:
    """Each study's own measures. In R: `binom.test`, `prop.test` and `metafor::escalc`.

    They are sensitivity, specificity, lr_positive, lr_negative, dor, ppv, npv, accuracy, prevalence
    and youden. Youden's index has Newcombe's limits, and ratios Wald's on the log scale.

    Parameters:
        studies, level, reading: As the data, level and reading options of `pydta.bivariate`.
        interval: Of proportions, which are never corrected: "wilson" or "clopper-pearson".

    Returns:
        One row a study: the counts, then `<measure>`, `<measure>_lower` and `<measure>_upper`; 0/0
        is NaN. `corrected` marks a study with a zero cell, whose ratios have 0.5 added to each
        cell.

    >>> import pydta
    >>> per_study(pydta.example("pet")).shape
    (43, 36)
    """
    check_fraction("level", level)
    check_choice("interval", interval, get_args(ProportionInterval))
    studies = as_studies(to_read(studies, reading))
    counts = studies.counts
    values = {name: study_proportions(counts, name, level, interval) for name in _PROPORTIONS}
    values["youden"] = _youden(values["sensitivity"], values["specificity"])
    adjusted, has_zero = add_correction(counts, 0.5, "single")
    for name in RATIOS:
        values[name] = np.where(
            has_ratio(counts, name), study_ratios(adjusted, name, level), np.nan
        )

    columns = {"study": studies.labels, **dict(zip(CELLS, counts.T, strict=True))}
    for name in _ORDER:
        columns |= zip((name, f"{name}_lower", f"{name}_upper"), values[name], strict=True)
    any_ratio = np.any([~np.isnan(values[name][0]) for name in RATIOS], axis=0)
    return pd.DataFrame(columns | {"corrected": has_zero & any_ratio})


def events_and_totals(counts: Array, measure: str) -> tuple[Array, Array]:
    above, below = _PROPORTIONS[measure]
    return counts[:, above].sum(axis=1), counts[:, below].sum(axis=1)


@np.errstate(invalid="ignore")
def study_proportions(counts: Array, measure: str, level: float, interval: str) -> Array:
    """Rows of estimates, lower limits and upper limits."""
    x, n = events_and_totals(counts, measure)
    return np.array([x / n, *proportion_interval(x, n, level, interval)])


@np.errstate(all="ignore")
def study_ratios(counts: Array, measure: str, level: float) -> Array:
    """The same for a ratio, from counts that are already corrected."""
    y, v = log_ratio(counts, measure)
    half = critical_value(level) * np.sqrt(v)
    return np.exp([y, y - half, y + half])


def _youden(sensitivity: Array, specificity: Array) -> Array:
    distance = np.hypot(sensitivity - sensitivity[0], specificity - specificity[0])
    return np.clip(sensitivity[0] + specificity[0] - 1 + [[0], [-1], [1]] * distance, -1, 1)
