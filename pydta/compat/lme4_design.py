"""From `response ~ fixed + (random | group)` and a data frame to lme4's matrices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.compat.frames import chosen_rows, columns_of, counts_of, numbers_of, vector
from pydta.data.formula.contrasts import CONTRASTS
from pydta.data.formula.factors import Columns, Factor, expression
from pydta.data.formula.r_syntax import outside_brackets, tokens_of
from pydta.data.formula.terms import (
    Coding,
    Formula,
    learn,
    levels_of,
    parse,
    r_level_name,
)
from pydta.data.names import listing
from pydta.engine.basis import dependent_column
from pydta.errors import FitError, InputError, check_choice

_EXAMPLE = '"cbind(TP, FN) ~ 1 + (1 | study)"'


@dataclass(frozen=True)
class MixedFormula:
    """`response` is one column, or the two of `cbind`.

    `groups` has the grouping of each random term, which has several factors for `a:b`.
    """

    response: tuple[Factor, ...]
    fixed: Formula
    random: tuple[Formula, ...]
    groups: tuple[tuple[Factor, ...], ...]
    offsets: tuple[Factor, ...]

    @property
    def fixed_variables(self) -> list[str]:
        return self.fixed.variables + [name for part in self.offsets for name in part.variables]

    @property
    def random_variables(self) -> list[str]:
        return [name for part in self.random for name in part.variables] + self.group_variables

    @property
    def group_variables(self) -> list[str]:
        return [name for group in self.groups for factor in group for name in factor.variables]

    def offset(self, columns: Columns, rows: int) -> Array:
        parts = (part.values(columns).to_numpy(dtype=float) for part in self.offsets)
        return sum(parts, np.zeros(rows))


class Grouping(NamedTuple):
    """Each row's level, as an index into the `labels` that occur, in R's order."""

    name: str
    codes: Array
    labels: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class MixedDesign:
    """The rows that are used, found at `rows` of the data: `y` events out of `n`.

    `z` has the columns of every random term in turn, and `groupings` the factor of each. All lie
    within the last. `columns` are the variables of the formula.
    """

    formula: MixedFormula
    fixed: Coding
    random: tuple[Coding, ...]
    groupings: tuple[Grouping, ...]
    rows: Array
    y: Array
    n: Array
    x: Array
    z: Array
    offset: Array
    columns: Columns
    notes: tuple[str, ...]

    @property
    def outer(self) -> Grouping:
        return self.groupings[-1]

    @property
    def is_nested(self) -> bool:
        return len({grouping.name for grouping in self.groupings}) > 1

    @property
    def blocks(self) -> list[slice]:
        """The columns of `z` that each random term has."""
        edges = np.cumsum([0, *(len(coding.columns) for coding in self.random)]).tolist()
        return [slice(*pair) for pair in pairwise(edges)]

    @property
    def effects(self) -> list[str]:
        return [name for coding in self.random for name in coding.r_names]


def parse_mixed(text: str, is_mixed: bool = True) -> MixedFormula:
    tokens = tokens_of(text) if isinstance(text, str) and len(text) <= 2000 else []
    left, *right = _split(tokens, "~")
    if len(right) != 1 or not left or tokens.count("(") != tokens.count(")"):
        raise InputError(
            f"formula must be text such as {_EXAMPLE}, with one ~ and every bracket closed; "
            f"got {str(text)[:80]!r}."
        )
    fixed: list[str] = []
    random: list[Formula] = []
    groups: list[tuple[Factor, ...]] = []
    offsets: list[Factor] = []
    signs = ["+", *(right[0][i] for i in outside_brackets(right[0]) if right[0][i] in ("+", "-"))]
    for sign, term in zip(signs, _split(right[0], "+", "-"), strict=True):
        if sign == "+" and term[:2] == ["offset", "("] and len(list(outside_brackets(term))) == 3:
            offsets.append(expression(" ".join(term[2:-1])))
            continue
        if not {"|", "||"} & set(term):
            fixed += [sign, *term] if term or fixed or groups else []
            continue
        sides = _split(term[1:-1], "|", "||")
        if sign != "+" or list(outside_brackets(term)) != [0, len(term) - 1] or len(sides) != 2:
            raise InputError(f"Add each random term in brackets of its own, as in {_EXAMPLE}.")
        effects, group = (parse(" ".join(side)) for side in sides)
        if not effects.intercept and not effects.terms:
            raise InputError("A random term is empty. Remove it, or write (1 | study).")
        apart = [Formula(True, ())] if effects.intercept else []
        apart += [Formula(False, (one,)) for one in effects.terms]
        if not group.terms:
            raise InputError(f"Each random term needs its group, as in {_EXAMPLE}.")
        for factors in group.terms[::-1]:
            own = apart if "||" in term else [effects]
            random += own
            # lme4 calls the inner level of a/b "b:a".
            groups += [factors[::-1] if "/" in sides[1] else factors] * len(own)
    if groups and not is_mixed:
        raise InputError("The formula has a random term. Use lme4.glmer.")
    if is_mixed and not groups:
        raise InputError(f"The formula needs a random term with its group, as in {_EXAMPLE}.")
    parts = parse(" ".join(fixed)), tuple(random), tuple(groups), tuple(offsets)
    return MixedFormula(_response(left), *parts)


def _split(tokens: list[str], *marks: str) -> list[list[str]]:
    cuts = [-1, *(i for i in outside_brackets(tokens) if tokens[i] in marks), len(tokens)]
    return [tokens[start + 1 : end] for start, end in pairwise(cuts)]


def _response(tokens: list[str]) -> tuple[Factor, ...]:
    if tokens[:2] != ["cbind", "("] or tokens[-1] != ")":
        return (expression(" ".join(tokens)),)
    if len(parts := _split(tokens[2:-1], ",")) != 2:
        raise InputError("cbind takes two counts, the events and the others: cbind(TP, FN).")
    return tuple(expression(" ".join(part)) for part in parts)


def _nested(formula: MixedFormula, columns: Columns) -> tuple[MixedFormula, tuple[Grouping, ...]]:
    """The random terms in lme4's order, from the factor with the most levels to the outermost."""
    found = [grouping_of(group, columns) for group in formula.groups]
    sizes, order = [len(grouping.labels) for grouping in found], list(range(len(found)))
    if (np.diff(sizes) > 0).any():
        order = np.argsort(sizes, kind="stable")[::-1].tolist()
    outer = found[order[-1]]
    for inner in found:
        if len(set(zip(inner.codes, outer.codes, strict=True))) > len(inner.labels):
            raise InputError(
                f"{inner.name} and {outer.name} are crossed, and glmer fits only factors nested in "
                "one, as in (1 | study/test). Make one of them a fixed effect, or use R."
            )
    random, groups = (
        tuple(formula.random[i] for i in order),
        tuple(formula.groups[i] for i in order),
    )
    return replace(formula, random=random, groups=groups), tuple(found[i] for i in order)


