"""Translating a script statement by statement, and proving each against what R recorded."""

import os
import pickle
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, suppress
from dataclasses import dataclass, field
from io import StringIO
from itertools import count
from pathlib import Path

import pandas as pd

from pydta.compat import base_graphics, base_output
from pydta.migration import scratch
from pydta.migration.comparison import compare_call
from pydta.migration.packages import DISPLAYS, modules
from pydta.migration.recorded import FORMAT_VERSION, RecordedStep, checksum, fingerprint
from pydta.migration.recording import saved_text
from pydta.migration.snapshots import Judge, same_table
from pydta.migration.steps import DIFFERS, UNSUPPORTED, Step, own_figures, quietly
from pydta.migration.substitute import Substitute
from pydta.migration.translation import literal
from pydta.migration.translator import statements
from pydta.migration.translator.calls import ADDING, IGNORED
from pydta.migration.translator.scope import IMPORTS, Definition, Scope, Script, Value, variable
from pydta.migration.translator.syntax import Call, UntranslatedError, names_in, walk
from pydta.migration.watching import collecting, watching, with_rs_numbers
from pydta.parity.calls import RList
from pydta.parity.checks import FAIL

TRANSLATED, RECORDED, LEFT_OUT = "translated", "recorded", "left out"
# These reach variables that a statement does not name.
_BY_NAME = {"get", "get0", "mget", "eval", "source", "ls", "exists", "attach", "knit", "render"}
# What these say was true only when R ran.
_OF_THE_SESSION = {"Sys.time", "Sys.Date", "date", "sessionInfo", "session_info", "packageVersion"}
_OF_THE_SESSION |= {"R.version", "R.version.string", "citation"}
# These print how R holds a value, which says nothing of Python's.
_OF_THE_OBJECT = {"class", "str", "glimpse", "labels", "mode", "typeof"}
_PACKAGE_DATA = "it takes data from an R package"
_MOST_TURNS = 20_000
_FITS = ("reitsma", "glmer", "metaprop", "metabin", "metagen", "rma", "diagmeta", "AUC_boot")


@dataclass
class Part:
    """One statement of the script in the twin. `reason` says why it is not translated.

    `printed`, `saved` and `results` are what the twin gives with pydta's own estimates, unless
    the whole twin stops first, for the reason in `unreached`. `made` has, for each of its calls to
    `pydta.compat` in turn, the number of R's call that it repeats, or 0. `rests_on` has the lines
    of the earlier recorded steps whose values it uses.
    """

    statement: RList
    state: str = TRANSLATED
    reason: str = ""
    comments: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    undrawn: list[str] = field(default_factory=list)
    defines: Definition | None = None
    stored: dict[str, Value] | None = None
    name: str = ""
    has_own_layout: bool = False
    unreached: str = ""
    rests_on: set[int] = field(default_factory=set)
    printed: list[Value] = field(default_factory=list)
    saved: dict[str, str | None] = field(default_factory=dict)
    made: list[int] = field(default_factory=list)
    results: dict[int, Value] = field(default_factory=dict)

    @property
    def is_setup(self) -> bool:
        return statements.is_setup(self.statement["tree"]) or not (
            self.reason or any(x[0] != "#" for x in self.lines)
        )

    @property
    def adds_to_figure(self) -> bool:
        return bool(names_in(self.statement["tree"]) & ADDING)


@contextmanager
def rehearsal(recording: RList, also: Sequence[Path] = ()) -> Iterator[Path]:
    """The root of a fresh mirror of the script's files, in which Python may run the twin."""
    folders = [Path(name) for name in recording["folders"]]
    read = [Path(name) for each in recording["statements"] for name in each["read"]]
    paths = [path for folder in folders for path in scratch.contents(folder)]
    for path in (*read, *also):
        paths += scratch.contents(path) if path.is_dir() else [path] * path.is_file()
    with scratch.copied(dict.fromkeys(paths)) as root:
        home = scratch.mirror(Path(recording["folder"]).absolute(), root)
        saved = (
            Path(file["path"]).parent for each in recording["statements"] for file in each["saved"]
        )
        for folder in (home, *(scratch.mirror(place, root) for place in saved if place.is_dir())):
            folder.mkdir(parents=True, exist_ok=True)
        with quietly(), redirect_stderr(StringIO()), scratch.working_in(home, root):
            try:
                yield root
            finally:
                base_graphics.close_all()
                base_output.close_all()


