"""Comparing every printed number with R, and naming those that R has no value for.

The numbers are read from the summary, the JSON, the report and the exported tables. So a new
measure or model is accounted for at once: as not compared, until an oracle returns its key.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from pydta.document.numbers import Number, join, parse
from pydta.models.result import Result
from pydta.parity.calls import Answer
from pydta.parity.checks import (
    AGREE,
    CONFIRMS,
    FAIL,
    NOT_RUN,
    OWN_CODE,
    SELF,
    Check,
    Plan,
    Reference,
    kind_of,
    limit_for,
    within,
)
from pydta.parity.outputs import READERS
from pydta.parity.uncertainty import ENDS, is_too_wide, share_of, uncertainty

OUTPUTS = tuple(READERS)
MAIN_OUTPUTS = ("summary", "JSON")
STAGE = "printed"
UNCHECKED = "no oracle"
TOO_WIDE = "The sampling error is too large for this comparison to show agreement."
_CARRIED_OVER = (
    "The same formula in R, at pydta's reported estimate, gives pydta's value. It only carries "
    "over the difference between the two estimates, which does not fail."
)
_UNDEFINED = "At pydta's estimate neither side has a number, so nothing was compared."
_FROM_SE = (
    "The two standard errors agree, and R's limit becomes pydta's when its distance from the "
    "estimate is scaled by their ratio. A wide interval magnifies that small difference."
)


class Printed(NamedTuple):
    """One number, with the output of each time that it is printed."""

    name: str
    key: str
    value: float
    outputs: tuple[str, ...]


class _Value(NamedTuple):
    oracle: str
    limits: str
    at_ours: float | None
    kind: str
    value: float
    mcse: float
    scale: float
    uncertainty: float


def with_printed(fit: Result, plan: Plan, outputs: Collection[str]) -> Plan:
    """The plan, judging also the numbers that these outputs of the fit print."""
    whole = set(outputs) - set(MAIN_OUTPUTS)
    calls = {name: call for name, call in plan.calls.items() if whole or name not in plan.detailed}
    read = cache(lambda: read_outputs(fit, outputs))
    packages = [name for name, call in calls.items() if not call.own]
    for name, call in calls.items():
        if call.verifies:
            shown = {
                **call.hints["shown"],
                "claimed": _claimed(read()[0], name.rpartition(": ")[0]),
            }
            calls[name] = replace(call, hints={**call.hints, "shown": shown})

    def judge(answers: Mapping[str, Answer]) -> list[Check]:
        numbers, misprints = read()
        checks = list(plan.judge({k: v for k, v in answers.items() if k not in plan.detailed}))
        sound = not any(check.verdict == FAIL for check in checks)
        absent = [
            Check(name, "run", "all", reason=answer.problem)
            for name, answer in answers.items()
            if name in plan.detailed and answer.problem
        ]
        compared = account(numbers, plan.references(answers), sound, packages)
        return checks + absent + misprints + compared

    return replace(plan, calls=calls, judge=judge)


def _claimed(numbers: Iterable[Printed], part: str) -> dict[str, float]:
    """The limits of the model's own intervals by key, within this part of the result."""
    start = f"{part}." if part else ""
    found = {
        number.key.removeprefix(start): number.value
        for number in numbers
        if number.key.startswith(start)
        and number.key.endswith(ENDS)
        and not math.isnan(number.value)
    }
    return {k: v for k, v in found.items() if not k.startswith(("per_study", "empirical_bayes"))}


def read_outputs(fit: Result, outputs: Collection[str]) -> tuple[list[Printed], list[Check]]:
    """The distinct numbers; and a failure for each whose digits are not its value, rounded."""
    found: dict[tuple[str, str, str], tuple[float, list[str]]] = {}
    misprints = []
    for output in outputs:
        for place, number in READERS[output](fit):
            name = number.key or place
            entry = found.setdefault((name, number.key, repr(number.value)), (number.value, []))
            entry[1].append(output)
            if not _is_rounded(number):
                reason = f"The {output} prints {number.value:.9g} as {number.digits!r}."
                misprints.append(Check(SELF, STAGE, name, verdict=FAIL, reason=reason))
    return [Printed(n, key, v, tuple(seen)) for (n, key, _), (v, seen) in found.items()], misprints


def account(
    numbers: Sequence[Printed],
    references: Iterable[Reference],
    sound: bool,
    packages: Collection[str] = (),
) -> list[Check]:
    """One check a number. Unless the fit is `sound`, none is explained or vouched for.

    `packages` names the oracles that others wrote.
    """
    values: dict[str, _Value] = {}
    witnesses: dict[str, list[_Value]] = {}
    for reference in references:
        for key, value in _values_of(reference):
            if reference.limits != CONFIRMS:
                values.setdefault(key, value)
            if value.oracle != OWN_CODE and (
                reference.limits == CONFIRMS or value.oracle in packages
            ):
                witnesses.setdefault(key, []).append(value)
    checks, ours = [], {number.key: number for number in numbers}
    for number in numbers:
        theirs = values.get(number.key)
        if theirs is None or (math.isnan(number.value) and not math.isfinite(theirs.value)):
            # JSON writes an infinite number as it does an undefined one.
            if not math.isnan(number.value):
                reason = "R has no value for this number."
                check = Check(UNCHECKED, STAGE, number.name, number.value, reason=reason)
                checks.append(replace(check, outputs=number.outputs))
            continue
        check = _compare(number, theirs, theirs.value)
        if check.verdict == FAIL and sound:
            if _is_undefined_at_ours(number, theirs):
                checks.append(replace(check, verdict=NOT_RUN, reason=_UNDEFINED))
                continue
            if _is_carried_over(number, theirs):
                check = check.explained(_CARRIED_OVER)
            elif _follows_from_se(number, ours, values):
                check = check.explained(_FROM_SE)
        if (
            check.verdict == AGREE
            and theirs.mcse
            and is_too_wide(check, theirs.kind, theirs.uncertainty)
        ):
            check = replace(check, verdict=NOT_RUN, reason=TOO_WIDE)
        if check.verdict == AGREE and sound:
            check = replace(check, package=_vouching(check, witnesses.get(number.key, ())))
        checks.append(replace(check, outputs=number.outputs))
    return checks


