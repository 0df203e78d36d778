"""Building, binding and reshaping tables, and dplyr's verbs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from keyword import iskeyword

import numpy as np
import pandas as pd

from pydta.migration.translation import literal
from pydta.migration.translator.scope import (
    BOTH,
    Code,
    Scope,
    aligned,
    is_single,
    listing,
    mapping,
    translates,
)
from pydta.migration.translator.syntax import (
    Call,
    Node,
    UntranslatedError,
    called,
    label_of,
    named,
    syntactic,
    with_value,
)

_RENUMBERED = ".reset_index(drop=True)"
_MATCHERS: dict[str, Callable[[str, str], bool]] = {
    "starts_with": str.startswith,
    "ends_with": str.endswith,
    "contains": str.__contains__,
}


def _keywords(pairs: Sequence[tuple[str, object]]) -> str:
    if all(key.isidentifier() and not iskeyword(key) for key, _ in pairs):
        return ", ".join(f"{key}={value}" for key, value in pairs)
    return f"**{mapping(pairs)}"


def _texts(names: Sequence[str]) -> str:
    return listing(map(literal, names))


def _each_row(scope: Scope, table: Code) -> tuple[Scope, str]:
    """A scope in which the table has a short name, and the start of a function of that name."""
    name = scope.fresh("rows")
    inner = scope.binding(**{name: table.value})
    return inner.within(inner.code(name)), f"lambda {name}: "


def _columns_of(scope: Scope, table: Code) -> tuple[Scope, str]:
    return (scope.within(table), "") if table.text.isidentifier() else _each_row(scope, table)


def _by(scope: Scope, table: Code, call: Call) -> tuple[Code, Call]:
    """The table with the groups of any `.by`, and the call without that argument."""
    rest = tuple((key, node) for key, node in call.arguments if key != ".by")
    if by := [node for key, node in call.arguments if key == ".by"]:
        table = replace(table, groups=tuple(chosen_columns(scope, table, by)))
    return table, replace(call, arguments=rest)


def _in_groups(
    scope: Scope,
    call: Call,
    verb: Callable[[Scope, Code, Call], Code],
    keeps_order: bool = True,
) -> Code:
    """A verb on the whole table, or on each of its groups."""
    given = scope(call.nodes[0])
    table, call = _by(scope, given, call)
    if not table.groups:
        return verb(scope, table, call)
    inner = scope.binding(**{(name := scope.fresh("group")): table.value})
    each = verb(inner, inner.code(name), call).text.removesuffix(_RENUMBERED)
    rows, groups = scope.fresh("rows"), _grouping(table.groups)
    joined = _numbered(table) if keeps_order else f"{table:a}"
    joined += f".pipe(lambda {rows}: pd.concat({each} for _, {name} in {rows}.{groups}))"
    joined += ".sort_index(ignore_index=True)" if keeps_order else _RENUMBERED
    return replace(scope.code(joined), groups=given.groups)


def _numbered(table: Code) -> str:
    """The table with its rows numbered from 0."""
    is_so = table.text.endswith((_RENUMBERED, "reset_index()", "ignore_index=True)"))
    return f"{table:a}" + _RENUMBERED * (not is_so)


def _grouping(names: Sequence[str]) -> str:
    return f"groupby({_texts(names)}, dropna=False, observed=True)"


@translates("data.frame tibble data.table cbind bind_cols cbind.data.frame")
def _table(scope: Scope, call: Call) -> Code:
    given, rest = call.split("... check.names row.names", "stringsAsFactors")
    checks = call.name == "data.frame" and scope.constant(given.get("check.names"), True)
    parts: list[tuple[str, Code]] = []
    for key, node in rest:
        x = scope(node)
        if call.name == "tibble":
            scope = replace(scope, columns={**scope.columns, key: x})
        parts.append(
            (
                key
                or (
                    ""
                    if np.ndim(x.value) == 2 or call.name == "cbind" and node["kind"] != "name"
                    else label_of(node)
                ),
                x,
            )
        )
    if all(x.text == "[]" for _, x in parts):
        return scope.code("pd.DataFrame()")
    if not any(key or x.holds(pd.DataFrame) for key, x in parts):
        return scope.code(f"np.column_stack({listing(x for _, x in parts)})")
    names = [syntactic(key) if checks and key else key for key, _ in parts]
    values = aligned([x.one if np.ndim(x.value) < 2 or key else x for key, x in parts])
    values = [
        x.flat if key and x.is_matrix and 1 in x.value.shape else x
        for key, x in zip(names, values, strict=True)
    ]
    if all(name and np.ndim(x.value) < 2 for name, x in zip(names, values, strict=True)):
        columns = mapping(zip(names, values, strict=True))
        text = f"pd.DataFrame({f'[{columns}]' if all(x.single for x in values) else columns})"
    elif parts[0][1].holds(pd.DataFrame) and all(names[1:]):
        added = list(zip(names[1:], values[1:], strict=True))
        text = f"{parts[0][1]:a}.assign({_keywords(added)})" if added else f"{parts[0][1]:a}.copy()"
    else:
        blocks = (
            f"pd.DataFrame({mapping([(name, x.listed.unlabelled)])})"
            if name
            else f"{x:a}.reset_index(drop=True)"
            for name, (_, x) in zip(names, parts, strict=True)
        )
        text = f"pd.concat({listing(blocks)}, axis=1)"
    if "row.names" in given and (labels := scope(given["row.names"])).text != "None":
        text += f".set_axis({labels.listed})"
    return scope.code(text)


@translates("as.data.frame")
def _as_table(scope: Scope, call: Call) -> Code:
    x = scope(call.bind("x", "stringsAsFactors")["x"])
    if x.holds(pd.DataFrame):
        return replace(x, groups=())
    if hasattr(type(x.value), "to_frame"):
        return scope.code(f"{x:a}.to_frame()")
    if x.is_matrix:
        return scope.code(f'pd.DataFrame({x}).rename(columns=lambda place: f"V{{place + 1}}")')
    is_row = x.holds(dict) and all(map(is_single, x.value.values()))
    return scope.code(f"pd.DataFrame([{x}])" if is_row else f"pd.DataFrame({x})")


def stacked(scope: Scope, parts: Code) -> Code:
    """The rows of a list of tables or vectors."""
    if parts.holds(dict):
        parts = scope.code(f"list({parts:a}.values())")
    if any(isinstance(each, pd.DataFrame) for each in parts.value):
        named = all(each.index.dtype.kind == "O" for each in parts.value if np.size(each) > 1)
        return scope.code(f"pd.concat({parts}{'' if named else ', ignore_index=True'})")
    # Rows that are gathered in a loop begin with nothing.
    if any(each is None or not np.size(each) for each in parts.value):
        row = scope.fresh("row")
        parts = scope.code(f"[{row} for {row} in {parts} if {row} is not None and np.size({row})]")
        return scope.code(f"np.vstack({parts})")
    labelled = all(isinstance(each, dict | pd.Series) for each in parts.value)
    return scope.code(f"pd.DataFrame({parts})" if labelled else f"np.vstack({parts})")


@translates("rbind bind_rows rbind.data.frame")
def _rows(scope: Scope, call: Call) -> Code:
    rest = call.split("...", "stringsAsFactors make.row.names")[1]
    parts = [scope(node) for _, node in rest]
    if len(parts) == 1 and parts[0].holds(list, dict) and call.name == "bind_rows":
        return stacked(scope, parts[0])
    rows = stacked(scope, scope.code(listing(parts)))
    if all(key for key, _ in rest):
        return scope.code(f"pd.DataFrame({rows}).set_axis({_texts([key for key, _ in rest])})")
    return rows


@translates("with")
def _with(scope: Scope, call: Call) -> Code:
    given = call.bind("data expr")
    return scope.within(scope(given["data"]))(given["expr"])


@translates("transform mutate transmute")
def _mutate(scope: Scope, call: Call) -> Code:
    found = _in_groups(scope, call, _with_columns)
    if call.name != "transmute":
        return found
    names = [*found.groups, *(key for key, _ in call.arguments[1:] if key != ".by")]
    return replace(found, text=f"{found:a}[{_texts(list(dict.fromkeys(names)))}]")


@translates("within")
def _within(scope: Scope, call: Call) -> Code:
    given = call.bind("data expr")
    block, table = Call.of(given["expr"]), scope(given["data"])
    steps = list(map(Call.of, block.nodes)) if block.name == "{" else [block]
    if any(step.name not in ("<-", "=") or step.nodes[0]["kind"] != "name" for step in steps):
        raise UntranslatedError("within() does more than assign whole columns")
    pairs = [(step.nodes[0]["value"], step.nodes[1]) for step in steps]
    found = _with_columns(scope, table, Call("within", (("", given["data"]), *pairs)))
    new = [name for name in dict(pairs) if name not in table.value]
    # R puts the new columns last first.
    order = f"[[*{table:a}.columns, {_texts(new[::-1])[1:-1]}]]" if len(new) > 1 else ""
    return scope.code(f"{found:a}{order}")


def _spread(
    scope: Scope, table: Code, pairs: Sequence[tuple[str, Node]]
) -> Iterator[tuple[str, Node]]:
    """The arguments of a verb, with each `across` written out for its columns."""
    for key, node in pairs:
        if (call := Call.of(node)).name != "across":
            yield key, node
            continue
        given = call.bind(".cols .fns")
        function = given[".fns"]
        for name in chosen_columns(scope, table, [given[".cols"]]):
            if name in table.groups:
                continue
            if function["kind"] == "name":
                yield name, called(function["value"], named(name))
            elif function["kind"] == "function":
                yield name, with_value(function["body"], function["names"][:1], named(name))
            else:
                (body,) = function["arguments"]
                yield name, with_value(body, (".", ".x"), named(name))


def _with_columns(scope: Scope, table: Code, call: Call) -> Code:
    start, added, pairs = table, set[str](), list[tuple[str, object]]()
    for key, node in _spread(scope, table, call.arguments[1:]):
        if node["kind"] == "gap":
            continue
        if not key:
            raise UntranslatedError(f"{call.name}() has a column without a name")
        if key in added:
            start, pairs, added = table, [], set()
        basis = start if call.name == "transform" else table
        inner, prefix = _each_row(scope, basis)
        if start.text.isidentifier() and not any(
            literal(k) in inner(node).text for k in added if call.name != "transform"
        ):
            inner, prefix = scope.within(start), ""
        value = inner(node).flat.one
        value = aligned([inner.table or table, value])[1]
        pairs.append((key, f"{'' if value.is_constant else prefix}{value}"))
        added.add(key)
        table = scope.code(f"{start:a}.assign({_keywords(pairs)})")
    return table


@translates("subset filter")
def _filter(scope: Scope, call: Call) -> Code:
    if call.name == "filter":
        return _in_groups(scope, call, _meeting)
    return _meeting(scope, scope(call.split("x ... select")[0]["x"]), call)


def _meeting(scope: Scope, table: Code, call: Call) -> Code:
    given, rest = call.split("x ... select" if call.name == "subset" else "x ...")
    inner, prefix = _columns_of(scope, table)
    tests = [inner(node) for _, node in rest]
    if tests and all(each.single for each in tests):
        # One answer, as of `n() >= 4`, holds for every row.
        tests[0] = inner.code(f"np.full(len({inner.table}), {tests[0]})")
    test = " & ".join(each.at(BOTH) for each in tests) if len(tests) > 1 else listing(tests)[1:-1]
    text = f"{table:a}{'.loc' * bool(prefix)}[{prefix}{test}]" if tests else f"{table:a}"
    if "select" in given:
        text += f"[{_texts(chosen_columns(scope, table, [given['select']]))}]"
    return scope.code(text + _RENUMBERED * (call.name == "filter"))


@translates("slice slice_head slice_max slice_min")
def _slice(scope: Scope, call: Call) -> Code:
    return _in_groups(scope, call, _sliced, keeps_order=False)


def _sliced(scope: Scope, table: Code, call: Call) -> Code:
    given = call.bind("x order_by n with_ties")
    count = scope(given["n"]).whole if "n" in given else 1
    if call.name == "slice":
        places = np.atleast_1d(scope.constant(given["order_by"]))
        if places.size != 1 or places[0] < 1:
            raise UntranslatedError("it takes several rows by their places")
        taken = f"iloc[{places[0] - 1}:{places[0]}]"
    elif call.name == "slice_head":
        taken = f"head({count})"
    else:
        (column,) = chosen_columns(scope, table, [given["order_by"]])
        keep = "all" if scope.constant(given.get("with_ties"), True) else "first"
        method = "nlargest" if call.name == "slice_max" else "nsmallest"
        taken = f'{method}({count}, {literal(column)}, keep="{keep}")'
    return scope.code(f"{table:a}.{taken}{_RENUMBERED}")


def chosen_columns(scope: Scope, table: Code, nodes: Sequence[Node]) -> list[str]:
    """The columns that dplyr's `select` would take."""
    every = list(map(str, table.value.columns))
    found: list[str] = []
    for place, node in enumerate(nodes):
        call = Call.of(node)
        if call.name in ("-", "!"):
            dropped = chosen_columns(scope, table, call.nodes)
            found = [name for name in (found if place else every) if name not in dropped]
        elif call.name in ("c", "(", "all_of", "any_of"):
            found += [name for name in chosen_columns(scope, table, call.nodes) if name in every]
        elif call.name == ":":
            first, last = (every.index(chosen_columns(scope, table, [n])[0]) for n in call.nodes)
            found += every[first : last + 1]
        elif call.name in _MATCHERS:
            part = scope.constant(call.nodes[0]).lower()
            found += [name for name in every if _MATCHERS[call.name](name.lower(), part)]
        elif call.name == "everything":
            found += every
        elif node["kind"] == "name" and node["value"] in every:
            found.append(node["value"])
        else:
            if scope.in_function and not scope(node).is_constant:
                raise UntranslatedError("the columns to take are computed")
            values = np.atleast_1d(scope(node).value).tolist()
            found += [each if isinstance(each, str) else every[int(each) - 1] for each in values]
    return list(dict.fromkeys(found))