def _namespace(printed: list[Value]) -> dict[str, Value]:
    names: dict[str, Value] = {**modules(), "FOLDER": Path.cwd(), "print": collecting(printed)}
    exec("\n".join(IMPORTS.values()), names)
    return names


def _execute(lines: Sequence[str], names: dict[str, Value]) -> None:
    # A printed table is compared by its values, not by its layout.
    text = re.sub(r"(?m)(?<=.)\.to_string\(\)(\)(  #.*)?)$", r"\1", "\n".join(lines))
    # A wrong translation of a loop that ended in R need not end here.
    text = re.sub(r"(?m)^( *while )(.*):$", r"\1__another_turn() and (\2):", text)
    turns = count()

    def another_turn() -> bool:
        if next(turns) > _MOST_TURNS:
            raise RuntimeError(f"the loop has not ended after {_MOST_TURNS:,} turns")
        return True

    names["__another_turn"] = another_turn
    try:
        exec(text, names)
    except SystemExit as stop:
        # The script's own quit() is no failure.
        if stop.code:
            raise


class _Steps:
    """Stands for `Recorded` while the twin is being made, and learns what each step uses."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self._parts, self._folder = parts, Path.cwd()

    def step(self, name: str, *uses: Value) -> RecordedStep:
        stored = next(part.stored for part in self._parts if part.name == name)
        assert stored is not None
        stored["uses"] = fingerprint(uses)
        return RecordedStep(stored, self._folder)


class _Calls:
    """Matches the twin's statistical calls with R's, and hands back R's numbers for each."""

    def __init__(self, recording: RList, steps: Sequence[Step]) -> None:
        self._pairs = dict(enumerate(zip(recording["calls"], steps, strict=False), 1))
        # By the identity of a value that was handed out: it, pydta's own, its module and its call.
        self._made: dict[int, tuple[Value, Value, str, int]] = {}
        self._fits: dict[bytes, Value] = {}
        self.awaited: list[int] = []
        self.log: list[tuple[int, Value]] = []

    def of_statement(self, number: int) -> list[int]:
        pairs = self._pairs.items()
        return [n for n, (call, step) in pairs if call["statement"] == number and step.checks]

    def make(
        self,
        package: str,
        name: str,
        function: Callable[..., Value],
        args: Sequence[Value],
        options: Mapping[str, Value],
    ) -> Value:
        args = [self._own(value) for value in args]
        options = {key: self._own(value) for key, value in options.items()}
        key = b""
        if name in _FITS:
            with suppress(pickle.PicklingError, AttributeError, TypeError):
                key = pickle.dumps((name, args, options))
        given = result = self._fits[key] if key in self._fits else function(*args, **options)
        self._fits |= {key: result} if key else {}
        number = next((n for n in self.awaited if self._gives(n, name, result)), 0)
        self.log.append((number, result))
        if number:
            self.awaited.remove(number)
            given = with_rs_numbers(result, self._pairs[number][0])
        if number or id(given) not in self._made:
            self._made[id(given)] = given, result, package, number
        return given

    def _own(self, value: Value) -> Value:
        is_numbers = isinstance(value, pd.DataFrame | pd.Series | float) or hasattr(value, "dtype")
        return value if is_numbers else self._made.get(id(value), (None, value))[1]

    def _gives(self, number: int, name: str, result: Value) -> bool:
        call, step = self._pairs[number]
        if not step.python or step.python.function != name:
            return False
        checks = compare_call(name, result, call).checks
        return step.verdict == DIFFERS or (bool(checks) and all(c.verdict != FAIL for c in checks))

    def is_result(self, value: Value, number: int) -> bool:
        call, step = self._pairs.get(number, ({}, None))
        if not step or not step.python:
            return False
        if not step.checks:
            return id(value) in self._made
        return self._made.get(id(value), [0])[-1] == number or self._gives(
            number, step.python.function, self._own(value)
        )

    def counterpart(
        self, call: Call, first: Callable[[], Value]
    ) -> tuple[str, str, list[str]] | None:
        """The recorded call of the same form says which function is meant, and how R read it."""
        keys = [key for key, _ in call.arguments]
        alike = [pair for pair in self._pairs.values() if pair[0]["name"] == call.name]
        is_generic = call.name in DISPLAYS or any(not made["package"] for made, _ in alike)
        owner = ""
        if is_generic and alike and call.nodes and call.name != "print":
            value = first()
            owner = (
                "" if isinstance(value, pd.DataFrame) else self._made.get(id(value), [""] * 3)[2]
            )
        if is_generic and not owner and all(not made["package"] for made, _ in alike):
            return None
        found = [
            (made.get("written") != keys, made, step.python, step.ignored)
            for made, step in alike
            if step.python and (not owner or step.python.package == owner)
        ]
        if not found:
            if alike and alike[0][1].verdict == UNSUPPORTED:
                raise UntranslatedError(alike[0][1].reason.rstrip("."))
            return None
        differs, made, python, ignored = min(found, key=lambda each: each[0])
        keys = keys if differs else made.get("matched") or keys
        return python.package, python.function, [IGNORED if key in ignored else key for key in keys]


