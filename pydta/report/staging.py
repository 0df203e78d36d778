"""The summary and the report of a staging fit."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pydta.measures.estimate import Estimate
from pydta.models.fit import SMALL_REVIEW
from pydta.models.staging_fit import StagingFit
from pydta.models.staging_point import KINDS
from pydta.report.document import Block, Document, Figure, Section, Table, notes_section

_TITLE = "Multinomial staging model"
_OUTCOMES = {
    "under": "Understaged",
    "correct": "Correct",
    "over": "Overstaged",
    "unstaged": "No stage",
}
_MOST_STUDIES_DRAWN = 100


def summary(fit: StagingFit) -> Document:
    matrices = [_cells(fit, fit.intervals(kind), f"For {text}") for kind, text in KINDS.items()]
    sections = [
        Section("", [_headline(fit)]),
        Section("P(test result | true stage)", matrices),
        *_accuracy(fit),
        Section("Sensitivity and specificity", _cuts(fit)),
        *([Section("Coefficients", [Table(fit.coefficients())])] if fit.values else []),
        *notes_section(fit.notes),
    ]
    return Document(_TITLE, sections)


def report(fit: StagingFit) -> Document:
    plot, scale = fit.plot, fit.tables.scale
    figures = [_figure(plot.heatmap, "The three staging matrices. Each column sums to 1.")]
    if scale.matched:
        figures.append(
            _figure(plot.accuracy, "Under-, correct and overstaging in a typical study.")
        )
    if len(fit.tables) <= _MOST_STUDIES_DRAWN:
        figures.append(_figure(plot.studies, "The observed results of each study, by true stage."))
    new = fit.prediction().rename(columns={"median": "estimate"}).assign(se=np.nan)
    given = f"For a typical study, at {_weights(fit)}. Each row sums to 1."
    spread = pd.DataFrame({"Logit": fit.cov_re.index, "SD": np.sqrt(np.diag(fit.cov_re))})
    head, *rest = summary(fit).sections
    sections = [
        Section("P(true stage | test result)", [_cells(fit, fit.predictive_values(), given)]),
        Section(
            "A new study",
            [_cells(fit, new, f"Median and {fit.level * 100:g}% range of the true probabilities")],
        ),
        Section(
            "Model",
            [
                _method(fit),
                Table(fit.coefficients(), "Logits, named as result|true stage"),
                Table(spread, "Between-study standard deviations"),
                Table(fit.integration, "Integration, with the error of the log-likelihood"),
            ],
        ),
        Section("Counts", [_counts(fit)]),
    ]
    return Document(_TITLE, [head, Section("Figures", figures), *rest, *sections])


def _figure(plot: Callable[[], Any], caption: str) -> Figure:
    from pydta.plots.style import figure_of

    return Figure(lambda: figure_of(plot()), caption)


def _headline(fit: StagingFit) -> str:
    settings = fit.settings
    methods = " and ".join(sorted(set(fit.integration["method"]) - {"none"})) or "none needed"
    error = f" (error {fit.integration_error:.1g})" if fit.integration_error > 0 else ""
    baselines = ", ".join(f"{result} for {stage}" for stage, result in fit.baselines.items())
    return (
        f"{len(fit.tables):,} studies, {fit.tables.counts.sum():,} participants. Covariance: "
        f"{settings['covariance']}{' with chosen pairs' * bool(settings['pairs'])}. "
        f"Baseline results: {baselines}. Integration: {methods}{error}. "
        f"Log-likelihood {fit.llf:.3f}, AIC "
        f"{fit.aic:.1f}. Intervals are {fit.level * 100:g}% "
        f"{'t' if settings['ci'] == 't' else 'Wald'}, on the logit scale."
        + (f" Model estimates are at {fit.label}." if fit.values else "")
    )


def _shown(estimate: Estimate) -> str:
    return format(estimate, ".3f").replace(" to ", "–")


def _cells(fit: StagingFit, cells: pd.DataFrame, caption: str) -> Table:
    texts = [
        _shown(Estimate(*row)) for row in cells[["estimate", "se", "lower", "upper"]].to_numpy()
    ]
    columns = [f"True {stage}" for stage in fit.stages]
    frame = pd.DataFrame(np.reshape(texts, (len(fit.results), -1)), columns=columns)
    frame.insert(0, "Result", fit.results)
    return Table(frame, caption)


def _weights(fit: StagingFit) -> str:
    shares = ", ".join(f"{stage} {share:.3f}" for stage, share in fit.prevalence.items())
    return f"the prevalence among all participants ({shares})"


def _accuracy(fit: StagingFit) -> list[Section]:
    if not fit.tables.scale.matched:
        return []

    def table(point: StagingFit, caption: str) -> Table:
        rows = [
            {"True stage": stage, **{_OUTCOMES[k]: _shown(v) for k, v in outcomes.items()}}
            for stage, outcomes in point.outcomes().items()
        ]
        return Table(pd.DataFrame(rows), caption)

    blocks = [table(fit, f"For a typical study; overall at {_weights(fit)}")]
    if 1 < len(fit.tables) < SMALL_REVIEW and fit.settings["ci"] != "t":
        small = replace(fit, _settings={**fit.settings, "ci": "t"})
        blocks.append(table(small, "The same with t intervals, which suit a review this small"))
    return [Section("Under- and overstaging", blocks)]


def _cuts(fit: StagingFit) -> list[Block]:
    rows = []
    for cut in fit.cuts():
        both = {name: _shown(value) for name, value in cut.beside().items()}
        for model, prefix in (("staging", ""), ("bivariate", "bivariate_")):
            margins = {name.title(): both[prefix + name] for name in ("sensitivity", "specificity")}
            rows.append(
                {"Diseased from": cut.stage, "Positive from": cut.result, "Model": model, **margins}
            )
    caption = (
        f"The typical study's matrix, weighted by {_weights(fit)}, beside a separate bivariate fit "
        "of each cut."
        + " A result that is no stage counts as wrong."
        * (not fit.tables.scale.graded.all())
    )
    return [Table(pd.DataFrame(rows), caption)] if rows else []


def _method(fit: StagingFit) -> str:
    return (
        "Within each study and true stage the test results are multinomial. Their logits against "
        "the stage's baseline result are normal across studies (Bipat et al. 2007), and were "
        f"estimated by maximum likelihood with {fit.df_model} parameters and no continuity "
        "correction. The typical study has random effects of zero. The mean over studies "
        "integrates over them, and the pooled counts use no model."
    )


def _counts(fit: StagingFit) -> Table:
    tables = fit.tables
    columns = [f"{result}|{stage}" for stage in fit.stages for result in fit.results]
    frame = pd.DataFrame(tables.counts.swapaxes(1, 2).reshape(len(tables), -1), columns=columns)
    frame.insert(0, "Study", tables.labels)
    return Table(frame, "Participants by result|true stage")
