"""What the readers of binary formats share: another library's parser, and a choice of sheet."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from pydta.data.io import grid
from pydta.data.io.grid import HeaderTest
from pydta.data.names import find_name, listing
from pydta.errors import InputError, PydtaError

Sheet = str | int | None


def parsed(path: Path, parse: Callable[[], object]) -> Any:
    """Run another library's parser. On a damaged file these raise errors of every type."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return parse()
    except PydtaError:
        raise
    except Exception as error:
        reason = str(error) or type(error).__name__
        raise InputError(
            f"Cannot read {path} as a {path.suffix} file ({reason}). Check that the suffix is "
            "right and that the file has no password, or save it as CSV UTF-8."
        ) from error


def optional_module(module: str, path: Path) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"Reading {path} needs {module}: pip install 'pydta-meta[formats]'."
        ) from error


def choose_part(
    tops: Mapping[str, Sequence[grid.Row]],
    sheet: Sheet,
    is_header: HeaderTest,
    path: Path,
    kind: str,
) -> str:
    """The sheet or object asked for, else the only one that has the expected columns."""
    names = list(tops)
    if sheet is not None:
        numbered = {str(number): name for number, name in enumerate(names, 1)}
        if str(sheet) in numbered and (isinstance(sheet, int) or sheet not in names):
            return numbered[str(sheet)]
        return find_name(sheet, names, str(path), kind)
    fitting = [name for name in names if grid.find_header(tops[name], is_header) is not None]
    fitting = fitting or [name for name in names if any(map(grid.filled, tops[name]))]
    if not fitting:
        raise InputError(f"{path} holds no table.")
    if len(fitting) > 1:
        raise InputError(
            f"{path} has several {kind}s that could hold the data: {listing(fitting)}. "
            "Choose one with sheet= or --sheet."
        )
    return fitting[0]
