"""A document as a Word file, with real tables."""

import io
from collections.abc import Sequence
from itertools import count
from typing import Any

import docx
import numpy as np
from docx.enum.section import WD_ORIENT, WD_SECTION
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Cm, Inches, Pt, RGBColor

from pydta._version import __version__
from pydta.document.blocks import Block, Bullets, Code, Document, Figure, Table, lines_of
from pydta.document.plain import in_xml
from pydta.files import PathLike, replacing

_PAPER, _MARGIN = (Cm(21), Cm(29.7)), Cm(1.8)
_FONT, _TABLE_POINTS, _LEAST_POINTS = "Arial", 8.0, 5.0
# The mean width of a character as a share of the font's size, and a cell's margins in points.
_CHARACTER, _PADDING = 0.56, 7.0
# Where the page has room, columns are this much wider, since capitals are.
_FOR_CAPITALS = 1.25
_ROOM_FOR_CAPTION = Cm(3.5)
_DPI = 200


def write_word(document: Document, path: PathLike) -> None:
    writer = _Writer(document.title)
    for section in document.sections:
        # A heading, and the sentences that lead up to a table, stay on that table's page.
        landscape = _orientations(section.blocks)
        writer.orient(any(landscape[:1]))
        if section.heading:
            writer.file.add_heading(in_xml(section.heading), 1)
        for block, turned in zip(section.blocks, landscape, strict=True):
            writer.orient(turned)
            writer.add(block)
    with replacing(path) as scratch:
        writer.file.save(str(scratch))


def _orientations(blocks: Sequence[Block]) -> list[bool]:
    """Whether each block is on a landscape page. Text goes with the next table, or the last."""
    own = [
        isinstance(block, Table) and block.is_wide if isinstance(block, Table | Figure) else None
        for block in blocks
    ]
    last = next((wide for wide in reversed(own) if wide is not None), False)
    return [next((w for w in own[i:] if w is not None), last) for i in range(len(own))]


class _Writer:
    def __init__(self, title: str) -> None:
        self.file: Any = docx.Document()
        self.figures, self.title = count(1), in_xml(title)
        self.landscape: bool | None = None
        properties = self.file.core_properties
        properties.author, properties.title = "", self.title[:255]
        properties.comments = f"Made with pydta {__version__}."
        sizes = {"Normal": 10, "Title": 18, "Heading 1": 13, "Caption": 8.5}
        for name, points in sizes.items():
            font = self.file.styles[name].font
            # A theme's font would take precedence over the name.
            font.element.get_or_add_rPr().get_or_add_rFonts().attrib.clear()
            font.name, font.size, font.color.rgb = _FONT, Pt(points), RGBColor(0, 0, 0)
        self.file.styles["Caption"].font.bold = False
        self.file.styles["Caption"].paragraph_format.space_after = Pt(6)

    def orient(self, landscape: bool) -> None:
        if landscape == self.landscape:
            return
        first = self.landscape is None
        page = self.file.sections[0] if first else self.file.add_section(WD_SECTION.NEW_PAGE)
        page.orientation = WD_ORIENT.LANDSCAPE if landscape else WD_ORIENT.PORTRAIT
        page.page_width, page.page_height = _PAPER[::-1] if landscape else _PAPER
        page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = _MARGIN
        self.landscape = landscape
        self.width, self.height = page.page_width - 2 * _MARGIN, page.page_height - 2 * _MARGIN
        if first:
            self.file.add_heading(self.title, 0)

    def add(self, block: Block) -> None:
        match block:
            case Table():
                self._table(block)
            case Figure():
                self._figure(block)
            case Bullets():
                for item in block.items:
                    self.file.add_paragraph(in_xml(item), "List Bullet")
            case Code():
                font = self.file.add_paragraph().add_run(in_xml(block.text)).font
                font.name, font.size = "Courier New", Pt(_TABLE_POINTS)
            case _:
                self.file.add_paragraph(in_xml(block))

    def _figure(self, figure: Figure) -> None:
        image = io.BytesIO()
        width, height = map(Inches, figure.save(image, format="png", dpi=_DPI))
        scale = min(1, self.width / width, (self.height - _ROOM_FOR_CAPTION) / height)
        paragraph = self.file.add_paragraph()
        paragraph.paragraph_format.keep_with_next = True
        picture = paragraph.add_run().add_picture(image, width=int(scale * width))
        picture._inline.docPr.set("descr", in_xml(figure.caption))
        self.file.add_paragraph(f"Figure {next(self.figures)}. {in_xml(figure.caption)}", "Caption")

    def _table(self, table: Table) -> None:
        if table.caption:
            caption = self.file.add_paragraph(in_xml(table.caption), "Caption")
            caption.paragraph_format.keep_with_next = True
        rows = [table.header, *table.rows]
        widths, points, broken = _layout(table, self.width / Pt(1))
        style = self._cell_style(points)
        made = self.file.add_table(0, len(widths), "Table Grid")
        made.autofit = False
        margins = _child(made._tbl.tblPr, "tblCellMar")
        made._tbl.tblPr.find(qn("w:tblLook")).addprevious(margins)  # The schema's order.
        for side in ("left", "right"):
            _child(margins, side, w=str(int(10 * _PADDING)), type="dxa")
        for column, width in zip(made.columns, widths, strict=True):
            column.width = Pt(width)
        for index, texts in enumerate(rows):
            row = made.add_row()
            _child(row._tr.get_or_add_trPr(), "cantSplit")
            if index == 0:
                _child(row._tr.get_or_add_trPr(), "tblHeader")
            for cell, text in zip(row.cells, texts, strict=True):
                paragraph = cell.paragraphs[0]
                paragraph._p.style = style
                run = paragraph.add_run(in_xml("\n".join(lines_of(text)) if broken else text))
                if index == 0:
                    run.bold = paragraph.paragraph_format.keep_with_next = True
        self.file.add_paragraph()._p.style = style

    def _cell_style(self, points: float) -> str:
        name = f"Table text {points:g}"
        if name not in self.file.styles:
            style = self.file.styles.add_style(name, self.file.styles["Normal"].type)
            style.base_style, style.font.size = self.file.styles["Normal"], Pt(points)
            style.paragraph_format.space_before = style.paragraph_format.space_after = Pt(1.5)
            style.paragraph_format.line_spacing = 1
        return str(self.file.styles[name].style_id)


def _layout(table: Table, room: float) -> tuple[list[float], float, bool]:
    """Each column's width and the font's size, in points; and whether limits get their own line."""
    whole, unbroken, least = (np.array(found, dtype=float) for found in table.widths)
    room -= _PADDING * len(whole)
    characters = room / (_CHARACTER * _TABLE_POINTS)
    broken = bool(unbroken.sum() > characters)
    start, end = (least, unbroken) if broken else (unbroken, whole)
    spare = np.clip((characters - start.sum()) / max((end - start).sum(), 1), 0, 1)
    widths = start + spare * (end - start)
    fitting = room / (_CHARACTER * max(widths.sum(), 1))
    points = float(np.clip(np.floor(2 * fitting + 1e-9) / 2, _LEAST_POINTS, _TABLE_POINTS))
    each = _CHARACTER * min(_FOR_CAPITALS * points, fitting)
    return (each * widths + _PADDING).tolist(), points, broken


def _child(parent: Any, name: str, **attributes: str) -> object:
    """python-docx has no method for these parts of a table."""
    child = OxmlElement(f"w:{name}", {qn(f"w:{key}"): text for key, text in attributes.items()})
    parent.append(child)
    return child
