"""The summary, report and exported tables of a whole review."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from pydta._version import __version__
from pydta.data.groups import heading_of
from pydta.document.blocks import Block, Document, Section, Table, notes_section
from pydta.document.numbers import fill
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.accuracy.quadas import quadas_columns
from pydta.models.accuracy.views.methods import choice_text, description, interval_phrase
from pydta.models.accuracy.views.parts import forest_figures, quality_figures
from pydta.models.result import Views
from pydta.models.reviews import tables as printed
from pydta.models.reviews.analysis import EXACT, NO_CORRELATION
from pydta.models.reviews.result import Group, Review, Row
from pydta.models.reviews.review import HIGH_RISK
from pydta.report.parts import attempt, figure, wide_keys
from pydta.report.references import with_references

_TITLE = "Review of diagnostic test accuracy"
_PANELS_A_FIGURE, _ROWS_A_FIGURE = 16, 36
MOST_GROUPS_DRAWN = 60


class ReviewViews(Views[Review]):
    takes = ("prevalence",)

    def summary(self) -> Document:
        review = self.result
        sections = [
            Section("", [_overview(review)]),
            Section("Summary of findings", [printed.findings_table(review, brief=True)]),
            *_analyses(review),
            *notes_section(review.notes),
        ]
        return Document(_TITLE, sections)

    def report(self, prevalence: Sequence[float] = (), by: str | None = None) -> Document:
        review = self.result
        findings: list[Block] = [_overview(review), printed.findings_table(review, prevalence)]
        if not (len(prevalence) or review.settings["prevalence"]):
            findings.append(
                "The prevalence is the median of the studies' own, as an illustration. State the "
                "one in which the test will be used."
            )
        sections = [
            Section("Summary of findings", findings),
            *_analyses(review),
            Section("Methods", with_references(self.methods())),
            *_figure_sections(review),
            *notes_section(review.notes),
        ]
        return Document(_TITLE, sections)

    def content(self) -> dict[str, object]:
        review = self.result

        def plain(rows: Sequence[Row]) -> list[dict[str, Any]]:
            return [{"values": row.group.values, **row.cells} for row in rows]

        return {
            "findings": plain(review.finding_rows()),
            "subgroups": plain(review.subgroup_rows()),
            "sensitivity_analyses": plain(review.sensitivity_rows()),
        }

    def tables(self, prevalence: Sequence[float] = ()) -> Mapping[str, Table]:
        review = self.result
        frames = {
            "findings": review.findings(prevalence or None),
            "subgroups": review.subgroups(),
            "sensitivity_analyses": review.sensitivity_analyses(),
        }
        given = [*review.settings["by"], "prevalence", "level"]
        found = {
            name: Table(frame, keys=wide_keys(frame.columns.difference(given), f"{name}.{{row}}"))
            for name, frame in frames.items()
            if len(frame)
        }
        notes = pd.DataFrame({"note": [self.methods(), *review.notes]}, dtype=object)
        return found | {
            "studies": Table(review.studies.to_frame().astype(object)),
            "notes": Table(notes),
        }

    def methods(self) -> str:
        """The paragraph that says what was fitted to which groups."""
        review = self.result
        settings = review.settings
        models = [group.main.model for group in review.groups]
        fits = [
            group.main.fit for group in review.groups if isinstance(group.main.fit, AccuracyFit)
        ]
        by = " and ".join(heading_of(name).lower() for name in settings["by"])
        parts = [f"We analysed the studies separately for each {by}." if by else ""]
        parts.append(choice_text(review.studies, settings["threshold"], settings["by"]))
        if fits:
            fit = min(fits, key=lambda fit: fit.settings.get("covariance") == "diagonal")
            model = description(fit)
            parts += [f"We pooled them with {model}", f"{interval_phrase(fit)}."]
        if count := models.count(NO_CORRELATION):
            parts.append(
                f"In {_groups(count)} with too few studies to estimate it, the correlation of "
                "sensitivity and specificity was left out (Takwoingi 2017)."
            )
        if count := models.count(EXACT):
            parts.append(
                f"For {_groups(count)} with one study we give its exact limits (Clopper and "
                "Pearson 1934)."
            )
        if settings["subgroups"]:
            columns = " and on ".join(heading_of(name).lower() for name in settings["subgroups"])
            parts.append(
                f"Subgroups were compared by meta-regression on {columns}, one at a time, with a "
                "test of sensitivity and specificity together."
            )
        left_out = dict.fromkeys(name for group in review.groups for name in group.without)
        if names := [
            f"{n} in any domain (Whiting 2011)" if n == HIGH_RISK else n for n in left_out
        ]:
            parts.append(
                f"Sensitivity analyses left out the studies with {'; and with '.join(names)}."
            )
        parts.append(
            "Results per 1000 take the prevalence as known. Each study's own sensitivity and "
            f"specificity have Wilson intervals (Wilson 1927). "
            f"The analysis used pydta {__version__}."
        )
        return " ".join(filter(None, parts))


def _groups(count: int) -> str:
    return "1 group" if count == 1 else f"{count:,} groups"


def _overview(review: Review) -> str:
    labels, rows = len(set(review.studies.labels)), len(review.studies)
    return fill(
        "{tables} from {studies}, in {groups}. Source: {source}.",
        tables=f"{rows:,} 2×2 table{'' if rows == 1 else 's'}",
        studies="1 study" if labels == 1 else f"{labels:,} studies",
        groups=_groups(len(review.groups)),
        source=str(review.studies.source),
    )


def _analyses(review: Review) -> list[Section]:
    sections = []
    if any(group.subgroups for group in review.groups):
        sections.append(Section("Subgroup analyses", [printed.subgroups_table(review)]))
    elif review.settings["subgroups"]:
        sections.append(Section("Subgroup analyses", ["No subgroup varies within any group."]))
    if any(group.without for group in review.groups):
        sections.append(Section("Sensitivity analyses", [printed.sensitivity_table(review)]))
    return sections


def _figure_sections(review: Review) -> list[Section]:
    from pydta.models.reviews import plots

    groups = review.groups[:MOST_GROUPS_DRAWN]
    overall: list[Block] = []
    if len(groups) < len(review.groups):
        overall.append(f"The figures show the first {len(groups)} of {len(review.groups)} groups.")
    for part in _parts(groups, _ROWS_A_FIGURE):
        caption = "The summary of each group."
        overall.append(figure(plots.summaries, caption, review=review, chosen=part))
    for part in _parts(groups, _PANELS_A_FIGURE):
        caption = "Each group in ROC space. Larger marks are larger studies."
        overall.append(figure(plots.panels, caption, chosen=part))
    sections = [Section("The groups together", overall)]
    if quadas_columns(review.studies, columns := review.settings["quadas"]):
        blocks = attempt("QUADAS-2", lambda: quality_figures(review.studies, columns))
        sections.append(Section("Study quality", blocks))
    forests = [block for group in groups for block in _forest(review, group)]
    return [*sections, Section("The studies of each group", forests)]


def _forest(review: Review, group: Group) -> list[Block]:
    studies, fit, name = group.main.studies, group.main.fit, review.settings["threshold"]
    stated = name and name not in group.values and studies.column(name).notna().any()
    subject = fit if isinstance(fit, AccuracyFit) else studies
    return forest_figures(subject, f"{group.name}.", columns=[name] if stated else [])


def _parts(groups: Sequence[Group], most: int) -> list[Sequence[Group]]:
    return [groups[start : start + most] for start in range(0, len(groups), most)]