def design_of(
    text: str,
    frame: pd.DataFrame,
    contrasts: object = None,
    weights: object = None,
    subset: object = None,
    offset: object = None,
    *,
    is_mixed: bool = True,
) -> MixedDesign:
    formula, notes = parse_mixed(text, is_mixed), list[str]()
    names = [name for factor in formula.response for name in factor.variables]
    columns = columns_of(frame, names + formula.fixed_variables + formula.random_variables)
    used = chosen_rows(subset, frame, len(frame))
    totals = None if weights is None else vector("weights", weights, frame, len(frame))
    missing = used & (pd.DataFrame(columns).isna().any(axis=1).to_numpy())
    missing |= False if totals is None else used & totals.isna().to_numpy()
    known = np.zeros(len(frame))
    if offset is not None:
        known = numbers_of("offset", vector("offset", offset, frame, len(frame)))
    missing |= used & np.isnan(known)
    if missing.any():
        notes.append(f"Left out for a missing value: rows {listing(np.flatnonzero(missing) + 1)}.")
    if not (rows := np.flatnonzero(used & ~missing)).size:
        raise InputError("No row is both complete and in the subset. Check data and subset.")
    columns = {name: values.iloc[rows] for name, values in columns.items()}
    responses = {factor.label: factor.values(columns).set_axis(rows) for factor in formula.response}
    y, n = _counts(formula, responses, None if totals is None else totals.iloc[rows], notes)

    known = known[rows] + formula.offset(columns, len(rows))
    if not np.isfinite(known).all():
        raise InputError(f"Row {rows[~np.isfinite(known)][0] + 1}: the offset is not finite.")
    formula, groupings = _nested(formula, columns) if is_mixed else (formula, ())

    for_fixed, for_random = _contrasts(
        formula, columns, frame.attrs.get("contrasts"), contrasts, notes
    )
    fixed = learn(formula.fixed, columns, for_fixed)
    random = [learn(part, columns, for_random) for part in formula.random]
    x = fixed.matrix(columns, len(rows))
    while x.size and (column := dependent_column(x)) is not None:
        notes.append(f"{fixed.r_names[column]} is dropped: it is zero, or repeats earlier terms.")
        fixed = replace(fixed, columns=fixed.columns[:column] + fixed.columns[column + 1 :])
        x = np.delete(x, column, axis=1)
    z = np.hstack([x[:, :0], *(coding.matrix(columns, len(rows)) for coding in random)])
    if is_mixed and len(np.unique(groupings[-1].codes[n > 0])) < 2:
        raise FitError(f"{groupings[-1].name} needs at least two levels that have participants.")
    matrices = rows, y, n, x, z, known
    return MixedDesign(formula, fixed, tuple(random), groupings, *matrices, columns, tuple(notes))


