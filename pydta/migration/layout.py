"""Breaking the long lines of a twin at their brackets."""

import io
import re
import tokenize
from collections.abc import Iterator
from unicodedata import east_asian_width

# The narrower of the usual limits, so that a twin suits either.
WIDTH = 88
# From the loosest binding to the tightest.
_OPERATORS = (("if", "else"), ("or",), ("and",), ("|",), ("&",), ("+", "-"), ("*", "/"))


def wrapped(line: str, in_brackets: bool = False) -> list[str]:
    text = line.lstrip(" ")
    indent = line.removesuffix(text)
    if _width(line) <= WIDTH or text.startswith("#"):
        return [line]
    marks = list(_marks(text))
    if places := _operators(text, marks):
        target = re.match(r"return |[\w.]+(\[[^=]*\])? = ", text)
        if in_brackets:
            parts = _cut(text, 0, places, len(text))
            return [x for part in parts for x in wrapped(indent + part, True)]
        if target and target.end() < places[0]:
            inside = wrapped(f"{indent}    {text[target.end() :]}", True)
            return [f"{indent}{target[0]}(", *inside, f"{indent})"]
    if chain := _chain(text, marks):
        start, links = chain
        return [
            f"{indent}{start}(",
            *(x for k in links for x in wrapped(f"{indent}    {k}", True)),
            f"{indent})",
        ]
    opens = [at for at, mark, depth in marks if mark in "([{" and not depth]
    closes = [at for at, mark, depth in marks if mark in ")]}" and not depth]
    pairs = [(a, b) for a, b in zip(opens, closes, strict=True) if b - a > 1]
    if not pairs:
        name, equals, value = text.partition(" = ")
        parts = _split_argument(value, WIDTH - len(indent) - 4)
        inside = [f"{indent}    {part}" for part in parts]
        return [f"{indent}{name} = (", *inside, f"{indent})"] if equals else [line]
    first, last = max(pairs, key=lambda pair: pair[1] - pair[0])
    inner, deeper = text[first + 1 : last], indent + "    "
    own = [(at, mark) for at, mark, depth in marks if first < at < last and depth == 1]
    words = {mark for _, mark in own}
    if _width(deeper + inner) <= WIDTH:
        parts = [inner]
    elif "for" in words:
        parts = _cut(text, first + 1, [at for at, mark in own if mark in ("for", "if")], last)
    else:
        commas = [at + 1 for at, mark in own if mark == ","]
        parts = [part for part in _cut(text, first + 1, commas, last) if part]
        parts[-1] = parts[-1].removesuffix(",") + "," * bool(commas)
        parts = [x for part in parts for x in _split_argument(part, WIDTH - len(deeper))]
        if len(parts) > 8 and max(map(len, parts)) < 26 and text[first] == "[":
            parts = _filled(parts, WIDTH - len(deeper))
    lines = [x for part in parts for x in wrapped(deeper + part, True)]
    return [indent + text[: first + 1], *lines, indent + text[last:]]


def _width(text: str) -> int:
    """As editors and linters count it: a Chinese or Japanese character takes two columns."""
    return sum(1 + (east_asian_width(character) in "WF") for character in text)


def _marks(text: str) -> Iterator[tuple[int, str, int]]:
    """The place, text and depth of each operator and name outside strings."""
    depth = quoted = 0
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        kind = tokenize.tok_name[token.type]
        quoted += (kind == "FSTRING_START") - (kind == "FSTRING_END")
        if not quoted and kind in ("OP", "NAME"):
            depth -= token.string in ")]}"
            yield token.start[1], token.string, depth
            depth += token.string in "([{"


def _operators(text: str, marks: list[tuple[int, str, int]]) -> list[int]:
    """The places of the loosest operators that stand between two values, outside brackets."""
    spaced = [
        (at, mark)
        for at, mark, depth in marks
        if at and not depth and text[at - 1 : at + len(mark) + 1] == f" {mark} "
    ]
    tiers = ([at for at, mark in spaced if mark in tier] for tier in _OPERATORS)
    return next(filter(None, tiers), [])


def _chain(text: str, marks: list[tuple[int, str, int]]) -> tuple[str, list[str]] | None:
    """The start of an assignment, and the links of its chain of methods."""
    outer = [(at, mark) for at, mark, depth in marks if not depth]
    begin = next((at + 2 for at, mark in outer if mark == "="), 0)
    dots = [at for at, mark in outer if mark == "." and at > begin and text[at - 1] in ")]"]
    if not begin or len(dots) < 2 or text.endswith(",") or text[begin - 1] != " ":
        return None
    return text[:begin], _cut(text, begin, dots, len(text))


def _cut(text: str, start: int, places: list[int], end: int) -> list[str]:
    return [text[a:b].strip() for a, b in zip([start, *places], [*places, end], strict=True)]


def _filled(parts: list[str], width: int, between: str = " ") -> list[str]:
    lines = [parts[0]]
    for part in parts[1:]:
        if len(lines[-1] + between + part) <= width:
            lines[-1] += between + part
        else:
            lines.append(part)
    return lines


def _split_argument(text: str, width: int) -> list[str]:
    if len(text) <= width or not text.rstrip(",").endswith('"'):
        return [text]
    *parts, last = _split_text(text.rstrip(","), width - 1)
    return [*parts, last + "," * text.endswith(",")]


def _split_text(text: str, width: int) -> list[str]:
    """A long string as several, cut at spaces outside its fields."""
    prefix, _, body = text.partition('"')
    if prefix not in ("", "f") or '"' in body[:-1].replace('\\"', ""):
        return [text]
    words, depth = [""], 0
    for character in body[:-1]:
        words[-1] += character
        depth += (character == "{") - (character == "}") if prefix else 0
        if character == " " and not depth:
            words.append("")
    parts = _filled(words, width - 3, "")
    return [f'{prefix * ("{" in part or "}" in part)}"{part}"' for part in parts]
