"""The report of one 2x2 table."""

from collections.abc import Sequence

from pydta.document.blocks import Document, Section, notes_section
from pydta.document.numbers import Text, fill
from pydta.models.result import Views
from pydta.models.single_study.two_by_two import Agreement, TwoByTwo
from pydta.report.methods import paragraph
from pydta.report.words import brackets_hold

_PROPORTIONS = {
    "wilson": "Wilson intervals (Wilson 1927)",
    "clopper-pearson": "exact intervals (Clopper and Pearson 1934)",
}
_RATIOS = {"score": "score intervals", "wald": "Wald intervals on the log scale"}


class TableViews(Views[TwoByTwo | Agreement]):
    def report(self, prevalence: Sequence[float] = (), by: str | None = None) -> Document:
        table = self.result
        figures = [table._figure()] if isinstance(table, TwoByTwo) else []
        sections = [
            Section("", [_finding(table), *table._blocks(in_report=True)]),
            *([Section("Other prevalences", figures)] if figures else []),
            *notes_section(table.notes),
            Section("Methods", [self.methods()]),
        ]
        return Document(self.summary().title, sections)

    def methods(self) -> str:
        settings = self.result.settings
        level = f"{100 * settings['level']:g}%"
        sentences = [
            "Results were counted against "
            + ("the reference standard" if settings["reference"] else "a comparator")
            + ", with no continuity correction.",
            f"Proportions have {level} {_PROPORTIONS[settings['interval']]}.",
        ]
        if settings["reference"]:
            stated = settings["prevalence"]
            sentences += [
                "The likelihood ratios, the diagnostic odds ratio and the relative risk have "
                f"{_RATIOS[settings['ratio_interval']]}, and Youden's index has Newcombe's "
                "interval for a difference (Newcombe 1998a).",
                "The relative risk is that of the condition after a positive result against a "
                "negative one.",
                "Predictive values are those of the sample."
                if stated is None
                else f"Predictive values are at a prevalence of {100 * stated:g}%, taken as known. "
                "They and their limits follow from the likelihood ratios by Bayes's rule.",
            ]
        else:
            sentences.append("The comparator is no reference standard, so we report agreement.")
        if sum(settings["equivocal"]):
            sentences.append(
                "Equivocal results were left out of the main estimates, and were then counted as "
                "positive and as negative in turn."
            )
        return fill("{text}", text=paragraph(*sentences))


def _finding(table: TwoByTwo | Agreement) -> str:
    if isinstance(table, TwoByTwo):
        names = {"sensitivity": "Sensitivity", "specificity": "Specificity"}
    else:
        names = {"ppa": "Positive percent agreement", "npa": "Negative percent agreement"}
    text = fill("")
    for name, label in names.items():
        value = getattr(table, name)
        text += fill(f" {label} was {{{name}}}." if value.defined else "", **{name: value})
    text += brackets_hold(table.settings["level"])
    return Text.of(text.lstrip(), text.numbers)
