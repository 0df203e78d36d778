"""Whether R, beginning at the file, reaches the data and the options that were fitted."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd

from pydta.data.account import ANALYSED, STATUSES, Account
from pydta.document.blocks import Table
from pydta.document.lists import in_words
from pydta.models.result import Result
from pydta.models.reviews.result import Review
from pydta.parity.calls import Answer, RCall, RList
from pydta.parity.checks import FAIL, SELF, Check, not_run, overall, within
from pydta.parity.ends.evidence import Evidence
from pydta.parity.ends.questions import Question, questions
from pydta.parity.ends.review import handed_on
from pydta.parity.ends.same_rows import same_rows
from pydta.parity.ends.source import COUNTED_ONCE

READING, OPTIONS = "reading", "options"
_OF_READING = ("tables", "participants", "cells")
_SUBJECTS = {
    "tables": "the 2×2 tables",
    "participants": "the participants' data",
    "cells": "the staging tables",
    "terms": "the formula's terms",
    "order": "the order of the stages",
    "thresholds": "the cut at each threshold",
    "aim": "what a best threshold is",
    "rule": "the cut-off's rule",
    "beliefs": "the beliefs",
    "analyses": "the rows of every analysis",
    "findings": "the findings' settings",
    "judgements": "the QUADAS judgements",
}
_CHANGED = Answer(error="The file changed during the check.", interrupted=True)


def file_calls(fit: Result) -> dict[str, RCall]:
    """What to ask R about the file. They run whichever oracles are chosen."""
    return {name: each.call for name, each in _questions(fit).items() if each.call}


def from_file(fit: Result, answers: Mapping[str, Answer]) -> Evidence:
    """The verdict on R's answers to `file_calls`, with the reconciliation of rows."""
    asked = _questions(fit)
    checks = [handed_on(fit)] if isinstance(fit, Review) else []
    unchecked = [f"Reading was not checked: {q.unread}." for q in asked.values() if q.unread]
    unchecked += [] if asked else ["Reading was not checked: this result was not made from a file."]
    files: dict[Path, tuple[str, Table]] = {}
    for name, question in ((name, each) for name, each in asked.items() if each.call):
        source, answer = question.source, answers.get(name, _CHANGED)
        if answer.problem:
            checks.append(not_run(name, answer.problem))
            subject = "Reading was" if source and source.path else "An option was"
            unchecked.append(f"{subject} not checked. {answer.problem}")
            continue
        own = list(_compared(name, question, answer.values["found"]))
        if source and source.path:
            totals = _reconciled(source.account, answer.values["totals"])
            own += _total_checks(name, source.account, totals, answer.values["totals"]["in_file"])
            failed = overall(check for check in own if check.stage == READING) == FAIL
            files.setdefault(source.path, _account_of(source.path.name, totals, failed))
            unchecked += [
                f"R left out {count:,} of the rows on pydta's word alone, for {why}."
                for why, count in source.trusted.items()
            ]
        checks += own
    checked = [sentence for sentence, _ in files.values()]
    if options := [c for c in checks if c.stage == OPTIONS and c.oracle != SELF]:
        wrong = [check for check in options if check.verdict == FAIL]
        subjects = dict.fromkeys(check.quantity.partition(":")[0] for check in wrong or options)
        verb = "does NOT agree" if wrong else "agrees"
        checked.append(f"From the options as given, R {verb} on {in_words(subjects)}.")
    tables = tuple(table for _, table in files.values())
    return Evidence(tuple(checks), tuple(checked), tuple(dict.fromkeys(unchecked)), tables)


def _questions(fit: Result) -> dict[str, Question]:
    found: dict[str, Question] = {}
    for each in questions(fit):
        task = "R reads the file" if each.source and each.source.path else "R interprets"
        name = f"{task}, {each.name}" if each.name else task
        found[f"{name} ({len(found) + 1})" if name in found else name] = each
    return found


def _compared(name: str, question: Question, found: RList) -> Iterator[Check]:
    """Only rows from a file show anything of reading; of others, R checks how they were coded."""
    from_a_file = question.source is not None and question.source.path is not None
    for part, ours in question.ours.items():
        stage = READING if from_a_file and part in _OF_READING else OPTIONS
        yield same_rows(name, stage, _SUBJECTS[part], ours, found.get(part, {}))


def _reconciled(account: Account, theirs: RList) -> pd.DataFrame:
    totals = account.totals
    status = totals["status"].mask(totals["why"] == COUNTED_ONCE, ANALYSED)
    ours = totals.groupby(status)[["rows", "participants"]].sum().reindex(STATUSES, fill_value=0)
    frame = pd.DataFrame(
        {
            f"{name.capitalize()}, {side}": pd.Series(values[name], dtype="int64")
            for name in ("rows", "participants")
            for side, values in (("pydta", ours), ("R", theirs))
        }
    )
    frame = pd.concat([frame.sum().to_frame("all").T, frame.loc[[*STATUSES[1:], ANALYSED]]])
    return frame.rename(index=str.capitalize)


def _total_checks(
    name: str, account: Account, totals: pd.DataFrame, rows: float
) -> Iterator[Check]:
    yield within(name, READING, "rows in the file", len(set(account.numbers)), rows, 0)
    analysed = totals.loc[ANALYSED.capitalize()]
    for unit in ("Rows", "Participants"):
        sides = analysed[f"{unit}, pydta"], analysed[f"{unit}, R"]
        yield within(name, READING, f"{unit.lower()} analysed", *sides, 0)


def _account_of(file: str, totals: pd.DataFrame, failed: bool) -> tuple[str, Table]:
    """A sentence for the first page, and the table behind it."""
    rows, people = totals["Rows, R"], totals["Participants, R"]
    sentence = (
        f"R read {file} itself and kept {rows.iloc[-1]:,} of its {rows.iloc[0]:,} rows, with "
        f"{people.iloc[-1]:,} participants. They are {'NOT ' * failed}the data that were fitted."
    )
    caption = f"From {file} to the fit. A participant counts once for each row."
    return sentence, Table(totals.reset_index(names="Rows of the file"), caption)