def tally(checks: Iterable[Check]) -> dict[str, dict[str, int]]:
    """For each output: the numbers that it prints, those compared, and those a package confirms."""
    printed: Counter[str] = Counter()
    compared: Counter[str] = Counter()
    by_package: Counter[str] = Counter()
    for check in checks:
        printed.update(check.outputs)
        compared.update(check.outputs if check.verdict != NOT_RUN else ())
        by_package.update(check.outputs if check.package else ())
    return {
        name: {"printed": printed[name], "compared": compared[name], "by_package": by_package[name]}
        for name in OUTPUTS
        if printed[name]
    }


def _vouching(check: Check, witnesses: Iterable[_Value]) -> str:
    """The first package whose value is within the check's limit of pydta's."""
    agreeing = (w for w in witnesses if replace(check, reference=w.value).holds_for(check.ours))
    return next((witness.oracle for witness in agreeing), "")


def _is_rounded(number: Number) -> bool:
    if not number.digits:
        return number.digits is None
    value, half_unit = parse(number.digits.lstrip("<> "))
    if number.digits[0] in "<>":
        return number.value < value if number.digits[0] == "<" else number.value >= value
    return value == number.value or abs(value - number.value) <= half_unit * (1 + 1e-9)


def _is_undefined_at_ours(number: Printed, theirs: _Value) -> bool:
    return math.isnan(number.value) and theirs.at_ours is not None and math.isnan(theirs.at_ours)


def _is_carried_over(number: Printed, theirs: _Value) -> bool:
    if theirs.at_ours is None:
        return False
    if math.isnan(number.value):
        # JSON writes an infinite number as it does an undefined one.
        return math.isinf(theirs.at_ours)
    return _compare(number, theirs, theirs.at_ours).verdict == AGREE


@np.errstate(all="ignore")
def _follows_from_se(
    number: Printed, ours: Mapping[str, Printed], values: Mapping[str, _Value]
) -> bool:
    stem, _, end = number.key.rpartition(".")
    keys = [f"{stem}.estimate", f"{stem}.se", number.key]
    if end not in ("lower", "upper") or not all(key in ours and key in values for key in keys):
        return False
    theirs = [values[key] for key in keys]
    centre, se, limit = (v.value if v.at_ours is None else v.at_ours for v in theirs)
    if theirs[2].mcse or _compare(ours[keys[1]], theirs[1], se).verdict != AGREE:
        return False
    ratio = np.divide(ours[keys[1]].value, se)
    scales = [(np.log, np.exp)] if theirs[2].kind == "ratio" else [(logit, expit), (float, float)]
    rescaled = (back(g(centre) + ratio * (g(limit) - g(centre))) for g, back in scales)
    return any(_compare(number, theirs[2], value).verdict == AGREE for value in rescaled)


def _compare(number: Printed, theirs: _Value, value: float) -> Check:
    limit, relative = limit_for(theirs.limits, theirs.kind, theirs.scale, theirs.mcse)
    share = share_of(theirs.limits, theirs.kind, number.key.rpartition(".")[2])
    if theirs.mcse:
        # A sampled limit is absolute, even on a ratio.
        unit = abs(theirs.value) if theirs.kind == "ratio" else 1
        limit = max(limit, share * theirs.uncertainty * unit)
    elif share and theirs.kind == "se":
        limit = share
    elif share and theirs.uncertainty:
        limit = share * theirs.uncertainty
    rounding = 0.5 if theirs.kind == "per 1000" else 0.0
    return within(
        theirs.oracle, STAGE, number.name, number.value, value, limit + rounding, relative
    )


def _values_of(reference: Reference) -> Iterator[tuple[str, _Value]]:
    at_ours = {key: value for key, _, value, *_ in _leaves(reference.at_ours or {})}
    for key, *found in _leaves(reference.values):
        oracle = OWN_CODE if reference.own and re.search(reference.own, key) else reference.oracle
        yield key, _Value(oracle, reference.limits, at_ours.get(key), *found)  # type: ignore[arg-type]


def _leaves(
    value: object,
    path: Sequence[str] = (),
    kind: str = "estimate",
    mcse: Any = 0.0,
    scale: Any = 1.0,
    spread: float = 0.0,
) -> Iterator[tuple[str, str, float, float, float, float]]:
    if isinstance(value, Mapping):
        errors = value.get("mcse") or (mcse if isinstance(mcse, Mapping) else {})
        kind, scales = value.get(".kind", kind), value.get(".scale", {})
        spread = uncertainty(value, kind)
        for name, item in value.items():
            if name not in (".kind", ".scale", "mcse"):
                marks = errors.get(name), scales.get(name), spread
                yield from _leaves(item, (*path, name), kind, *marks)
    elif isinstance(value, list | tuple | np.ndarray):
        for index, item in enumerate(value):
            error = mcse[index] if isinstance(mcse, list) else 0.0
            yield from _leaves(item, (*path, str(index)), kind, error)
    elif isinstance(value, float | int):
        yield join(*path), kind_of(path, kind), float(value), mcse or 0.0, scale or 1.0, spread
