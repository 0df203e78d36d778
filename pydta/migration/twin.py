"""The Python twin of a script, its tables, and a pytest file that holds it to R's numbers."""

import json
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pydta.errors import InputError
from pydta.migration.comparison import compare_call
from pydta.migration.frames import table_text
from pydta.migration.steps import DIFFERS, EXPLAINED, UNSUPPORTED, Step
from pydta.migration.translation import Statement, literal
from pydta.parity import display
from pydta.parity.calls import RList
from pydta.parity.checks import FAIL

FORMAT_VERSION = 1
ANSWERS = "r-answers.json"
TWIN_MARK = '"""The Python twin of an R script, written by `pydta migrate`.'
TESTS_MARK = '"""Holds the Python twin of an R script to the numbers that R gave.'
_HEAD = '''{mark}

Each call stands below its R line. The tables are as R had prepared them when it made the call.
"""

from pathlib import Path

{imports}

DATA = Path(__file__).with_name({folder})


def read(name):
    return pd.read_json(DATA / f"{{name}}.json", orient="table", precise_float=True)

'''
_TESTS = '''{mark} It needs no R."""

import runpy
from pathlib import Path

import matplotlib
import pytest

from pydta.migration.twin import differences_from_r

TWIN = Path(__file__).parent / {twin}
ANSWERS = Path(__file__).parent / {answers}
RESULTS = [
{names}]


@pytest.fixture(scope="module")
def twin():
    matplotlib.use("agg")
    return runpy.run_path(str(TWIN))


@pytest.mark.parametrize("name", RESULTS)
def test_the_result_is_rs(twin, name):
    assert differences_from_r(twin[name], name, ANSWERS) == []
'''


def data_folder(twin: Path) -> Path:
    return twin.with_name(f"{twin.stem}_data")


def twin_files(
    path: Path, recording: RList, steps: Sequence[Step], names: Mapping[int, str]
) -> dict[Path, str]:
    """The text of each table and of the twin. `steps` begins with those of the recorded calls."""
    statements = [step.python for step in steps if step.python]
    body = "\n".join(_body(recording, steps, names))
    imports = ["import numpy as np"] if any("np." in each.code for each in statements) else []
    imports.append("import pandas as pd")
    if any(not step.statistical and step.python and step.function != "print" for step in steps):
        imports.insert(0, "import matplotlib.pyplot as plt")
        body += '\n\nif __name__ == "__main__":\n    plt.show()'
    if packages := sorted({each.package for each in statements}):
        imports += ["", f"from pydta.compat import {', '.join(packages)}"]
    folder = data_folder(path)
    head = _HEAD.format(mark=TWIN_MARK, imports="\n".join(imports), folder=literal(folder.name))
    used = {number for each in statements for number in each.frames}
    files = {folder / f"{names[n]}.json": table_text(recording["frames"][n - 1]) for n in used}
    return files | {path: f"{head}{body}\n"}


def _body(recording: RList, steps: Sequence[Step], names: Mapping[int, str]) -> Iterator[str]:
    calls: dict[int, list[Step]] = {}
    for call, step in zip(recording["calls"], steps, strict=False):
        calls.setdefault(int(call["statement"]), []).append(step)
    numbered = [*enumerate(recording["statements"], 1), *((0, s) for s in recording["unparsed"])]
    loaded: set[int] = set()
    apart = True
    for number, statement in sorted(numbered, key=lambda pair: pair[1]["line"]):
        place, source = f"line {statement['line']:.0f}", statement["source"]
        shown = [
            e["value"]["call"] for e in statement.get("printed", ()) if "call" in e.get("value", ())
        ]
        printed = steps[int(shown[-1]) - 1].python if shown else None
        if number not in calls and not printed:
            first, _, rest = source.partition("\n")
            what = "Failed in R" if statement["error"] else "Left in R"
            yield from [""] if apart else []
            yield from _comment(textwrap.shorten(f"{what}, {place}: {first}{rest and ' ...'}", 98))
            apart = False
            continue
        apart, last = True, None
        for step in calls.get(number, []):
            if (step.line, step.source) != last:
                yield from ["", *_comment(f"R, line {step.line}: {step.source}")]
                if not any(
                    _is_whole_line(each) for each in calls[number] if each.line == step.line
                ):
                    yield "# Only the calls below are carried over; the rest is left in R."
            last = step.line, step.source
            yield from _marks(step)
            if step.python:
                yield from _tables(step.python, recording, names, loaded)
                yield step.python.code
        if last is None:
            yield from ["", *_comment(f"R, {place}: {source}")]
        if printed and printed.variable:
            yield f"print({printed.variable})"


