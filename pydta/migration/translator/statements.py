"""Assignments, branches, loops and the script's own functions."""

import re
import textwrap
from collections.abc import Callable, Collection, Iterable, Sequence
from copy import copy
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd

from pydta.migration.translation import literal

# Importing these registers their translations.
from pydta.migration.translator import arithmetic, calls, vectors  # noqa: F401
from pydta.migration.translator.files import path_of
from pydta.migration.translator.indexing import copied, replacement
from pydta.migration.translator.scope import (
    Code,
    Definition,
    Scope,
    Value,
    aligned,
    is_single,
    listing,
    translates,
    variable,
)
from pydta.migration.translator.syntax import (
    Call,
    Node,
    UndrawnError,
    UntranslatedError,
    called,
    is_name,
    named,
    names_in,
    walk,
)
from pydta.migration.translator.tables import stacked
from pydta.migration.translator.text import error_text, printing

# What becomes of a statement's value.
Use = Callable[[Scope, Code], list[str]]
NOT_DRAWN = "NOT DRAWN"
_GAP = "raise SystemExit"
_ASSIGNMENTS = ("<-", "=", "<<-")
# These set up R's session, and have no part in Python.
_SETUP = """
    library require requireNamespace p_load install.packages install_github options set.seed rm gc
    View view help ? detach Sys.setlocale Sys.setenv x11 X11 windows quartz flush.console
    warnings .libPaths conflict_prefer conflicts_prefer
""".split()  # noqa: SIM905
_SETUP_WORDS = {"install.packages", "require", "requireNamespace", "library", "opts_chunk"}
_WRAPPERS = ("suppressWarnings", "suppressMessages", "suppressPackageStartupMessages")
_EXAMPLES_TRIED = 6


def discard(scope: Scope, code: Code) -> list[str]:
    return [] if code.text == "None" or code.text.isidentifier() else [code.text]


def show(scope: Scope, code: Code) -> list[str]:
    if code.effect:
        return discard(scope, code)
    return [printing(code)]


def _give(scope: Scope, code: Code) -> list[str]:
    return discard(scope, code) if code.effect else [f"return {code}"]


def is_setup(node: Node) -> bool:
    """Whether a statement only loads or installs packages, or sets R's options."""
    call = Call.of(node)
    if call.name in (*_WRAPPERS, "invisible", "{", "print"):
        return bool(call.nodes) and all(map(is_setup, call.nodes))
    if call.name == "for":
        return is_setup(call.nodes[2])
    loads = call.name not in _ASSIGNMENTS and bool(names_in(node) & _SETUP_WORDS)
    return call.name in _SETUP or (
        loads and call.name in ("a computed function", "lapply", "sapply")
    )


def _indented(lines: Iterable[str]) -> list[str]:
    lines = list(lines)
    filler = [] if any(not line.lstrip().startswith("#") for line in lines) else ["pass"]
    return [f"    {line}" for line in (*lines, *filler)]


def comment(text: str) -> list[str]:
    """No character of the text can end the comment."""
    plain = "".join(c if c.isprintable() else " " for c in text).strip()
    rule = len(plain) > 80 and len(set(plain[-20:])) == 1
    parts = [plain[:80].rstrip()] if rule else textwrap.wrap(plain, 86)
    return [f"# {part}" for part in parts]


def _as_written(text: str) -> list[str]:
    """A script's comment, with its indentation if there is room."""
    words = text.lstrip("#'").rstrip()
    if text.startswith("#!"):
        return []
    if words.startswith("  ") and len(words) < 80 and words.isprintable():
        return [f"#{words}"]
    return ["#"] if text.strip() == "#" else comment(words)


def comments_to(scope: Scope, line: float, spaced: bool = False) -> list[str]:
    """The comments up to a line. `spaced` keeps the blank lines between them."""
    due = [each for each in scope.script.comments if each["line"] <= line]
    scope.script.comments = [each for each in scope.script.comments if each["line"] > line]
    lines: list[str] = []
    for before, each in zip([*due[:1], *due], due, strict=False):
        lines += [""] * (spaced and each["line"] > before["line"] + 1) + _as_written(each["text"])
    return lines