@translates("select rename pull distinct drop_na group_by")
def _by_columns(scope: Scope, call: Call) -> Code:
    given, rest = call.split("x ... .keep_all")
    table = scope(given["x"])
    names = chosen_columns(scope, table, [node for _, node in rest])
    if call.name in ("select", "distinct") and names:
        names = [*(name for name in table.groups if name not in names), *names]
    new = [(chosen_columns(scope, table, [node])[0], literal(key)) for key, node in rest if key]
    renamed = f".rename(columns={mapping(new)})" if new else ""
    subset = f"subset={_texts(names)}, " if names else ""
    if call.name == "group_by":
        return replace(table, groups=tuple(names))
    taken = f"[{_texts(names)}]" if names and ".keep_all" not in given else ""
    after = {
        "select": f"{taken}{renamed}",
        "rename": renamed,
        "pull": f"[{_texts(names)[1:-1]}]",
        "distinct": f"{taken}.drop_duplicates({subset * (not taken)}ignore_index=True)",
        "drop_na": f".dropna({subset}ignore_index=True)",
    }
    return replace(scope.code(f"{table:a}{after[call.name]}"), groups=table.groups)


@translates("arrange")
def _arrange(scope: Scope, call: Call) -> Code:
    table, keys = scope(call.nodes[0]), call.nodes[1:]
    rising = [Call.of(node).name not in ("desc", "-") for node in keys]
    nodes = [n if up else Call.of(n).nodes[0] for n, up in zip(keys, rising, strict=True)]
    order = "" if all(rising) else f", ascending={rising}"
    names = _texts(chosen_columns(scope, table, nodes))
    text = f'{table:a}.sort_values({names}{order}, kind="stable", ignore_index=True)'
    return replace(scope.code(text), groups=table.groups)


