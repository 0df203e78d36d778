"""The summary, report and exported tables of a whole review."""

from collections.abc import Mapping, Sequence

import pandas as pd

from pydta.document.blocks import Document, Section, Table, notes_section
from pydta.models.result import Views
from pydta.models.reviews import sections
from pydta.models.reviews.changes import changed_studies
from pydta.models.reviews.methods import paragraphs
from pydta.models.reviews.result import TABLES, Review
from pydta.models.reviews.rows import frame_of
from pydta.models.reviews.tables import accuracy_table
from pydta.report.parts import wide_keys

_TITLE = "Review of diagnostic test accuracy"


class ReviewViews(Views[Review]):
    takes = ("prevalence",)

    def summary(self) -> Document:
        review = self.result
        parts = [
            Section("", [sections.overview(review)]),
            Section("Summary accuracy", [accuracy_table(review, brief=True)]),
            *sections.changes(review),
            *sections.comparisons(review),
            *sections.variation(review),
            *sections.further_analyses(review),
            *notes_section(review.notes),
        ]
        return Document(review.options["title"] or _TITLE, parts)

    def report(self, prevalence: Sequence[float] = (), by: str | None = None) -> Document:
        from pydta.models.reviews.report import report_sections

        review = self.result
        return Document(review.options["title"] or _TITLE, report_sections(review, prevalence))

    def content(self) -> dict[str, object]:
        review = self.result
        found: dict[str, object] = {
            name: [{"values": row.values, **row.cells} for row in review.rows(name)]
            for name in TABLES
        }
        if review.previous:
            changed = changed_studies(review.previous, review.version())
            found["changes"] = [{"values": v, "study": s, "change": c} for v, s, c in changed]
        return found

    def tables(self, prevalence: Sequence[float] = ()) -> Mapping[str, Table]:
        review = self.result
        frames = {name: frame_of(review.rows(name, prevalence)) for name in TABLES}
        given = [*review.options["by"], "prevalence", "level", "reference", "at"]
        found = {
            name: Table(frame, keys=wide_keys(frame.columns.difference(given), f"{name}.{{row}}"))
            for name, frame in frames.items()
            if len(frame)
        }
        if review.previous:
            found["changes"] = Table(review.changes().astype(object))
        notes = pd.DataFrame(
            {"note": [*paragraphs(review, prevalence), *review.notes]}, dtype=object
        )
        return found | {
            "studies": Table(review.studies.to_frame().astype(object)),
            "notes": Table(notes),
        }

    def audit(self) -> Mapping[str, str]:
        plan = self.result.plan
        return {"call": plan.call, "plan_sha256": plan.sha256} if plan else {}

    def methods(self) -> str:
        """The paragraphs that say what was fitted to which groups."""
        return "\n\n".join(paragraphs(self.result))
