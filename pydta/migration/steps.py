"""Repeating each recorded call in Python, on the values that R gave it."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace

import numpy as np

from pydta.arrays import Array
from pydta.compat import lme4
from pydta.compat.arguments import UnknownArgumentError
from pydta.compat.lme4_fit import GlmerMod
from pydta.compat.mada.objects import Reitsma
from pydta.errors import PydtaError
from pydta.migration.comparison import compare_call
from pydta.migration.packages import DISPLAYS, modules, python_name, watched
from pydta.migration.recorded import table_of
from pydta.migration.translation import Statement, Translator, UnsupportedError, plain_name
from pydta.parity import checks as harness
from pydta.parity.calls import RList
from pydta.parity.checks import Check
from pydta.parity.values import lookup

AGREES, EXPLAINED, DIFFERS, UNSUPPORTED, REPEATED, NOT_RUN = VERDICTS = (
    "agrees",
    "explained",
    "differs",
    "unsupported",
    "repeated",
    "not run",
)
_VERDICT_OF = {harness.AGREE: AGREES, harness.EXPLAINED: EXPLAINED, harness.FAIL: DIFFERS}


@dataclass(frozen=True)
class Step:
    """One call of the script. It is `statistical` unless it only prints, draws or sets options.

    `python` is the statement that repeats it, and `absent` names R's components that pydta lacks.
    `start` is pydta's estimate, if it differs from R's and has the higher likelihood.
    `ignored` names the arguments that neither R's function nor pydta's knows.
    """

    line: int
    function: str
    source: str
    statistical: bool
    verdict: str
    reason: str = ""
    python: Statement | None = None
    checks: tuple[Check, ...] = ()
    absent: tuple[str, ...] = ()
    start: RList | None = None
    ignored: tuple[str, ...] = ()


def repeat(recording: RList) -> list[Step]:
    """A step for each recorded call."""
    translator, steps = Translator(recording), []
    namespace: dict[str, object] = {"np": np, **modules()}
    with quietly():
        for number, call in enumerate(recording["calls"], 1):
            step = _step(call, recording, translator, namespace)
            if step.python:
                translator.done[number] = step.python
            steps.append(step)
    return steps


def never_reached(recording: RList) -> Iterator[Step]:
    """A step for each broken statement that names a statistical function or package."""
    names = {name.rstrip("_") for m in modules().values() for name in m.__all__} - set(DISPLAYS)
    called = "|".join(name.replace("_", "[._]") for name in sorted(names))
    packages = "|".join(watched())
    pattern = re.compile(
        rf"(?<![\w.$])(?:(?:{packages}):::?([\w.]+)\s*\(|({called})\s*\("
        rf"|(library)\s*\(\W*(?:{packages})\b)"
    )
    reported = {call["statement"] for call in recording["calls"] if call.get("error")}
    statements = [s for i, s in enumerate(recording["statements"], 1) if i not in reported]
    for each in (*statements, *recording["unparsed"]):
        if each["error"] and (found := pattern.search(re.sub("#.*", "", each["source"]))):
            name, reason = found[found.lastindex or 0], f"R stopped: {each['error']}"
            statistical = name.partition(".")[0] not in DISPLAYS
            yield Step(int(each["line"]), name, each["source"], statistical, NOT_RUN, reason)


def _step(
    call: RList,
    recording: RList,
    translator: Translator,
    namespace: dict[str, object],
) -> Step:
    name = plain_name(call, recording["calls"])
    draws = name in DISPLAYS or call["draws"]
    draws = draws or (not call["leaves"] and _is_madas(call, recording))
    statistical = not draws and "merControl" not in call["classes"]
    step = Step(int(call["line"]), name, call["source"], statistical, UNSUPPORTED)
    if call.get("error"):
        reason = f"R stopped: {call['error']}"
        return replace(step, statistical=name not in DISPLAYS, verdict=NOT_RUN, reason=reason)
    try:
        python = translator.statement(call)
        for number in python.frames:
            if translator.frame_names[number] not in namespace:
                namespace[translator.frame_names[number]] = table_of(
                    recording["frames"][number - 1]
                )
        exec(python.code, namespace)
    except UnknownArgumentError as error:
        if fewer := _without(call, error.name):
            return _step(fewer, recording, translator, namespace)
        return replace(step, reason=str(error))
    except (UnsupportedError, PydtaError) as error:
        return replace(step, reason=str(error))
    except Exception as error:
        if unknown := re.search(r"unexpected keyword argument '(\w+)'", str(error)):
            if name in DISPLAYS and (fewer := _without(call, unknown[1])):
                return _step(fewer, recording, translator, namespace)
            return replace(step, reason=f"pydta.compat does not take the argument {unknown[1]}.")
        # One call that pydta cannot make must not hide the verdicts on the others.
        return replace(step, reason=f"pydta stopped with {type(error).__name__}: {error}")
    step = replace(step, python=python, ignored=call.get("ignored", ()))
    if not statistical:
        return replace(step, verdict=REPEATED)
    return _judged(step, namespace[python.variable], call)


def _without(call: RList, name: str) -> RList | None:
    """R passes over a name that it does not know. The comparison shows if it did so here."""
    ignored = call.get("ignored", ())
    stray = (k for k in call["names"] if python_name(k) == name and k not in call["formals"])
    return next(({**call, "ignored": (*ignored, k)} for k in stray if k not in ignored), None)


def _is_madas(call: RList, recording: RList) -> bool:
    """Several of mada's functions draw instead of returning numbers, if asked to."""
    sources = (recording["calls"][int(a["call"]) - 1] for a in call["arguments"] if "call" in a)
    return any(each["package"] == "mada" for each in (call, *sources))


