"""R's functions that look values up, rank them or recode them."""

import pandas as pd

from pydta.migration.translator.arithmetic import combined
from pydta.migration.translator.scope import Code, Scope, mapping, translates
from pydta.migration.translator.syntax import Call, UntranslatedError


@translates("weighted.mean")
def _weighted_mean(scope: Scope, call: Call) -> Code:
    given = call.bind("x w")
    return scope.code(f"np.average({scope(given['x'])}, weights={scope(given['w'])})")


@translates("IQR rank cov2cor is.factor")
def _of_one_argument(scope: Scope, call: Call) -> Code:
    x = scope(call.bind("x")["x"])
    if call.name == "cov2cor":
        sd = f"np.sqrt(np.diag({x}))"
        return scope.code(f"{x:a} / np.outer({sd}, {sd})")
    texts = {
        "IQR": f"np.ptp(np.quantile({x}, [0.25, 0.75]))",
        "rank": f'{x.series:a}.rank(na_option="bottom")',
        "is.factor": f'{x.series:a}.dtype == "category"',
    }
    return scope.code(texts[call.name])


@translates("prop.table proportions")
def _shares(scope: Scope, call: Call) -> Code:
    given = call.bind("x margin")
    x, margin = scope(given["x"]).array, scope.constant(given.get("margin"))
    if margin is None:
        return scope.code(f"{x:a} / np.sum({x.unlabelled})")
    table = x if x.holds(pd.DataFrame) else scope.code(f"pd.DataFrame({x})")
    return scope.code(f"{table:a}.div({table:a}.sum(axis={2 - margin}), axis={margin - 1})")


@translates("match")
def _place(scope: Scope, call: Call) -> Code:
    """Where R gives NA, this raises an error."""
    given = call.bind("x table")
    x, table, each = scope(given["x"]), scope(given["table"]).listed, scope.fresh("each")
    if x.single:
        return scope.code(f"list({table}).index({x}) + 1")
    return scope.code(f"np.array([list({table}).index({each}) + 1 for {each} in {x}])")


@translates("append")
def _appended(scope: Scope, call: Call) -> Code:
    given = call.bind("x values")
    return combined(scope, Call("c", (("", given["x"]), ("", given["values"]))))


@translates("recode")
def _recoded(scope: Scope, call: Call) -> Code:
    (_, node), *pairs = call.arguments
    x = scope(node).series
    if not isinstance(x.element, str) or any(not key or key[0] == "." for key, _ in pairs):
        raise UntranslatedError("recode() is translated only from words to other values")
    new = mapping((key, scope(value)) for key, value in pairs)
    is_factor = isinstance(x.value.dtype, pd.CategoricalDtype)
    return scope.code(f"{x:a}.{'cat.rename_categories' if is_factor else 'replace'}({new})")


@translates("get")
def _by_name(scope: Scope, call: Call) -> Code:
    if scope.in_function:
        raise UntranslatedError("get() is translated only outside functions")
    return scope.code(f"globals()[{scope(call.bind('x')['x'])}]")