def commented(lines: list[str], beside: list[str]) -> list[str]:
    """A comment stays at the end of its line, if there is room."""
    if not lines:
        return []
    if len(lines) == len(beside) == 1 and len(lines[0] + beside[0]) < 78:
        return [f"{lines[0]}  {beside[0]}"]
    return [*beside, *lines]


def _run(scope: Scope, statement: str) -> list[str]:
    try:
        exec(statement, scope.names)
    except (Exception, SystemExit) as error:
        raise UntranslatedError(f"Python stopped with {type(error).__name__}: {error}") from None
    return statement.split("\n")


def _target_name(target: Node) -> str:
    while target["kind"] == "call":
        target = target["arguments"][0]
    return str(target.get("value"))


def statement(scope: Scope, node: Node, use: Use = discard) -> list[str]:
    """The lines of Python. Assignments are run, since later lines depend on their values."""
    before, scope.script.prelude = scope.script.prelude, []
    try:
        lines = _statement(scope, node, use)
        return [*scope.script.prelude, *lines]
    except UndrawnError as error:
        if (call := Call.of(node)).name in _ASSIGNMENTS:
            scope.script.drawings.add(_target_name(call.nodes[0]))
        scope.script.undrawn.append(str(error))
        return comment(f"{NOT_DRAWN}: {error}.")
    except (LookupError, TypeError, ValueError, AttributeError, StopIteration, SyntaxError):
        # Each translation knows the usual forms of its function, and no others.
        raise UntranslatedError("it has a form that the translator does not know") from None
    finally:
        scope.script.prelude = before


def _statement(scope: Scope, node: Node, use: Use) -> list[str]:
    call = Call.of(node)
    if is_setup(node):
        return []
    if call.name in _ASSIGNMENTS:
        lines = _assignment(scope, call)
        return lines + (use(scope, scope(call.nodes[0])) if use not in (discard, show) else [])
    if call.name == "(" and (inner := Call.of(call.nodes[0])).name in _ASSIGNMENTS:
        return _assignment(scope, inner) + use(scope, scope(inner.nodes[0]))
    match call.name:
        case "{" if call.nodes:
            return _block(scope, list(zip(call.nodes, node["lines"], strict=True)), use)
        case "{":
            return []
        case "invisible" | "suppressWarnings" | "suppressMessages":
            value = call.nodes[0] if call.nodes else {"kind": "null"}
            return _statement(
                scope, value, discard if call.name == "invisible" and use is show else use
            )
        case "if":
            return _branches(scope, call, use)
        case "for":
            return _loop(scope, call)
        case "while" if not scope.in_function:
            test = scope(call.nodes[0]).one
            return [f"while {test}:", *_indented(statement(scope, call.nodes[1]))]
        case "q" | "quit" if call.name not in scope.script.functions:
            status = call.bind("save status runLast").get("status")
            return [f"sys.exit({scope(status) if status else ''})"]
        case "next" | "break":
            return ["continue" if call.name == "next" else "break"]
        case "return":
            return _statement(scope, call.nodes[0], _give) if call.nodes else ["return None"]
        case "stop":
            return [f"raise ValueError({error_text(scope, call)})"]
        case "stopifnot":
            tests = (scope(each) for each in call.nodes)
            return [f"assert {test if test.single else f'np.all({test})'}" for test in tests]
        case "tryCatch" | "try":
            return _attempt(scope, call, use)
        case "setwd" if not scope.in_function:
            path = path_of(scope, call.nodes[0])
            moves = path.text != "FOLDER" and path.value.is_dir()
            return _run(scope, f"FOLDER = {path}") if moves else []
        case "attach":
            inner_scope = scope.within(scope(call.nodes[0]))
            used = [
                k for k in inner_scope.columns if variable(k) in scope.script.words - {*scope.names}
            ]
            return [
                x for k in used for x in _run(scope, f"{variable(k)} = {inner_scope.columns[k]}")
            ]
    return use(scope, scope(node))


