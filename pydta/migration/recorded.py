"""R's recorded values, for the steps of a twin that were not translated."""

import hashlib
import io
import json
from collections.abc import Iterator, Mapping
from numbers import Real
from pathlib import Path

import numpy as np
import pandas as pd

from pydta.compat.objects import RList as Components
from pydta.errors import InputError
from pydta.migration.frames import table_text
from pydta.migration.snapshots import restored
from pydta.migration.translator.scope import Value
from pydta.parity.calls import RList

FORMAT_VERSION = 1


def checksum(path: Path) -> str:
    """Of a file's content, whatever its line ends, or of the names in a folder."""
    if path.is_dir():
        tables = (each.name for each in path.iterdir() if each.suffix not in ("", ".py", ".html"))
        content = "\n".join(sorted(name for name in tables if name[0] != ".")).encode()
    else:
        content = path.read_bytes().replace(b"\r\n", b"\n") if path.is_file() else b""
    return hashlib.sha256(content).hexdigest()


def cells(value: Value, depth: int = 0) -> Iterator[str | float]:
    """The numbers and words that a value holds."""
    if isinstance(value, Components):
        value = {name: value.quiet[name] for name in value}
    elif hasattr(value, "params"):
        value = value.params
    if isinstance(value, Real | np.bool_):
        yield float(value)
    elif type(value) is str:
        yield value
    elif isinstance(value, pd.DataFrame | pd.Series | np.ndarray):
        yield from cells(np.ravel(value)[:10_000].tolist(), depth)
    elif isinstance(value, Mapping | list | tuple | range) and depth < 5:
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from cells(each, depth + 1)


def fingerprint(values: tuple[Value, ...]) -> RList:
    found = list(cells(values))
    words = "\n".join(each for each in found if isinstance(each, str))
    return {
        "words": hashlib.sha256(words.encode(errors="replace")).hexdigest(),
        "numbers": [each for each in found if isinstance(each, float)],
    }


class RecordedStep:
    """What one statement left in R: `step["name"]` is a variable."""

    def __init__(self, stored: RList, folder: Path) -> None:
        self._stored, self._folder = stored, folder

    def __getitem__(self, name: str) -> Value:
        return restored(self._stored["variables"][name])

    def table(self, name: str) -> pd.DataFrame:
        """A table as R gave it to a statistical call."""
        return table_of(self._stored["tables"][name])

    def printed(self, place: int) -> Value:
        event = self._stored["printed"][place]
        return event["text"].removesuffix("\n") if "text" in event else restored(event["value"])

    def save(self, name: str) -> None:
        (self._folder / name).write_text(self._stored["saved"][name], encoding="utf-8")


class Recorded:
    """`store` holds the recordings, and `folder` is where the R script ran."""

    def __init__(self, store: Path, folder: Path) -> None:
        self._store, self._folder = store, folder

    def step(self, name: str, *uses: Value) -> RecordedStep:
        """R's values for a step; it stops if its files, or the values that it `uses`, changed."""
        path = self._store / f"{name}.json"
        stored = json.loads(path.read_text(encoding="utf-8"))
        if stored["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a later version of pydta. Upgrade pydta.")
        changed = [k for k, v in stored["files"].items() if checksum(self._folder / k) != v]
        now, then = fingerprint(uses), stored["uses"]
        alike = now["words"] == then["words"] and len(now["numbers"]) == len(then["numbers"])
        if not (alike and np.allclose(now["numbers"], then["numbers"], 1e-6, 1e-6, equal_nan=True)):
            changed = changed or ["a value that it uses"]
        if changed:
            raise SystemExit(
                f"Stopped at line {stored['line']} of the R script: {stored['source']}\n"
                f"This step has only the values that R recorded, and {' and '.join(changed)} has "
                "changed since. Write the step in Python, or run pydta migrate again."
            )
        return RecordedStep(stored, self._folder)


def table_of(frame: RList) -> pd.DataFrame:
    table = pd.read_json(io.StringIO(table_text(frame)), orient="table", precise_float=True)
    if frame["contrasts"]:
        table.attrs["contrasts"] = frame["contrasts"]
    return table
