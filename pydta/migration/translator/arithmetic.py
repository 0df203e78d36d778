"""Operators, and R's functions of numbers and vectors."""

import numpy as np
import pandas as pd

from pydta.migration.translator import scope as ranks
from pydta.migration.translator.scope import Code, Scope, aligned, listing, mapping, translates
from pydta.migration.translator.syntax import Call, UntranslatedError

_OPERATORS = {
    "+": ("+", ranks.SUM),
    "-": ("-", ranks.SUM),
    "^": ("**", ranks.POWER),
    **{k: (v, ranks.PRODUCT) for k, v in (("*", "*"), ("/", "/"), ("%%", "%"), ("%/%", "//"))},
    **{sign: (sign, ranks.COMPARISON) for sign in ("==", "!=", "<", "<=", ">", ">=")},
    "&": ("&", ranks.BOTH),
    "|": ("|", ranks.EITHER),
    "%*%": ("@", ranks.PRODUCT),
}
_ELEMENTWISE = {
    **{name: f"np.{name}" for name in ("exp", "sqrt", "log2", "log10", "log1p", "floor", "sign")},
    **{name: f"np.{name}" for name in ("sin", "cos", "tanh", "trunc", "cumsum", "diff")},
    "abs": "abs",
    "ceiling": "np.ceil",
    "asin": "np.arcsin",
    "atanh": "np.arctanh",
    **dict.fromkeys(("plogis", "inv.logit", "invlogit", "expit"), "expit"),
    "qlogis": "logit",
    "logit": "logit",
    "is.finite": "np.isfinite",
    "is.na": "pd.isna",
    "is.nan": "np.isnan",
    "is.infinite": "np.isinf",
    "solve": "np.linalg.inv",
}
_SUMMARIES = {"sd": "std", **{k: k for k in ("sum", "mean", "median", "min", "max", "var", "prod")}}
_CLASSES = {
    **dict.fromkeys(("try-error", "error"), "Exception"),
    "data.frame": "pd.DataFrame",
    "reitsma": "Reitsma",
}
_DISTRIBUTIONS = {"norm": ("norm", "mean sd"), "chisq": ("chi2", "df"), "t": ("student", "df")}


@translates("( I force suppressWarnings suppressMessages suppressPackageStartupMessages")
@translates("as_tibble ungroup rowwise noquote unclass as.formula")
def _unchanged(scope: Scope, call: Call) -> Code:
    return scope.code(scope(call.bind("x")["x"]).text)


@translates(" ".join(_OPERATORS))
def _operator(scope: Scope, call: Call) -> Code:
    sign, rank = _OPERATORS[call.name]
    parts = [scope(node).array for node in call.nodes]
    if len(parts) == 1:
        return scope.code(f"{sign}{parts[0].at(ranks.SIGN)}")
    if all(part.holds(pd.DataFrame, pd.Series) for part in parts) and any(
        part.is_matrix for part in parts
    ):
        parts = [parts[0], parts[1].unlabelled]
    if not any(part.single for part in parts) and len({np.size(p.value) for p in parts}) > 1:
        parts = [part.one for part in parts]
    if sign != "@":
        parts = [_down_columns(part, other) for part, other in zip(parts, parts[::-1], strict=True)]
    left, right = aligned(parts)
    if sign in "&|" and left.single and right.single:
        return _logical(scope, call)
    if sign in "+-" and all(isinstance(part.element, bool | np.bool_) for part in parts):
        left = scope.code(f"1 * {left:a}")
    strict = rank in (ranks.POWER, ranks.COMPARISON)
    text = f"{left.at(rank + strict)} {sign} {right.at(rank + 1)}"
    if sign == "!=" and left.holds(pd.Series) and left.value.isna().any():
        text = f"({text}) & {left:a}.notna()"
    return scope.code(text.replace(" ** ", "**") if sign == "**" else text)


def _down_columns(x: Code, other: Code) -> Code:
    """R recycles a vector down the columns of a matrix, and NumPy along its rows."""
    beside_matrix = other.holds(np.ndarray) and other.value.ndim == 2
    if beside_matrix and np.shape(x.value) == (len(other.value),):
        return x.new(f"{x.unlabelled:a}[:, None]")
    return x


@translates("&& ||")
def _logical(scope: Scope, call: Call) -> Code:
    word, rank = ("and", ranks.AND) if "&" in call.name else ("or", ranks.OR)
    return scope.code(f" {word} ".join(scope(node).at(rank) for node in call.nodes))