@translates("summarise summarize")
def _summarise(scope: Scope, call: Call) -> Code:
    given, rest = call.split("x ... .groups")
    table = scope(given["x"])
    inner, prefix = _each_row(scope, table)
    pairs = []
    for key, node in _spread(scope, table, rest):
        pairs.append((key, inner(node).one))
        inner = replace(inner, columns={**inner.columns, key: inner.code(f"{pairs[-1][1]:a}")})
    if not table.groups:
        return scope.code(f"{table:a}.pipe({prefix}pd.DataFrame([{mapping(pairs)}]))")
    each = f"apply({prefix}pd.Series({mapping(pairs)}), include_groups=False)"
    text = f"{table:a}.{_grouping(table.groups)}.{each}.infer_objects().reset_index()"
    left = {"drop_last": table.groups[:-1], "keep": table.groups, "drop": ()}
    return replace(scope.code(text), groups=left[scope.constant(given.get(".groups"), "drop_last")])


@translates("n row_number")
def _count(scope: Scope, call: Call) -> Code:
    if scope.table is None or call.nodes:
        raise UntranslatedError(f"{call.name}() is used outside a table")
    rows = f"len({scope.table})"
    return scope.code(rows if call.name == "n" else f"np.arange(1, {rows} + 1)")


@translates("count")
def _tally(scope: Scope, call: Call) -> Code:
    given, rest = call.split("x ... name")
    table = scope(given["x"])
    names = [*table.groups, *chosen_columns(scope, table, [node for _, node in rest])]
    name = literal(scope.constant(given.get("name"), "n"))
    text = f"{table:a}.{_grouping(names)}.size().reset_index(name={name})"
    return replace(scope.code(text), groups=table.groups)


