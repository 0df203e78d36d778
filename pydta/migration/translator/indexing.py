"""Taking and replacing parts with `$`, `[[` and `[`. R counts from 1."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from pydta.compat.objects import RList, Summarised
from pydta.migration.packages import python_name
from pydta.migration.translation import literal
from pydta.migration.translator.scope import Code, Scope, aligned, is_single, listing, translates
from pydta.migration.translator.syntax import Call, Node, UntranslatedError, is_name


@dataclass(frozen=True)
class Selector:
    kind: Literal["all", "mask", "label", "position", "without"]
    text: str = ":"
    single: bool = False


def selector(scope: Scope, node: Node, x: Code, axis: str = "index") -> Selector:
    call = Call.of(node)
    if node["kind"] == "gap":
        return Selector("all")
    if call.name == "(":
        return selector(scope, call.nodes[0], x, axis)
    if call.name == "which":
        return selector(scope, call.nodes[0], x, axis)
    if call.name == "-" and len(call.nodes) == 1:
        inner = selector(scope, call.nodes[0], x, axis)
        if inner.kind == "mask":
            return Selector("mask", f"~{scope.code(inner.text):a}")
        return Selector("without", inner.text)
    if call.name == ":":
        first, last = (scope(end).whole for end in call.nodes)
        if 0 < first.value <= last.value:
            return Selector("position", f"{first.plus(-1)}:{last}".removeprefix("0"))
    index = scope(node).one if not isinstance(scope(node).element, bool | np.bool_) else scope(node)
    if isinstance(index.element, bool | np.bool_):
        labels = getattr(x.value, axis, None)
        fits = index.holds(pd.Series) and isinstance(labels, pd.Index)
        fits = fits and index.value.index.is_(labels)
        return Selector(
            "mask", (index if fits or index.holds(pd.DataFrame) else index.unlabelled).text
        )
    if isinstance(index.element, str):
        return Selector("label", index.text, index.single)
    if np.any(np.asarray(index.value) <= 0):
        if not index.is_constant:
            raise UntranslatedError("an index is computed, and not positive")
        return Selector("without", literal((-1 - np.array(index.value)).tolist()))
    if index.is_constant:
        return Selector("position", literal((np.array(index.value) - 1).tolist()), index.single)
    return Selector(
        "position", (index.whole if index.single else index.array).plus(-1), index.single
    )


@translates("$ [[")
def _component(scope: Scope, call: Call) -> Code:
    if is_name(call.nodes[0], ".Machine") and call.nodes[1].get("value") == "double.eps":
        return scope.code("np.finfo(float).eps")
    x = scope.table if is_name(call.nodes[0], ".data") and scope.table else scope(call.nodes[0])
    if len(call.nodes) > 2:
        return _part(scope, call)
    key = _key(scope, call)
    if x.holds(dict) and not (key.holds(str) and key.is_constant):
        by_place = key.value not in x.value and not key.holds(str)
        return scope.code(f"list({x:a}.values())[{key.plus(-1)}]" if by_place else f"{x:a}[{key}]")
    if not key.holds(str):
        if x.holds(RList):
            return scope.code(f"{x:a}[{key}]")
        if x.holds(pd.DataFrame) and not x.is_matrix:
            return scope.code(f"{x:a}.iloc[:, {key.plus(-1)}]")
        return _part(scope, call)
    if not key.is_constant:
        return scope.code(f"{x:a}[{key}]")
    if x.holds(dict, pd.DataFrame, pd.Series):
        name = _completed(key.value, list(map(str, x.value.keys())))
        if name is None and x.holds(pd.Series):
            raise UntranslatedError(f"pydta's result has no {key.value}")
        return scope.code(f"{x:a}[{literal(name)}]" if name else f"{x:a}.get({key})")
    result = x.value.result if x.holds(Summarised) else x.value
    known = result.keys() if isinstance(result, RList) else dir(result)
    if not (name := _completed(python_name(key.value), known)):
        raise UntranslatedError(f"pydta's result has no {key.value}")
    hidden = name in RList.__dataclass_fields__ or hasattr(type(x.value), name)
    return scope.code(f"{x:a}[{literal(name)}]" if hidden and x.holds(RList) else f"{x:a}.{name}")


def _key(scope: Scope, call: Call) -> Code:
    key = call.nodes[1]
    return scope.code(literal(key["value"])) if call.name == "$" else scope(key).whole


def _completed(start: str, names: list[str]) -> str | None:
    """R's `$` takes the start of a name, if that leaves no doubt."""
    found = [name for name in names if name.startswith(start)]
    return start if start in names else found[0] if len(found) == 1 else None


