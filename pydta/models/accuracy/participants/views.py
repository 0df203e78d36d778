"""What participant-level fits add to a review's report and tables."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from pydta.document.blocks import Block, Section, Table
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.accuracy.participants.fit import ParticipantFit
from pydta.models.accuracy.participants.plots import plotted_covariates
from pydta.models.accuracy.views import tables as review_tables
from pydta.report.participant_summary import bias_sections, bias_table
from pydta.report.parts import figure, long_table

_MOST_COVARIATE_PLOTS = 6


def tables(fit: AccuracyFit, prevalence: Sequence[float]) -> dict[str, Table]:
    found = review_tables.tables(fit, prevalence)
    if isinstance(fit, ParticipantFit):
        found["studies"] = replace(found["studies"], frame=fit.study_means)
        if len(bias := bias_table(fit)):
            found["ecological_bias"] = Table(bias, keys="ecological_bias.{row}.{column}")
    return found


def covariate_sections(fit: ParticipantFit) -> list[Section]:
    blocks: list[Block] = [
        figure(partial(fit.plot.covariate, name), f"Accuracy against {name}.")
        for name in plotted_covariates(fit)[:_MOST_COVARIATE_PLOTS]
    ]
    means = fit.study_means.drop(columns=fit.studies.to_frame().columns[1:])
    if means.shape[1] > 1:
        blocks.append(long_table(means, "Covariate means in each study and disease group."))
    sections = bias_sections(fit)
    if blocks:
        sections.append(Section("Covariates", blocks))
    return sections
