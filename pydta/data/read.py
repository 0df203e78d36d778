"""From a reviewer's file to checked Studies."""

from collections.abc import Mapping, Sequence

from pydta.choices import Rounding
from pydta.data.io.formats import Source, read_table
from pydta.data.reading import to_read
from pydta.data.studies import Studies, as_studies
from pydta.data.table import Table

__all__ = ["Table", "read", "read_table"]


def read(
    path: Source,
    *,
    columns: Mapping[str, str | None] | None = None,
    sheet: str | int | None = None,
    where: Mapping[str, object] | None = None,
    encoding: str | None = None,
    rounding: Rounding | None = None,
    ignore: Sequence[str] | None = None,
    assume: Mapping[str, bool] | None = None,
) -> Studies:
    """Read one 2x2 table a row. Every model takes these options too.

    Parameters:
        path: A DataFrame; or a CSV, Excel, ODS, Stata, SPSS, SAS, R or RevMan 5 file.
        columns: Maps TP, FP, FN, TN, diseased, healthy, total, sensitivity, specificity or study to
            the file's own names.
        sheet: A sheet, or an object of an .rda file, by name or counted from 1.
        where: Chooses rows, as in {"test": "CT", "design!=": "case-control", "year>=": 2005}.
        encoding: That of a text file, if the guess is wrong.
        rounding: "nearest" makes whole numbers of fractional counts, with a note.
        ignore: Columns to pass over.
        assume: Switches a rule of reading on or off, as in {"totals": False}.

    Returns:
        The checked studies, with their `account`.

    >>> read("review.xlsx", sheet="Data", where={"test": "CT"})  # doctest: +SKIP
    """
    options = {"columns": columns, "sheet": sheet, "where": where, "encoding": encoding}
    rules = {"rounding": rounding, "ignore": ignore, "assume": assume}
    return as_studies(to_read(path, options | rules))