@translates("!")
def _not(scope: Scope, call: Call) -> Code:
    x = scope(call.nodes[0])
    if Call.of(call.nodes[0]).name == "is.null":
        return scope.code(x.text.removesuffix("None") + "not None")
    inner = Call.of(call.nodes[0])
    inner = Call.of(inner.nodes[0]) if inner.name == "(" else inner
    if inner.name == "%in%" and x.single:
        return scope.code(
            f"{scope(inner.nodes[0]):a} not in {scope(inner.nodes[1]).listed.unlabelled:a}"
        )
    if x.text.startswith("pd.isna(") and x.at(ranks.ATOM) == x.text:
        return scope.code(x.text.replace("pd.isna", "pd.notna", 1))
    return scope.code(f"not {x.at(ranks.NOT)}" if x.single else f"~{x.array:a}")


@translates("%in%")
def _among(scope: Scope, call: Call) -> Code:
    x, table = map(scope, call.nodes)
    if x.single:
        return scope.code(f"{x:a} in {table.listed.unlabelled:a}")
    return scope.code(f"{x.series:a}.isin({table.listed})")


@translates("if")
def _choice(scope: Scope, call: Call) -> Code:
    test, yes, *no = map(scope, call.nodes)
    return scope.code(f"{yes.at(1)} if {test.one.at(1)} else {no[0] if no else None}")


@translates("{")
def _braces(scope: Scope, call: Call) -> Code:
    return scope(call.bind("x")["x"])


@translates("ifelse if_else")
def _where(scope: Scope, call: Call) -> Code:
    given = call.bind("test yes no" if call.name == "ifelse" else "condition true false")
    test, yes, no = map(scope, given.values())
    if test.single:
        return scope.code(f"{yes.at(1)} if {test.at(1)} else {no}")
    if "np.nan" in (yes.text, no.text) and any(isinstance(x.element, str) for x in (yes, no)):
        yes, no = (scope.code("None") if x.text == "np.nan" else x for x in (yes, no))
    return scope.code(f"np.where({test}, {yes}, {no})")


@translates("case_when")
def _cases(scope: Scope, call: Call) -> Code:
    given, rest = call.split("... .default")
    cases = [[scope(side) for side in node["arguments"]] for _, node in rest]
    default = scope(given[".default"]).text if given else "np.nan"
    if cases[-1][0].text == "True":
        default = cases.pop()[1].text
    if default == "np.nan" and isinstance(cases[0][1].element, str):
        default = "None"
    tests, values = zip(*cases, strict=True)
    return scope.code(f"np.select({listing(tests)}, {listing(values)}, {default})")


@translates(" ".join(_ELEMENTWISE))
def _elementwise(scope: Scope, call: Call) -> Code:
    x = scope(call.bind("x")["x"])
    return scope.code(f"{_ELEMENTWISE[call.name]}({x.array if call.name == 'abs' else x})")


@translates("chol")
def _cholesky(scope: Scope, call: Call) -> Code:
    return scope.code(f"np.linalg.cholesky({scope(call.bind('x')['x'])}).T")


@translates("attr")
def _attribute(scope: Scope, call: Call) -> Code:
    """Only that of lme4's VarCorr, which follows from its matrix."""
    given = call.bind("x which")
    if scope.constant(given["which"]) != "stddev":
        raise UntranslatedError("it reads an attribute")
    return scope.code(f"np.sqrt(np.diag({scope(given['x'])}))")


@translates("log")
def _log(scope: Scope, call: Call) -> Code:
    return scope.code(" / ".join(f"np.log({scope(x)})" for x in call.bind("x base").values()))


@translates("round")
def _round(scope: Scope, call: Call) -> Code:
    given = call.bind("x digits")
    x, digits = scope(given["x"]).array, scope(given["digits"]).whole if "digits" in given else 0
    return scope.code(f"{'np.' * x.holds(np.ndarray)}round({x}, {digits})")


@translates(" ".join(_SUMMARIES))
def _summary(scope: Scope, call: Call) -> Code:
    given, rest = call.split("... na.rm")
    skips, name = scope.constant(given.get("na.rm"), False), _SUMMARIES[call.name]
    x = scope(rest[0][1]) if len(rest) == 1 else combined(scope, Call("c", tuple(rest)))
    if x.holds(pd.Series):
        return scope.code(f"{x:a}.{name}({'' if skips else 'skipna=False'})")
    options = ", ddof=1" if name in ("std", "var") else ""
    return scope.code(f"np.{'nan' * skips}{name}({x.unlabelled}{options})")


