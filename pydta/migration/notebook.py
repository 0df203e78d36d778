"""The chunks and inline code of an R Markdown or Quarto file."""

import re

from pydta.parity.calls import RList

SUFFIXES = (".rmd", ".qmd")
_CHUNK = re.compile(r"([\t >]*)```+\s*\{([A-Za-z]\w*)([ ,].*)?\}\s*")
_FENCE = re.compile(r"[\t >]*```+\s*")
_INLINE = re.compile(r"(?<!`)`(?:r[ #]|\{r\} )([^`]+)`")
_WITHOUT_CODE = ("asis", "comment", "css", "dot", "js", "mermaid", "ojs", "verbatim")


def parts_of(lines: list[str]) -> tuple[list[str], list[RList]]:
    """The lines of the YAML header, and each piece of code with the prose that precedes it."""
    rules = [row for row, line in enumerate(lines) if line.rstrip() in ("---", "...")]
    has_header = len(rules) > 1 and not "".join(lines[: rules[0]]).strip()
    header = range(rules[0], rules[1] + 1) if has_header else range(0)
    chunks: list[RList] = []
    prose: list[str] = []
    row = 0
    while row < len(lines):
        start = row
        if opening := _CHUNK.fullmatch(lines[row]):
            row += 1
            while row < len(lines) and not any(p.fullmatch(lines[row]) for p in (_FENCE, _CHUNK)):
                row += 1
            code = [line.removeprefix(opening[1]) for line in lines[start + 1 : row]]
            options = 0
            while options < len(code) and code[options].startswith("#|"):
                options += 1
            if (engine := opening[2].lower()) not in _WITHOUT_CODE:
                chunk = _chunk(start + 2 + options, code[options:], prose, inline=False)
                inner = [line[2:].removeprefix(" ") for line in code[:options]]
                chunks.append(
                    chunk | {"engine": engine, "heading": opening[3] or "", "options": inner}
                )
            prose = []
            row += row < len(lines) and bool(_FENCE.fullmatch(lines[row]))
            continue
        while row < len(lines) and not _CHUNK.fullmatch(lines[row]):
            row += 1
        text, told = "\n".join(lines[start:row]), start
        for inline in _INLINE.finditer(text):
            at = start + text.count("\n", 0, inline.start())
            prose += [lines[each] for each in range(told, at + 1) if each not in header]
            # The header is read before any chunk has run, so its code is not the analysis's.
            if at not in header:
                chunks.append(_chunk(at + 1, inline[1].split("\n"), prose, inline=True))
            prose, told = [], at + 1
        prose += [lines[each] for each in range(told, row) if each not in header]
    return [lines[row] for row in header[1:-1]], chunks


def _chunk(line: int, code: list[str], prose: list[str], *, inline: bool) -> dict[str, object]:
    said = [text.lstrip("# ") for text in prose if text.strip()]
    return {"line": line, "lines": code, "prose": said, "inline": inline, "engine": "r"}
