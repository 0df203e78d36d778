"""Model formulas: R's terms and coding, without ever running a formula as code."""

import ast
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.data.contrasts import CONTRASTS, Contrast
from pydta.data.names import listing
from pydta.data.r_syntax import (
    collation_key,
    is_name,
    is_number,
    outside_brackets,
    printed,
    quoted,
    r_number,
    tokens_of,
)
from pydta.errors import InputError

MOST_COLUMNS = 100
_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "I": np.asarray,
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "sqrt": np.sqrt,
}
_CATEGORICAL = ("C", "factor", "as.factor")
_STANDARDISING = ("center", "scale")
_OPERATORS: dict[type, Callable[..., Any]] = {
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


@dataclass(frozen=True)
class Formula:
    """The right side of a formula. Each term lists its factors; terms are in R's order."""

    intercept: bool
    terms: tuple[tuple[Factor, ...], ...]

    @property
    def factors(self) -> list[Factor]:
        return list({f.label: f for term in self.terms for f in term}.values())

    @property
    def variables(self) -> list[str]:
        return list(dict.fromkeys(name for f in self.factors for name in f.variables))

    def renamed(self, names: Mapping[str, str]) -> "Formula":
        """The same labels, reading their values from other columns."""
        terms = (
            tuple(replace(f, variables=tuple(names[v] for v in f.variables)) for f in term)
            for term in self.terms
        )
        return Formula(self.intercept, tuple(terms))


@lru_cache(maxsize=128)
def parse(text: str) -> Formula:
    """Read `~ a + b:c`. Only column names, arithmetic and a short list of calls are allowed."""
    from formulaic import Formula as Parsed
    from formulaic.errors import FormulaicError

    tokens = tokens_of(text.strip().removeprefix("~"))
    if {"~", "|", "||"} & set(tokens) or len(text) > 2000:
        raise InputError(f'Give the covariates alone, as in "~ test + year"; got {text[:80]!r}.')
    try:
        outline, factors = _outline(tokens)
        parsed = list(Parsed(outline, _ordering="none"))
    except InputError:
        raise
    except (FormulaicError, SyntaxError, ValueError, RecursionError) as error:
        raise InputError(
            f"Cannot read the formula {text!r}. Join its terms with +, :, * or /, close each "
            "bracket, and put a name with spaces or signs in backticks, as in `cut-off`."
        ) from error
    symbols = [{part.expr for part in term.factors} for term in parsed]
    terms = [tuple(f for symbol, f in factors.items() if symbol in used) for used in symbols]
    return Formula(() in terms, tuple(sorted(filter(None, terms), key=len)))


def _outline(tokens: list[str]) -> tuple[str, dict[str, Factor]]:
    """The formula with a symbol for each column or call, and what those stand for, in order.

    formulaic gets only this. It would read the inside of a call as Python, where `^` binds
    more weakly than `-`, and so lose the brackets of `I((age - 50)^2)`.
    """
    symbols: dict[str, str] = {}
    factors: dict[str, Factor] = {}
    outline, position = ["+"], 0
    while position < len(tokens):
        token, rest = tokens[position], tokens[position + 1 :]
        length = 1
        if is_name(token) and token != ".":
            if rest[:1] == ["("]:
                _, closing, *_ = outside_brackets(rest)
                length = closing + 2
            factor = _factor(tokens[position : position + length])
            token = symbols.setdefault(factor.r_label, f"v{len(symbols)}")
            factors.setdefault(token, factor)
        elif is_number(token) and outline[-1] != "^":
            alone = {outline[-1], *rest[:1]} <= {"+", "-"}
            if token not in ("0", "1") or not alone or outline.count("(") > outline.count(")"):
                raise ValueError("A number may only add or remove the intercept.")
        elif not is_number(token) and token not in "+-*/:^()":
            raise InputError(
                f"{token!r} is not allowed in a formula. Join terms with +, :, * or /, and put a "
                "name with spaces or signs in backticks, as in `cut-off`."
            )
        outline.append(token)
        position += length
    return " ".join(outline[1:]), factors


def expression(text: str) -> Factor:
    """A column, or arithmetic on columns as it may stand inside `I()`."""
    return _factor(tokens_of(text))


def _factor(tokens: list[str]) -> Factor:
    if len(tokens) == 1 and is_name(tokens[0]):
        name = tokens[0].strip("`")
        return Factor(name, ast.Name("_0"), (name,))
    label, wrapper = printed(tokens), ""
    if tokens[1:2] == ["("] and tokens[0] in (*_CATEGORICAL, *_STANDARDISING):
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
        f"and {listing([*_FUNCTIONS, *_CATEGORICAL, *_STANDARDISING], 20)}; or add a column."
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


def _operation(node: ast.expr) -> tuple[Callable[..., Any] | None, list[ast.expr]]:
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


def levels_of(values: pd.Series) -> tuple[Any, ...]:
    """The levels that occur: in a Categorical's own order, else sorted as R sorts them."""
    present = values.dropna().unique().tolist()
    if isinstance(values.dtype, pd.CategoricalDtype):
        return tuple(level for level in values.cat.categories.tolist() if level in present)
    if pd.api.types.is_numeric_dtype(values):
        return tuple(sorted(present))
    return tuple(sorted(present, key=collation_key))


def level_name(level: Any) -> str:
    return f"{level:.15g}" if isinstance(level, float) else str(level)


def r_level_name(level: Any) -> str:
    if isinstance(level, bool):
        return str(level).upper()
    return r_number(level) if isinstance(level, float) else str(level)


@dataclass(frozen=True, eq=False)
class Coding:
    """A formula with the levels and centres that it learnt from data.

    `columns` gives each column as (factor, level) pairs. The level is None for a number, and a
    `Contrast` where one was asked for.
    """

    formula: Formula
    levels: Mapping[str, tuple[Any, ...]]
    centres: Mapping[str, tuple[float, float]]
    columns: tuple[tuple[tuple[Factor, Any], ...], ...]

    @property
    def names(self) -> list[str]:
        """Such as `test[MRI]:year`; the intercept's name is empty."""
        return [
            ":".join(f.label if v is None else f"{f.label}[{level_name(v)}]" for f, v in column)
            for column in self.columns
        ]

    @property
    def r_names(self) -> list[str]:
        """As `model.matrix` gives them: `(Intercept)`, `testMRI:year`, `grade.L`."""

        def suffix(level: Any) -> str:
            if isinstance(level, Contrast):
                return level.suffix
            return "" if level is None else r_level_name(level)

        return [
            ":".join(f.r_label + suffix(level) for f, level in column) or "(Intercept)"
            for column in self.columns
        ]

    def matrix(self, columns: Columns, rows: int) -> Array:
        values = {f.label: self._checked(f, columns) for f in self.formula.factors}
        matrix = np.empty((rows, len(self.columns)))
        for index, column in enumerate(self.columns):
            parts = [self._coded(f, level, values[f.label]) for f, level in column]
            matrix[:, index] = reduce(operator.mul, parts, 1.0)
        return matrix

    def _coded(self, factor: Factor, level: Any, values: Array) -> Array:
        if isinstance(level, Contrast):
            return np.take(level.weights, values)
        return values if level is None else values == self.levels[factor.label].index(level)

    def _checked(self, factor: Factor, columns: Columns) -> Array:
        """Level numbers for a category, else the numbers themselves."""
        values = factor.values(columns)
        if factor.label in self.levels:
            levels = self.levels[factor.label]
            codes = pd.Index(levels, dtype=object).get_indexer(values.astype(object))
            if (codes < 0).any():
                raise InputError(
                    f"{factor.label} has no level {values[codes < 0].tolist()[0]!r}. "
                    f"Its levels are {listing(levels, 12)}."
                )
            return codes
        numbers = pd.to_numeric(values, errors="coerce").to_numpy(dtype=float)
        if not np.isfinite(numbers).all():
            row = int(np.flatnonzero(~np.isfinite(numbers))[0])
            given = ", ".join(f"{name} = {columns[name].iloc[row]}" for name in factor.variables)
            raise InputError(f"{factor.label} is not a finite number where {given}. Correct it.")
        centre, spread = self.centres.get(factor.label, (0.0, 1.0))
        return (numbers - centre) / spread


def learn(formula: Formula, columns: Columns, contrasts: Mapping[str, str] = {}) -> Coding:
    """Treatment coding, with a level dropped only where R drops it. No value may be missing.

    `contrasts` gives another coding, such as "contr.sum", for the categories that it labels.
    """
    levels, centres = {}, {}
    for factor in formula.factors:
        values = factor.values(columns)
        numeric = pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)
        if factor.wrapper in _CATEGORICAL or factor.label in contrasts or not numeric:
            levels[factor.label] = found = levels_of(values)
            if len(found) < 2:
                raise InputError(f"{factor.label} has one level only. Remove it from the formula.")
        elif factor.wrapper:
            spread = float(values.std()) if factor.wrapper == "scale" else 1.0
            centres[factor.label] = float(values.mean()), spread or 1.0

    design: list[tuple[tuple[Factor, Any], ...]] = [()] if formula.intercept else []
    earlier: list[set[str]] = []
    baseline_taken = formula.intercept
    for term in formula.terms:
        labels, choices = {f.label for f in term}, []
        for factor in term:
            options = levels.get(factor.label, (None,))
            if factor.label in levels:
                rest = labels - {factor.label}
                spanned = not rest or any(rest <= other for other in earlier)
                if spanned and baseline_taken:
                    options = _reduced(options, contrasts.get(factor.label))
                baseline_taken = True
            choices.append([(factor, level) for level in options])
        if len(design) + np.prod([float(len(c)) for c in choices]) > MOST_COLUMNS:
            raise InputError(
                f"The formula makes more than {MOST_COLUMNS} columns. If "
                f"{listing(sorted(labels))} should be numeric, correct the cells that hold text."
            )
        design += [column[::-1] for column in product(*choices[::-1])]
        earlier.append(labels)
    return Coding(formula, levels, centres, tuple(design))


def _reduced(levels: tuple[Any, ...], contrast: str | None) -> tuple[Any, ...]:
    if contrast is None or len(levels) > MOST_COLUMNS + 1:
        return levels[1:]
    return CONTRASTS[contrast]([r_level_name(level) for level in levels])


INTERCEPT_ONLY = Coding(Formula(True, ()), {}, {}, ((),))
