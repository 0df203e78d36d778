"""R's ways of sending what is printed to a file."""

import sys
from contextlib import ExitStack, redirect_stdout
from pathlib import Path

from pydta.files import PathLike

_DIVERSIONS: list[ExitStack] = []


def sink(file: PathLike | None = None, append: bool = False, split: bool = False) -> None:
    """Print to `file` until `sink()` is called. With `split`, the text is then shown as well."""
    if file is None:
        if _DIVERSIONS:
            _DIVERSIONS.pop().close()
        return
    _DIVERSIONS.append(stack := ExitStack())
    if split:
        stack.callback(lambda: sys.stdout.write(Path(file).read_text(encoding="utf-8")))
    stream = stack.enter_context(Path(file).open("a" if append else "w", encoding="utf-8"))  # noqa: SIM115
    stack.enter_context(redirect_stdout(stream))


def close_all() -> None:
    """End every diversion that is still open."""
    while _DIVERSIONS:
        sink()


def append_text(file: PathLike, text: str) -> None:
    """As `cat` with `append = TRUE`."""
    with Path(file).open("a", encoding="utf-8") as stream:
        stream.write(text)
