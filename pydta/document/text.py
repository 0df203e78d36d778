"""A document as plain text."""

import textwrap

from pydta.document.blocks import Block, Bullets, Code, Document, Figure, Table

_WIDTH = 96


def to_text(document: Document) -> str:
    parts = [f"{document.title}\n{'=' * len(document.title)}"]
    for section in document.sections:
        body = "\n\n".join(filter(None, map(_block, section.blocks)))
        rule = f"{section.heading}\n{'-' * len(section.heading)}\n" if section.heading else ""
        if body:
            parts.append(rule + body)
    return "\n\n".join(parts)


def _block(block: Block) -> str:
    match block:
        case Table():
            return _table(block)
        case Bullets():
            return "\n".join(
                textwrap.fill(item, _WIDTH, initial_indent="- ", subsequent_indent="  ")
                for item in block.items
            )
        case Code():
            return textwrap.indent(block.text, "    ")
        case Figure():
            return ""
    return textwrap.fill(block, _WIDTH)


def _table(table: Table) -> str:
    rows = [table.header, *table.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in rows
    ]
    caption, note = (textwrap.fill(text, _WIDTH) for text in (table.caption, table.note))
    return "\n".join(filter(None, [caption, *lines, note]))


class Summary(str):
    """The text of a summary; a notebook shows it as tables."""

    document: Document

    @classmethod
    def of(cls, document: Document) -> "Summary":
        summary = cls(to_text(document))
        summary.document = document
        return summary

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        from pydta.document.html import to_fragment

        return to_fragment(self.document)
