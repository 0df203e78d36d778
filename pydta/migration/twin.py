"""The text of a script's Python twin, and of a pytest file that holds it to R's numbers."""

import ast
import json
import os
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydta.errors import InputError
from pydta.migration.comparison import compare_call
from pydta.migration.layout import wrapped
from pydta.migration.packages import modules
from pydta.migration.proof import Part
from pydta.migration.steps import DIFFERS, UNSUPPORTED, Step
from pydta.migration.translation import literal
from pydta.migration.translator.scope import IMPORTS
from pydta.migration.translator.statements import comment
from pydta.parity import display
from pydta.parity.calls import RList
from pydta.parity.checks import FAIL
from pydta.parity.shipped import entries

ANSWERS = "r-answers.json"
TWIN_MARK = '"""The Python twin of an R script, written by `pydta migrate`.'
TESTS_MARK = '"""Holds the Python twin of an R script to the numbers that R gave.'
_WITH_RECORDINGS = """

A step marked RECORDED has the values that R gave it, and stops the program if what it
depends on has changed. Write it in Python to remove that stop.
"""
_TESTS = '''{mark} It needs no R."""

from pathlib import Path

from pydta.migration.ports import findings

HERE = Path(__file__).parent
TWIN = HERE / {twin}
ANSWERS = HERE / {answers}
FOLDER = HERE / {folder}


def test_the_twin_computes_what_r_computed():
    assert findings(TWIN, ANSWERS, FOLDER) == []
'''
_KNOWN = "Not R's number, here or below, because of a known error in R:"
_UNSEEN = "R went no further, so the rest of the script was not translated."
_MOST_SOURCE_LINES = 12


def data_folder(twin: Path) -> Path:
    return twin.with_name(f"{twin.stem}_data")


def relative(target: Path, file: Path) -> str:
    return Path(os.path.relpath(target.resolve(), file.resolve().parent)).as_posix()


def twin_files(
    path: Path, recording: RList, steps: Sequence[Step], parts: Sequence[Part]
) -> dict[Path, str]:
    """The text of the twin, and of the recording of each step that needs one."""
    store = data_folder(path)
    files = {store / f"{part.name}.json": json.dumps(part.stored) for part in parts if part.stored}
    body = [x for line in _body(recording, steps, parts) for x in wrapped(line)]
    home = relative(Path(recording["folder"]), path)
    start = ["FOLDER = Path(__file__).parent" + f" / {literal(home)}" * (home != ".")]
    if files:
        start.append(
            f"recorded = Recorded(Path(__file__).with_name({literal(store.name)}), FOLDER)"
        )
    elif "FOLDER" not in _names_in(body):
        start = []
    if _leaves_a_figure(parts) and not recording["stopped"]:
        body += ["", 'if __name__ == "__main__":', "    plt.show()"]
    lines = [*(x for line in start for x in wrapped(line)), "", *body]
    head = TWIN_MARK + (_WITH_RECORDINGS if files else "") + '"""'
    return files | {path: _spaced([head, "", *_imports(_names_in(lines)), "", *lines])}


def _leaves_a_figure(parts: Sequence[Part]) -> bool:
    """Whether something is drawn on the screen, and not into a file."""
    devices = 0
    for part in parts:
        text = "\n".join(part.lines)
        devices += text.count("graphics.device(")
        if part.statement["draws"] and not (devices or part.reason or part.is_setup):
            return True
        devices -= min(devices, text.count("graphics.dev_off("))
    return False


def _names_in(lines: Sequence[str]) -> set[str]:
    return {node.id for node in ast.walk(ast.parse("\n".join(lines))) if isinstance(node, ast.Name)}


def _imports(names: set[str]) -> Iterator[str]:
    wanted = {line for name, line in IMPORTS.items() if name in names}
    wanted |= {f"from pydta.compat import {name}" for name in modules() if name in names}
    sections: list[dict[tuple[bool, str, str], list[str]]] = [{}, {}]
    for line in sorted(wanted):
        kind, module, *rest = line.split(" ", 3)
        top = module.partition(".")[0]
        section = sections[top not in ("re", "string", "sys", "pathlib")]
        taken = rest[-1] if kind == "from" else line
        # An import under another name has a line of its own.
        section.setdefault((kind == "from", module, taken * (" as " in taken)), []).append(taken)
    for section in sections:
        for (is_from, module, _), taken_names in sorted(
            section.items(), key=lambda item: (*item[0][:2], item[1][0].lower())
        ):
            ordered = ", ".join(sorted(taken_names, key=str.lower))
            yield f"from {module} import {ordered}" if is_from else ordered
        yield ""


