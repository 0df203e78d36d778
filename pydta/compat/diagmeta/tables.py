"""The 2x2 tables that diagmeta takes: from its arguments, or from participants."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pydta.choices import Direction
from pydta.compat.arguments import r_arguments
from pydta.compat.frames import counts_of, frame_of, numbers_of, vector
from pydta.data.studies import numbered_studies
from pydta.data.tables_at import tables_at
from pydta.errors import InputError
from pydta.models.thresholds.data import MOST_TABLES, threshold_tables

COUNTS = ("TP", "FP", "TN", "FN")


def read_tables(given: dict[str, object], data: object, log_cutoff: bool) -> pd.DataFrame:
    """The columns studlab, TP, FP, TN, FN and cutoff, with every row as given."""
    columns = _complete_columns(given, frame_of(data))
    if (count := len(columns["TP"])) > MOST_TABLES:
        raise InputError(f"There are {count:,} tables; the limit is {MOST_TABLES:,}. Use fewer.")
    counts = {name: counts_of(name, columns[name]).astype(int) for name in COUNTS}
    cutoff = numbers_of("cutoff", columns["cutoff"])
    if (bad := np.flatnonzero(np.isinf(cutoff) | (log_cutoff & (cutoff <= 0)))).size:
        raise InputError(
            f"Row {bad[0] + 1}: cutoff is {cutoff[bad[0]]:g}, but it must be finite, and above 0 "
            "with log_cutoff=True. Correct it or leave the row out."
        )
    return pd.DataFrame({"studlab": columns["studlab"], **counts, "cutoff": cutoff})


def faults_of(tables: pd.DataFrame, direction: Direction) -> tuple[str, ...]:
    """A note if the tables cannot be counts of the same people. R fits them without a word."""
    try:
        studies, rows = numbered_studies(tables.rename(columns={"studlab": "study"}))
        threshold_tables(studies, rows, "cutoff", direction, None, False)
    except InputError as error:
        return (f"The tables are fitted as given, as in R. pydta.thresholds refuses them: {error}",)
    return ()


@r_arguments()
def ipd2diag(
    studlab: ArrayLike, value: object, status: object, data: object = None
) -> pd.DataFrame:
    """Each study's table at every value seen in any study, which is itself positive.

    `status` is 1 for the diseased and 0 for the others.
    """
    columns = _complete_columns(
        {"studlab": studlab, "value": value, "status": status}, frame_of(data)
    )
    values = numbers_of("value", columns["value"])
    if (bad := np.flatnonzero(~columns["status"].isin([0, 1]))).size:
        raise InputError(
            f"Row {bad[0] + 1}: status is {columns['status'][bad[0]]}. Use 1 for the diseased and "
            "0 for the others."
        )
    codes, labels = pd.factorize(columns["studlab"])
    rows = pd.DataFrame({"study": codes, "value": values, "status": columns["status"].astype(int)})
    tables = tables_at(
        rows, study="study", truth="status", marker="value", threshold=np.unique(values), positive=1
    ).to_frame()
    tables["studlab"] = labels[tables["study"].astype(int)]
    return tables.rename(columns={"threshold": "cutoff"})[
        ["studlab", "cutoff", "TP", "FP", "FN", "TN"]
    ]


def _complete_columns(given: dict[str, object], frame: pd.DataFrame) -> dict[str, pd.Series]:
    length = len(vector(*next(iter(given.items())), frame))
    columns = {name: vector(name, value, frame, length) for name, value in given.items()}
    for name, values in columns.items():
        if (bad := np.flatnonzero(values.isna())).size:
            raise InputError(f"Row {bad[0] + 1}: {name} is missing. Give it or leave the row out.")
    return columns
