"""Running a script in R, in a scratch copy of its folder."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydta.errors import InputError
from pydta.migration.packages import DISPLAYS, watched
from pydta.parity.calls import RCall
from pydta.parity.identity import identity
from pydta.parity.session import RSession

MOST_CALLS = 1000
MOST_FILES = 20_000
MOST_BYTES = 1 << 30
MOST_SCRIPT_BYTES = 1 << 20
# R stops itself at the time limit, but not inside compiled code. This much later it is killed.
_GRACE = 15.0
_ORACLES = (
    "compat_diagmeta",
    "compat_lme4",
    "compat_meta",
    "mada_tools",
    "mada_models",
    "mada_plots",
    "mada_studies",
)
_CHUNK_START = re.compile(r"\s*```+\s*\{r\b(?!.*\beval\s*=\s*F)", re.IGNORECASE)


def record(script: Path, folder: Path, timeout: float, encoding: str) -> dict[str, Any]:
    """What `record_script` in parity/r/script.R returns, with the versions of the software."""
    lines, files = _lines(script, encoding), _files(folder)
    # The script changes its session for good, so it gets one of its own.
    with tempfile.TemporaryDirectory(prefix="pydta-migrate-") as name, RSession() as session:
        platform, scratch = session.start(), Path(name).resolve()
        copy = scratch / folder.as_posix().replace(":", "", 1 if folder.drive else 0).lstrip("/")
        _copy(files, folder, copy)
        arguments = {
            "lines": [*lines, ""],
            "scratch": scratch.as_posix(),
            "folder": copy.as_posix(),
            "watched": watched(),
            "displays": DISPLAYS,
            "oracle_files": {name: RCall(f"{name}:").files for name in _ORACLES},
            "seconds": timeout,
            "most_calls": MOST_CALLS,
        }
        answer = session.run(RCall("script:record_script", arguments), timeout + _GRACE)
    versions = identity(platform, [])
    if answer.problem:
        late = f"R did not finish within {timeout:g} s; raise the time limit (timeout)."
        problem = late if "did not finish" in answer.problem else answer.problem
        empty: dict[str, object] = {k: [] for k in ("statements", "unparsed", "calls", "frames")}
        return empty | {"notes": [], "stopped": problem, "versions": versions}
    return answer.values | {"versions": versions | dict(answer.values["versions"])}


def _lines(script: Path, encoding: str) -> list[str]:
    try:
        if script.stat().st_size > MOST_SCRIPT_BYTES:
            raise InputError(f"{script} is larger than 1 MiB. Give the R script, not its data.")
        text = script.read_text(encoding=encoding)
    except OSError as error:
        raise InputError(f"Cannot read {script}: {error.strerror}.") from error
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"Cannot read {script} as {encoding} ({error}). Name its encoding, such as cp1252."
        ) from error
    if "\0" in text:
        raise InputError(f"{script} is not text in {encoding}. Give an R script, or its encoding.")
    lines = text.split("\n")
    return list(_chunks(lines)) if script.suffix.lower() in (".rmd", ".qmd") else lines


def _chunks(lines: list[str]) -> Iterator[str]:
    """The R code of a notebook, at its own line numbers."""
    inside = False
    for line in lines:
        fence = line.lstrip().startswith("```")
        yield line if inside and not fence else ""
        if fence:
            inside = bool(_CHUNK_START.match(line))


def _files(folder: Path) -> list[Path]:
    """The folders and files to copy. Hidden folders, such as .git, and linked ones are left out."""
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}.")
    found, size = [], 0
    for root, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        files = [path for name in names if (path := Path(root, name)).is_file()]
        found += [Path(root), *files]
        size += sum(path.stat().st_size for path in files)
        if len(found) > MOST_FILES or size > MOST_BYTES:
            raise InputError(
                f"The script runs in a copy of {folder}, which holds more than {MOST_FILES:,} "
                "files or 1 GiB. Put the script and its data in a folder of their own."
            )
    return found


def _copy(paths: list[Path], folder: Path, copy: Path) -> None:
    for path in paths:
        target = copy / path.relative_to(folder)
        try:
            if path.is_dir():
                target.mkdir(parents=True, exist_ok=True)
            else:
                shutil.copyfile(path, target)
        except OSError as error:
            raise InputError(
                f"Cannot copy {path}: {error.strerror}. Put the script and its data in a folder "
                "of their own."
            ) from error
