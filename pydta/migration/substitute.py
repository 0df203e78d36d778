"""The lines that put R's recorded values in the place of a statement without a translation."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace

from pydta.migration.steps import Step
from pydta.migration.translation import Translator, literal
from pydta.migration.translator.scope import Value, listing, mapping, variable
from pydta.parity.calls import RList


class Substitute:
    """Statistical calls are still made by pydta, on the tables that R gave them."""

    def __init__(self, recording: RList, steps: Sequence[Step], words: Collection[str]) -> None:
        self._recording, self._steps = recording, steps
        self._writer = Translator(recording, taken=[*words, "step", "recorded"], wraps=False)
        # The number of the call whose result each of the twin's variables holds.
        self._held: dict[str, int] = {}
        self._lines: list[str] = []
        self._tables: dict[str, RList] = {}

    def note(self, name: str, snapshot: RList, is_in_python: bool) -> None:
        self._held.pop(variable(name), None)
        if is_in_python and snapshot["kind"] == "result":
            self._held[variable(name)] = int(snapshot["call"])

    def of(self, number: int, statement: RList) -> tuple[list[str], dict[str, Value]]:
        """The lines, and what is to be stored for them."""
        self._lines, self._tables = [], {}
        self._writer.done = {
            n: replace(python, variable=name)
            for name, n in self._held.items()
            if n <= len(self._steps) and (python := self._steps[n - 1].python)
        }
        for n, call in enumerate(self._recording["calls"], 1):
            if call["statement"] == number and call["name"] != "print":
                self._repeat(n)
        values = {**statement["tables"], **statement["variables"]}
        for name, snapshot in values.items():
            if code := self._code(snapshot, f"step[{literal(name)}]"):
                self._assign(variable(name), code)
        printed: list[RList] = []
        for event in statement["printed"]:
            if "text" in event and printed and "text" in printed[-1]:
                printed[-1] = {"text": printed[-1]["text"] + event["text"]}
                continue
            printed.append(event)
            code = f"step.printed({len(printed) - 1})"
            if code := code if "text" in event else self._code(event["value"], code):
                self._lines.append(f"print({code})")
        saved = {
            os.path.relpath(file["path"], self._recording["folder"]): file["text"]
            for file in statement["saved"]
            if file["text"] is not None and not file["path"].lower().endswith(".xlsx")
        }
        self._lines += [f"step.save({literal(name)})" for name in saved]
        stored = {"variables": values, "tables": self._tables, "printed": printed, "saved": saved}
        return self._lines, stored

    def _assign(self, name: str, code: str) -> None:
        """A result that the last line made takes the script's name at once."""
        last = self._lines[-1] if self._lines else ""
        made = [n for n, python in self._writer.done.items() if python.code == last]
        if made and self._writer.done[made[0]].variable == code:
            self._lines[-1] = name + last.removeprefix(code)
            self._writer.done[made[0]] = replace(self._writer.done[made[0]], variable=name)
        else:
            self._lines.append(f"{name} = {code}")

    def _repeat(self, number: int) -> str:
        """The variable that holds a call's result, once the lines have made it."""
        if number not in self._writer.done:
            if number > len(self._steps) or not self._steps[number - 1].python:
                return ""
            call = self._recording["calls"][number - 1] | {
                "ignored": self._steps[number - 1].ignored
            }
            for argument in call["arguments"]:
                if argument["kind"] == "result":
                    self._repeat(int(argument["call"]))
            self._writer.done[number] = python = self._writer.statement(call)
            for frame in python.frames:
                if (name := self._writer.frame_names[frame]) not in self._tables:
                    self._tables[name] = self._recording["frames"][frame - 1]
                    self._lines.append(f"{name} = step.table({literal(name)})")
            self._lines.append(python.code)
        return self._writer.done[number].variable

    def _code(self, snapshot: RList, stored: str) -> str:
        if snapshot["kind"] == "result":
            return self._repeat(int(snapshot["call"]))
        if snapshot["kind"] == "list":
            keys: Value = snapshot["names"] or range(len(snapshot["items"]))
            places = [f"{stored}[{literal(key)}]" for key in keys]
            items = list(map(self._code, snapshot["items"], places))
            if items != places:
                items = [item or "None" for item in items]
                return (
                    mapping(zip(keys, items, strict=True)) if snapshot["names"] else listing(items)
                )
        return "" if snapshot["kind"] == "foreign" else stored