@translates("[")
def _part(scope: Scope, call: Call) -> Code:
    given, rest = call.split("... drop")
    x, indices = scope(call.nodes[0]), [node for key, node in call.arguments[1:] if key != "drop"]
    if (
        len(indices) == 2
        and indices[1]["kind"] == "gap"
        and (text := _sorted(scope, x, indices[0]))
    ):
        return scope.code(text)
    if len(indices) == 2:
        return _cells(scope, x, indices, drops=scope.constant(given.get("drop"), True))
    if x.holds(pd.DataFrame) and not x.is_matrix:
        return _cells(scope, x, [{"kind": "gap"}, *indices], drops=False)
    if x.is_matrix and x.holds(pd.DataFrame) and indices[0]["kind"] == "number":
        place = int(indices[0]["value"]) - 1
        if len(x.value) == 1 or place < min(2, len(x.value)):
            return scope.code(
                f"{x:a}.iloc[{f'0, {place}' if len(x.value) == 1 else f'{place}, 0'}]"
            )
    x = x.flat
    chosen = selector(scope, indices[0], x)
    if x.single and chosen.text == "0":
        return x
    if x.holds(RList, dict):
        if not chosen.single:
            raise UntranslatedError("it takes several components at once")
        return _component(scope, Call("[[", call.arguments))
    if x.holds(pd.Series):
        if chosen.kind == "without":
            return scope.code(f"{x:a}.drop({x:a}.index[{chosen.text}])")
        return scope.code(f"{x:a}{'.iloc' * (chosen.kind == 'position')}[{chosen.text}]")
    if chosen.kind == "without":
        return scope.code(f"np.delete({x}, np.s_[{chosen.text}])".replace("np.s_[0]", "0"))
    plain = chosen.single or (":" in chosen.text and chosen.kind == "position")
    return scope.code(f"{x if plain else x.array:a}[{chosen.text}]")


def _sorted(scope: Scope, x: Code, index: Node) -> str:
    """`d[order(d$a, -d$b), ]` by name, or nothing if the index is anything else."""
    if (
        (call := Call.of(index)).name != "order"
        or not x.holds(pd.DataFrame)
        or any(dict(call.arguments))
    ):
        return ""
    columns = {code.text: name for name, code in scope.within(x).columns.items()}
    keys = [scope(node).text for node in call.nodes]
    if any(key.removeprefix("-") not in columns for key in keys):
        return ""
    names, rising = (
        [columns[key.removeprefix("-")] for key in keys],
        [key[0] != "-" for key in keys],
    )
    order = "" if all(rising) else f", ascending={rising}"
    return f'{x:a}.sort_values({listing(map(literal, names))}{order}, kind="stable")'


def _cells(scope: Scope, x: Code, indices: list[Node], *, drops: bool) -> Code:
    rows, columns = selector(scope, indices[0], x), selector(scope, indices[1], x, "columns")
    # One row of a table is still a table.
    if rows.single and (not drops or not (x.is_matrix or columns.single)):
        rows = Selector(rows.kind, f"[{rows.text}]")
    if columns.single and not drops:
        columns = Selector(columns.kind, f"[{columns.text}]")
    if not x.holds(pd.DataFrame):
        if "without" in (rows.kind, columns.kind):
            raise UntranslatedError("it leaves out part of a matrix")
        if all(not s.single and ":" not in s.text for s in (rows, columns)):
            return scope.code(f"{x:a}[np.ix_({rows.text}, {columns.text})]")
        return scope.code(f"{x:a}[{rows.text}, {columns.text}]")
    kinds = {rows.kind, columns.kind}
    if kinds == {"position"} or kinds <= {"label", "mask"}:
        return scope.code(f"{x:a}.{'i' * ('position' in kinds)}loc[{rows.text}, {columns.text}]")
    text = {
        "all": f"{x:a}",
        "label": f"{x:a}[{columns.text}]",
        "mask": f"{x:a}.loc[:, {columns.text}]",
        "position": f"{x:a}.iloc[:, {columns.text}]",
        "without": f"{x:a}.drop(columns={x:a}.columns[{columns.text}])",
    }[columns.kind]
    after = {
        "all": "",
        "label": f".loc[{rows.text}]",
        "mask": f"[{rows.text}]",
        "position": f".iloc[{rows.text}]",
        "without": f".drop({x:a}.index[{rows.text}])",
    }[rows.kind]
    return scope.code(text + after)


@translates("names colnames rownames row.names")
def _names(scope: Scope, call: Call) -> Code:
    x = scope(call.bind("x")["x"])
    if x.holds(pd.Series) or call.name.startswith("row"):
        numbered = x.value.index.dtype.kind in "iu" and call.name.startswith("row")
        return scope.code(
            f"list(({x:a}.index + 1).astype(str))" if numbered else f"list({x:a}.index)"
        )
    return scope.code(f"list({x:a}.columns)" if x.holds(pd.DataFrame) else f"list({x})")