@translates("table")
def _frequencies(scope: Scope, call: Call) -> Code:
    given = [scope(node).series for node in call.bind("x y").values()]
    if len(given) == 2:
        return scope.code(f"pd.crosstab({given[0]}, {given[1]})")
    return scope.code(f"{given[0]:a}.value_counts().sort_index()")


@translates("head tail")
def _ends(scope: Scope, call: Call) -> Code:
    given = call.bind("x n")
    x, count = scope(given["x"]), scope(given["n"]).whole if "n" in given else 6
    return scope.code(f"{x if x.holds(pd.DataFrame) else x.series:a}.{call.name}({count})")


@translates("split")
def _split(scope: Scope, call: Call) -> Code:
    x, by = map(scope, call.bind("x f").values())
    return scope.code(f"dict(list({x:a}.groupby({by}, observed=True)))")


@translates("merge left_join inner_join full_join")
def _join(scope: Scope, call: Call) -> Code:
    given = call.bind("x y by all all.x")
    how = call.name.removesuffix("_join").replace("full", "outer")
    if call.name == "merge":
        sides = {"all": "outer", "all.x": "left"}
        how = next((how for key, how in sides.items() if scope.constant(given.get(key))), "inner")
    on = f", on={scope(given['by'])}" if "by" in given else ""
    options = f'how="{how}", suffixes=(".x", ".y"){", sort=True" * (call.name == "merge")}'
    left = scope(given["x"])
    text = f"{left:a}.merge({scope(given['y'])}{on}, {options})"
    return replace(scope.code(text), groups=left.groups if call.name != "merge" else ())


