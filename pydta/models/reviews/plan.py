"""A review's plan: one TOML file whose keys are the arguments of `pydta.review`."""

import hashlib
import os
import tomllib
from collections.abc import Collection
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydta.choices import Settings
from pydta.data.origin import literal
from pydta.errors import InputError
from pydta.files import PathLike

FORMAT_VERSION = 1
MOST_BYTES = 1_000_000
_PATHS = ("data", "previous")


@dataclass(frozen=True)
class Plan:
    """The file as it was read, and the arguments that the call gave `beside` it."""

    path: str
    text: str
    sha256: str
    beside: Settings = field(default_factory=dict)

    @property
    def call(self) -> str:
        more = (f"{name}={literal(value)}" for name, value in self.beside.items())
        return f"pydta.review({', '.join([repr(self.path), *more])})"

    def arguments(self, known: Collection[str]) -> dict[str, Any]:
        """For `pydta.review`, with paths that hold from the working folder."""
        try:
            found = tomllib.loads(self.text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(
                f"{self.path} is not valid TOML: {error}. Text goes in quotes, and so does a key "
                "with a space or a sign in it."
            ) from error
        version = found.pop("format_version", FORMAT_VERSION)
        if type(version) is not int or not 1 <= version <= FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format_version {version!r}, and this pydta reads up to version "
                f"{FORMAT_VERSION}. Upgrade pydta to run it."
            )
        for key in (key for key in found if key not in known):
            close = get_close_matches(key, known, 1)
            hint = f"Did you mean {close[0]}?" if close else f"It takes {', '.join(known)}."
            raise InputError(f"{self.path}: a plan has no key {key!r}. {hint}")
        for key in sorted(found.keys() & self.beside.keys()):
            raise InputError(f"{self.path} sets {key}, so the call cannot. Change the plan.")
        if "data" not in found:
            raise InputError(
                f'{self.path} names no data. Add data = "extraction.xlsx", above any [heading].'
            )
        for key in found.keys() & _PATHS:
            if not isinstance(found[key], str):
                raise InputError(f"{self.path}: {key} must be a file's name, in quotes.")
            found[key] = os.path.join(os.path.dirname(self.path), os.path.expanduser(found[key]))
        return found | dict(self.beside)


def is_plan(data: object) -> bool:
    return isinstance(data, str | os.PathLike) and Path(data).suffix.lower() == ".toml"


def read_plan(path: PathLike, beside: Settings) -> Plan:
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"Cannot read the plan {path}: {error.strerror}. To write one, run pydta inspect FILE "
            "--plan plan.toml."
        ) from error
    if len(content) > MOST_BYTES:
        raise InputError(f"{path} is too long for a plan: the limit is {MOST_BYTES:,} bytes.")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not in UTF-8. Save it in that encoding.") from error
    return Plan(os.fspath(path), text, hashlib.sha256(content).hexdigest(), beside)
