"""A document as a report prints it: appendices last, and every table and figure numbered."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import count

from pydta.document.blocks import Block, Document, Figure, Section, Table


def numbered(document: Document) -> Document:
    """A caption that is missing, or is only a phrase, is completed by a title or the heading."""
    seen: Counter[str] = Counter()

    def captioned(block: Block, section: Section) -> Block:
        if not isinstance(block, Table | Figure):
            return block
        kind = f"{type(block).__name__} {'A' if section.appendix else ''}"
        seen[kind] += 1
        caption, title = str(block.caption), getattr(block, "title", "")
        subject = title or section.heading or document.title
        if caption.startswith(("At ", "For ", "With ")):
            caption = f"{subject}, {caption[0].lower()}{caption[1:]}"
        elif title and caption:
            caption = f"{title}. {caption}"
        caption = caption or subject
        return replace(block, caption=f"{kind}{seen[kind]}. {caption.removesuffix('.')}.")

    sections, appendices = [], count(1)
    for section in sorted(document.sections, key=lambda section: section.appendix):
        if not section.blocks:
            continue
        start = f"Appendix {next(appendices)}. " if section.appendix else ""
        blocks = [captioned(block, section) for block in section.blocks]
        sections.append(replace(section, heading=start + section.heading, blocks=blocks))
    return Document(document.title, _with_citations(sections))


def _with_citations(sections: list[Section]) -> list[Section]:
    """Each section cites its own tables and figures. The first also cites the appendices'."""
    appended = _citations(block for each in sections if each.appendix for block in each.blocks)
    cited = []
    for section in sections:
        blocks = list(section.blocks)
        if not section.appendix and (own := _citations(blocks)):
            first = next(i for i, b in enumerate(blocks) if isinstance(b, Table | Figure))
            blocks.insert(first, own + f" In the appendices, {appended}" * bool(appended))
            appended = ""
        cited.append(replace(section, blocks=blocks))
    return cited


def _citations(blocks: Iterable[Block]) -> str:
    """Such as "Table 1 shows this. Figures 1 to 3 show that.", from numbered captions."""
    runs: list[tuple[str, str, list[str]]] = []
    for block in blocks:
        if isinstance(block, Table | Figure) and block.cited:
            kind, number = block.caption.partition(".")[0].split()
            if not runs or runs[-1][:2] != (kind, block.cited):
                runs.append((kind, block.cited, []))
            runs[-1][2].append(number)
    return " ".join(
        f"{kind}s {first} {'to' if more[1:] else 'and'} {more[-1]} show {words}."
        if more
        else f"{kind} {first} shows {words}."
        for kind, words, (first, *more) in runs
    )
