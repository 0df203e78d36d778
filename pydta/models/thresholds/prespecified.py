"""Which tables may have been chosen for their result, and so flatter accuracy."""

import re

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.data.account import ANALYSED
from pydta.data.names import key, listing
from pydta.data.studies import Studies
from pydta.errors import FitError, InputError
from pydta.models.thresholds.data import ThresholdTables

_HEADING = re.compile(r"pre(specified|defined)|apriori")
_ANSWERS = {
    **dict.fromkeys(("yes", "y", "true", "1"), 1.0),
    **dict.fromkeys(("no", "n", "false", "0"), 0.0),
    **dict.fromkeys(("", "unclear", "unknown", "nr"), np.nan),
}
# A threshold is conventional if this share of the studies, and at least two, report it.
_CONVENTIONAL = 0.25
# Of k studies, m with their best cut-off bias accuracy by about m / (2 √k) standard errors.
_TOLERATED = 1.5
_REMEDY = (
    "Say which thresholds were prespecified, in a column of yes and no that prespecified= or "
    "--prespecified names. If all were, give prespecified=True or --all-prespecified."
)


def prespecified_column(studies: Studies, given: str | bool | None) -> str | None:
    """The column that is named, or else the only one whose heading says so."""
    if given is True:
        return None
    if given is not None:
        if not isinstance(given, str):
            raise InputError(f"prespecified must name a column, or be True; got {given!r}.")
        return str(studies.column(given).name)
    found = [name for name in studies.covariates if _HEADING.search(key(name))]
    if len(found) > 1:
        raise InputError(f"{studies.source} has the columns {listing(found)}. {_REMEDY}")
    return found[0] if found else None


def unflattering(
    tables: ThresholdTables, given: str | bool | None, fewest: int
) -> tuple[Studies, Array]:
    """The rows that are fit to pool, and their mask. It leaves at least `fewest` studies."""
    studies, study = tables.studies, tables.study
    if given is True:
        return studies, np.ones(len(studies), dtype=bool)
    said = np.full(len(studies), np.nan)
    if (column := prespecified_column(studies, given)) is not None:
        said, studies = _answers(tables, column), studies.using([column], "prespecified")
    chosen, stated = said == 0, said[tables.row]
    sizes = np.bincount(study, stated != 0)
    alone, count = np.isnan(stated) & (sizes[study] == 1), np.count_nonzero(sizes)
    reports = pd.Series(stated != 0).groupby(tables.cut).transform("sum").to_numpy()
    unusual = np.count_nonzero(alone & (reports < max(_CONVENTIONAL * count, 2)))
    suspect = np.isin(tables.study_of_row, study[alone]) & ~chosen
    suspect &= unusual**2 > _TOLERATED * count
    if (kept := ~chosen & ~suspect).all() or len(tables.labels) < fewest:
        return studies, np.ones_like(kept)
    reasons = []
    if chosen.any():
        reasons.append(
            f"{column!r} says that {chosen.sum()} of the thresholds were not prespecified"
        )
    if suspect.any():
        reasons.append(
            f"{alone.sum()} of {count} studies report one threshold, and {unusual} of those are "
            "thresholds that few others use, as when each study reports its best"
        )
    why = f"{'; and '.join(reasons)}. A threshold chosen for its result flatters accuracy"
    if (left := len(np.unique(tables.study_of_row[kept]))) < fewest:
        raise FitError(
            f"{studies.source}: {why}. Without them {left} of the studies remain, and the model "
            f"needs {fewest}. Ask the authors for their tables at common thresholds. {_REMEDY}"
        )
    note = f"Left out {(~kept).sum()} of {len(kept)} tables: {why}."
    # A study's participants are counted afresh, at the first of its tables that is left.
    studies = studies.with_account(studies.account.marking(kept, ANALYSED, ""))
    lost = {"a threshold that was not prespecified": chosen, "a lone threshold": suspect}
    return studies.without(lost, f"{note} {_REMEDY}" if suspect.any() else note), kept


def _answers(tables: ThresholdTables, column: str) -> Array:
    """1 for yes, 0 for no and NaN for unclear."""
    table = tables.studies.covariate_table
    texts = [(text or "").casefold().removesuffix(".0") for text in table.text(column)]
    for row, text in enumerate(texts):
        if text not in _ANSWERS:
            table.refuse(row, column, "must be yes, no, unclear or empty")
    return np.array([_ANSWERS[text] for text in texts])
