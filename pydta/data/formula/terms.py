"""Model formulas: R's terms and coding, without ever running a formula as code."""

import ast
import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.data.formula.contrasts import CONTRASTS, Contrast
from pydta.data.formula.factors import CATEGORICAL, Columns, Factor, factor_of
from pydta.data.formula.r_syntax import (
    collation_key,
    is_name,
    is_number,
    outside_brackets,
    r_number,
    tokens_of,
)
from pydta.data.names import listing
from pydta.errors import InputError

MOST_COLUMNS = 100
_MOST_TERMS = 5_000  # Before repeats are merged.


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
        if (
            outline
            and _size(ast.parse(outline.replace("^", "**").replace(":", "@"), mode="eval").body)
            > _MOST_TERMS
        ):
            raise InputError(f"The formula makes more than {MOST_COLUMNS} columns. Simplify it.")
        # R's operators treat an empty side unevenly, and formulaic's in yet another way.
        if any("-" in inner and not list(Parsed(f"0 + {inner}")) for inner in _bracketed(outline)):
            raise InputError(f"A bracket in {text!r} cancels to nothing. Remove it.")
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


def _size(node: ast.expr) -> float:
    """About how many terms an outline expands to, with `@` for `:`."""
    match node:
        case ast.BinOp(left, ast.Pow(), ast.Constant(value=int(power))):
            return min(max(_size(left), 2), _MOST_TERMS) ** min(power, 20)
        case ast.BinOp(left, op, right):
            a, b = _size(left), _size(right)
            if isinstance(op, ast.MatMult):
                return a * b
            return a * b + a + b if isinstance(op, ast.Mult) else a + b
        case ast.UnaryOp(_, operand):
            return _size(operand)
    return 1


def _bracketed(outline: str) -> Iterator[str]:
    opened = []
    for position, character in enumerate(outline):
        if character == "(":
            opened.append(position)
        elif character == ")":
            yield outline[opened.pop() : position + 1]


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
            factor = factor_of(tokens[position : position + length])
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


def levels_of(values: pd.Series) -> tuple[object, ...]:
    """The levels that occur: in a Categorical's own order, else sorted as R sorts them."""
    present = values.dropna().unique().tolist()
    if isinstance(values.dtype, pd.CategoricalDtype):
        return tuple(values.cat.remove_unused_categories().cat.categories.tolist())
    if pd.api.types.is_numeric_dtype(values):
        return tuple(sorted(present))
    return tuple(sorted(present, key=collation_key))


def level_name(level: object) -> str:
    return f"{level:.15g}" if isinstance(level, float) else str(level)


def r_level_name(level: object) -> str:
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

        def suffix(level: object) -> str:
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

    def _coded(self, factor: Factor, level: object, values: Array) -> Array:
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
        if factor.wrapper in CATEGORICAL or factor.label in contrasts or not numeric:
            levels[factor.label] = found = levels_of(values)
            if len(found) < 2:
                raise InputError(f"{factor.label} has one level only. Remove it from the formula.")
        elif factor.wrapper:
            spread = float(values.std()) if factor.wrapper == "scale" else 1.0
            centres[factor.label] = float(values.mean()), spread or 1.0

    design: list[tuple[tuple[Factor, object], ...]] = [()] if formula.intercept else []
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


def _reduced(levels: tuple[object, ...], contrast: str | None) -> tuple[object, ...]:
    if contrast is None or len(levels) > MOST_COLUMNS + 1:
        return levels[1:]
    return CONTRASTS[contrast]([r_level_name(level) for level in levels])


INTERCEPT_ONLY = Coding(Formula(True, ()), {}, {}, ((),))
