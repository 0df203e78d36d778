"""Does this fit match R on these data, and if not, why?"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any

import pandas as pd

from pydta.document.blocks import Block, Bullets, Code, Document, Section, Table, notes_section
from pydta.files import PathLike
from pydta.models.audit import audit_trail
from pydta.models.contract import Provenance
from pydta.models.result import Result
from pydta.parity import accounting, display, printed
from pydta.parity.calls import Answer, RList, checksum
from pydta.parity.checks import AGREE, EXPLAINED, FAIL, NOT_RUN, Check, overall
from pydta.parity.dispatch import plan_for
from pydta.parity.identity import identity
from pydta.parity.script import script_of
from pydta.parity.session import TIME_LIMIT, RSession, shared_session
from pydta.parity.status import FAILED, INCOMPLETE, PASSED, packages_of, shortfalls

_MOST_ROWS_SHOWN = 200


def crosscheck(
    fit: Result,
    *,
    oracles: Collection[str] = (),
    timeout: float = TIME_LIMIT,
    session: RSession | None = None,
) -> "Crosscheck":
    """Fit the same model to the same data in live R. Raises RUnavailableError without it.

    Parameters:
        fit: Any result that has an oracle.
        oracles, timeout: The names of those to run, if not all; and the most seconds for each.
        session: A running R to use.

    Returns:
        The verdict on each quantity, stage by stage: agree, explained, fail or not run.

    >>> check = pydta.crosscheck(pydta.bivariate(pydta.example("pet")))  # doctest: +SKIP
    >>> check.passed  # doctest: +SKIP
    True
    """
    whole = plan_for(fit)
    plan = whole.only([oracles] if isinstance(oracles, str) else oracles)
    session = session or shared_session()
    platform = session.start()
    answers = {name: session.run(call, timeout) for name, call in plan.calls.items()}
    inputs = plan.data if plan.data is not None else [c.args for c in plan.calls.values()]
    checks = tuple(plan.judge(answers))
    trail = audit_trail(fit)
    return Crosscheck(
        fit=fit,
        checks=checks,
        shortfalls=tuple(shortfalls(whole, answers, checks)),
        packages=tuple(packages_of(whole)),
        answers=MappingProxyType(answers),
        versions=MappingProxyType(identity(platform, answers.values())),
        data_checksum=trail.get("data_sha256") or checksum(inputs),
        audit_trail=MappingProxyType(trail),
        script=script_of(plan.calls),
        notes=(*plan.notes, *getattr(fit, "notes", ())),
        _data=plan.data,
    )


@dataclass(frozen=True, repr=False, eq=False)
class Crosscheck(Result):
    """The comparison of one fit with R. `script` repeats the R side without Python.

    `packages` names the model's oracles that others wrote, and `shortfalls` says why the evidence
    is not enough for a pass.
    """

    fit: Any
    checks: tuple[Check, ...]
    shortfalls: tuple[str, ...]
    packages: tuple[str, ...]
    answers: Mapping[str, Answer]
    versions: Mapping[str, str]
    data_checksum: str
    audit_trail: Mapping[str, str]
    script: str
    notes: tuple[str, ...]
    _data: pd.DataFrame | None

    @property
    def status(self) -> str:
        """One of "passed", "failed" and "incomplete"."""
        return FAILED if self.counts[FAIL] else INCOMPLETE if self.shortfalls else PASSED

    @property
    def passed(self) -> bool:
        """Nothing failed, and a package that others wrote agrees, if the model has one."""
        return self.status == PASSED

    @property
    def table(self) -> pd.DataFrame:
        """One row a quantity and oracle: both values, difference, digits, limit and verdict."""
        return display.frame(accounting.against_oracles(self.checks))

    @property
    def counts(self) -> dict[str, int]:
        return display.tally(check.verdict for check in accounting.against_oracles(self.checks))

    @property
    def printed(self) -> dict[str, dict[str, int]]:
        """For each output of the fit, the numbers that it prints and how many were compared."""
        return printed.tally(self.checks)

    @property
    def not_compared(self) -> dict[str, list[str]]:
        """For each output, the names of the numbers that were not compared."""
        return accounting.not_compared(self.checks)

    @cached_property
    def figures_not_compared(self) -> list[str]:
        """The captions of the figures in the fit's report whose contents are not compared."""
        return accounting.figures_not_compared(self.fit)

    def tidy(self) -> pd.DataFrame:
        return self.table

    def to_html(self, path: PathLike) -> Path:
        """Write the report as one self-contained page."""
        return self.report(path)

    @property
    def provenance(self) -> Provenance:
        return self.fit.provenance

    def _content(self) -> RList:
        return {
            "passed": self.passed,
            "status": self.status,
            "shortfalls": self.shortfalls,
            "packages": self.packages,
            "counts": self.counts,
            "printed": self.printed,
            "not_compared": self.not_compared,
            "figures_not_compared": self.figures_not_compared,
            "audit_trail": self.audit_trail,
            "settings": getattr(self.fit, "settings", {}),
            "data_checksum": self.data_checksum,
            "table": self.table,
            "warnings": {name: answer.warnings for name, answer in self.answers.items()},
            "notes": self.notes,
            "versions": self.versions,
            "script": self.script,
        }

    def _headline(self) -> str:
        counts = self.counts
        absent = [
            name
            for name, checks in display.by_oracle(self.checks).items()
            if overall(checks) == NOT_RUN
        ]
        sentences = [
            f"{self.status.upper()}: {counts[AGREE]} comparisons agree, {counts[EXPLAINED]} differ "
            f"for a computed reason and {counts[FAIL]} fail.",
            *(self.shortfalls if self.status == INCOMPLETE else ()),
        ]
        if not self.packages:
            sentences.append(
                "Only pydta's own R code was compared: it has no R package to ask about this model."
            )
        if absent:
            sentences.append(f"Not run: {'; '.join(absent)}.")
        return " ".join(sentences)

    def _printed_section(self, every_name: bool) -> Section:
        blocks: list[Block] = []
        if self.printed:
            caption = "The numbers in each output of the fit, and how many were compared with R."
            blocks.append(accounting.tally_table(self.printed, "Output", caption))
        names = self.not_compared
        lines = accounting.listed(names if every_name else {"summary": names.get("summary", [])})
        others = {name for found in names.values() for name in found} - {*names.get("summary", ())}
        if others and not every_name:
            lines.append(f"{len(others):,} names in other outputs; the report and JSON list them.")
        if lines:
            blocks += ["Not compared:", Bullets(lines)]
        if figures := self.figures_not_compared:
            blocks += ["Figures of the report whose contents are not compared:", Bullets(figures)]
        return Section("Printed numbers", blocks)

    def _summary(self) -> Document:
        return self._overview(every_name=False)

    def _overview(self, every_name: bool) -> Document:
        rows = (
            {"Oracle": name, "Verdict": overall(checks), **display.tally(c.verdict for c in checks)}
            for name, checks in display.by_oracle(self.checks).items()
        )
        sections = [Section("", [self._headline(), display.table(rows)])]
        if reasons := display.reasons(self.checks):
            sections.append(Section("Differences, and why", [Bullets(reasons)]))
        sections.append(self._printed_section(every_name))
        said = [f"{name}: {text}" for name, a in self.answers.items() for text in a.warnings]
        if said:
            sections.append(Section("Warnings from R", [Bullets(said)]))
        return Document("Cross-check against R", [*sections, *notes_section(self.notes)])

    def _report(self) -> Document:
        summary = self._overview(every_name=True)
        state = {name: getattr(self.fit, name, None) for name in ("converged", "boundary")}
        settings = {**getattr(self.fit, "settings", {}), **state}
        given = ", ".join(
            f"{key} = {value}" for key, value in settings.items() if value is not None
        )
        inputs: list[Block] = [f"Model: {given}."]
        if "data_sha256" not in self.audit_trail:
            inputs.append(f"SHA-256 of the data given to R: {self.data_checksum}")
        if self._data is not None and len(self._data) <= _MOST_ROWS_SHOWN:
            inputs.append(Table(self._data.astype(str)))
        details = [
            table
            for name, checks in display.by_oracle(self.checks).items()
            if overall(checks) != NOT_RUN
            for table in _details(name, checks)
        ]
        sections = [
            Section("Every quantity", [display.VERDICT_KEY, *details]),
            Section("Model and data", inputs),
            display.limits_section(),
            display.identity_section(self.versions),
            display.signature_section(),
            Section("R script", ["Save this and run it with Rscript.", Code(self.script)]),
        ]
        return Document(summary.title, [*summary.sections, *sections])


def _details(oracle: str, checks: Sequence[Check]) -> Iterator[Table]:
    """A row for each check, except that agreeing numbers outside the summary are grouped."""
    full: list[Check] = []
    rest: list[Check] = []
    for check in checks:
        minor = check.verdict == AGREE and check.outputs and "summary" not in check.outputs
        (rest if minor else full).append(check)
    if full:
        yield display.table(({"Stage": c.stage, **display.shown(c)} for c in full), oracle)
    if rest:
        caption = (
            f"{oracle}: {len(rest):,} numbers outside the summary, which all agree. Each row shows "
            "the one of its group that is nearest to its limit; the JSON has them all."
        )
        yield display.condensed(rest, caption)
