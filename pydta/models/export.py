"""A result's tables as an Excel workbook or as CSV, in which text is never run as a formula."""

from __future__ import annotations

import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pydta.data.origin import files_of
from pydta.document.blocks import Table
from pydta.document.plain import in_xml
from pydta.errors import InputError
from pydta.files import (
    PathLike,
    check_not_input,
    protecting_inputs,
    record_beside,
    replacing,
    write_together,
)

if TYPE_CHECKING:
    from pydta.models.result import Result

_MOST_SHEET_ROWS = 2**20
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def export(result: Result, path: PathLike, prevalence: Sequence[float] = ()) -> list[Path]:
    """Write every table, and return the files.

    "tables.xlsx" has a sheet for each. "tables.csv" has the estimates, and the others go beside
    it as "tables-studies.csv" and so on. No table of an earlier export to the same name is
    left, and neither the data nor a file that someone wrote or changed is ever replaced.
    """
    _check_suffix(path)
    return write_tables(result.views().tables(prevalence), path, result.provenance.sources)


def write_tables(tables: Mapping[str, Table], path: PathLike, sources: Sequence[str]) -> list[Path]:
    """Write all of the tables or none. The files in `sources` must not be replaced."""
    _check_suffix(path)
    path = Path(path).expanduser()
    frames = {name: table.frame for name, table in tables.items()}
    if path.suffix.lower() == ".xlsx":
        check_not_source([path], *sources)
        with replacing(path) as scratch:
            scratch.write_bytes(_workbook(frames))
        return [path]
    targets = [path, *(path.with_stem(f"{path.stem}-{name}") for name in list(frames)[1:])]
    check_not_source(targets, *sources)
    writers = {t: partial(_write_csv, f) for t, f in zip(targets, frames.values(), strict=True)}
    with protecting_inputs(map(Path, files_of(sources))):
        return write_together(writers, record_beside(path), named=[path])


def check_not_source(targets: Iterable[Path], *sources: str) -> None:
    for target in targets:
        check_not_input(target, files_of(sources))


def _check_suffix(path: PathLike) -> None:
    if Path(path).suffix.lower() not in (".xlsx", ".csv"):
        raise InputError(f"Cannot write tables to {path}: the name must end in .xlsx or .csv.")


def _write_csv(frame: pd.DataFrame, path: Path) -> None:
    safe = frame.map(_csv_cell).rename(columns=_csv_cell)
    # Without the byte-order mark, Excel misreads every letter beyond ASCII.
    safe.to_csv(path, index=False, encoding="utf-8-sig")


def _csv_cell(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _workbook(frames: Mapping[str, pd.DataFrame]) -> bytes:
    from xlsxwriter import Workbook

    def write(sheet: Any, row: int, column: int, value: object) -> None:
        value = value.item() if isinstance(value, np.generic) else value
        if value is None or (pd.api.types.is_scalar(value) and pd.isna(value)):
            return
        if isinstance(value, int | float) and math.isfinite(value):
            sheet.write(row, column, value)
        else:
            # The prefix keeps the text from becoming a formula when someone edits the cell.
            style = styles[row == 0, bool(_FORMULA.match(in_xml(value)))]
            sheet.write_string(row, column, in_xml(value), style)

    with Workbook(stream := io.BytesIO(), {"in_memory": True}) as book:
        styles = {
            (bold, quoted): book.add_format({"bold": bold, "quote_prefix": quoted})
            for bold, quoted in product((False, True), repeat=2)
        }
        for name, frame in frames.items():
            if len(frame) >= _MOST_SHEET_ROWS:
                raise InputError(f"Table {name} has more rows than a sheet holds. Export to .csv.")
            sheet = book.add_worksheet(name)
            sheet.freeze_panes(1, 0)
            for column, (title, values) in enumerate(frame.items()):
                texts = [str(title), *(v for v in values.head(100) if isinstance(v, str))]
                sheet.set_column(column, column, min(max(map(len, texts)) + 4, 80))
                for row, value in enumerate([str(title), *values.tolist()]):
                    write(sheet, row, column, value)
    return stream.getvalue()