def _judged(step: Step, result: object, call: RList) -> Step:
    found = compare_call(f"Line {step.line}, {step.function}", result, call)
    step = replace(step, checks=found.checks, absent=found.absent)
    if step.ignored and harness.overall(found.checks) == harness.FAIL:
        return replace(step, reason=f"pydta.compat does not take {', '.join(step.ignored)}.")
    verdict = _VERDICT_OF.get(harness.overall(found.checks))
    if verdict is None and step.function == "summary" and isinstance(result, str):
        return replace(step, statistical=False, verdict=REPEATED)
    if verdict is None:
        return replace(step, reason="pydta ran the call, but no number could be compared.")
    lacking = [name for name in call["reads"] if not _has(result, name)]
    if lacking and verdict != DIFFERS:
        return replace(step, reason=f"The script reads {', '.join(lacking)}, which pydta lacks.")
    start = _higher_maximum(result, call) if verdict == DIFFERS else None
    return replace(step, verdict=verdict, start=start)


def _higher_maximum(result: object, call: RList) -> RList | None:
    theirs = [leaf["values"] for leaf in call["leaves"] if leaf["path"] in (["llf"], ["logLik"])]
    if isinstance(result, GlmerMod) and theirs and result.llf > theirs[0]:
        factors = (_cholesky(cov.to_numpy()) for cov in lme4.VarCorr(result).values())
        theta = np.concatenate([factor.T[np.triu_indices(len(factor))] for factor in factors])
        return {"theta": theta, "fixef": result.params.to_numpy()}
    if isinstance(result, Reitsma) and theirs and result.quiet.logLik > theirs[0]:
        factor = None if result.Psi is None else _cholesky(result.quiet.Psi.to_numpy())
        return None if factor is None else {"Psi": factor @ factor.T}
    return None


def _cholesky(cov: Array) -> Array:
    """Just inside the boundary, where a maximum often lies."""
    return np.linalg.cholesky(cov + 1e-10 * np.eye(len(cov)))


def _has(result: object, name: str) -> bool:
    try:
        lookup(result, (name,))
    except LookupError:
        return False
    return True


@contextmanager
def quietly() -> Iterator[None]:
    """Without printing, warning, or showing figures, and leaving the user's figures alone."""
    import matplotlib.pyplot as plt

    with plt.ioff(), redirect_stdout(io.StringIO()), warnings.catch_warnings(), own_figures():
        warnings.simplefilter("ignore")
        yield


@contextmanager
def own_figures() -> Iterator[None]:
    """What is drawn within this is thrown away, and adds to no earlier figure."""
    import matplotlib.pyplot as plt

    before = plt.get_fignums()
    current = plt.gcf() if before else None
    # A call with add=TRUE draws on the current figure.
    plt.figure()
    try:
        yield
    finally:
        for number in set(plt.get_fignums()) - set(before):
            plt.close(number)
        if current is not None:
            plt.figure(current)
