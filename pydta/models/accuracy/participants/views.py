"""What participant-level fits add to a review's report and tables."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from pydta.document.blocks import Block, Document, Section, Table
from pydta.errors import FitError
from pydta.measures.estimate import estimates_in
from pydta.models.accuracy.participants.fit import ParticipantFit
from pydta.models.accuracy.views import summary as fit_summary
from pydta.models.accuracy.views.accuracy import AccuracyViews
from pydta.models.spreads_text import spreads_text
from pydta.report.parts import figure, long_table
from pydta.report.terms import term_heading, with_words

_MOST_COVARIATE_PLOTS = 6


# Rows times studies, past which leaving out each study in turn would hold up the report.
_MOST_REFITTED_ROWS = 200_000
_EFFECTS = {
    "within": "their deviations from the mean of their study and disease group",
    "across": "their means in each study and disease group",
    "mixed": "their means in each study and disease group (across-study effects) and each "
    "participant's deviation from those means (within-study effects)",
}


class ParticipantViews(AccuracyViews[ParticipantFit]):
    def summary(self) -> Document:
        return fit_summary.summary(self.result, own_sections(self.result))

    def own_content(self) -> Mapping[str, object]:
        own = {"n_participants": len(self.result.participants)}
        return {**super().own_content(), **own, "ecological_bias": bias_table(self.result)}

    def tables(self, prevalence: Sequence[float] = ()) -> dict[str, Table]:
        found = super().tables(prevalence)
        found["studies"] = replace(found["studies"], frame=self.result.study_means)
        if len(bias := bias_table(self.result)):
            found["ecological_bias"] = Table(bias, keys="ecological_bias.{row}.{column}")
        return found

    def has_own_covariates(self) -> bool:
        return bool(self.result.point.values)

    def is_slow_to_refit(self) -> bool:
        rows, studies = self.result.layout.rows, self.result.studies
        large = len(rows.y) * len(studies) > _MOST_REFITTED_ROWS
        many = self.result.estimation.model.structure.dimensions > (
            4 if self.result.optimizer.nodes == 1 else 2
        )
        return large or many or super().is_slow_to_refit()

    def covariate_sections(self) -> list[Section]:
        from pydta.models.accuracy.participants.plots import plotted_covariates

        fit = self.result
        blocks: list[Block] = [
            figure(partial(fit.plot.covariate, name), f"Accuracy against {name}.")
            for name in plotted_covariates(fit)[:_MOST_COVARIATE_PLOTS]
        ]
        means = fit.study_means.drop(columns=fit.studies.to_frame().columns[1:])
        if means.shape[1] > 1:
            means = means.rename(columns=lambda name: term_heading(str(name)))
            blocks.append(long_table(means, "Covariate means in each study and disease group."))
        sections = own_sections(fit, worded=True)
        if blocks:
            sections.append(Section("Covariates", blocks))
        return sections

    def terms_text(self) -> str:
        from pydta.models.accuracy.plots.groups import point_name

        fit = self.result
        design, people = fit.layout, fit.participants
        text = (
            f"The {len(people):,} participants in {len(people.labels):,} studies each gave one "
            "Bernoulli outcome."
        )
        if design.sample.tables is not None:
            text += " The other studies entered as 2×2 tables, at their covariate means."

        def named(*kinds: str) -> str:
            by_margin = [
                ", ".join(
                    dict.fromkeys(
                        _covariate(c.term)
                        for c in design.columns[2:]
                        if c.margin == m and c.kind in kinds
                    )
                )
                for m in (0, 1)
            ]
            if by_margin[0] == by_margin[1]:
                return by_margin[0]
            return "for sensitivity: {}; for specificity: {}".format(
                *(t or "none" for t in by_margin)
            )

        if inner := named("within", "across"):
            text += f" Participants' covariates ({inner}) entered as {_EFFECTS[design.effects]}."
        if outer := named("study"):
            text += f" The model had study-level covariates ({outer})."
            text = f"{text} {spreads_text(design.spreads, 'intercepts')}".rstrip()
        if design.slopes:
            varying = ", ".join(dict.fromkeys(_covariate(column.term) for column in design.slopes))
            text += f" The within-study effect of {varying} varied at random between studies."
            if design.slopes_apart:
                text += " Each term's slopes were independent of the other random effects."
        if design.has_incomplete:
            text += (
                " Participants who lacked a covariate entered at the means of their study and "
                "disease group."
            )
        if design.rows.offset is not None:
            text += (
                " In each study and group, offsets allowed for the shares of right and of wrong "
                "results that were complete, as in a two-phase sample (Breslow and Cain 1988)."
            )
        # Each level of a category has a summary.
        if held := point_name(fit.point, design.levels):
            text += f" Summaries are at {held}, unless stated."
            if any(name.startswith("mean_") for name in fit.point.values):
                text += (
                    " Unless given, a disease group's mean is the average of the studies' means."
                )
        return text


def _covariate(term: str) -> str:
    """Without the level that one of a category's columns stands for."""
    return re.sub(r"\[[^][]*\](?=$|:)", "", term)


def own_sections(fit: ParticipantFit, worded: bool = False) -> list[Section]:
    sections = bias_sections(fit)
    if names := [column.name for column in fit.layout.slopes]:
        variances = [fit.cov_re.loc[name, name] for name in names]
        frame = pd.DataFrame({"Effect": names, "Variance between studies": variances}, names)
        table = Table(frame, keys="cov_re.{row}.{row}", title="The variance of each random slope")
        table = with_words(table) if worded else table
        sections.append(Section("How the within-study effects vary", [table]))
    return sections


def bias_sections(fit: ParticipantFit) -> list[Section]:
    found = bias_table(fit)
    if not len(found):
        return []
    gaps = estimates_in(found, "difference")
    frame = found[["margin", "term", "within", "across"]].rename(columns=str.capitalize)
    heading = f"Across less within ({100 * fit.point.level:g}% interval)"
    frame[heading] = gaps
    names = {"Within": ".within", "Across": ".across", heading: ""}
    if not fit.point.is_posterior:
        frame["p"] = found["p"]
        names["p"] = ".p"
    caption = f"Effects on the {fit.links[0].name} scale, per unit. A difference is ecological bias"
    keys = {column: f"ecological_bias.{{row}}{name}" for column, name in names.items()}
    return [Section("Within and across studies", [Table(frame, caption, keys)])]


def bias_table(fit: ParticipantFit) -> pd.DataFrame:
    try:
        return fit.ecological_bias()
    except FitError:
        return pd.DataFrame()