class _Prover:
    def __init__(self, recording: RList, steps: Sequence[Step], calls: _Calls, root: Path) -> None:
        self._recording, self._calls, self._root = recording, calls, root
        self.parts: list[Part] = []
        self._printed: list[Value] = []
        self._names = _namespace(self._printed) | {"recorded": _Steps(self.parts)}
        words = {
            variable(name) for each in recording["statements"] for name in names_in(each["tree"])
        }
        self._script = Script(recording["folder"], words, calls.counterpart)
        self._judge = Judge(root.as_posix(), calls.is_result)
        self._substitute = Substitute(recording, steps, words)
        self._folder = Path(recording["folder"])
        # The input files behind each variable and saved file; "" stands for every later step.
        self._sources: dict[str, set[str]] = {"": set()}
        self._sampled = {"SummaryPts", "predv_r", "predv_d", "mcsroc"}
        # For a variable that Python lacks, those from which R made it.
        self._behind: dict[str, set[str]] = {}
        # The lines of the recorded steps behind each variable and saved file.
        self._borrowed: dict[str, set[int]] = {}
        # For a variable that Python lacks, a guard on the inputs of each step that made it.
        self._guards: dict[str, list[tuple[Part, str, dict[str, Value]]]] = {}

    def add(self, number: int, statement: RList) -> None:
        self.parts.append(part := Part(statement))
        script, tree = self._script, statement["tree"]
        script.comments, script.undrawn, script.has_own_layout = (
            list(statement["comments"]),
            [],
            False,
        )
        is_block = any(node.get("lines") for node in walk(tree))
        script.tries_drawings = is_block or Call.of(tree).name not in ("", *DISPLAYS, *ADDING)
        scope = Scope(script, self._names)
        part.comments = statements.comments_to(scope, statement["lines"][0] - 1, spaced=True)
        beside = statements.comments_to(scope, statement["lines"][not is_block])
        words, files = self._needs(statement)
        self._judge.is_sampled = bool(words & self._sampled)
        self._sampled |= set(statement["variables"]) if self._judge.is_sampled else set()
        functions = dict(script.functions)
        try:
            self._translate(part, number)
            part.comments += beside if part.defines else []
            part.lines = statements.commented(part.lines, beside)
            part.lines += statements.comments_to(scope, float("inf"))
        except UntranslatedError as error:
            part.comments += beside
            script.functions = functions
            reason = _PACKAGE_DATA if statement["tables"] and not statement["error"] else str(error)
            self._use_recording(part, number, reason, words, files)
        self._note_borrowing(part, words)
        for name, snapshot in statement["variables"].items():
            self._sources[name] = files
            if variable(name) in self._names:
                self._guards.pop(name, None)
            self._behind[name] = set() if variable(name) in self._names else words
            self._substitute.note(name, snapshot, variable(name) in self._names)
        self._sources |= {file["path"]: files for file in statement["saved"]}
        self._sources[""] |= files if "attach" in words else set()

    def _note_borrowing(self, part: Part, words: set[str]) -> None:
        """A package's table is an input. What else a recorded step leaves is R's work."""
        statement = part.statement
        used = ("", *words, *statement["read"])
        part.rests_on = {line for name in used for line in self._borrowed.get(name, ())}
        is_own = part.stored and Call.of(statement["tree"]).name != "data"
        lines = part.rests_on | ({int(statement["line"])} if is_own else set())
        made = [*statement["variables"], *(file["path"] for file in statement["saved"])]
        self._borrowed |= dict.fromkeys(made + [""] * ("attach" in words), lines)

    def _needs(self, statement: RList) -> tuple[set[str], set[str]]:
        """The variables and input files on which a statement may depend."""
        tree = statement["tree"]
        call = Call.of(tree)
        is_plain = call.name in ("<-", "=") and call.nodes[0]["kind"] == "name"
        words, waiting = set[str](), names_in(call.nodes[1] if is_plain else tree)
        while waiting:
            words.add(name := waiting.pop())
            if function := self._script.functions.get(name):
                waiting |= names_in(function.node) - words
            waiting |= self._behind.get(name, set()) - words
        words |= set(self._sources) if words & _BY_NAME else set()
        files = {f for name in ("", *words) for f in self._sources.get(name, ())}
        return words, files.union(*(self._sources.get(path, {path}) for path in statement["read"]))

    def _translate(self, part: Part, number: int) -> None:
        statement, script = part.statement, self._script
        if Call.of(statement["tree"]).name == "data":
            raise UntranslatedError(_PACKAGE_DATA)
        if statement["error"] or statement.get("chooses"):
            raise UntranslatedError(statement["error"] or "it decides whether a chunk runs")
        if statements.is_setup(statement["tree"]):
            return
        known = dict(script.functions)
        use = statements.show if statement["visible"] else statements.discard
        with own_figures():
            lines = statements.statement(
                statements.apart(Scope(script, self._names)), statement["tree"], use
            )
        # A name may be that of a package's table by chance, so only the translation can tell.
        if statement["tables"] and script.undrawn:
            raise UntranslatedError(_PACKAGE_DATA)
        new = {k: f for k, f in script.functions.items() if known.get(k) is not f}
        if new and Call.of(statement["tree"]).name in ("<-", "=") and not lines:
            (part.defines,) = new.values()
            part.defines.at_top = True
            return
        self._calls.awaited = self._calls.of_statement(number)
        before = statements.apart(Scope(script, self._names)).names
        try:
            self._calls.log.clear()
            self._run(lines)
            part.made = [made for made, _ in self._calls.log]
            self._check(statement)
        except UntranslatedError:
            self._names.clear()
            self._names.update(before)
            raise
        finally:
            self._calls.awaited = []
        part.lines, part.undrawn, part.has_own_layout = lines, script.undrawn, script.has_own_layout
        for function in script.functions.values():
            part.undrawn += function.undrawn * (
                function.name in map(variable, names_in(statement["tree"]))
            )

    def _run(self, lines: Sequence[str]) -> None:
        self._printed.clear()
        definitions = [line for part in self.parts if part.defines for line in part.defines.lines]
        try:
            _execute([*definitions, *lines], self._names)
        except (Exception, SystemExit) as error:
            raise UntranslatedError(
                f"Python stopped with {type(error).__name__}: {error}"
            ) from None

    def _check(self, statement: RList) -> None:
        script = self._script
        if self._calls.awaited and not script.undrawn:
            raise UntranslatedError("its translation does not make the same statistical calls")
        for name, snapshot in statement["variables"].items():
            if name in script.drawings or name in script.functions:
                self._names.pop(variable(name), None)
            elif script.has_own_layout and snapshot.get("column", {}).get("type") == "text":
                continue
            elif not self._judge.same(snapshot, self._names.get(variable(name), self)):
                raise UntranslatedError(f"its translation gives another {name} than R")
        events, printed = statement["printed"], self._printed
        if script.has_own_layout:
            events, printed = (
                [e for e in events if "text" in e],
                [p for p in printed if type(p) is str],
            )
        if not self._judge.same_printing(events, printed):
            raise UntranslatedError("its translation does not print what R prints")
        for file in statement["saved"]:
            path = scratch.mirror(Path(file["path"]), self._root)
            if script.has_own_layout and path.suffix != ".csv":
                continue
            if file["text"] is not None and not same_table(
                file["text"], saved_text(path, path.suffix) or "", self._judge.close
            ):
                raise UntranslatedError(f"its translation saves another {path.name} than R")

    def _use_recording(
        self, part: Part, number: int, reason: str, words: set[str], files: set[str]
    ) -> None:
        statement, script = part.statement, self._script
        part.reason = textwrap.shorten(reason, 200)
        if statement["error"]:
            message = f"Line {statement['line']:.0f} failed in R: {part.reason}"
            part.state, part.lines = LEFT_OUT, [f"raise SystemExit({literal(message)})"]
            return
        script.is_page_missing |= bool(statement["draws"])
        stem = name = f"line_{statement['line']:.0f}"
        while any(each.name == name for each in self.parts):
            name = f"{stem}_{number}"
        uses = sorted(
            v
            for k in words
            if k in self._sources
            and (v := variable(k)) in self._names
            and not callable(self._names[v])
        )
        lines, stored = self._substitute.of(number, statement)
        only_prints = statement["printed"] and (
            not statement["variables"] or Call.of(statement["tree"]).name == "for"
        )
        stands_alone = not (uses or files or self._calls.of_statement(number))
        if only_prints and stands_alone and words & _OF_THE_SESSION:
            lines, part.reason = [], "it describes R's session, and would be out of date"
        is_bare = not (statement["variables"] or self._calls.of_statement(number))
        if is_bare and not statement["saved"] and Call.of(statement["tree"]).name in _OF_THE_OBJECT:
            lines, part.reason = [], "it describes how R holds a value"
        for key, snapshot in statement["variables"].items():
            script.functions.pop(key, None)
            (
                script.drawings.add
                if snapshot.get("class") == "drawing"
                else script.drawings.discard
            )(key)
        step = f"recorded.step({', '.join([literal(name), *uses])})"
        stored |= {
            "format_version": FORMAT_VERSION,
            "line": int(statement["line"]),
            "source": textwrap.shorten(statement["source"], 200),
            "files": {os.path.relpath(f, self._folder): checksum(Path(f)) for f in sorted(files)},
            "uses": fingerprint(tuple(self._names[each] for each in uses)),
        }
        part.name = name
        guards = {id(g[0]): g for word in words for g in self._guards.get(word, ())}
        if lines or statement.get("chooses"):
            part.lines = [f"step = {step}" if any("step" in x for x in lines) else step, *lines]
            part.state, part.stored = RECORDED, stored
            self._calls.awaited = self._calls.of_statement(number)
            try:
                self._run(part.lines)
            except UntranslatedError as error:
                part.state, part.lines, part.stored = LEFT_OUT, [], None
                part.reason += f"; {error}"
            self._calls.awaited = []
        else:
            part.state = LEFT_OUT
        if part.stored:
            # Their inputs may have been overwritten since, so each is checked in its place.
            for earlier, guard, values in guards.values():
                earlier.lines, earlier.stored = [guard], values
        elif uses:
            guards[id(part)] = part, step, stored
        for key in statement["variables"]:
            self._guards[key] = list(guards.values())
            if not any(line.startswith(f"{variable(key)} = ") for line in part.lines):
                self._names.pop(variable(key), None)