def replacement(scope: Scope, target: Node, value: Code) -> str:
    """The statement for `target <- value`, where the target is a part of a variable."""
    call = Call.of(target)
    x, inner = scope(call.nodes[0]), Call.of(call.nodes[0])
    if call.name in ("names", "colnames", "rownames", "row.names", "levels"):
        return _renaming(call.name, x, value)
    if call.name == "[" and inner.name in ("names", "colnames"):
        table = scope(inner.nodes[0])
        if (test := Call.of(call.nodes[1])).name == "==" and test.nodes[0] == call.nodes[0]:
            return f"{table} = {table:a}.rename(columns={{{scope(test.nodes[1])}: {value}}})"
        old = f"{table:a}.columns[{selector(scope, call.nodes[1], x).text}]"
        pairs = f"dict(zip({old}, {value}, strict=True))"
        if value.single:
            pairs = (
                f"{{{old}: {value}}}"
                if scope.code(old).single
                else f"dict.fromkeys({old}, {value})"
            )
        return f"{table} = {table:a}.rename(columns={pairs})"
    if {call.name, inner.name} <= {"$", "[["} and (outer := scope(inner.nodes[0])).holds(dict):
        key = _key(scope, inner)
        # R makes the inner list when it is first assigned to.
        if key.holds(str) and key.value not in outer.value:
            x = scope.code(f"{outer:a}.setdefault({key}, {{}})")
    if x.holds(RList):
        raise UntranslatedError("it changes a result")
    if call.name in ("$", "[[") and x.holds(dict, pd.DataFrame):
        key = _key(scope, call)
        if value.text == "None":
            return f"{x:a}.pop({key})"
        if x.holds(dict):
            return f"{x:a}[{key}] = {copied(value)}"
        if not key.holds(str):
            key = scope.code(f"{x:a}.columns[{key.plus(-1)}]")
        value = value.flat.one if len(x.value) != 1 else value.flat
        return f"{x:a}[{key}] = {aligned([x, value])[1]}"
    if call.name not in ("[", "[["):
        raise UntranslatedError(f"it assigns to {call.name}()")
    value = value.one
    if inner.name in ("$", "[[") and (table := scope(inner.nodes[0])).holds(pd.DataFrame):
        column = Selector("label", _key(scope, inner).text, single=True)
        return _set_cells(table, selector(scope, call.nodes[1], table), column, value)
    chosen = selector(scope, call.nodes[1], x)
    if x.holds(pd.DataFrame) and len(call.nodes) == 3:
        return _set_cells(x, chosen, selector(scope, call.nodes[2], x, "columns"), value)
    if len(call.nodes) == 3:
        return f"{x:a}[{chosen.text}, {selector(scope, call.nodes[2], x).text}] = {value}"
    if x.holds(list) and chosen.kind == "position" and chosen.single and not x.value:
        return f"{x:a}[{chosen.text}:{scope(call.nodes[1]).whole}] = [{value}]"
    if chosen.kind == "without":
        raise UntranslatedError("it assigns to all but some places")
    by_place = x.holds(pd.Series) and chosen.kind == "position"
    return f"{x:a}{'.iloc' * by_place}[{chosen.text}] = {value.unlabelled}"


def _set_cells(table: Code, rows: Selector, columns: Selector, value: Code) -> str:
    if rows.kind == "without":
        raise UntranslatedError("it assigns to all but some rows")
    if columns.kind == "without":
        places = f"np.s_[{columns.text}]" if ":" in columns.text else columns.text
        columns = Selector("label", f"{table:a}.columns.delete({places})")
    down = f"{table:a}.index[{rows.text}]" if rows.kind == "position" else rows.text
    across = f"{table:a}.columns[{columns.text}]" if columns.kind == "position" else columns.text
    if rows.kind == "all":
        return f"{table:a}[{across}] = {aligned([table, value])[1]}"
    statement = f"{table:a}.loc[{down}, {across}] = {value.unlabelled}"
    # R widens a column to fit a new value, and pandas does not.
    names = np.atleast_1d(table.new(across).value if across != ":" else [])
    kinds = {table.value[name].dtype.kind for name in names if name in table.value}
    wider = "object" if isinstance(value.element, str) else "float"
    if kinds & set("iuf" if wider == "object" else "iu") and not isinstance(value.element, int):
        return f"{table:a}[{across}] = {table:a}[{across}].astype({wider})\n{statement}"
    return statement


def _renaming(function: str, x: Code, names: Code) -> str:
    if function == "levels":
        return f"{x} = {x:a}.cat.rename_categories({names})"
    if names.text == "None":
        return f"{x} = {x:a}.reset_index(drop=True)"
    if x.holds(list, dict) and not all(map(is_single, x.value)) or x.holds(dict):
        return f"{x} = dict(zip({names}, {x}{'.values()' * x.holds(dict)}, strict=True))"
    if np.ndim(x.value) < 2:
        return f"{x} = pd.Series({x.unlabelled}, {names.listed})"
    axis = "index" if function.startswith("row") else "columns"
    if x.holds(np.ndarray):
        return f"{x} = pd.DataFrame({x}, {axis}={names})"
    return f"{x:a}.{axis} = {names.listed.unlabelled}"


def copied(value: Code) -> str:
    """In R a second name for a table is a copy of it."""
    shared = value.text.isidentifier() and value.holds(
        pd.DataFrame, pd.Series, np.ndarray, dict, list
    )
    return f"{value}.copy()" if shared else value.text
