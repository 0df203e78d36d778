"""Calls to `pydta.compat`: the statistical packages, and R's base graphics."""

import inspect
import re

import pandas as pd

from pydta.compat import base_graphics
from pydta.compat.meta.result import Meta
from pydta.migration.packages import DISPLAYS, parameters, python_name
from pydta.migration.translation import literal
from pydta.migration.translator.files import path_of
from pydta.migration.translator.scope import HANDLERS, Code, Scope, mapping, translates
from pydta.migration.translator.syntax import (
    Call,
    Node,
    UndrawnError,
    UntranslatedError,
    names_in,
    walk,
)

_DEVICES = ("png", "pdf", "jpeg", "tiff", "svg", "bmp", "cairo_pdf", "agg_png", "svglite")
_ADDITIONS: tuple[str, ...] = (
    "points",
    "lines",
    "abline",
    "legend",
    "text",
    "title",
    "segments",
    "polygon",
    "grid",
)
_ADDITIONS += ("rect", "mtext")
_OTHER_PAGES = r"hist|barplot|boxplot|pie|pairs|curve|matplot|qqnorm|plot\.new|forestplot|rob_\w+"
_OTHER_DRAWING = (
    r"gg\w+|geom_\w+|theme\w*|scale_\w+|aes|labs|grid\.\w+|plot_grid|\w+Grob|gpar|unit|axis"
    r"|box|arrows|symbols|layout|qqline|rug|dev\.\w+|graphics\.off|recordPlot|addpoly"
)
ADDING = {*_ADDITIONS, "axis", "arrows", "symbols", "ROCellipse", "addpoly"}
# In the place of the name of an argument that R passed over.
IGNORED = "<ignored>"
_ARITHMETIC = {"+", "-", "*", "/", "("}


@translates("<any>")
def _any_function(scope: Scope, call: Call) -> Code:
    name = call.name
    draws = name != "print" and (name in DISPLAYS or name in _ADDITIONS or name in _DEVICES)
    try:
        found = scope.script.counterpart(call, lambda: scope(call.nodes[0]).value)
        code = _statistical(scope, call, *found) if found else _plain(scope, call)
        if draws and name not in _DEVICES and scope.script.tries_drawings:
            _ = code.value
    except UntranslatedError as error:
        if not draws:
            raise
        scope.script.is_page_missing |= name not in _ADDITIONS
        raise UndrawnError(str(error)) from None
    if draws and name not in _ADDITIONS:
        scope.script.is_page_missing = False
    if (draws and name not in _ADDITIONS) or name == "ROCellipse":
        scope.script.is_page_forest = name.startswith("forest")
    return code


def _plain(scope: Scope, call: Call) -> Code:
    if call.name in HANDLERS:
        try:
            return HANDLERS[call.name](scope, call)
        except (LookupError, TypeError, ValueError, AttributeError, StopIteration, SyntaxError):
            # Each handler knows the usual forms of its function, and no others.
            raise UntranslatedError(f"this form of {call.name}() has no translation") from None
    if re.fullmatch(f"{_OTHER_PAGES}|{_OTHER_DRAWING}", call.name):
        scope.script.is_page_missing |= bool(re.fullmatch(_OTHER_PAGES, call.name))
        raise UndrawnError(f"{call.name}() has no translation")
    raise UntranslatedError(f"{call.name}() has no translation")


