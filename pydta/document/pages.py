"""A document as a report prints it: appendices last, and every table and figure numbered."""

from collections import Counter
from dataclasses import replace
from itertools import count

from pydta.document.blocks import Block, Document, Figure, Section, Table


def numbered(document: Document) -> Document:
    """A table without a caption takes the heading of its section."""
    seen: Counter[str] = Counter()

    def captioned(block: Block, section: Section) -> Block:
        if not isinstance(block, Table | Figure):
            return block
        kind = f"{type(block).__name__} {'A' if section.appendix else ''}"
        seen[kind] += 1
        caption = str(block.caption or section.heading or document.title)
        return replace(block, caption=f"{kind}{seen[kind]}. {caption.removesuffix('.')}.")

    sections, appendices = [], count(1)
    for section in sorted(document.sections, key=lambda section: section.appendix):
        if not section.blocks:
            continue
        start = f"Appendix {next(appendices)}. " if section.appendix else ""
        blocks = [captioned(block, section) for block in section.blocks]
        sections.append(replace(section, heading=start + section.heading, blocks=blocks))
    return Document(document.title, sections)
