"""The methods that a simulation compares: pydta's, R's, or the caller's own function."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from pydta.arrays import Array
from pydta.data.studies import Studies
from pydta.errors import InputError, RUnavailableError, check_choice
from pydta.measures.estimate import critical_value
from pydta.measures.moments import MARGINS
from pydta.models.accuracy.fit import AccuracyFit
from pydta.simulation.batch import FAILED, row_of
from pydta.simulation.many import checked_batch

Method = str | Mapping[str, Any] | Callable[[Studies], Any]
NATIVE: dict[str, dict[str, object]] = {
    "bivariate": {"model": "bivariate"},
    "laplace": {"model": "bivariate", "nagq": 1},
    "reitsma": {"model": "reitsma"},
    "reitsma-ml": {"model": "reitsma", "method": "ml"},
}
R_PEERS = {
    "lme4": "repeated_lme4:fits",
    "glmmTMB": "repeated_glmmtmb:fits",
    "mada": "repeated_mada:fits",
}


@dataclass(frozen=True)
class Runner:
    """Gives one table for each of `names`. `identity` is what decides its answers."""

    names: Sequence[str]
    identity: str
    run: Callable[[Array], list[pd.DataFrame]]


def runners(methods: Mapping[str, Method], level: float) -> list[Runner]:
    """Native methods that differ only in their interval share one fit."""
    found: list[Runner] = []
    shared: dict[str, tuple[dict[str, Any], dict[str, str]]] = {}
    for name, method in methods.items():
        if callable(method):
            found.append(Runner([name], _identity(method), partial(_run_function, method)))
        elif isinstance(method, str) and method in R_PEERS:
            found.append(
                Runner([name], f"{method} {_r_versions(method)}", partial(_run_r, method, level))
            )
        else:
            options = _native_options(method) | {"level": level}
            ci = str(options.pop("ci", "auto"))
            key = repr((sorted(options.items()), ci == "bootstrap"))
            shared.setdefault(key, (options, {}))[1][name] = ci
    for key, (options, intervals) in shared.items():
        batch = checked_batch(options.pop("model", "bivariate"), options, list(intervals.values()))
        found.append(Runner(list(intervals), key + repr(batch.intervals), batch.fit))
    return found


def _native_options(method: object) -> dict[str, Any]:
    if isinstance(method, Mapping):
        return dict(method)
    if not isinstance(method, str):
        raise InputError(f"A method is a name, a mapping of options or a function; got {method!r}.")
    name, _, ci = method.partition(":")
    if name in R_PEERS:
        raise InputError(f"{name} gives Wald intervals only. Write it without ':{ci}'.")
    check_choice("A method", name, [*NATIVE, *R_PEERS])
    return NATIVE[name] | {"ci": ci or "auto"}


def _identity(function: Callable[..., object]) -> str:
    """Its code and the values bound to it, so that an edited function is run afresh."""
    if isinstance(function, partial):
        return repr((_identity(function.func), function.args, function.keywords))
    if not inspect.isfunction(function):
        return repr(function)
    bound = inspect.getclosurevars(function)
    plain = {k: v for k, v in bound.globals.items() if isinstance(v, str | int | float | tuple)}
    code = function.__code__
    constants = [getattr(value, "co_code", value) for value in code.co_consts]
    defaults = function.__defaults__, function.__kwdefaults__
    return repr((code.co_code, code.co_names, constants, defaults, bound.nonlocals, plain))


def _run_function(function: Callable[[Studies], object], counts: Array) -> list[pd.DataFrame]:
    rows = []
    for review in counts:
        try:
            rows.append(_row(function(Studies.from_counts(*review.T))))
        except Exception as error:  # Whatever goes wrong in the caller's method is its failure.
            rows.append(FAILED | {"error": f"{type(error).__name__}: {error}"})
    return [pd.DataFrame(rows)]


def _row(result: object) -> dict[str, object]:
    if isinstance(result, AccuracyFit):
        row = row_of(result)
        return (
            row
            if result.links[0].name == result.links[1].name == "logit"
            else row | {"cov_means": np.nan}
        )
    read = result.get if isinstance(result, Mapping) else partial(getattr, result)
    row = FAILED | {
        "converged": bool(read("converged", True)),
        "boundary": bool(read("boundary", False)),
    }
    for name in MARGINS:
        value = read(name, None)
        if value is None:
            raise InputError(f"the result needs {name}, as (estimate, lower, upper) or an Estimate")
        parts = (value.estimate, value.lower, value.upper) if hasattr(value, "lower") else value
        row.update(zip((name, f"{name}_lower", f"{name}_upper"), map(float, parts), strict=True))
    return row | {"error": ""}


def _ask_r(peer: str, counts: Array) -> Any:
    from pydta.parity.calls import RCall
    from pydta.parity.session import shared_session

    data = pd.DataFrame(counts.reshape(-1, 4), columns=["TP", "FP", "FN", "TN"])
    data["review"] = np.arange(len(counts)).repeat(counts.shape[1])
    return shared_session().run(RCall(R_PEERS[peer], {"data": data}), timeout=60 + 20 * len(counts))


def _r_versions(peer: str) -> Mapping[str, str]:
    answer = _ask_r(peer, np.array([[[9, 2, 3, 20], [15, 6, 1, 30], [7, 1, 6, 25]]]))
    if answer.problem:
        raise RUnavailableError(f"The method {peer} cannot run: {answer.problem}")
    return answer.versions


def _run_r(peer: str, level: float, counts: Array) -> list[pd.DataFrame]:
    answer = _ask_r(peer, counts)
    if answer.problem:
        return [pd.DataFrame([FAILED | {"error": answer.problem}] * len(counts))]
    table = pd.DataFrame({name: np.atleast_1d(values) for name, values in answer.values.items()})
    for name, short in zip(MARGINS, ("sens", "spec"), strict=True):
        mean, half = table[f"mean_{short}"], critical_value(level) * table[f"se_{short}"]
        table[name], table[f"{name}_lower"], table[f"{name}_upper"] = expit(
            [mean, mean - half, mean + half]
        )
    table[["converged", "boundary"]] = table[["converged", "boundary"]] == 1
    return [table.reindex(columns=[*FAILED, "error"])]
