"""Comparing a Python result with a nested list of named numbers from R or from print."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np
import pandas as pd

from pydta.errors import InputError
from pydta.models.result import Result
from pydta.parity.calls import Answer, RCall
from pydta.parity.checks import (
    AGREE,
    FAIL,
    Check,
    Plan,
    Reference,
    compare,
    failure,
    kind_of,
    not_run,
    within,
)


def compare_values(
    oracle: str, result: object, reference: Mapping[str, object], limits: str = "closed_form"
) -> list[Check]:
    """One check for each named value in `reference`, looked up by that name in `result`.

    Names such as `se`, `bse`, `se_x` and `x.se` get the relative limit; `llf` and `logLik` the
    likelihood limit. Under "monte_carlo", `mcse` on either side holds errors under the same names.
    """
    aside = ("mcse", "printed", "evidence")
    compared = {name: value for name, value in reference.items() if name not in aside}
    checks = []
    for path, theirs in _leaves(compared):
        name = ".".join(path)
        if theirs is None:
            # R gives NULL for a misspelt component, which must not pass for agreement.
            if _has_number(result, path):
                checks.append(failure(oracle, "R returned NULL where pydta has a value.", name))
            continue
        try:
            ours = lookup(result, path)
        except LookupError:
            checks.append(failure(oracle, "pydta's result has no value of this name.", name))
            continue
        if np.asarray(theirs).dtype.kind == "U":
            left, right = (np.ravel(side).astype(str).tolist() for side in (ours, theirs))
            reason = "" if left == right else f"pydta gives {left} and the reference {right}."
            checks.append(
                Check(oracle, "value", name, verdict=FAIL if reason else AGREE, reason=reason)
            )
            continue
        mcse = np.hypot(*(_mcse(side, path) for side in (result, reference)))
        checks.append(compare(oracle, name, ours, theirs, limits, kind_of(path), mcse=mcse))
    return checks or [failure(oracle, "The reference holds no values.")]


def closed_form_plan(
    fit: Result,
    calls: Mapping[str, RCall],
    data: pd.DataFrame,
    limits: Mapping[str, str] = {},
    detailed: Collection[str] = (),
) -> Plan:
    """Compare all that each call returns with the values of the same names in `fit`.

    They also serve for the printed numbers, with any more that it returns under "printed".
    `limits` names the row of limits for each call whose answer is not in closed form.
    """
    rows = {name: limits.get(name, "closed_form") for name in calls}

    def judge(answers: Mapping[str, Answer]) -> Iterator[Check]:
        for name, answer in answers.items():
            if answer.problem:
                yield not_run(name, answer.problem)
            else:
                yield from compare_values(name, fit, answer.values, rows[name])

    def references(answers: Mapping[str, Answer]) -> Iterator[Reference]:
        for name, answer in answers.items():
            yield from whole_answers(rows[name], {name: answer})

    return Plan(calls, judge, data, references=references, detailed=detailed)


def whole_answers(limits: str, answers: Mapping[str, Answer]) -> Iterator[Reference]:
    """Each answer as a reference for the printed numbers, beginning with its "printed" part."""
    for name, answer in answers.items():
        if not answer.problem:
            yield Reference(name, answer.values.get("printed", {}), limits)
            yield Reference(name, answer.values, limits)


def compare_printed(oracle: str, quantity: str, ours: float, printed: str) -> Check:
    """Agree if `ours` rounds to `printed`, a figure as text, such as ".71" or "69.8%"."""
    text = str(printed).strip().replace("−", "-").replace(",", ".")
    try:
        figure = Decimal(text.removesuffix("%").strip()).scaleb(-2 if text.endswith("%") else 0)
        half_unit = 0.5 * 10.0 ** int(figure.as_tuple().exponent)
    except (InvalidOperation, ValueError):
        raise InputError(
            f"{quantity} must be a number as printed, such as 0.71 or 71.2%; got {printed!r}."
        ) from None
    # A value exactly halfway may have been rounded either way.
    check = within(oracle, "published", quantity, ours, float(figure), half_unit * (1 + 1e-9))
    return replace(check, limit=half_unit)


def lookup(result: object, path: tuple[str, ...] | str) -> Any:
    """Follow keys, attributes and positions, calling any method met: "params.logit_sens"."""
    for step in path.split(".") if isinstance(path, str) else path:
        result = _step(result, step)
    return result


def _step(value: object, name: str) -> object:
    if isinstance(value, Mapping | pd.Series | pd.DataFrame):
        labels = {str(key): key for key in value.keys()}  # noqa: SIM118 (a Series iterates values)
        if name in labels:
            return value[labels[name]]
    for attribute in (name, name.replace(".", "_")):
        if hasattr(value, attribute):
            found = getattr(value, attribute)
            return found() if callable(found) else found
    if name.isdigit() and isinstance(value, list | tuple | np.ndarray | pd.Series | pd.DataFrame):
        return getattr(value, "iloc", value)[int(name)]
    if "." in name:
        return lookup(value, name)
    raise LookupError(name)


def _has_number(result: object, path: tuple[str, ...]) -> bool:
    try:
        ours = lookup(result, path)
    except LookupError:
        return False
    return bool(np.any(pd.notna(ours)))


def _leaves(value: object, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _leaves(item, (*path, name))
    else:
        yield path, value


def _mcse(side: object, path: tuple[str, ...]) -> Any:
    try:
        return np.ravel(np.asarray(lookup(side, ("mcse", *path)), dtype=float))
    except LookupError:
        return 0.0
