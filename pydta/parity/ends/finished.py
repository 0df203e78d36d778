"""The tables and text of finished files, read by parsers that share nothing with the writers."""

import csv
import re
import zipfile
from collections.abc import Iterator, Sequence
from html.parser import HTMLParser
from pathlib import Path
from typing import NamedTuple

from defusedxml.ElementTree import fromstring

_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"


class Grid(NamedTuple):
    """A table as a page shows it. The first of its `rows` has the headings."""

    caption: str
    rows: Sequence[Sequence[object]]


class Page(NamedTuple):
    tables: list[Grid]
    text: str


def squeezed(text: object) -> str:
    """Without the differences of typesetting: spaces, line breaks, infinity and the minus sign."""
    plain = re.sub(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]", " ", str(text))
    return " ".join(plain.replace("∞", "inf").replace("−", "-").split())


class _Html(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.tables: list[Grid] = []
        self.text: list[str] = []
        self._rows: list[list[str]] = []
        self._caption, self._start = "", 0

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag == "table":
            self._rows, self._caption = [], ""
        elif tag == "tr":
            self._rows.append([])
        elif tag in ("td", "th", "caption"):
            self._start = len(self.text)

    def handle_data(self, data: str) -> None:
        self.text.append(data)

    def handle_endtag(self, tag: str) -> None:
        if tag in ("td", "th"):
            self._rows[-1].append("".join(self.text[self._start :]))
        elif tag == "caption":
            self._caption = "".join(self.text[self._start :])
        elif tag == "table":
            self.tables.append(Grid(self._caption, self._rows))


def read_html(page: str) -> Page:
    parser = _Html()
    parser.feed(page)
    return Page(parser.tables, "".join(parser.text))


def read_word(path: Path) -> Page:
    with zipfile.ZipFile(path) as archive:
        body = fromstring(archive.read("word/document.xml"))[0]
    marks = {f"{_WORD}{tag}" for tag in ("t", "br", "tab", "cr")}
    texts = {
        part: "".join(each.text or " " for each in part.iter() if each.tag in marks)
        for part in (*body.findall(f"{_WORD}p"), *body.iter(f"{_WORD}tc"))
    }
    tables = [
        Grid(
            texts.get(before, ""),
            [[texts[cell] for cell in row.iter(f"{_WORD}tc")] for row in part.iter(f"{_WORD}tr")],
        )
        for before, part in zip(body, body[1:], strict=False)
        if part.tag == f"{_WORD}tbl"
    ]
    return Page(tables, " ".join(texts.values()))


def read_text(text: str, shapes: Sequence[tuple[Sequence[str], int]]) -> Page:
    """Plain text marks no table, so `shapes` gives the headings and the length of each."""
    lines, tables, at = text.split("\n"), [], 0
    for header, length in shapes:
        pattern = re.compile(" *".join(f"({re.escape(name.strip())})" for name in header))
        while at < len(lines) and not (found := pattern.fullmatch(lines[at].strip("\r"))):
            at += 1
        if at == len(lines):
            break
        assert found
        starts = [0, *(found.start(column + 1) for column in range(1, len(header)))]
        spans = list(zip(starts, [*starts[1:], None], strict=True))
        rows = [[line[a:b] for a, b in spans] for line in lines[at : at + length + 1]]
        tables.append(Grid(" ".join(lines[:at]), rows))
        at += length + 1
    return Page(tables, text)


def read_excel(path: Path) -> Iterator[Grid]:
    from python_calamine import CalamineWorkbook

    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    for name in book.sheet_names:
        yield Grid(name, book.get_sheet_by_name(name, load_merged_cells=False).to_python(False))


def read_csv(path: Path) -> Grid:
    with path.open(encoding="utf-8-sig", newline="") as file:
        # An apostrophe keeps a spreadsheet from running text as a formula.
        rows = [[re.sub(r"^'(?=\s*[=+\-@\t\r])", "", c) for c in row] for row in csv.reader(file)]
    return Grid(path.stem, rows)