@translates("pivot_longer")
def _longer(scope: Scope, call: Call) -> Code:
    given = call.bind("data cols names_to values_to")
    table = scope(given["data"])
    moved = chosen_columns(scope, table, [given["cols"]])
    kept = _texts([name for name in table.value.columns if name not in moved])
    key, value = (literal(scope.constant(given.get(f"{k}s_to"), k)) for k in ("name", "value"))
    melted = f"melt({kept}, {_texts(moved)}, {key}, {value}, ignore_index=False)"
    return scope.code(f'{_numbered(table)}.{melted}.sort_index(kind="stable", ignore_index=True)')


@translates("pivot_wider")
def _wider(scope: Scope, call: Call) -> Code:
    given = call.bind("data names_from values_from")
    table = scope(given["data"])
    (key,), (value,) = (
        chosen_columns(scope, table, [given[f"{k}_from"]]) for k in ("names", "values")
    )
    kept = _texts([name for name in table.value.columns if name not in (key, value)])
    options = f'{literal(value)}, {kept}, {literal(key)}, "first", sort=False'
    return scope.code(f"{table:a}.pivot_table({options}).reset_index().rename_axis(columns=None)")


@translates("reshape")
def _reshape(scope: Scope, call: Call) -> Code:
    given = call.bind("data varying v.names timevar times direction idvar")
    table = scope(given.pop("data"))
    options = {key: scope.constant(node) for key, node in given.items()}
    if options["direction"] != "long":
        raise UntranslatedError("it reshapes to the wide form")
    sets, new = options["varying"], np.atleast_1d(options["v.names"]).tolist()
    sets = sets if isinstance(sets[0], list) else [sets]
    times, parts = options.get("times", range(1, len(sets[0]) + 1)), []
    for place, time in enumerate(times):
        pairs = [(options.get("timevar", "time"), literal(time))]
        pairs += [(k, f"{table:a}[{literal(s[place])}]") for k, s in zip(new, sets, strict=True)]
        if (label := options.get("idvar", "id")) not in table.value:
            pairs.append((label, f"np.arange(1, len({table}) + 1)"))
        parts.append(f"{table:a}.assign({_keywords(pairs)})")
    dropped = _texts([name for each in sets for name in each if name not in new])
    return scope.code(f"pd.concat({listing(parts)}, ignore_index=True).drop(columns={dropped})")
