"""Does this fit match R on these data, and if not, why?"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any

import pandas as pd

from pydta.models.result import Result
from pydta.parity import display
from pydta.parity.calls import Answer, checksum
from pydta.parity.checks import AGREE, EXPLAINED, FAIL, NOT_RUN, Check, overall
from pydta.parity.dispatch import plan_for
from pydta.parity.identity import identity
from pydta.parity.script import script_of
from pydta.parity.session import TIME_LIMIT, RSession, shared_session
from pydta.report.document import Bullets, Code, Document, Section, Table, notes_section
from pydta.report.files import PathLike

_MOST_ROWS_SHOWN = 200


def crosscheck(
    fit: Any,
    *,
    oracles: Collection[str] = (),
    timeout: float = TIME_LIMIT,
    session: RSession | None = None,
) -> "Crosscheck":
    """Fit the same model to the same data in live R, and compare stage by stage.

    Each quantity ends as agree, explained, fail or not run. `oracles` chooses some by name;
    `timeout` is the limit in seconds for each. Raises RUnavailableError without R.

    >>> check = pydta.crosscheck(pydta.bivariate(pydta.example("pet")))  # doctest: +SKIP
    >>> check.passed  # doctest: +SKIP
    True
    """
    plan = plan_for(fit).only([oracles] if isinstance(oracles, str) else oracles)
    session = session or shared_session()
    platform = session.start()
    answers = {name: session.run(call, timeout) for name, call in plan.calls.items()}
    inputs = plan.data if plan.data is not None else [c.args for c in plan.calls.values()]
    return Crosscheck(
        fit=fit,
        checks=tuple(plan.judge(answers)),
        answers=MappingProxyType(answers),
        versions=MappingProxyType(identity(platform, answers.values())),
        data_checksum=checksum(inputs),
        script=script_of(plan.calls),
        notes=(*plan.notes, *getattr(fit, "notes", ())),
        _data=plan.data,
    )


@dataclass(frozen=True, repr=False, eq=False)
class Crosscheck(Result):
    """The comparison of one fit with R. `script` repeats the R side without Python."""

    fit: Any
    checks: tuple[Check, ...]
    answers: Mapping[str, Answer]
    versions: Mapping[str, str]
    data_checksum: str
    script: str
    notes: tuple[str, ...]
    _data: pd.DataFrame | None

    @property
    def passed(self) -> bool:
        """Nothing failed, and at least one oracle ran."""
        return overall(self.checks) in (AGREE, EXPLAINED)

    @property
    def table(self) -> pd.DataFrame:
        """One row a quantity and oracle: both values, difference, digits, limit and verdict."""
        return display.frame(self.checks)

    @property
    def counts(self) -> dict[str, int]:
        return display.tally(check.verdict for check in self.checks)

    def tidy(self) -> pd.DataFrame:
        return self.table

    def to_html(self, path: PathLike) -> Path:
        """Write the report as one self-contained page."""
        return self.report(path)

    def _content(self) -> Mapping[str, Any]:
        return {
            "passed": self.passed,
            "counts": self.counts,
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
        state = "PASSED" if self.passed else "FAILED" if counts[FAIL] else "NOT RUN"
        absent = [
            name
            for name, checks in display.by_oracle(self.checks).items()
            if overall(checks) == NOT_RUN
        ]
        return (
            f"{state}: {counts[AGREE]} comparisons agree, {counts[EXPLAINED]} differ for a "
            f"computed reason and {counts[FAIL]} fail."
            + (f" Not run: {'; '.join(absent)}." if absent else "")
        )

    def _summary(self) -> Document:
        rows = (
            {"Oracle": name, "Verdict": overall(checks), **display.tally(c.verdict for c in checks)}
            for name, checks in display.by_oracle(self.checks).items()
        )
        sections = [Section("", [self._headline(), display.table(rows)])]
        if reasons := display.reasons(self.checks):
            sections.append(Section("Differences, and why", [Bullets(reasons)]))
        said = [f"{name}: {text}" for name, a in self.answers.items() for text in a.warnings]
        if said:
            sections.append(Section("Warnings from R", [Bullets(said)]))
        return Document("Cross-check against R", [*sections, *notes_section(self.notes)])

    def _report(self) -> Document:
        summary = self._summary()
        state = {name: getattr(self.fit, name, None) for name in ("converged", "boundary")}
        settings = {**getattr(self.fit, "settings", {}), **state}
        given = ", ".join(
            f"{key} = {value}" for key, value in settings.items() if value is not None
        )
        inputs: list[str | Table] = [
            f"Model: {given}.",
            f"SHA-256 of the data: {self.data_checksum}",
        ]
        if self._data is not None and len(self._data) <= _MOST_ROWS_SHOWN:
            inputs.append(Table(self._data.astype(str)))
        details = [
            display.table(({"Stage": c.stage, **display.shown(c)} for c in checks), name)
            for name, checks in display.by_oracle(self.checks).items()
            if overall(checks) != NOT_RUN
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