def _block(scope: Scope, steps: Sequence[tuple[Node, Sequence[float]]], use: Use) -> list[str]:
    """`steps` are the statements between braces, each with its first and last line."""
    lines = []
    for count, (each, (first, last)) in enumerate(steps, 1):
        lines += comments_to(scope, first - 1)
        if (call := Call.of(each)).name == "on.exit" and scope.in_function:
            rest = _indented(_block(scope, steps[count:], use))
            ending = _indented(statement(scope, call.bind("expr add")["expr"]))
            return [*lines, "try:", *rest, "finally:", *ending]
        is_block = any(part.get("lines") for part in walk(each))
        beside = comments_to(scope, first if is_block else last)
        lines += commented(statement(scope, each, use if count == len(steps) else discard), beside)
    return lines


def _assignment(scope: Scope, call: Call) -> list[str]:
    target, value = call.nodes
    name = _target_name(target)
    if call.name == "<<-" and scope.in_function:
        raise UntranslatedError("a function assigns with <<-")
    if value["kind"] == "function" and target["kind"] != "call":
        last = max((end for each in walk(value) for _, end in each.get("lines", ())), default=0)
        own = [each for each in scope.script.comments if each["line"] <= last]
        scope.script.comments = [each for each in scope.script.comments if each not in own]
        scope.script.functions[name] = Definition(variable(name), value, own, at_top=False)
        return []

    def assign(scope: Scope, code: Code) -> list[str]:
        if target["kind"] == "call":
            return _run(scope, replacement(scope, target, code))
        scope.script.drawings.discard(name)
        scope.script.groups[name] = code.groups
        if code.effect:
            scope.script.drawings.add(name)
            return discard(scope, code)
        numbers = code.holds(list) and code.value and all(map(is_single, code.value))
        if (
            numbers
            and not isinstance(code.element, str)
            and not code.text.startswith(f"[*{variable(name)},")
        ):
            code = code.array
        return _run(scope, f"{variable(name)} = {copied(code)}")

    if Call.of(value).name in _ASSIGNMENTS:
        inner = Call.of(value)
        return _assignment(scope, inner) + assign(scope, scope(inner.nodes[0]))
    return _statement(scope, value, assign)


def apart(scope: Scope) -> Scope:
    """A scope whose changes do not reach this one."""
    names = {k: v if k == "__builtins__" else _own_copy(v) for k, v in scope.names.items()}
    return replace(scope, names=names)


def _own_copy(value: Value) -> Value:
    """A fit is never changed, and is known by its identity."""
    is_mutable = isinstance(value, pd.DataFrame | pd.Series | np.ndarray | dict | list)
    return copy(value) if is_mutable else value


def _branch(scope: Scope, node: Node, use: Use) -> list[str]:
    """A branch without a translation stops the twin, if other data should ever lead there."""
    try:
        return _indented(statement(scope, node, use))
    except UntranslatedError as error:
        return [f"    {_GAP}({literal(f'This branch was not translated: {error}.')})"]


def _branches(scope: Scope, call: Call, use: Use) -> list[str]:
    if names_in(call.nodes[0]) & {*_SETUP_WORDS, "installed.packages"} and (
        "install.packages" in names_in(call.nodes[1]) or Call.of(call.nodes[0]).name == "!"
    ):
        return []
    # The twin needs no R package. The proof shows whether R had it too.
    if Call.of(call.nodes[0]).name in ("require", "requireNamespace"):
        return statement(scope, call.nodes[1], use)
    test = scope(call.nodes[0]).one
    if not test.single:
        raise UntranslatedError("a condition is not one value")
    taken, other = bool(test.value), apart(scope)
    lines = [f"if {test}:", *_branch(scope if taken else other, call.nodes[1], use)]
    if len(call.nodes) == 3:
        rest = _branch(other if taken else scope, call.nodes[2], use)
        chained = Call.of(call.nodes[2]).name == "if" and rest[0].startswith("    if ")
        lines += [f"el{rest[0][4:]}", *(x[4:] for x in rest[1:])] if chained else ["else:", *rest]
    elif use not in (discard, show, _give):
        lines += ["else:", *_indented(use(other if taken else scope, scope.code("None")))]
    # What the other branch defines gives later lines an example of its type.
    scope.names.update(other.names | scope.names)
    return [] if lines[1:] == ["    pass"] else lines