@translates("rowSums colSums rowMeans colMeans")
def _margins(scope: Scope, call: Call) -> Code:
    given = call.bind("x na.rm")
    axis, skips = int(call.name.startswith("row")), scope.constant(given.get("na.rm"), False)
    x, name = scope(given["x"]), call.name[3:-1].lower()
    table = x.text if x.holds(pd.DataFrame) else f"pd.DataFrame({x})"
    return scope.code(f"{scope.code(table):a}.{name}(axis={axis}, skipna={skips})")


@translates("quantile range")
def _quantiles(scope: Scope, call: Call) -> Code:
    given = call.bind("x probs na.rm", "names")
    shares = "[0, 1]" if call.name == "range" else "[0, 0.25, 0.5, 0.75, 1]"
    function = "nanquantile" if scope.constant(given.get("na.rm")) else "quantile"
    shares = scope(given["probs"]).text if "probs" in given else shares
    return scope.code(f"np.{function}({scope(given['x'])}, {shares})")


@translates("any all")
def _any(scope: Scope, call: Call) -> Code:
    return scope.code(f"np.{call.name}({scope(call.bind('x', 'na.rm')['x'])})")


@translates("pmin pmax")
def _extremes(scope: Scope, call: Call) -> Code:
    x, y = aligned([scope(node) for node in call.bind("x y").values()])
    return scope.code(f"np.{call.name[1:]}imum({x}, {y})")


@translates("cor")
def _correlation(scope: Scope, call: Call) -> Code:
    given = call.bind("x y method")
    x, y = aligned([scope(given["x"]).series, scope(given["y"]).series])
    method = f", method={scope(given['method'])}" if "method" in given else ""
    return scope.code(f"{x:a}.corr({y}{method})")


@translates(" ".join(f"{kind}{name}" for kind in "pq" for name in _DISTRIBUTIONS))
def _distribution(scope: Scope, call: Call) -> Code:
    name, parameters = _DISTRIBUTIONS[call.name[1:]]
    given = call.bind(f"{'q' if call.name[0] == 'p' else 'p'} {parameters} lower.tail")
    lower = scope.constant(given.pop("lower.tail", None), True)
    method = {"p": ("sf", "cdf"), "q": ("isf", "ppf")}[call.name[0]][bool(lower)]
    keys = {"mean": "loc=", "sd": "scale=", "df": "df="}
    ordered = sorted(given, key=lambda key: key in keys)
    arguments = ", ".join(f"{keys.get(key, '')}{scope(given[key])}" for key in ordered)
    return scope.code(f"{name}.{method}({arguments})")


@translates("c")
def combined(scope: Scope, call: Call) -> Code:
    pairs = [(key, scope(node)) for key, node in call.arguments if node["kind"] != "gap"]
    if pairs and all(key for key, _ in pairs):
        return scope.code(f"pd.Series({mapping((key, x.one) for key, x in pairs)})")
    parts = [x.flat for _, x in pairs if x.text != "None"]
    if len(parts) == 1:
        return parts[0]
    return scope.code(listing(x.text if x.single else f"*{x:a}" for x in parts))


@translates("list")
def _list(scope: Scope, call: Call) -> Code:
    if all(key for key, _ in call.arguments):
        return scope.code(mapping((key, scope(node)) for key, node in call.arguments))
    return scope.code(listing(map(scope, call.nodes)))


@translates(": seq_len seq_along")
def _run(scope: Scope, call: Call) -> Code:
    ends = [scope(node) for node in call.nodes]
    last = scope.code(f"len({ends[0]})") if call.name == "seq_along" else ends[-1].whole
    first = ends[0].whole if call.name == ":" else scope.code("1")
    if first.is_constant and last.is_constant and first.value > last.value:
        return scope.code(f"range({first}, {last.plus(-1)}, -1)")
    return scope.code(f"range({first}, {last.plus(1)})")


@translates("seq")
def _sequence(scope: Scope, call: Call) -> Code:
    given = {key: scope(node).one for key, node in call.bind("from to by length.out").items()}
    first, last = given["from"], given["to"]
    if "length.out" in given:
        return scope.code(f"np.linspace({first}, {last}, {given['length.out'].whole})")
    by = given.get("by", scope.code("1"))
    return scope.code(f"np.arange({first}, {last.at(ranks.SUM)} + {by:a} * 1e-9, {by})")


@translates("rep")
def _repeated(scope: Scope, call: Call) -> Code:
    given = {key: scope(node) for key, node in call.bind("x times each").items()}
    x = given["x"].unlabelled
    if "each" in given:
        x = scope.code(f"np.repeat({x}, {given['each'].whole})")
    if "times" not in given:
        return x
    times = given["times"].whole
    return scope.code(f"np.{'tile' if times.single and not x.single else 'repeat'}({x}, {times})")


