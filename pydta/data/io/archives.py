"""Size checks on compressed files, made before a parser unpacks them into memory."""

import bz2
import gzip
import lzma
import re
import zipfile
from collections.abc import Callable
from pathlib import Path

from pydta.data.io.grid import check_extent
from pydta.errors import InputError

MAX_BYTES = 250_000_000

_UNPACKERS: dict[bytes, Callable[..., object]] = {
    b"\x1f\x8b": gzip.open,
    b"BZ": bz2.open,
    b"\xfd7": lzma.open,
}
_XLSX_CELL = re.compile(rb'<(?:\w+:)?c [^<>]*?\br="([A-Z]{1,3})(\d+)"[^<>]*(?<!/)>')
_ODS_PART = re.compile(rb"<table:(table|table-row|(?:covered-)?table-cell)(?=[\s/>])([^<>]*)>")
_ODS_REPEAT = re.compile(rb'number-(?:rows|columns)-repeated="(\d+)"')


def _check_unpacked(size: int, path: Path) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{path} unpacks to more than the limit of {MAX_BYTES // 10**6} MB. "
            "Save only the table that you need, as CSV."
        )


def unpacked_r_file(path: Path) -> bytes:
    with path.open("rb") as file:
        unpack = _UNPACKERS.get(file.read(2), open)
    with unpack(path, "rb") as stream:
        content: bytes = stream.read(MAX_BYTES + 1)
    _check_unpacked(len(content), path)
    return content


def check_workbook(path: Path) -> None:
    """A sheet is loaded as a full rectangle, so one stray far cell costs as much as a table."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        _check_unpacked(sum(member.file_size for member in archive.infolist()), path)
        for member in archive.infolist():
            # Reading a member also fails if it is longer than it declares.
            with archive.open(member) as stream:
                content = stream.read(member.file_size + 1)
            if member.filename == "content.xml":
                _check_ods(content, path)
            elif "worksheets/" in member.filename:
                _check_xlsx(content, path)


def _check_xlsx(content: bytes, path: Path) -> None:
    last_row, letters = 0, set()
    for cell in _XLSX_CELL.finditer(content):
        letters.add(cell[1])
        last_row = max(last_row, int(cell[2]))
    columns = (sum((c - 64) * 26**i for i, c in enumerate(name[::-1])) for name in letters)
    check_extent(last_row, max(columns, default=0), str(path))


def _check_ods(content: bytes, path: Path) -> None:
    row = column = width = 0
    for part in _ODS_PART.finditer(content):
        repeat = _ODS_REPEAT.search(part[2])
        times = int(repeat[1]) if repeat else 1
        if part[1] == b"table":
            row = width = 0
        elif part[1] == b"table-row":
            row, column = row + times, 0
        else:
            column += times
            if b"value" in part[2]:
                width = max(width, column)
                check_extent(row, width, str(path))
