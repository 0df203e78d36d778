"""Where data came from: the file, its checksum when it was read, and the call that read it."""

import os
from collections.abc import Iterable, Mapping

import numpy as np

from pydta.arrays import Array

_MOST_ROWS_LISTED = 1_000


class Origin(str):
    """The `source` of a table: the name that messages use, and how to get these rows again."""

    file: str
    sha256: str
    call: str
    resolved: str

    @classmethod
    def of(cls, name: str, call: str, file: str = "", sha256: str = "") -> "Origin":
        made = cls(name)
        made.call, made.file, made.sha256 = call, file, sha256
        made.resolved = file and os.path.abspath(file)
        return made


def call_of(source: str) -> str:
    """The Python that gives the data. `data` stands for a table that was given in memory."""
    return source.call if isinstance(source, Origin) else "data"


def files_of(sources: Iterable[str]) -> list[str]:
    """The files that these data were read from, wherever the working folder now is."""
    return [source.resolved for source in sources if isinstance(source, Origin) and source.file]


def derived(source: str, call: str | None = None, name: str | None = None) -> Origin:
    """The same file, reached by another call or under another name."""
    made = Origin.of(name or source, call or call_of(source))
    if isinstance(source, Origin):
        made.file, made.sha256, made.resolved = source.file, source.sha256, source.resolved
    return made


def read_by(function: str, source: str, data: object, **options: object) -> Origin:
    """`source` as `function` gives it from `data`, which is a path or a table."""
    if isinstance(data, str | os.PathLike):
        first = repr(os.fspath(data))
    else:
        own = getattr(data, "source", "")
        first = call_of(own if isinstance(own, str) else "")
    given = (f"{name}={literal(value)}" for name, value in options.items() if value is not None)
    return derived(source, f"{function}({', '.join([first, *given])})")


def after(source: str, method: str, argument: object) -> Origin:
    return derived(source, f"{call_of(source)}.{method}({literal(argument)})")


def after_take(source: str, rows: Array, size: int) -> str:
    """The source of the rows at these positions, or under this mask, of `size` rows."""
    if not isinstance(source, Origin):
        return source
    everything = np.arange(size)
    positions = everything[rows]
    if np.array_equal(positions, everything):
        return source
    if len(positions) > _MOST_ROWS_LISTED:
        return derived(source, f"{source.call}.take(<{len(positions):,} rows>)")
    return after(source, "take", positions)


def literal(value: object) -> str:
    """Python source for an option's value."""
    return repr(_builtin(value))


def _builtin(value: object) -> object:
    if isinstance(value, Mapping):
        return {_builtin(key): _builtin(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_builtin(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value
