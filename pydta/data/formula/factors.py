"""The pieces of a formula: a column, or arithmetic on columns, computed without running code."""

import ast
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.data.formula.r_syntax import (
    is_name,
    is_number,
    outside_brackets,
    printed,
    quoted,
    tokens_of,
)
from pydta.data.names import listing
from pydta.errors import InputError

_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "I": np.asarray,
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "sqrt": np.sqrt,
}
CATEGORICAL = ("C", "factor", "as.factor")
STANDARDISING = ("center", "scale")
_OPERATORS: dict[type, Callable[..., object]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
Columns = Mapping[str, pd.Series]


@dataclass(frozen=True)
class Factor:
    """A column, or a call on columns. `tree` names them `_0`, `_1`, ... as in `variables`."""

    label: str
    tree: ast.expr
    variables: tuple[str, ...]
    wrapper: str = ""

    @property
    def is_column(self) -> bool:
        return isinstance(self.tree, ast.Name)

    @property
    def r_label(self) -> str:
        return self.label if self.wrapper or not self.is_column else quoted(self.label)

    def values(self, columns: Columns) -> pd.Series:
        if self.is_column:
            return columns[self.variables[0]]
        for name in self.variables:
            if not pd.api.types.is_numeric_dtype(columns[name]):
                raise InputError(f"{self.label} needs numbers, but column {name!r} holds text.")
        inputs = [columns[name].to_numpy(dtype=float) for name in self.variables]
        with np.errstate(all="ignore"):
            return pd.Series(_compute(self.tree, inputs))


def evaluate(factor: Factor, inputs: Sequence[Array]) -> Array:
    """At arrays of any type, complex too, in the order of `factor.variables`."""
    return _compute(factor.tree, inputs)


def expression(text: str) -> Factor:
    """A column, or arithmetic on columns as it may stand inside `I()`."""
    return factor_of(tokens_of(text))


def factor_of(tokens: list[str]) -> Factor:
    if len(tokens) == 1 and is_name(tokens[0]):
        name = tokens[0].strip("`")
        return Factor(name, ast.Name("_0"), (name,))
    label, wrapper = printed(tokens), ""
    if tokens[1:2] == ["("] and tokens[0] in (*CATEGORICAL, *STANDARDISING):
        is_whole = len(list(outside_brackets(tokens))) == 3
        wrapper, tokens = (tokens[0], tokens[1:]) if is_whole else ("", tokens)
    variables: dict[str, str] = {}
    source = []
    for token, following in zip(tokens, [*tokens[1:], ""], strict=False):
        if is_name(token) and following != "(":
            token = variables.setdefault(token.strip("`"), f"_{len(variables)}")
        source.append(repr(float(token)) if is_number(token) else token.replace("^", "**"))
    refusal = InputError(
        f"{label[:200]!r} is not allowed in a formula. Use column names, arithmetic inside I(), "
        f"and {listing([*_FUNCTIONS, *CATEGORICAL, *STANDARDISING], 20)}; or add a column."
    )
    if not variables or len(source) > 300 or {"inf", "#"} & set(source):
        raise refusal
    try:
        tree = ast.parse(" ".join(source), mode="eval").body
    except (SyntaxError, ValueError) as error:
        raise refusal from error
    if not _is_arithmetic(tree):
        raise refusal
    return Factor(label, tree, tuple(variables), wrapper)


def _called(node: ast.expr) -> str:
    match node:
        case ast.Call(func=ast.Name(id=name), args=[_], keywords=[]):
            return name
    return ""


def _operation(node: ast.expr) -> tuple[Callable[..., object] | None, list[ast.expr]]:
    match node:
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
            return _OPERATORS.get(type(op)), [left, right]
        case ast.UnaryOp(op, operand):
            return _OPERATORS.get(type(op)), [operand]
        case ast.Call(args=arguments):
            return _FUNCTIONS.get(_called(node)), arguments
    return None, []


def _is_arithmetic(node: ast.expr) -> bool:
    if isinstance(node, ast.Constant):
        return type(node.value) in (int, float) and abs(node.value) < 1e300  # type: ignore[arg-type]
    function, operands = _operation(node)
    return isinstance(node, ast.Name) or bool(function and all(map(_is_arithmetic, operands)))


def _compute(node: ast.expr, inputs: Sequence[Array]) -> Any:
    if isinstance(node, ast.Constant):
        return np.float64(node.value)  # type: ignore[arg-type]
    if isinstance(node, ast.Name):
        return inputs[int(node.id[1:])]
    function, operands = _operation(node)
    assert function is not None
    values = [_compute(operand, inputs) for operand in operands]
    # In arithmetic a comparison counts as 0 or 1; numpy would add two of them as "or".
    return function(*(values if _called(node) == "I" else (1.0 * value for value in values)))