@translates("numeric character integer logical vector")
def _blank(scope: Scope, call: Call) -> Code:
    given = call.bind("mode length" if call.name == "vector" else "length")
    if call.name == "vector" and scope.constant(given.get("mode")) == "list":
        return scope.code("{}")
    length = scope(given["length"]).whole if "length" in given else scope.code("0")
    if length.text == "0":
        return scope.code("[]")
    return scope.code(f'[""] * {length:a}' if call.name == "character" else f"np.zeros({length})")


@translates("length nrow NROW ncol dim n_distinct nlevels")
def _size(scope: Scope, call: Call) -> Code:
    x = scope(call.bind("x")["x"])
    if call.name in ("n_distinct", "nlevels"):
        return scope.code(f"{x.series:a}.nunique()")
    if call.name == "dim":
        return scope.code(f"{x:a}.shape")
    if call.name == "ncol" or (call.name == "length" and x.holds(pd.DataFrame)):
        return scope.code(
            f"{x:a}.size" if x.is_matrix and call.name != "ncol" else f"{x:a}.shape[1]"
        )
    return scope.code(f"np.size({x})" if x.single else f"len({x})")


@translates("unique sort rev which which.max which.min na.omit unname t diag is.null isTRUE")
@translates("duplicated complete.cases levels droplevels drop")
def _of_a_vector(scope: Scope, call: Call) -> Code:
    given = call.bind("x decreasing" if call.name == "sort" else "x")
    if call.name == "isTRUE" and (inner := Call.of(given["x"])).name == "all.equal":
        return _nearly_equal(scope, inner)
    x = scope(given["x"])
    if call.name in ("is.null", "isTRUE"):
        return scope.code(f"{x:a} is None" if call.name == "is.null" else f"bool({x})")
    rows = x if x.holds(pd.DataFrame) else None
    match call.name:
        case "unique":
            text = f"{rows or x.series:a}.drop_duplicates()"
        case "sort":
            order = "ascending=False" if scope.constant(given.get("decreasing")) else ""
            text = f"{x.series:a}.dropna().sort_values({order})"
        case "rev":
            text = f"{x.unlabelled:a}[::-1]"
        case "which":
            text = f"np.flatnonzero({x}) + 1"
        case "which.max" | "which.min":
            text = f"np.nanarg{call.name[-3:]}({x}) + 1"
        case "na.omit":
            text = f"{rows or x.series:a}.dropna()"
        case "duplicated":
            text = f"{rows or x.series:a}.duplicated()"
        case "complete.cases":
            text = f"{x:a}.notna().all(axis=1)" if rows else f"pd.notna({x})"
        case "levels":
            text = f"list({x.series:a}.cat.categories)"
        case "droplevels":
            text = x.text if rows else f"{x.series:a}.cat.remove_unused_categories()"
        case "t":
            text = f"{x:a}.T" if np.ndim(x.value) == 2 else f"np.atleast_2d({x})"
            text = text.removesuffix(".T.T")
        case "diag":
            text = f"np.eye({x})" if x.single else f"np.diag({x})"
            text = f"pd.Series({text}, {x:a}.index)" if rows and x.text.isidentifier() else text
        case "drop":
            text = f"np.squeeze({x})"
        case _:
            text = x.unlabelled.text
    return scope.code(text)


def _nearly_equal(scope: Scope, call: Call) -> Code:
    """For one number, whose difference R takes as relative unless the number is near zero."""
    given = {key: scope(node).one for key, node in call.bind("target current tolerance").items()}
    x, y, limit = given["target"], given["current"], given.get("tolerance", scope.code("1.5e-8"))
    if not (x.single and y.single):
        raise UntranslatedError("all.equal() is translated only for single numbers")
    scale = f"(abs({x}) if abs({x}) > {limit:a} else 1)"
    return scope.code(f"abs({x:a} - {y:a}) <= {limit:a} * {scale}")


@translates("order")
def _order(scope: Scope, call: Call) -> Code:
    given, rest = call.split("... decreasing")
    sign = "-" if scope.constant(given.get("decreasing")) else ""
    keys = [f"{sign}{scope(node).series:a}.rank()" for _, node in reversed(rest)]
    return scope.code(f"np.lexsort({listing(keys)}) + 1")


@translates("setdiff intersect")
def _sets(scope: Scope, call: Call) -> Code:
    x, y = (scope(node).listed.unlabelled for node in call.bind("x y").values())
    each, test = scope.fresh("each"), "not in" if call.name == "setdiff" else "in"
    return scope.code(f"[{each} for {each} in dict.fromkeys({x}) if {each} {test} {y:a}]")


