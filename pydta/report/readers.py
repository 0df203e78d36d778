"""A finished report as a journal's reader needs it: without code, or the analyst's folders."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import PurePath

from pydta.document.blocks import Block, Bullets, Document, Figure, Section, Table
from pydta.report.parts import NOT_AVAILABLE
from pydta.report.terms import spaced, term_words

HEADING = "Advice to the analyst"
_CODE = re.compile(r"""\bpydta\.[a-z]|\w\(\)|\b[a-z_]+=(?:["'{ ]|True|False)|[ (]--[a-z]""")
_PARAMETER = re.compile(r"\b(?:(?:sd|cor)\([^()]*\)|(?:logit|probit|cloglog)_(?:sens|spec)\b)")
_QUOTED = re.compile(r"""(?:(?<=[:,] )|(?<= \())(['"])([^:]+?)\1(?=[,.)]| and \d| at \d| \()""")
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
        return _PARAMETER.sub(lambda name: term_words(name[0]), short)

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


def without_quotes(document: Document) -> Document:
    """A message quotes the names in a list, and a manuscript does not, unless one has a comma.

    >>> note = "A zero cell: 'Ito', 'Rahat' and 2 more."
    >>> without_quotes(Document("", [Section("", [note])])).sections[0].blocks
    ['A zero cell: Ito, Rahat and 2 more.']
    """

    def change(text: str) -> str:
        has_commas = any("," in name for _, name in _QUOTED.findall(text))
        return text if has_commas else _QUOTED.sub(r"\2", text)

    def plain(block: Block) -> Block:
        if isinstance(block, Bullets):
            return Bullets(list(map(change, block.items)))
        return _reworded(block, change) if isinstance(block, str) else block

    sections = (
        s if s.appendix else replace(s, blocks=[*map(plain, s.blocks)]) for s in document.sections
    )
    return Document(document.title, list(sections))


def without_opening_source(document: Document, sources: Iterable[str]) -> Document:
    """ "a.csv: 9 studies." becomes "We analysed 9 studies." The account names the source."""
    starts = [re.compile(rf"^{re.escape(each)}: (?=[\d,]+ stud(y|ies)\.)") for each in sources]

    def change(text: str) -> str:
        for start in starts:
            text = start.sub("We analysed ", text)
        return text

    return _mapped(document, lambda block: _reworded(block, change))


def with_covariates_in_words(document: Document, names: Iterable[str]) -> Document:
    """ "age_group = Adults" becomes "age group = Adults". A level keeps its spelling."""
    if not (coded := [re.escape(name) for name in names if spaced(name) != name]):
        return document
    either = "|".join(coded)
    pattern = re.compile(rf"(?<!= )\b(?:{either})(?= = |, (?:within|across) |$)")

    def change(text: str) -> str:
        return pattern.sub(lambda name: spaced(name[0]), text)

    def labelled(block: Block) -> Block:
        if not isinstance(block, Table) or block.header[0] == "Study":
            return block
        frame = block.frame.set_axis(list(map(change, block.header)), axis=1)
        frame.isetitem(0, [change(row[0]) for row in block.rows])
        return replace(block, frame=frame)

    return _mapped(document, lambda block: labelled(_reworded(block, change)))


def without_folders(document: Document, files: Iterable[str]) -> Document:
    """Sentences and captions name a file alone. Its path is for the audit trail."""
    names = {file: PurePath(file).name for file in sorted(files, key=len, reverse=True)}

    def change(text: str) -> str:
        for file, name in names.items():
            text = text.replace(file, name)
        return text

    return _mapped(document, lambda block: _reworded(block, change))


def _reworded(block: Block, change: Callable[[str], str]) -> Block:
    """A block that does not change is kept, with its numbers and all that it has worked out."""
    if isinstance(block, Table | Figure) and (caption := change(block.caption)) != block.caption:
        return replace(block, caption=caption)
    return text if isinstance(block, str) and (text := change(block)) != block else block


def _mapped(document: Document, change: Callable[[Block], Block]) -> Document:
    sections = [replace(each, blocks=list(map(change, each.blocks))) for each in document.sections]
    return Document(document.title, sections)
