"""mada's ways of giving the counts, as checked studies."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pydta.arrays import Array
from pydta.data.layout import TOTAL
from pydta.data.names import CELLS, GROUPS, RATES, count_role, listing
from pydta.data.reading import to_read
from pydta.data.studies import Studies, as_studies
from pydta.errors import InputError

R_ORDER = ["TP", "FN", "FP", "TN"]
# Scripts give these to mada, which passes over any argument that it does not know.
IGNORED = ("studlab", "slab", "study", "names", "label", "labels", "model", "sm", "predict", "add")


def studies_of(data: Any, subset: Any, *cells: Any) -> Studies:
    """`cells` are TP, FN, FP and TN: the names of columns or, without `data`, the counts."""
    given = dict(zip(R_ORDER, cells, strict=False))
    if data is None:
        if len(given) < 4 or any(value is None or isinstance(value, str) for value in cells):
            raise InputError("Give a table of studies, or the counts as TP, FN, FP and TN.")
        data = given
    elif not all(isinstance(name, str) for name in cells):
        raise InputError("With a table, TP, FN, FP and TN must be the names of its columns.")
    elif any(cell != name for cell, name in given.items()):
        data = _renamed(data, given)
    studies = _checked(data)
    if subset is None:
        return studies
    # Row numbers count the rows as given, of which an empty one is no longer a study.
    ragged = isinstance(data, pd.DataFrame) and len(data) != len(studies)
    rows = positions(subset, len(data) if ragged else len(studies))
    chosen = _checked(data.iloc[rows]) if ragged else studies.take(rows)
    return chosen.with_notes(
        f"subset keeps {listing(chosen.labels, 30)}. mada's reitsma and phm ignore this argument."
    )


def _checked(data: Any) -> Studies:
    """As in R, the columns of these exact names are the counts, and they may be fractional."""
    if isinstance(data, Mapping) and all(np.ndim(column) == 1 for column in data.values()):
        lengths = {len(column) for column in data.values()}
        data = pd.DataFrame({k: list(v) for k, v in data.items()}) if len(lengths) == 1 else data
    if not isinstance(data, pd.DataFrame) or any(list(data).count(c) != 1 for c in CELLS):
        return as_studies(data)
    data = data.drop(columns=[n for n in data if n not in CELLS and count_role(str(n)) in CELLS])
    if not all(data[cell].dtype.kind in "iuf" for cell in CELLS):
        return as_studies(data)
    counts = data[list(CELLS)].to_numpy(dtype=float, na_value=np.nan)
    if not (np.abs(counts - counts.round()) > 1e-6).any() or not (counts >= 0).all():
        return _by_cells(data)
    studies = _by_cells(data.assign(**dict(zip(CELLS, np.ceil(counts).T, strict=True))))
    if len(studies) != len(counts):
        raise InputError("With fractional counts, remove the rows that are empty or hold totals.")
    note = "Some counts are not whole numbers. They are used as given; check that this is meant."
    return replace(studies, counts=counts).with_notes(note)


def _by_cells(data: pd.DataFrame) -> Studies:
    """mada reads no totals or rates, so a column that is taken for one must not stop the call."""
    try:
        return as_studies(data)
    except InputError:
        studies = as_studies(to_read(data, {"columns": dict.fromkeys([*GROUPS, TOTAL, *RATES])}))
    return studies.with_notes(
        "A column that is named like a total or a rate contradicts the counts. As in R, only TP, "
        "FN, FP and TN are used; check that they are not swapped."
    )


def positions(subset: ArrayLike, count: int) -> Array:
    """R's indexing: a mask, row numbers from 1, or negative numbers for rows to leave out."""
    chosen, rows = np.atleast_1d(subset), np.arange(count)
    if chosen.dtype == bool and chosen.shape == (count,):
        return rows[chosen]
    if chosen.dtype.kind in "iuf" and chosen.ndim == 1:
        if np.isin(chosen, rows + 1).all():
            return chosen.astype(int) - 1
        if np.isin(-chosen, rows + 1).all():
            return rows[~np.isin(rows + 1, -chosen)]
    raise InputError(
        f"subset must be {count} True or False values, or row numbers as in R: from 1 to {count} "
        f"to keep rows, or from -1 to -{count} to leave them out."
    )


def counts_frame(counts: Array) -> pd.DataFrame:
    return pd.DataFrame(counts[:, [0, 2, 1, 3]], columns=R_ORDER)


def numbers(name: str, values: object) -> Array:
    try:
        return np.array(values, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be numbers; got {str(values)[:60]}.") from None


def _renamed(data: object, columns: Mapping[str, str]) -> pd.DataFrame:
    if not isinstance(data, pd.DataFrame | Mapping | Studies):
        raise InputError("To name the columns of counts, give the table as a DataFrame.")
    frame = data.to_frame() if isinstance(data, Studies) else pd.DataFrame(data)
    if len(set(columns.values()) & set(frame.columns)) < 4:
        raise InputError(
            f"TP, FN, FP and TN must name four different columns; got "
            f"{listing(columns.values())}. The table has {listing(frame.columns, 20)}."
        )
    others = frame.drop(columns=[*columns.values(), *columns], errors="ignore")
    return others.assign(**{cell: frame[name] for cell, name in columns.items()})