def _statistical(scope: Scope, call: Call, package: str, function: str, keys: list[str]) -> Code:
    """`keys` are the names that R matched to the arguments."""
    pairs = zip(keys, call.nodes, strict=True)
    given = [(key, node) for key, node in pairs if node["kind"] != "gap" and key != IGNORED]
    unnamed = [node for key, node in call.arguments if not key]
    known = parameters(package, function)
    table = next((scope(node) for key, node in given if key == "data"), None)
    columns: set[str] = set()
    inner = scope
    if table is not None and package != "mada" and table.holds(pd.DataFrame):
        inner, columns = scope.within(table), set(table.value.columns)
    elif package == "meta" and (fit := scope(given[0][1])).holds(Meta):
        # What follows a fit may name the columns of its data.
        columns = {str(name) for name in fit.value.rows.frame} | {"TE", "seTE", "studlab"}
    placed: list[str] = []
    named: list[str] = []
    for place, (key, node) in enumerate(given):
        words, keyword = names_in(node), python_name(key)
        if key == "family":
            text = _family(scope, node)
        elif (
            node["kind"] == "name"
            and node["value"] in columns
            and key not in ("data", "x", "object")
        ):
            text = literal(node["value"])
        elif (
            table and words & columns and words <= columns | _ARITHMETIC and _is_sum(node, columns)
        ):
            text = literal(_as_text(node))
        else:
            text = (scope if key == "data" else inner)(node).text
        is_first = keyword == known[0].name or keyword not in (each.name for each in known)
        leads = place == 0 and is_first and known[0].kind <= known[0].VAR_POSITIONAL
        follows = not named and any(node is each for each in unnamed) and place < len(known)
        follows = (
            follows
            and known[place].name == keyword
            and known[place].kind < known[place].VAR_POSITIONAL
        )
        if not key or leads or follows:
            placed.append(text)
        else:
            named.append(f"{keyword}={text}")
    formula = next(
        (node for _, node in given if node.get("kind") == "call" and node.get("value")), None
    )
    if formula and table is None and package != "mada" and len(formula["arguments"]) == 2:
        heads = {each["body"].get("value") for each in walk(formula) if each["kind"] == "call"}
        used = sorted(names_in(formula) - heads)
        values = mapping((name, scope({"kind": "name", "value": name})) for name in used)
        named.append(f"data={values}")
    if function in DISPLAYS:
        stray = (
            name for (name, _), key in zip(call.arguments, keys, strict=True) if key == IGNORED
        )
        scope.script.undrawn += [f"it is drawn without its argument {name}" for name in stray]
    text = f"{package}.{function}({', '.join(placed + named)})"
    return scope.effect(text) if function.rstrip("_") in DISPLAYS else scope.code(text)


def _is_sum(node: Node, columns: set[str]) -> bool:
    plain = all(name.isidentifier() for name in names_in(node) & columns)
    return plain and all(each["kind"] in ("call", "name", "number") for each in walk(node))


def _as_text(node: Node) -> str:
    """Arithmetic on columns, as `pydta.compat` reads it."""
    if node["kind"] != "call":
        return f"{node['value']:.15g}" if node["kind"] == "number" else str(node["value"])
    sign, parts = node["body"]["value"], list(map(_as_text, node["arguments"]))
    if len(parts) == 2:
        return f" {sign} ".join(parts)
    return f"({parts[0]})" if sign == "(" else f"{sign}{parts[0]}"


def _family(scope: Scope, node: Node) -> str:
    call = Call.of(node)
    link = call.bind("link").get("link", {"value": "logit"})["value"]
    name = call.name or node["value"]
    return literal(name if link == "logit" else f"{name}({link})")


@translates(" ".join(_DEVICES))
def _device(scope: Scope, call: Call) -> Code:
    given = call.split("file ... filename res")[0]
    path = path_of(scope, given.get("filename") or given["file"])
    dpi = f", dpi={scope(given['res'])}" if "res" in given else ""
    return scope.effect(f"graphics.device({path}{dpi})")


@translates("dev.off")
def _close(scope: Scope, call: Call) -> Code:
    return scope.effect("graphics.dev_off()")


@translates("par")
def _panels(scope: Scope, call: Call) -> Code:
    given = call.split("... mfrow mfcol")[0]
    if not given:
        return scope.effect("None")
    return scope.effect(f"graphics.par({', '.join(f'{k}={scope(v)}' for k, v in given.items())})")


@translates("plot " + " ".join(_ADDITIONS))
def _drawing(scope: Scope, call: Call) -> Code:
    if call.name != "plot" and scope.script.is_page_missing:
        raise UndrawnError("the plot that it adds to was not drawn")
    if call.name not in ("plot", "title", "mtext") and scope.script.is_page_forest:
        raise UndrawnError("pydta lays a forest plot out in other coordinates than R's")
    arguments = [(python_name(key) if key else "", scope(node)) for key, node in call.arguments]
    placed = [x.text for key, x in arguments if not key]
    named = [f"{key}={x}" for key, x in arguments if key]
    if not inspect.isfunction(getattr(base_graphics, call.name, None)):
        raise UndrawnError(f"{call.name}() has no translation")
    return scope.effect(f"graphics.{call.name}({', '.join(placed + named)})")


@translates("rgb adjustcolor alpha")
def _colour(scope: Scope, call: Call) -> Code:
    if call.name == "rgb":
        shares = [scope.constant(node) for node in call.bind("red green blue alpha").values()]
        return scope.code(literal("#" + "".join(f"{round(255 * x):02X}" for x in shares)))
    colour, opacity = map(scope, call.bind("col alpha.f").values())
    return scope.code(f"graphics.adjustcolor({colour}, {opacity})")