@translates("setNames")
def _with_names(scope: Scope, call: Call) -> Code:
    x, names = map(scope, call.bind("object nm").values())
    if x.holds(pd.DataFrame):
        return scope.code(f"{x:a}.set_axis({names}, axis=1)")
    if x.holds(list) and not all(map(ranks.is_single, x.value)):
        return scope.code(f"dict(zip({names}, {x}, strict=True))")
    return scope.code(f"pd.Series({x.unlabelled}, {names.listed})")


@translates("as.numeric as.double as.integer as.vector unlist as.matrix as.logical")
def _converted(scope: Scope, call: Call) -> Code:
    x = scope(call.bind("x", "use.names")["x"])
    if call.name == "as.matrix":
        return x if np.ndim(x.value) == 2 else scope.code(f"np.reshape({x.unlabelled}, (-1, 1))")
    x = x.array.flat if call.name != "unlist" or x.holds(dict, pd.DataFrame) else x.array
    if call.name in ("as.vector", "unlist"):
        return x
    if isinstance(getattr(x.value, "dtype", None), pd.CategoricalDtype):
        return scope.code(f"{x.series:a}.cat.codes + 1")
    if call.name == "as.logical":
        return scope.code(f"{x:a} != 0")
    if isinstance(x.element, bool | np.bool_):
        return scope.code(f"int({x})" if x.single else f"{x:a}.astype(int)")
    # A column of numbers may be text in the next version of its file.
    if isinstance(x.element, str) or (x.holds(pd.Series) and x.value.name is not None):
        x = scope.code(f'pd.to_numeric({x}, errors="coerce")')
    return scope.code(f"np.trunc({x})") if call.name == "as.integer" else x


@translates("factor as.factor")
def _factor(scope: Scope, call: Call) -> Code:
    given = {key: scope(node) for key, node in call.bind("x levels labels ordered").items()}
    x, ordered = given["x"], ", ordered=True" if "ordered" in given else ""
    labels = f".rename_categories({given['labels']})" if "labels" in given else ""
    if not x.holds(pd.Series):
        levels = f", {given['levels']}" if "levels" in given else ""
        return scope.code(f"pd.Categorical({x}{levels}{ordered}){labels}")
    kind = f"pd.CategoricalDtype({given['levels']}{ordered})" if "levels" in given else '"category"'
    text = f"{x:a}.astype({kind})"
    if "levels" not in given and isinstance(x.value.dtype, pd.CategoricalDtype):
        text = f"{x:a}.cat.remove_unused_categories()"
    return scope.code(text + (labels and f".cat{labels}"))


@translates("relevel")
def _reference_level(scope: Scope, call: Call) -> Code:
    given = call.bind("x ref")
    x, first = scope(given["x"]), scope(given["ref"])
    others = f"{x:a}.cat.categories.drop({first})"
    return scope.code(f"{x:a}.cat.reorder_categories([{first}, *{others}])")


@translates("cut")
def _cut(scope: Scope, call: Call) -> Code:
    given = call.bind("x breaks labels right include.lowest")
    x, breaks = scope(given.pop("x")).series, scope(given.pop("breaks"))
    options = "".join(f", {key.replace('.', '_')}={scope(node)}" for key, node in given.items())
    return scope.code(f"pd.cut({x}, {breaks}{options})")


@translates("matrix")
def _matrix(scope: Scope, call: Call) -> Code:
    given = {key: scope(node) for key, node in call.bind("data nrow ncol byrow").items()}
    shape = f"({given.get('nrow', -1)}, {given.get('ncol', -1 if 'nrow' in given else 1)})"
    if (data := given.get("data", scope.code("np.nan"))).single:
        return scope.code(f"np.full({shape}, {data}, dtype=float)")
    order = "" if "byrow" in given and given["byrow"].value else ', order="F"'
    return scope.code(f"np.reshape({data.unlabelled}, {shape}{order})")


@translates("inherits is.numeric is.character is.data.frame")
def _kind(scope: Scope, call: Call) -> Code:
    x = scope(call.nodes[0])
    if call.name == "inherits":
        if (wanted := scope.constant(call.nodes[1])) not in _CLASSES:
            raise UntranslatedError("it asks for an R class")
        return scope.code(f"isinstance({x}, {_CLASSES[wanted]})")
    if call.name == "is.data.frame":
        return scope.code(f"isinstance({x}, pd.DataFrame)")
    kind = "numeric" if call.name == "is.numeric" else "string"
    return scope.code(f"pd.api.types.is_{kind}_dtype({x.series})")
