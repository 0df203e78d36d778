"""Holding a Python program to R's recorded results, by what it computes."""

import json
import re
import runpy
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from pydta.errors import InputError
from pydta.migration import scratch
from pydta.migration.comparison import compare_call, leaves_like, matrix
from pydta.migration.proof import TRANSLATED, Part, rehearsal
from pydta.migration.recorded import cells
from pydta.migration.recording import saved_text
from pydta.migration.snapshots import restored
from pydta.migration.steps import AGREES, EXPLAINED, Step
from pydta.migration.translator.scope import Value
from pydta.migration.watching import collecting, watching
from pydta.models.base import Fit
from pydta.parity import display
from pydta.parity.calls import RList
from pydta.parity.checks import FAIL, tolerances

FORMAT_VERSION = 2
SAME, DIFFERENT, MISSING = "same", "different", "missing"
# These only read a result, or the data, so a tidied port need not call them.
_READERS = """
    summary coef coefficients vcov fixef logLik AIC BIC nobs VarCorr fitted residuals sens spec fpr
""".split()  # noqa: SIM905
_KEPT = (
    "name",
    "classes",
    "limits",
    "refit_limits",
    "leaves",
    "alternatives",
    "scales",
    "restarted",
)
_NUMBER = re.compile(r"(?:(?<![\w.])-)?(?<![\w.])\d+(?:\.(\d+))?(?:[eE]([-+]?\d+))?")
_ABRIDGED = (pd.Series, pd.DataFrame, np.ndarray, dict, list)
_MOST_NUMBERS = 5000


@dataclass(frozen=True)
class Finding:
    """What a port does about one of the script's calls or outputs."""

    line: int
    what: str
    verdict: str
    reason: str = ""


def answers_of(recording: RList, steps: Sequence[Step], parts: Sequence[Part]) -> dict[str, Value]:
    """What a port is held to: R's results, and the numbers that the script prints and saves."""
    calls = [
        {key: call.get(key) for key in _KEPT}
        | {"line": step.line, "function": step.python.function, "absent": step.absent}
        | {"alternatives": [*call["alternatives"], *_downstream(number, call, step, parts)]}
        for number, (call, step) in enumerate(zip(recording["calls"], steps, strict=False), 1)
        if step.python and step.checks
    ]
    outputs = []
    for part in parts:
        statement, line = part.statement, int(part.statement["line"])
        if part.has_own_layout or (part.reason and not part.printed and not part.saved):
            continue
        events = [event.get("text") or restored(event["value"]) for event in statement["printed"]]
        # Where R's figure is explained as an error, the proved twin has the right one.
        if theirs := _numbers(events if not part.is_setup else []):
            outputs.append(
                {
                    "line": line,
                    "what": "the printed numbers",
                    "r": theirs,
                    "twin": _numbers([v for v in part.printed if not hasattr(v, "summary")]),
                }
            )
        for file in statement["saved"]:
            if theirs := _numbers([re.sub(r'(?m)^"\d+",', "", file["text"] or "")]):
                ours = _numbers(
                    [
                        re.sub(r"(?m)^\d+,", "", part.saved.get(file["path"]) or "")
                        if file["text"].startswith('"",')
                        else part.saved.get(file["path"]) or ""
                    ]
                )
                outputs.append(
                    {"line": line, "what": Path(file["path"]).name, "r": theirs, "twin": ours}
                )
    return {
        "format_version": FORMAT_VERSION,
        "versions": recording["versions"],
        "calls": calls,
        "outputs": outputs,
    }


def _downstream(number: int, call: RList, step: Step, parts: Sequence[Part]) -> list[RList]:
    """The proved twin's result, for a call that is given numbers from an earlier fit.

    On R's numbers that call is exact, but a port gives it pydta's, which agree only within the
    limits of the fit.
    """
    part = parts[int(call["statement"]) - 1]
    if number not in part.results or part.state != TRANSLATED:
        return []
    result = part.results[number]
    if step.verdict not in (AGREES, EXPLAINED) or all(
        check.verdict != FAIL for check in compare_call("", result, call).checks
    ):
        return []
    reason = "It follows from pydta's estimates in an earlier fit, which agree with R's."
    return [{"known": "", "reason": reason, "leaves": leaves_like(result, call)}]


def _numbers(values: Sequence[Value]) -> list[tuple[float, float]]:
    """Each number, with half a unit of its last digit if it was rounded into text."""
    found = []
    for cell in cells(list(values)):
        if isinstance(cell, float):
            found += [(cell, 0.0)] * bool(np.isfinite(cell))
            continue
        for match in _NUMBER.finditer(cell):
            unit = 10.0 ** min(int(match[2] or 0) - len(match[1] or ""), 300)
            found.append((float(match[0]), unit / 2 if match[1] or match[2] else 0.0))
    return found[: _MOST_NUMBERS * 100]


@dataclass(frozen=True)
class _Run:
    results: list[tuple[str, Value]]
    numbers: list[tuple[float, float]]
    error: str


