"""A document as a report prints it: appendices last, and every table and figure numbered."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import count

from pydta.document.blocks import Block, Document, Figure, Section, Table
from pydta.document.lists import in_words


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
    """Each section cites its own tables and figures. The first also cites the appendices."""
    appended, cited = _appendices([each for each in sections if each.appendix]), []
    for section in sections:
        blocks = list(section.blocks)
        shown = {i: block for i, block in enumerate(blocks) if isinstance(block, Table | Figure)}
        if shown and not section.appendix:
            text, first = f"See {in_words(_citations(shown.values()))}.{appended}", min(shown)
            before = blocks[first - 1] if first else None
            if isinstance(before, str) and before.endswith(".") and not appended:
                blocks[first - 1] = f"{before} {text}"
            else:
                blocks.insert(first, text)
            appended = ""
        cited.append(replace(section, blocks=blocks))
    return cited


def _appendices(sections: list[Section]) -> str:
    blocks = (block for section in sections for block in section.blocks)
    if named := _citations(b for b in blocks if isinstance(b, Table | Figure) and b.cited):
        return f" The appendices have {in_words(named)}."
    return f" Appendices 1 to {len(sections)} have the details." if sections[2:] else ""


def _citations(blocks: Iterable[Table | Figure]) -> list[str]:
    """Such as "this (Table 1)" and "Figures 1 to 3", from numbered captions."""
    numbers: dict[str, dict[str, list[str]]] = {}
    for block in blocks:
        kind, number = block.caption.partition(".")[0].split()
        numbers.setdefault(block.cited, {}).setdefault(kind, []).append(number)
    named = {words: list(map(_run, kinds, kinds.values())) for words, kinds in numbers.items()}
    return [
        phrase
        for words, runs in named.items()
        for phrase in ([f"{words} ({'; '.join(runs)})"] if words else runs)
    ]


def _run(kind: str, numbers: list[str]) -> str:
    first, *_, last = (int(number.lstrip("A")) for number in (numbers[0], *numbers))
    if len(numbers) > 2 and last - first + 1 == len(numbers):
        return f"{kind}s {numbers[0]} to {numbers[-1]}"
    return f"{kind}{'s' * bool(numbers[1:])} {in_words(numbers)}"
