"""Comparing pydta's result of one call with R's recorded result, under the harness's limits."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.parity.calls import RList
from pydta.parity.checks import FAIL, NO_NUMBER, Check, failure, kind_of, limit_for, within
from pydta.parity.shipped import entries
from pydta.parity.values import lookup

Leaf = RList
# How a number is compared, by the last of the names that lead to it which says so.
_KINDS = {
    "se": r"Std\. Error|SE|std\.error|se[A-Z_.].*|w[._].*|weights|condsd",
    "ratio": r"(DOR|posLR|negLR|theta)(\.ci)?|CIcoef",
    "statistic": r"[zt]([ .]?(val.*|ratio))?|statistic.*|Chi.*|C?Q.*|((low|upp)er\.)?H(2|\.w)?",
    "correlation": r"p|p[-.]value|pval.*|Pr\(.*|cor[A-Z].*",
    "criterion": r"AIC|BIC|deviance|-2\*log\(L\)",
    "llf": r"LogLik",
    "percent": r"Isq",
    "covariance": r"vcov|vb",
}
_STRICT = (
    "R's search stopped early. Repeated with strict settings, the same call gives pydta's value."
)
_RESTARTED = (
    "R's search stopped at a lower likelihood. Begun at pydta's estimate, it gives pydta's value."
)
# These hold a model's coefficients or their limits.
_COEFFICIENTS = r"coef|coefficients|fixef|confint|params|b|beta|ci\.[lu]b"


@dataclass(frozen=True)
class Comparison:
    """`absent` names R's components that pydta's result lacks."""

    checks: tuple[Check, ...]
    absent: tuple[str, ...]


def compare_call(oracle: str, result: object, call: RList) -> Comparison:
    """One check for each vector, or column of a table, that both results have."""
    checks, absent = [], []
    with warnings.catch_warnings():
        # Reading a number that R gets wrong warns; here the verdict says so instead.
        warnings.simplefilter("ignore")
        result = _view(result, call)
        for leaf in call["leaves"]:
            label = "$".join(leaf["path"]) or call["name"]
            try:
                ours = lookup(result, tuple(leaf["path"]))
            except LookupError:
                ours = None
            if ours is None or isinstance(ours, str):
                absent.append(label)
                continue
            try:
                checks += list(_checks(oracle, ours, leaf, call))
            except (LookupError, TypeError, ValueError):
                reason = f"pydta's value, a {type(ours).__name__}, does not have R's form."
                checks.append(failure(oracle, reason, label))
    return Comparison(tuple(c for c in checks if c.reason != NO_NUMBER), tuple(absent))


def leaves_like(result: object, call: RList) -> list[Leaf]:
    """pydta's numbers in the places of R's."""
    view, found = _view(result, call), list[Leaf]()
    for leaf in call["leaves"]:
        with suppress(LookupError, TypeError, ValueError):
            values = aligned(lookup(view, tuple(leaf["path"])), leaf)
            found.append({"path": leaf["path"], "values": values.ravel().tolist()})
    return found


def _view(result: Any, call: RList) -> object:
    """As `view_of` in parity/r/script_results.R, where the names alone do not lead there."""
    if "SummaryPts" in call["classes"]:
        return {"means": {name: np.mean(result[name]) for name in result}}
    quartiles = np.array([0.25, 0.5, 0.75])
    if call["name"] == "mcsroc":
        return {"fpr": np.quantile(result.x, quartiles), "sens": np.quantile(result.y, quartiles)}
    if call["name"] == "talpha":
        return {"linkfun": result.linkfun(quartiles)}
    return result


def _checks(oracle: str, ours: object, leaf: Leaf, call: RList) -> Iterator[Check]:
    table, theirs = aligned(ours, leaf), matrix(leaf)
    names = [call["name"], *leaf["path"]]
    label = "$".join(leaf["path"]) or call["name"]
    kind = _kind(names, call)
    if table.shape != theirs.shape or not leaf["columns"] or kind == "covariance":
        parts: list[tuple[str, str, Any]] = [(label, kind, slice(None))]
    else:
        columns = enumerate(leaf["columns"])
        parts = [(f"{label}[, {c}]", _kind([*names, c], call), i) for i, c in columns]
    scale = _scale(leaf, call)
    for name, kind, column in parts:
        part = (oracle, name, table[:, column], column, kind, scale)
        check = _compare(*part, leaf, call["limits"])
        for other in call["alternatives"] if check.verdict == FAIL else ():
            for right in _same_place(other["leaves"], leaf, column):
                if _compare(*part, right, call["refit_limits"]).verdict != FAIL:
                    reason = other.get("reason") or _reason(other["known"], call)
                    check = check.explained(reason, other["known"])
        yield check


def _scale(leaf: Leaf, call: RList) -> Array:
    """A search finds a coefficient to a share of its standard error, which may be far above 1."""
    scale, errors = np.ones_like(matrix(leaf)), np.fmax(1, call.get("scales", []))
    if errors.size and re.fullmatch(_COEFFICIENTS, [call["name"], *leaf["path"]][-1]):
        if scale.size == errors.size:
            return errors.reshape(scale.shape, order="F")
        if len(scale) >= errors.size:
            scale[: errors.size] = errors[:, None]
    return scale


def _compare(
    oracle: str,
    name: str,
    ours: Array,
    column: Any,
    kind: str,
    errors: Array,
    leaf: Leaf,
    limits: str,
) -> Check:
    theirs, scale = matrix(leaf)[:, column], 1.0
    if kind == "covariance" and theirs.shape == (len(theirs), len(theirs)):
        scale = np.sqrt(np.abs(np.outer(np.diag(theirs), np.diag(theirs)))).ravel()
    elif kind == "covariance":
        kind = "estimate"
    if leaf.get("mcse") is not None:
        mcse = np.hypot(matrix(leaf, "mcse")[:, column], _rounding(theirs))
        limit, relative = limit_for("monte_carlo", kind, mcse=np.ravel(mcse))
    elif kind == "statistic":
        # It grows as a standard error shrinks, so beyond 1 it has that error's relative limit.
        limit, relative = limit_for(limits, "se")[0] * np.fmax(1, np.abs(theirs)).ravel(), False
    else:
        limit, relative = limit_for(limits, kind, scale)
        limit = limit * errors[:, column].ravel() if kind == "estimate" else limit
    return within(oracle, "value", name, ours, theirs, np.nan_to_num(limit), relative)


def _rounding(values: Array) -> Array:
    """The error that rounding adds to a difference; mada rounds its summaries of draws."""
    digits = [len(f"{value:.12f}".rstrip("0").partition(".")[2]) for value in values.ravel()]
    units = 10.0 ** -np.reshape(digits, values.shape).astype(float)
    with np.errstate(all="ignore"):
        # A value such as 0.5 has lost its last zeros.
        return np.fmin(units, np.fmax(np.abs(values) / 100, 1e-3)) / np.sqrt(6)


def _kind(names: Sequence[str], call: RList) -> str:
    if {"rma", "list.rma"} & set(call["classes"]) and names[-1] in ("I2", "R2"):
        return "percent"
    for name in reversed(names):
        for kind, pattern in _KINDS.items():
            if re.fullmatch(pattern, name):
                return kind
    return kind_of(names)


def matrix(leaf: Leaf, key: str = "values") -> Array:
    return np.asarray(leaf[key], dtype=float).reshape(-1, int(leaf["width"]))


def aligned(ours: object, leaf: Leaf) -> Array:
    """pydta's numbers in R's shape: by label where both have the same labels, or else in order."""
    if isinstance(ours, pd.DataFrame):
        if leaf["columns"] and set(leaf["columns"]) <= set(ours.columns):
            ours = ours[leaf["columns"]]
    elif not isinstance(ours, np.ndarray | pd.Series | list | tuple | Real):
        # R's named vector or one-row table, held as components.
        names = leaf["columns"] or leaf["rows"] or ()
        ours = np.column_stack([lookup(ours, (name,)) for name in names]) if names else ours
    if isinstance(ours, pd.DataFrame | pd.Series) and ours.index.is_unique:
        if len(ours) == len(leaf["rows"]) and set(ours.index) == set(leaf["rows"]):
            ours = ours.loc[leaf["rows"]]
        if isinstance(ours, pd.DataFrame):
            ours = ours.select_dtypes(exclude=["object", "string", "category"])
    table, shape = np.asarray(ours, dtype=float), matrix(leaf).shape
    return table.reshape(shape if table.size == np.prod(shape) else (-1, 1))


def _same_place(leaves: Sequence[Leaf], leaf: Leaf, column: object) -> Iterator[Leaf]:
    """Another R result's values for this leaf, in this leaf's shape."""
    theirs = matrix(leaf)
    named = [*leaf["path"], leaf["columns"][column]] if isinstance(column, int) else None
    for other in leaves:
        values = np.ravel(other["values"])
        if other["path"] == leaf["path"] and values.size == theirs.size:
            yield {"values": values, "width": leaf["width"]}
        elif other["path"] == named and values.size == len(theirs):
            yield {"values": values.repeat(theirs.shape[1]), "width": leaf["width"]}


def _reason(known: str, call: RList) -> str:
    if not known:
        return _RESTARTED if call.get("restarted") else _STRICT
    return f"{entries('differences')[known]['title']}. Put right, R gives pydta's value."