def grouping_of(factors: Sequence[Factor], columns: Columns) -> Grouping:
    codes, names = [], []
    for factor in factors:
        levels = levels_of(values := factor.values(columns))
        codes.append(pd.Index(levels, dtype=object).get_indexer(values.astype(object)))
        names.append([r_level_name(level) for level in levels])
    sizes = [len(levels) for levels in names]
    present, group = np.unique(np.ravel_multi_index(codes, sizes), return_inverse=True)
    parts = map(np.take, names, np.unravel_index(present, sizes))
    name = ":".join(factor.label for factor in factors)
    return Grouping(name, group, tuple(map(":".join, zip(*parts, strict=True))))


def _counts(
    formula: MixedFormula,
    responses: Mapping[str, pd.Series],
    weights: pd.Series | None,
    notes: list[str],
) -> tuple[Array, Array]:
    for label, values in responses.items():
        if values.isna().any():
            raise InputError(f"Row {values.index[values.isna()][0] + 1}: {label} is undefined.")
    if len(formula.response) == 2:
        if weights is not None:
            raise InputError("cbind already gives the totals. Leave weights out.")
        y, rest = (counts_of(f.label, responses[f.label]) for f in formula.response)
        return y, y + rest
    ((label, values),) = responses.items()
    if not pd.api.types.is_numeric_dtype(values):
        first, *others = levels_of(values)
        if len(others) != 1:
            raise InputError(
                f"{label} must have two values, and has {listing([first, *others], 8)}. "
                "Code it as 0 and 1."
            )
        notes.append(f"In {label}, the event is {others[0]!r} and not {first!r}.")
        values = values != first
    values = values.astype(float)
    n = np.ones(len(values)) if weights is None else counts_of("weights", weights)
    y = values.to_numpy().clip(0, 1) * n
    if (bad := np.flatnonzero(~values.between(0, 1) | (np.abs(y - y.round()) > 1e-6))).size:
        raise InputError(
            f"Row {values.index[bad[0]] + 1}: {label} is {values.iloc[bad[0]]:g}. The response "
            "must be 0 or 1, cbind(events, others), or events / total with weights=total."
        )
    return y.round(), n


def _contrasts(
    formula: MixedFormula, columns: Columns, attached: object, given: object, notes: list[str]
) -> tuple[dict[str, str], dict[str, str]]:
    """For the fixed and for the random terms. As in R, `given` reaches the fixed ones only."""
    factors = {f.label: f for part in (formula.fixed, *formula.random) for f in part.factors}
    kinds = {label: factor.values(columns).dtype for label, factor in factors.items()}
    shared = {k: "contr.poly" for k, kind in kinds.items() if getattr(kind, "ordered", False)}
    shared |= {k: name for k, name in _contrast_names(attached).items() if k in factors}
    own = _contrast_names(given)
    if unknown := own.keys() - factors.keys():
        raise InputError(f"contrasts names {listing(unknown)}; the formula has {listing(factors)}.")
    for label in shared | own:
        if kinds[label].kind in "iuf" and not factors[label].wrapper:
            notes.append(f"{label} holds numbers, and is read as a factor since it has contrasts.")
    return shared | own, dict.fromkeys(own, "contr.treatment") | shared


def _contrast_names(given: object) -> dict[str, str]:
    if not isinstance(given, Mapping | None):
        raise InputError(f'contrasts must be a dict such as {{"T": "contr.sum"}}; got {given!r}.')
    names = {}
    for label, name in (given or {}).items():
        names[label] = "contr." + str(name).replace("_", ".").removeprefix("contr.")
        check_choice(f"The contrast for {label}", names[label], CONTRASTS)
    return names
