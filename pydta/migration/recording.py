"""Running a script in R, in a scratch copy of its folder."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineError

from pydta.errors import InputError
from pydta.migration import notebook, packages, scratch
from pydta.parity.calls import RCall, RList
from pydta.parity.identity import identity
from pydta.parity.session import RSession

MOST_CALLS = 1000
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
_MOST_SAVED_BYTES = 1 << 20
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".dat", ".md", ".log")
_LISTS = ("statements", "unparsed", "calls", "frames", "notes", "omitted", "folders")


def record(
    script: Path, folder: Path, timeout: float, encoding: str, starts: Mapping[str, RList] = {}
) -> dict[str, Any]:
    """What `record_script` in parity/r/script.R returns, with the versions of the software.

    `starts` holds, by the number of a call, the estimate from which R is to search again.
    """
    lines, files = _lines(script, encoding), scratch.contents(folder)
    text = "\n".join(lines)
    named = [file for file in files if file.is_file() and file.name in text]
    chunks = None
    if script.suffix.lower() in notebook.SUFFIXES:
        lines, chunks = notebook.parts_of(lines)
    settings = {
        "watched": packages.watched(),
        "plain": packages.PLAIN,
        "plain_functions": packages.PLAIN_FUNCTIONS,
        "statistics": packages.STATISTICS,
        "displays": packages.DISPLAYS,
        "oracle_files": {name: RCall(f"{name}:").files for name in _ORACLES},
        "most_calls": MOST_CALLS,
        "most_files": scratch.MOST_FILES,
        "most_bytes": scratch.MOST_BYTES,
        "starts": starts or None,
    }
    # The script changes its session for good, so it gets one of its own.
    with scratch.restoring(named) as restored, scratch.copied(files) as root, RSession() as session:
        versions = identity(session.start(), [])
        arguments = {
            "lines": [*lines, ""],
            "chunks": chunks,
            "scratch": root.as_posix(),
            "folder": scratch.mirror(folder, root).as_posix(),
            "seconds": timeout,
            "settings": settings,
        }
        answer = session.run(RCall("script:record_script", arguments), timeout + _GRACE)
        if answer.problem:
            late = f"R did not finish within {timeout:g} s; raise the time limit (timeout)."
            problem = late if "did not finish" in answer.problem else answer.problem
            found: dict[str, Any] = {name: [] for name in _LISTS}
            found |= {"stopped": problem, "versions": {}}
        else:
            found = answer.values
        for each in found["statements"]:
            # R's empty list has no names.
            each |= {key: dict(each[key]) for key in ("variables", "tables")}
        for saved in (file for each in found["statements"] for file in each["saved"]):
            saved["text"] = saved_text(Path(saved.pop("copy")), Path(saved["path"]).suffix)
    return found | {
        "folder": folder.as_posix(),
        "notes": [*found["notes"], *restored],
        "versions": versions | dict(found["versions"]),
    }


def saved_text(path: Path, suffix: str) -> str | None:
    """What a saved table or text holds; None for a file of another kind."""
    if not path.is_file() or path.stat().st_size > _MOST_SAVED_BYTES:
        return None
    if suffix.lower() == ".xlsx":
        with suppress(CalamineError):
            sheets = pd.read_excel(path, sheet_name=None, header=None, engine="calamine")
            return "".join(sheet.to_csv(header=False, index=False) for sheet in sheets.values())
    return path.read_text("utf-8-sig", "replace") if suffix.lower() in _TEXT_SUFFIXES else None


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
    return text.split("\n")