def _attempt(scope: Scope, call: Call, use: Use) -> list[str]:
    given = call.bind("expr error", "silent warning")
    body = _indented(statement(scope, given["expr"], use))
    handler = given.get("error", {"names": ["error"], "body": named("error")})
    name = variable(handler["names"][0])
    inner = apart(scope).binding(**{name: ValueError("")})
    inner.names[name].message = ""
    caught = [
        x.replace(f"{name}.message", f"str({name})")
        for x in _branch(inner, _without_return(handler["body"]), discard if use is show else use)
    ]
    bound = f" as {name}" if any(name in _words(line) for line in caught) else ""
    return ["try:", *body, f"except ValueError{bound}:", *caught]


def _words(line: str) -> list[str]:
    return "".join(c if c.isalnum() or c == "_" else " " for c in line).split()


def _without_return(node: Node) -> Node:
    """A handler's return() gives the value of tryCatch, and does not leave the function."""
    call = Call.of(node)
    if call.name == "{" and call.nodes:
        return node | {"arguments": [*call.nodes[:-1], _without_return(call.nodes[-1])]}
    if call.name == "return":
        return call.nodes[0] if call.nodes else {"kind": "null"}
    if "return" in names_in(node):
        raise UntranslatedError("an error handler returns from a branch")
    return node


def _by_example(
    scope: Scope, name: str, values: Iterable[Value], translate: Callable[[Scope], list[str]]
) -> list[str]:
    """The translation with the fewest gaps, since one value may not reach every line."""
    found, failure = [], UntranslatedError("a loop has no values")
    comments, undrawn = scope.script.comments, scope.script.undrawn
    for value in islice(values, _EXAMPLES_TRIED):
        scope.script.comments, scope.script.undrawn = list(comments), list(undrawn)
        inner = apart(scope).binding(**{name: value})
        try:
            lines = translate(inner)
        except UntranslatedError as error:
            failure = error
            continue
        found.append((sum(_GAP in line for line in lines), lines, inner))
        if not found[-1][0]:
            break
    if not found:
        raise failure
    _, lines, inner = min(found, key=lambda each: each[0])
    scope.names.update(inner.names)
    return lines


def _items(x: Code) -> Code:
    if x.holds(pd.DataFrame):
        raise UntranslatedError("it loops over the columns of a table")
    return x.new(f"{x:a}.values()") if x.holds(dict) else x.listed


def _loop(scope: Scope, call: Call) -> list[str]:
    name, values = variable(call.nodes[0]["value"]), _items(scope(call.nodes[1]))
    body = _by_example(scope, name, values.value, lambda inner: statement(inner, call.nodes[2]))
    return [f"for {name} in {values}:", *_indented(body)] if body else []


def _define(
    scope: Scope, function: Definition, values: dict[str, Value], deferred: Collection[str]
) -> list[str]:
    """The arguments in `deferred` are functions, to be called where R would evaluate them."""
    node, script = function.node, scope.script
    if "..." in node["names"]:
        raise UntranslatedError(f"{function.name}() takes ...")
    lent = {name: scope.effect(f"{variable(name)}()") for name in deferred}
    inner = replace(apart(scope), columns=lent, table=None, in_function=True)
    formals, has_default = [], False
    for name, default in zip(node["names"], node["arguments"], strict=True):
        has_default |= default["kind"] != "gap"
        code = inner.code("None") if default["kind"] == "gap" else inner(default)
        formals.append(variable(name) + f"={code}" * has_default)
        inner.names[variable(name)] = _own_copy(values[name]) if name in values else code.value
    changed = {
        _target_name(call.nodes[0])
        for call in map(Call.of, walk(node["body"]))
        if call.name in _ASSIGNMENTS and call.nodes[0]["kind"] == "call"
    }
    copies = [f"{variable(k)} = {variable(k)}.copy()" for k in node["names"] if k in changed]
    outer, script.comments = script.comments, list(function.comments)
    # A function that calls itself is not yet known to itself.
    functions, script.functions = (
        script.functions,
        {k: f for k, f in script.functions.items() if f is not function},
    )
    known = len(script.undrawn)
    try:
        body = statement(inner, node["body"], _give)
        function.undrawn = script.undrawn[known:]
    finally:
        script.comments, script.functions = outer, functions
    return [f"def {function.name}({', '.join(formals)}):", *_indented([*copies, *body])]