def prove(recording: RList, steps: Sequence[Step]) -> list[Part]:
    """The twin's parts, after a second run of them all as the twin itself will run."""
    calls = _Calls(recording, steps)
    with watching(calls.make):
        with rehearsal(recording) as root:
            prover = _Prover(recording, steps, calls, root)
            for number, statement in enumerate(recording["statements"], 1):
                prover.add(number, statement)
        with rehearsal(recording) as root:
            _run_whole(prover.parts, root, calls.log)
    return prover.parts


def _run_whole(parts: Sequence[Part], root: Path, log: list[tuple[int, Value]]) -> None:
    printed: list[Value] = []
    names = _namespace(printed) | {"recorded": _Steps(parts)}
    stopped = ""
    for part in parts:
        printed.clear()
        log.clear()
        paths = {f["path"]: scratch.mirror(Path(f["path"]), root) for f in part.statement["saved"]}
        try:
            if not stopped:
                # A file of an earlier run must not pass for the twin's.
                stamps = {k: p.stat().st_mtime_ns for k, p in paths.items() if p.exists()}
                _execute(part.defines.lines if part.defines else part.lines, names)
                if len(log) == len(part.made):
                    part.results = {n: made for n, (_, made) in zip(part.made, log, strict=True)}
                part.printed = list(printed)
                part.saved = {
                    k: saved_text(p, p.suffix)
                    for k, p in paths.items()
                    if p.is_file() and p.stat().st_mtime_ns != stamps.get(k)
                }
        except (Exception, SystemExit) as error:
            stopped = f"the twin stops at line {part.statement['line']:.0f}: {error}"
        if stopped:
            part.unreached = stopped
