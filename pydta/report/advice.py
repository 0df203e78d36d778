"""Advice on what to type next is for the analyst, so a report keeps it apart from its findings."""

import re
from dataclasses import replace

from pydta.document.blocks import Block, Bullets, Document, Section
from pydta.report.parts import NOT_AVAILABLE

HEADING = "Advice to the analyst"
_CODE = re.compile(r"""\bpydta\.[a-z]|\w\(\)|\b[a-z_]+=(?:["'{ ]|True|False)|[ (]--[a-z]""")
_CLAUSE_END = re.compile(r"[.;] ")


def without_advice(note: str) -> str:
    """Up to the clause that first names a call or an option, unless the note begins with it.

    >>> without_advice('Few studies have that result; covariance="common" is steadier.')
    'Few studies have that result.'
    """
    code = _CODE.search(note)
    ends = [end.start() for end in _CLAUSE_END.finditer(note, 0, code.end())] if code else []
    return f"{note[: ends[-1]]}." if ends else note


def with_advice_apart(document: Document) -> Document:
    """Each note that is shortened stands whole in an appendix, so nothing is lost."""
    whole: list[str] = []

    def shortened(note: str) -> str:
        if (short := without_advice(note)) != note:
            whole.append(note)
        return short

    def plain(block: Block, section: Section) -> Block:
        if isinstance(block, Bullets) and section.heading == "Notes":
            return Bullets([shortened(note) for note in block.items])
        return shortened(block) if isinstance(block, str) and NOT_AVAILABLE in block else block

    sections = [
        replace(s, blocks=[plain(block, s) for block in s.blocks]) for s in document.sections
    ]
    if whole:
        sections.append(Section(HEADING, [Bullets([*dict.fromkeys(whole)])], appendix=True))
    return Document(document.title, sections)