def _argument(scope: Scope, node: Node, wanted: str) -> Code:
    """R runs an argument where it is used, so what draws or prints is passed as a function."""
    if Call.of(node).name == "{" and len(node["arguments"]) > 1:
        own, function = scope.fresh(wanted), {"kind": "function", "names": [], "arguments": []}
        _assignment(scope, Call("<-", (("", named(own)), ("", function | {"body": node}))))
        if not scope.call(Call(own, ())).effect:
            raise UntranslatedError("an argument is a block that has a value")
        return scope.effect(own)
    code = scope(node)
    return scope.effect(f"lambda: {code}") if code.effect else code


@translates("<own>")
def _own_function(scope: Scope, call: Call) -> Code:
    function = scope.script.functions[call.name]
    given = call.bind(" ".join(function.node["names"]))
    arguments = {
        name: _argument(scope, given[name], f"{function.name}_{variable(name)}")
        for name in function.node["names"]
        if name in given
    }
    deferred = [name for name, x in arguments.items() if x.effect]
    arguments = {
        k: x.array
        if x.holds(list) and not isinstance(x.element, str) and all(map(is_single, x.value))
        else x
        for k, x in arguments.items()
    }
    lines = function.lines or _define(
        scope, function, {k: x.value for k, x in arguments.items()}, deferred
    )
    if function.at_top:
        function.lines = lines
    else:
        scope.script.prelude += lines if lines[0] not in scope.script.prelude else []
    for each in scope.script.functions.values():
        around: Scope | None = scope
        while around:
            _run(around, "\n".join(lines if each is function else each.lines))
            around = around.outer
    written, texts, by_name = dict(call.arguments), [], False
    for place, (name, code) in enumerate(arguments.items()):
        by_name |= name in written or function.node["names"][place] != name
        texts.append(f"{variable(name)}=" * by_name + code.text)
    text = f"{function.name}({', '.join(texts)})"
    returns = any(line.lstrip().startswith("return ") for line in lines)
    return scope.code(text) if returns else scope.effect(text)


@translates("function")
def _lambda(scope: Scope, call: Call) -> Code:
    names = list(map(variable, call.nodes[0]["names"]))
    body = scope.binding(**dict.fromkeys(names, np.full(2, 0.5)))(call.nodes[0]["body"])
    return scope.code(f"lambda {', '.join(names)}: {body}")


@translates("return")
def _returned(scope: Scope, call: Call) -> Code:
    return scope(call.nodes[0])


@translates("lapply sapply vapply map map_dbl map_chr map_dfr map_df")
def _each(scope: Scope, call: Call) -> Code:
    given, rest = call.split("X FUN FUN.VALUE ..." if call.name == "vapply" else "X FUN ...")
    x, function = scope(given["X"]), given["FUN"]
    is_table = x.holds(pd.DataFrame)
    values = scope.code(f"dict({x:a}.items())") if is_table else x
    name = variable(function["names"][0]) if function["kind"] == "function" else scope.fresh("each")
    argument = named(function["names"][0] if function["kind"] == "function" else name)
    if (
        function["kind"] == "function"
        and len(Call.of(function["body"]).nodes) > 1
        and (Call.of(function["body"]).name in ("{", "tryCatch"))
    ):
        own = scope.fresh(f"for_each_{name}")
        _assignment(scope, Call("<-", (("", named(own)), ("", function))))
        function = named(own)

    def translate(inner: Scope) -> list[str]:
        if function["kind"] == "function":
            return [inner(function["body"]).text]
        return [inner.call(Call(function["value"], (("", argument), *rest))).text]

    inner = apart(scope)
    (text,) = _by_example(inner, name, _items(values).value, translate)
    scope.names.update({k: v for k, v in inner.names.items() if k not in scope.names and k != name})
    key = scope.fresh("key")
    if values.holds(dict):
        groups = re.fullmatch(r"dict\(list\((.*)\)\)", values.text)
        pairs = groups[1] if groups else f"{values:a}.items()"
        found = scope.code(f"{{{key}: {text} for {key}, {name} in {pairs}}}")
    elif call.name in ("sapply", "vapply") and isinstance(values.element, str):
        found = scope.code(f"{{{name}: {text} for {name} in {values}}}")
    else:
        found = scope.code(f"[{text} for {name} in {values.listed}]")
    if call.name in ("map_dfr", "map_df"):
        return stacked(scope, found)
    if call.name in ("lapply", "map"):
        return (
            scope.code(f"pd.DataFrame({found})")
            if is_table and inner.code(text).holds(pd.Series)
            else found
        )
    if inner.code(text).single:
        return found.array
    return scope.code(
        f"pd.DataFrame({found})" if found.holds(dict) else f"{stacked(scope, found)}.T"
    )


