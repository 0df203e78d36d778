"""The audit trail that ends every report: which data, which call, and when.

It is added to the finished document, so its text is not among a result's printed numbers.
"""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

import pydta
from pydta.data.origin import Origin, files_of
from pydta.data.studies import Studies
from pydta.data.table import Table as Rows
from pydta.document.blocks import Block, Code, Document, Section, Table
from pydta.document.percent import as_percentages
from pydta.errors import InputError
from pydta.files import PathLike, check_not_input, write_text
from pydta.models.calls import call_for
from pydta.models.contract import Sourced
from pydta.report.account import account_sections
from pydta.report.readers import (
    with_advice_apart,
    with_covariates_in_words,
    without_folders,
    without_opening_source,
    without_quotes,
)
from pydta.report.references import with_references

if TYPE_CHECKING:
    from pydta.models.result import Result

# The key in click's context under which the entry point keeps the command line.
COMMAND_LINE = "pydta.command_line"
_FACTS = {
    "date": "Date",
    "file": "Input file",
    "file_sha256": "SHA-256 of the file, when it was read",
    "data_sha256": "SHA-256 of the data",
    "plan_sha256": "SHA-256 of the plan",
}
_CALLS = {"call": "The analysis in Python:", "command": "The command line:"}


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")


def audit_trail(result: Result) -> dict[str, str]:
    """The date, and whichever of the file, checksums, call and command line the result has."""
    call, sources = call_for(result), result.provenance.sources
    files = dict.fromkeys((s.file, s.sha256) for s in sources if isinstance(s, Origin) and s.file)
    import click  # Only a command line needs it.

    context = click.get_current_context(silent=True)
    trail = {
        "date": now(),
        "file": "; ".join(name for name, _ in files),
        "file_sha256": "; ".join(checksum for _, checksum in files),
        "data_sha256": "; ".join(dict.fromkeys(map(data_checksum, call.data))),
        "call": str(call),
        "command": context.meta.get(COMMAND_LINE, "") if context else "",
    } | dict(result.views().audit())
    return {name: value for name, value in trail.items() if value}


def with_audit_trail(document: Document, result: Result) -> Document:
    trail = audit_trail(result)
    if "data_sha256" in trail:
        trail.setdefault("file", "None; the data were given in memory.")
    facts = [(label, trail[name]) for name, label in _FACTS.items() if name in trail]
    facts.insert(1, ("Software", f"pydta {pydta.__version__}"))
    blocks: list[Block] = [
        Table(pd.DataFrame(facts, columns=["Item", "Value"]), "When and from what it was made.")
    ]
    for name, label in _CALLS.items():
        if name in trail:
            blocks += [label, Code(trail[name])]
    provenance = result.provenance
    body = Document(document.title, [*document.sections, *account_sections(provenance.accounts)])
    files = (each.file for each in provenance.sources if isinstance(each, Origin) and each.file)
    sections = without_folders(body, files).sections
    return Document(document.title, [*sections, Section("Audit trail", blocks, appendix=True)])


def as_printed(document: Document, result: Result) -> Document:
    """A report worded for its readers, with the analyst's appendices after it."""
    document = with_covariates_in_words(document, result.views().covariates())
    document = without_opening_source(document, result.provenance.sources)
    return with_audit_trail(without_quotes(with_advice_apart(document)), result)


def write_report(
    result: Result, path: PathLike, percent: bool, prevalence: Sequence[float], by: str | None
) -> Path:
    """The result's report, ending with its audit trail."""
    # The suffix also keeps a slip of the hand from writing over the data file.
    if (suffix := Path(path).suffix.lower()) not in (".html", ".htm", ".docx"):
        raise InputError(
            f"A report is a web page or a Word file: {path} must end in .html or .docx."
        )
    check_not_input(path, files_of(result.provenance.sources))
    views = result.views()
    for name, given in (("by", by is not None), ("prevalence", len(prevalence))):
        if given and name not in views.takes:
            raise InputError(f"{name} does not apply to the report of a {type(result).__name__}.")
    document = with_references(views.report(prevalence, by))
    document = as_printed(as_percentages(document) if percent else document, result)
    if suffix != ".docx":
        from pydta.document.html import to_page

        return write_text(path, to_page(document))
    from pydta.document.word import write_word

    write_word(document, path)
    return Path(path)


def call_from_settings(result: Result, **given: object) -> tuple[str, dict[str, object]]:
    """The public function that the result's model names, with the arguments that it keeps."""
    model = (settings := result.settings).get("model", "")
    if isinstance(studies := getattr(result, "studies", None), Studies):
        given = {"data": studies} | given
    if model not in dir(pydta):
        return "", given
    plain = {k: v for k, v in vars(result).items() if isinstance(v, int | float | str)}
    known = plain | dict(settings) | given
    parameters = signature(getattr(pydta, model)).parameters
    open_ended = any(each.kind == each.VAR_KEYWORD for each in parameters.values())
    # The reading options are in the call that gives the data.
    open_ended &= "reading" not in parameters
    names = [*parameters, *(name for name in (*given, *settings) if open_ended and name != "model")]
    return f"pydta.{model}", {name: known[name] for name in names if name in known}


def data_checksum(data: Sourced | pd.DataFrame) -> str:
    """SHA-256 of the table as CSV, to 12 digits, so that it is the same on every platform."""
    if not isinstance(data, pd.DataFrame):
        data = data.frame if isinstance(data, Rows) else data.to_frame()
    text = data.to_csv(index=False, float_format="%.12g", lineterminator="\n")
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()
