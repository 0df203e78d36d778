"""Building and printing text, as f-strings."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np
import pandas as pd

from pydta.migration.translation import literal
from pydta.migration.translator.scope import Code, Scope, translates
from pydta.migration.translator.syntax import Call, Node, UntranslatedError, called, named

# Words, or a value with its format.
Piece = str | tuple[Code, str]
_FIELD = re.compile(r"%([-+ 0]*)(\d*)(\.\d+)?([dfegsi%])")
_METHODS = {"toupper": "upper", "tolower": "lower", "trimws": "strip", "str_trim": "strip"}
_METHODS |= {"str_to_upper": "upper", "str_to_lower": "lower", "str_to_title": "title"}


def shown(x: Code, digits: int = 15) -> list[Piece]:
    """As R turns a value into text."""
    if x.pieces:
        return list(x.pieces)
    if x.is_constant and x.single:
        return [] if x.value is None else [x.value if x.holds(str) else format(x.value, ".15g")]
    x = x.flat.one
    # An empty vector does not show its type, and may hold words another time.
    if not isinstance(x.element, float) or not np.size(x.value):
        return [(x, "")]
    short = re.match(r"(np\.)?round\(", x.text) and float(f"{x.element:g}") == x.element
    return [(x, "g" if short and abs(x.element) < 100 else f".{digits}g")]


def formatted(scope: Scope, pieces: Sequence[Piece]) -> Code:
    """One string, or a list of them if some value is a vector."""
    vectors = {p[0].text: p[0] for p in pieces if not isinstance(p, str) and not p[0].single}
    names = {text: scope.fresh(chr(ord("a") + i)) for i, text in enumerate(vectors)}
    fields = [(names.get(p[0].text, p[0].at(1)), p[1]) for p in pieces if not isinstance(p, str)]
    if not fields:
        return scope.code(literal("".join(map(str, pieces))))
    # Before Python 3.12, a field cannot hold the quotes of its string, or a backslash.
    inline = not any(re.search(r"['\\#{}]", code) for code, _ in fields)
    template, remaining = "", iter(fields)
    for piece in pieces:
        if isinstance(piece, str):
            template += _escaped(piece).replace("{", "{{").replace("}", "}}")
        else:
            code, spec = next(remaining)
            template += "{" + code.replace('"', "'") * inline + f":{spec}" * bool(spec) + "}"
    text = f'f"{template}"' if inline else f'"{template}".format({", ".join(c for c, _ in fields)})'
    if vectors:
        source = (
            next(iter(vectors)) if len(names) == 1 else f"zip({', '.join(vectors)}, strict=True)"
        )
        text = f"[{text} for {', '.join(names.values())} in {source}]"
    return replace(scope.code(text), pieces=tuple(pieces))


def _escaped(words: str) -> str:
    return "".join(literal(c)[1:-1] for c in words)


def _joined(scope: Scope, pieces: Sequence[Piece], between: str) -> Code:
    if len(pieces) == 1 and isinstance(pieces[0], tuple) and pieces[0][0].single:
        return formatted(scope, pieces)
    words = (
        len(pieces) == 1 and isinstance(pieces[0], tuple) and isinstance(pieces[0][0].element, str)
    )
    each = pieces[0][0] if words and isinstance(pieces[0], tuple) else formatted(scope, pieces)
    return each if each.single else scope.code(f"{literal(between)}.join({each})")


def _between(groups: Sequence[list[Piece]], separator: str) -> list[Piece]:
    return [
        piece for i, group in enumerate(groups) for piece in (separator * bool(i), *group) if piece
    ]


@translates("paste paste0 str_c as.character toString")
def _paste(scope: Scope, call: Call) -> Code:
    given, rest = call.split("... sep collapse")
    parts = [scope(node) for _, node in rest]
    if call.name == "as.character" and isinstance(parts[0].element, str):
        return scope.code(f"{parts[0]:a}.astype(object)") if parts[0].holds(pd.Series) else parts[0]
    separator = scope.constant(given.get("sep"), " " if call.name == "paste" else "")
    pieces = _between([shown(x) for x in parts if x.text != "None"], separator)
    collapse = scope.constant(given.get("collapse"), ", " if call.name == "toString" else None)
    if collapse is not None and (repeated := Call.of(rest[0][1])).name == "rep" and len(rest) == 1:
        return scope.code(f"{scope(repeated.nodes[0]):a} * {scope(repeated.nodes[1]):a}")
    return formatted(scope, pieces) if collapse is None else _joined(scope, pieces, collapse)


@translates("sprintf")
def _sprintf(scope: Scope, call: Call) -> Code:
    template, values = scope.constant(call.nodes[0]), (scope(node) for node in call.nodes[1:])
    pieces: list[Piece] = []
    end = 0
    for field in _FIELD.finditer(template):
        flags, width, precision, kind = field.groups("")
        pieces.append(template[end : field.start()])
        end = field.end()
        side = "<" if "-" in flags else ">" if kind == "s" else ""
        spec = (side if width else "") + flags.replace("-", "") + width
        if kind == "%":
            pieces.append("%")
        elif kind == "s" and not spec:
            pieces += shown(next(values))
        else:
            x = next(values).flat.one
            whole = "" if isinstance(x.element, int | np.integer) else ".0f"
            pieces.append(
                (x, spec + {"s": precision, "d": whole, "i": whole}.get(kind, precision + kind))
            )
    return formatted(scope, [*pieces, template[end:]])


@translates("glue")
def _template(scope: Scope, call: Call) -> Code:
    """Only names and columns are taken from the braces, since R alone can parse more."""
    parts = re.split(r"\{([\w.$]+)\}", "".join(scope.constant(node) for node in call.nodes))
    pieces: list[Piece] = [parts[0]]
    for field, words in zip(parts[1::2], parts[2::2], strict=True):
        first, *columns = map(named, field.split("$"))
        pieces += [*shown(scope(reduce(partial(called, "$"), columns, first))), words]
    return formatted(scope, pieces)


@translates("format formatC format.pval signif")
def _format(scope: Scope, call: Call) -> Code:
    given = call.bind("x digits nsmall format big.mark scientific", "trim")
    x = scope(given.pop("x")).flat.one
    options = {key: scope.constant(node) for key, node in given.items()}
    spec = f".{options.get('digits', 7)}{options.get('format', 'g')}"
    if "nsmall" in options:
        spec = f".{options['nsmall']}f"
    elif "big.mark" in options or options.get("format") == "d":
        spec = f"{',' * ('big.mark' in options)}.0f"
    text = formatted(scope, [(x, spec)])
    if call.name == "signif":
        return scope.code(f"float({text})" if x.single else f"np.array({text}, dtype=float)")
    return text


@translates("strrep nchar substr " + " ".join(_METHODS))
def _of_text(scope: Scope, call: Call) -> Code:
    x, *others = map(scope, call.nodes)
    if call.name == "strrep":
        return scope.code(f"{x:a} * {others[0].whole:a}")
    each = f"{x:a}" if x.single else f"{x.series:a}.str"
    if call.name == "nchar":
        return scope.code(f"len({x})" if x.single else f"{each}.len()")
    if call.name == "substr":
        return scope.code(f"{each}[{others[0].plus(-1)}:{others[1]}]")
    return scope.code(f"{each}.{_METHODS[call.name]}()")


@translates("gsub sub grepl str_detect str_replace str_replace_all")
def _pattern(scope: Scope, call: Call) -> Code:
    finds = call.name in ("grepl", "str_detect")
    middle = "pattern" if finds else "pattern replacement"
    order = f"x {middle}" if call.name.startswith("str_") else f"{middle} x"
    given = call.bind(f"{order} ignore.case fixed", "perl")
    x, pattern = scope(given["x"]), scope(given["pattern"])
    if pattern.is_constant and "[:" in pattern.value:
        raise UntranslatedError("its pattern has a POSIX class")
    if scope.constant(given.get("fixed")):
        pattern = scope.code(f"re.escape({pattern})")
    flags = ", flags=re.IGNORECASE" if scope.constant(given.get("ignore.case")) else ""
    if finds and x.single:
        return scope.code(f"bool(re.search({pattern}, {x}{flags}))")
    if finds:
        return scope.code(f"{x.series:a}.str.contains({pattern}, na=False{flags})")
    new, once = scope(given["replacement"]), call.name in ("sub", "str_replace")
    if x.single:
        return scope.code(f"re.sub({pattern}, {new}, {x}{', count=1' * once}{flags})")
    return scope.code(
        f"{x.series:a}.str.replace({pattern}, {new}{', n=1' * once}, regex=True{flags})"
    )


def _message(scope: Scope, nodes: Sequence[Node], separator: str, digits: int) -> list[Piece]:
    groups = []
    for node in nodes:
        x, repeated = scope(node), Call.of(node)
        if repeated.name == "rep" and not separator and len(repeated.nodes) == 2:
            x = scope.code(f"{scope(repeated.nodes[0]):a} * {scope(repeated.nodes[1]):a}")
        pieces = shown(x, digits)
        if any(not isinstance(piece, str) and not piece[0].single for piece in pieces):
            pieces = shown(_joined(scope, pieces, separator))
        groups.append(pieces)
    return _between(groups, separator)


@translates("cat message warning writeLines")
def _write(scope: Scope, call: Call) -> Code:
    given, rest = call.split("... sep file append con", "call. immediate. fill useBytes")
    nodes = [node for _, node in rest]
    if call.name == "writeLines" and len(nodes) == 2:
        given["con"] = nodes.pop()
    usual = {"cat": " ", "writeLines": "\n"}.get(call.name, "")
    separator = scope.constant(given.get("sep"), usual)
    pieces = _message(scope, nodes, separator, 7 if call.name == "cat" else 15)
    if call.name != "cat" or separator == "\n":
        pieces.append("\n")
    if place := given.get("file", given.get("con")):
        path = scope.call(Call("<path>", (("", place),)))
        if scope.constant(given.get("append")):
            return scope.effect(f"append_text({path}, {formatted(scope, pieces)})")
        return scope.effect(f'{path:a}.write_text({formatted(scope, pieces)}, encoding="utf-8")')
    options = ', end=""'
    if pieces and isinstance(last := pieces[-1], str) and last.endswith("\n"):
        pieces, options = [*pieces[:-1], last[:-1]], ""
        while pieces and isinstance(pieces[-1], str) and not pieces[-1].strip(" "):
            pieces.pop()
    if call.name in ("message", "warning"):
        options += ", file=sys.stderr"
    only = pieces[0] if len(pieces) == 1 else ""
    text = only[0] if isinstance(only, tuple) and not only[1] else formatted(scope, pieces)
    return scope.effect(f"print({text}{options})".replace('print("")', "print()"))


def error_text(scope: Scope, call: Call) -> Code:
    return formatted(scope, _message(scope, [n for key, n in call.arguments if not key], "", 15))


@translates("conditionMessage")
def _reason(scope: Scope, call: Call) -> Code:
    return scope.code(f"str({scope(call.nodes[0])})")


@translates("print")
def _print(scope: Scope, call: Call) -> Code:
    x = scope(call.split("x ...")[0]["x"])
    if x.effect:
        return x
    return scope.effect(printing(x))


def printing(x: Code) -> str:
    if x.holds(pd.DataFrame, pd.Series):
        return f"print({x:a}.to_string())"
    return f"print({x.array if x.holds(list) and isinstance(x.element, float) else x})"


@translates("kable kable_styling")
def _table(scope: Scope, call: Call) -> Code:
    return scope(call.nodes[0])


@translates("str glimpse summary")
def _overview(scope: Scope, call: Call) -> Code:
    x = scope(call.bind("object")["object"])
    if not x.holds(pd.DataFrame, pd.Series, np.ndarray):
        raise UntranslatedError(f"{call.name}() is given neither a table nor a result")
    scope.script.has_own_layout = True
    x = x if x.holds(pd.DataFrame) else x.series
    if call.name == "summary":
        return scope.code(f'{x:a}.describe(include="all")')
    return scope.effect(f"{x:a}.info()")