def _spaced(lines: Sequence[str]) -> str:
    """One blank line at most, but two around a function."""
    kept: list[str] = []
    in_function = False
    for line in lines:
        starts = line.startswith("def ")
        if starts or (in_function and line[:1] not in ("", " ", ")")):
            at = len(kept)
            while starts and kept[at - 1].startswith("#"):
                at -= 1
            kept[at:at] = [""] * (1 + bool(kept[at - 1]) - (not any(kept[at - 2 : at])))
            in_function = starts
        if line or kept[-1]:
            kept.append(line)
    return "\n".join(kept).rstrip() + "\n"


def _body(recording: RList, steps: Sequence[Step], parts: Sequence[Part]) -> Iterator[str]:
    broken = sorted(recording["unparsed"], key=lambda each: each["line"])
    last, told = 0, set[str]()
    for number, part in enumerate(parts, 1):
        statement = part.statement
        while broken and broken[0]["line"] <= statement["line"]:
            yield from _failure(broken.pop(0))
        first = min([statement["lines"][0], *(each["line"] for each in statement["comments"])])
        yield from [""] * (first != last + 1 and first != last or bool(part.reason))
        last = statement["lines"][1]
        yield from part.comments
        pairs = zip(recording["calls"], steps, strict=False)
        marks = (
            mark for call, step in pairs if call["statement"] == number for mark in _marks(step)
        )
        new = [mark for mark in dict.fromkeys(marks) if mark not in told]
        told.update(mark for mark in new if mark.startswith(_KNOWN))
        yield from (line for mark in new for line in comment(mark))
        if part.defines:
            unused = f"LEFT OUT: {part.defines.name}(), which no translated step calls."
            yield from part.lines
            yield from part.defines.lines or comment(unused)
        elif part.reason or part.undrawn and all(x.startswith("#") for x in part.lines):
            word = "RECORDED" if part.stored else "LEFT OUT" if part.reason else "NOT DRAWN"
            yield from comment(
                f"{word}, line {statement['line']:.0f}: {part.reason or part.undrawn[0]}."
            )
            source = statement["source"].expandtabs(2).split("\n")
            for line in source[:_MOST_SOURCE_LINES] + ["..."] * (len(source) > _MOST_SOURCE_LINES):
                indent = " " * min(len(line) - len(line.lstrip()), 20)
                quoted = comment(textwrap.shorten(line, 82 - len(indent)))
                yield from (f"#   {indent}{text[2:]}" for text in quoted)
            yield from (*(part.lines if part.reason else ()), "")
        else:
            yield from part.lines
    for each in broken:
        yield from _failure(each)
    if _may_run_on(recording["stopped"], parts):
        yield from ("", f"raise SystemExit({literal(_UNSEEN)})")


def _may_run_on(stopped: str, parts: Sequence[Part]) -> bool:
    """Whether the twin can get past the place where R stopped, beyond which nothing is known."""
    if stopped != "quit":
        return bool(stopped)
    return not parts[-1].reason and not parts[-1].lines[-1].startswith("sys.exit(")


def _failure(broken: RList) -> Iterator[str]:
    message = f"Line {broken['line']:.0f} failed in R: {broken['error']}"
    yield from ("", f"raise SystemExit({literal(message)})", "")


def _marks(step: Step) -> Iterator[str]:
    if step.python and step.verdict == UNSUPPORTED:
        yield f"NOT CHECKED IN FULL: {step.reason}"
    elif step.verdict == DIFFERS:
        failed = "; ".join(check.quantity for check in step.checks if check.verdict == FAIL)
        yield f"DIFFERS FROM R in {failed}."
    why = "Left out, as it changed nothing in R:" if step.statistical else "NOT DRAWN: the argument"
    yield from (f"{why} {name}=." for name in step.ignored)
    known = entries("differences")
    yield from (f"{_KNOWN} {known[c.known]['title']}." for c in step.checks if c.known)


def pytest_text(path: Path, twin: Path, folder: Path) -> str:
    places = {"twin": twin, "answers": data_folder(twin) / ANSWERS, "folder": folder}
    return _TESTS.format(
        mark=TESTS_MARK, **{k: literal(relative(p, path)) for k, p in places.items()}
    )


def differences_from_r(result: object, name: str, answers: Path) -> list[str]:
    """What is unexplained or newly missing in `result`, against answers of format 1."""
    stored = json.loads(answers.read_text(encoding="utf-8"))
    if stored["format_version"] != 1:
        raise InputError(f"{answers} is for another test file. Run pydta migrate --tests again.")
    call = stored["results"][name]
    found = compare_call(name, result, call)
    lost = [f"{name} has lost {part}." for part in found.absent if part not in call["absent"]]
    return lost + display.reasons(check for check in found.checks if check.verdict == FAIL)