def _is_whole_line(step: Step) -> bool:
    """Whether the R statement is this call, perhaps assigned, and not some work around it."""
    start = r"[(\s]*([\w.$]+\s*(<<?-|=)[(\s]*)?(\w+:::?)?"
    return bool(re.match(rf"{start}{re.escape(step.function)}[\w.]*\s*\(", step.source))


def _marks(step: Step) -> Iterator[str]:
    marks = []
    if not step.python:
        marks.append(f"NOT CARRIED OVER, {step.function}(): {step.reason}")
    elif step.verdict == UNSUPPORTED:
        marks.append(f"NOT CHECKED IN FULL: {step.reason}")
    elif step.verdict == DIFFERS:
        failed = "; ".join(check.quantity for check in step.checks if check.verdict == FAIL)
        marks.append(f"DIFFERS FROM R in {failed}.")
    elif step.verdict == EXPLAINED:
        marks += dict.fromkeys(f"Explained: {c.reason}" for c in step.checks if c.reason)
    if step.python and step.python.computed:
        marks.append(f"Holds numbers that R computed: {', '.join(step.python.computed)}.")
    for mark in marks:
        yield from _comment(textwrap.fill(mark, 98))


def _tables(
    python: Statement, recording: RList, names: Mapping[int, str], loaded: set[int]
) -> Iterator[str]:
    for number in python.frames:
        if number not in loaded:
            loaded.add(number)
            yield f"{names[number]} = read({literal(names[number])})"
            if contrasts := recording["frames"][number - 1]["contrasts"]:
                yield f'{names[number]}.attrs["contrasts"] = {contrasts!r}'


def _comment(text: str) -> Iterator[str]:
    """No character of the text can end the comment."""
    for line in text.expandtabs(4).splitlines():
        yield "".join(c if c.isprintable() else " " for c in f"# {line}").rstrip()


def answers_text(recording: RList, steps: Sequence[Step]) -> str:
    kept = ("name", "classes", "limits", "refit_limits", "leaves", "alternatives", "scales")
    results = {
        step.python.variable: {key: call[key] for key in kept} | {"absent": step.absent}
        for call, step in zip(recording["calls"], steps, strict=False)
        if step.python and step.checks
    }
    stored = {"format_version": FORMAT_VERSION, "versions": recording["versions"]}
    return json.dumps(stored | {"results": results})


def pytest_text(path: Path, twin: str, answers: str, steps: Sequence[Step]) -> str:
    """`twin` and `answers` are paths from the test file's folder."""
    results = [step.python.variable for step in steps if step.python and step.checks]
    if not results:
        raise InputError(f"No call was checked, so {path} would test nothing.")
    names = "".join(f"    {literal(name)},\n" for name in results)
    return _TESTS.format(mark=TESTS_MARK, names=names, twin=literal(twin), answers=literal(answers))


def differences_from_r(result: object, name: str, answers: Path) -> list[str]:
    """What is unexplained or newly missing in `result`, against R's answer under this name."""
    stored = json.loads(answers.read_text(encoding="utf-8"))
    if stored["format_version"] > FORMAT_VERSION:
        raise InputError(f"{answers} was written by a later version of pydta. Upgrade pydta.")
    call = stored["results"][name]
    found = compare_call(name, result, call)
    lost = [f"{name} has lost {part}." for part in found.absent if part not in call["absent"]]
    return lost + display.reasons(check for check in found.checks if check.verdict == FAIL)