def _run(port: Path, recording: RList) -> _Run:
    results: list[tuple[str, Value]] = []

    def make(
        package: str,
        name: str,
        function: Callable[..., Value],
        args: Sequence[Value],
        options: Mapping[str, Value],
    ) -> Value:
        results.append((name, result := function(*args, **options)))
        return result

    printed: list[Value] = []
    beside = [port, port.with_name(f"{port.stem}_data"), *port.parent.glob("*.py")]
    text, error, names = StringIO(), "", {}
    with rehearsal(recording, beside) as root, watching(make):
        copy = scratch.mirror(port, root)
        before = {path: path.stat().st_mtime_ns for path in root.rglob("*")}
        with (
            redirect_stdout(text),
            redirect_stderr(text),
            patch.object(sys, "path", [str(copy.parent), *sys.path]),
            patch.object(sys, "argv", [str(copy)]),
            patch("matplotlib.pyplot.show"),
        ):
            try:
                names = runpy.run_path(str(copy), {"print": collecting(printed)}, "__main__")
            except SystemExit as stop:
                error = str(stop.code or "")
            except Exception as failure:
                error = f"{type(failure).__name__}: {failure}"
        written = [p for p in root.rglob("*") if p.stat().st_mtime_ns != before.get(p)]
        texts = [text.getvalue(), *(saved_text(path, path.suffix) or "" for path in written)]
        error = error.replace(str(root), "")
    results += [("native", value) for value in names.values() if isinstance(value, Fit)]
    # Long vectors and wide tables are printed with gaps.
    vectors = [each for each in printed if isinstance(each, _ABRIDGED)]
    return _Run(results, _numbers([*texts, *vectors]), error)


def check_port(port: Path, answers: RList, recording: RList) -> list[Finding]:
    """Run a program in a scratch copy of the script's folder, and judge what it computed."""
    run = _run(port.resolve(), recording)
    found = [Finding(0, port.name, DIFFERENT, f"It stopped: {run.error}")] if run.error else []
    matches = [
        [i for i, each in enumerate(run.results) if not _faults(call, *each)]
        for call in answers["calls"]
    ]
    used = {index for each in matches for index in each}
    for call, matched in zip(answers["calls"], matches, strict=True):
        line, what = call["line"], f"{call['name']}()"
        spare = [
            each
            for i, each in enumerate(run.results)
            if i not in used and each[0] == call["function"]
        ]
        if matched:
            found.append(Finding(line, what, SAME))
        elif spare:
            faults = min((_faults(call, *each) for each in spare), key=len)
            found.append(Finding(line, what, DIFFERENT, " ".join(faults[:3])))
        elif call["name"] not in _READERS:
            found.append(Finding(line, what, MISSING, "The port computes no such result."))
    loosest = max(
        (call["limits"] for call in answers["calls"]), key=_looseness, default="closed_form"
    )
    return [*found, *_outputs(answers["outputs"], run.numbers, _looseness(loosest))]


def _looseness(limits: str) -> float:
    return float(tolerances()[limits]["estimate"])


def _faults(call: RList, name: str, result: Value) -> list[str]:
    if name == "native":
        return [] if _is_same_fit(call, result) else ["It is another model."]
    if name != call["function"]:
        return ["It is another function."]
    found = compare_call(f"Line {call['line']}", result, call)
    lost = [f"It has lost {part}." for part in found.absent if part not in call["absent"]]
    return lost + display.reasons(check for check in found.checks if check.verdict == FAIL)


def _is_same_fit(call: RList, fit: Fit) -> bool:
    """A native fit has R's coefficients, in another order and on the scale of specificity."""
    for each in (call, *call["alternatives"]):
        for leaf in each["leaves"]:
            theirs = np.sort(np.abs(matrix(leaf).ravel()))
            if leaf["path"] in (["coefficients"], ["params"]) and theirs.size == fit.params.size:
                ours, limit = np.sort(np.abs(fit.params.to_numpy())), _looseness(call["limits"])
                if np.allclose(ours, theirs, 0, limit):
                    return True
    return False


def _outputs(
    outputs: Sequence[RList], numbers: Sequence[tuple[float, float]], limit: float
) -> Iterator[Finding]:
    values, slack = np.array([*numbers, (np.inf, 0)]).T

    def is_given(number: float, rounding: float) -> bool:
        # A coarser figure than R's, such as 0.8 for 0.8123, would match by chance.
        room = np.fmax(rounding, np.where(slack <= max(rounding, 0.005), slack, 0))
        return bool(
            np.any(
                np.abs(values - number)
                <= room * (1 + 1e-9) + min(limit, 1e-4) * max(1, abs(number))
            )
        )

    for output in outputs:
        twins = output["twin"] if len(output["twin"]) == len(output["r"]) else output["r"]
        pairs = list(zip(output["r"], twins, strict=True))[:_MOST_NUMBERS]
        lost = [
            f"{theirs[0]:g}"
            for theirs, ours in pairs
            if not is_given(*theirs) and not is_given(*ours)
        ]
        reason = f"The port neither prints nor saves {', '.join(lost[:5])}." if lost else ""
        yield Finding(output["line"], output["what"], MISSING if lost else SAME, reason)


def findings(port: Path, answers: Path, folder: Path) -> list[str]:
    """Where a program departs from the stored answers, for the tests that `migrate` writes."""
    stored = json.loads(answers.read_text(encoding="utf-8"))
    if stored["format_version"] > FORMAT_VERSION:
        raise InputError(f"{answers} was written by a later version of pydta. Upgrade pydta.")
    folder = folder.resolve()
    read = [str((folder / name).resolve()) for name in stored["read"]]
    saved = [{"path": (folder / name).resolve()} for name in stored["saved"]]
    recording = {
        "folder": folder,
        "folders": [folder],
        "statements": [{"read": read, "saved": saved}],
    }
    found = check_port(port, stored, recording)
    return [f"Line {f.line}, {f.what}: {f.reason}" for f in found if f.verdict != SAME]