@translates("mapply Map")
def _in_step(scope: Scope, call: Call) -> Code:
    given, rest = call.split("FUN ...")
    function, values = given["FUN"], [_items(scope(node)) for _, node in rest]
    if any(key for key, _ in rest):
        raise UntranslatedError(f"{call.name}() has an argument by name")
    is_written_out = function["kind"] == "function"
    names = function["names"] if is_written_out else [scope.fresh(k) for k in "abcdef"[: len(rest)]]
    firsts = (next(iter(x.value)) for x in values)
    inner = scope.binding(**dict(zip(map(variable, names), firsts, strict=True)))
    each = inner(
        function["body"] if is_written_out else called(function["value"], *map(named, names))
    )
    pairs = f"zip({listing(values)[1:-1]}, strict=True)"
    found = scope.code(f"[{each} for {', '.join(map(variable, names))} in {pairs}]")
    if call.name == "Map":
        return found
    return found.array if each.single else scope.code(f"{stacked(scope, found)}.T")


@translates("apply")
def _along(scope: Scope, call: Call) -> Code:
    given, rest = call.split("X MARGIN FUN ...")
    x, name = scope(given["X"]), scope.fresh("values")
    table = x if x.holds(pd.DataFrame) else scope.code(f"pd.DataFrame({x})")
    by_row, function = scope.constant(given["MARGIN"]) == 1, given["FUN"]
    if x.holds(np.ndarray) and not rest and is_name(function, "sum", "mean", "min", "max"):
        return scope.code(f"{x:a}.{function['value']}(axis={int(by_row)})")
    name = function["names"][0] if function["kind"] == "function" else name
    inner = scope.binding(
        **{variable(name): table.value.iloc[0] if by_row else table.value.iloc[:, 0]}
    )
    if function["kind"] == "function":
        each = inner(function["body"])
    else:
        each = inner.call(Call(function["value"], (("", named(name)), *rest)))
    return scope.code(f"{table:a}.apply(lambda {variable(name)}: {each}, axis={int(by_row)})")


@translates("tapply aggregate")
def _by_group(scope: Scope, call: Call) -> Code:
    if call.name == "tapply":
        given, rest = call.split("X INDEX FUN ...")
        x, by = aligned([scope(given["X"]).series, scope(given["INDEX"])])
        groups = f"{x:a}.groupby({by}, observed=True)"
    else:
        given, rest = call.split("x data FUN ...")
        left, right = (sorted(names_in(side) - {"+"}) for side in given["x"]["arguments"])
        table = scope(given["data"])
        x = scope.code(f"{table:a}[{literal(left[0])}]")
        groups = f"{table:a}.dropna(subset={listing(map(literal, left))})"
        groups += f".groupby({listing(map(literal, right))}, observed=True)[{literal(left[0])}]"
    name = scope.fresh("values")
    inner = scope.binding(**{name: x.value})
    each = inner.call(Call(given["FUN"]["value"], (("", named(name)), *rest)))
    after = ".reset_index()" * (call.name == "aggregate")
    return scope.code(f"{groups}.agg(lambda {name}: {each}){after}")


@translates("do.call")
def _call_with_list(scope: Scope, call: Call) -> Code:
    function, values = call.bind("what args").values()
    if function.get("value") not in ("rbind", "bind_rows", "rbind.data.frame"):
        raise UntranslatedError("do.call() is translated only for rbind")
    return stacked(scope, scope(values))


@translates("switch")
def _switch(scope: Scope, call: Call) -> Code:
    subject, chain = call.nodes[0], {"kind": "null"}
    for key, node in reversed(call.arguments[1:]):
        test = called("==", subject, {"kind": "text", "value": key})
        chain = called("if", test, node, chain) if key else node
    return scope(chain)
