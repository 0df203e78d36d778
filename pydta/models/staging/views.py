"""The summary and the report of a staging fit."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pydta.data.model_frame import categorical_levels
from pydta.document.blocks import Block, Document, Figure, Section, Table, notes_section
from pydta.document.lists import in_words
from pydta.document.numbers import Text, fill, join, numbers_in
from pydta.inference.methods import INTERVAL_NAMES
from pydta.measures.estimate import Estimate, estimates_in
from pydta.models.spreads_text import spreads_text
from pydta.models.staging.fit import StagingFit
from pydta.models.staging.point import KINDS
from pydta.models.views import PlainViews, likelihood_phrase
from pydta.report.levels import Level, levels_among, with_levels
from pydta.report.methods import SOFTWARE, interval_meaning
from pydta.report.parts import titled, wide_keys
from pydta.report.terms import level_words
from pydta.report.words import brackets_hold, results_at

_OUTCOMES = {
    "under": "Understaged",
    "correct": "Correct",
    "over": "Overstaged",
    "unstaged": "No stage",
}
_MISSTAGING = "Under- and overstaging"
_MOST_STUDIES_DRAWN = 100
_SHARED = (
    " Each study had correlated tendencies to each kind of error, which acted at every stage, and "
    "each logit had an independent effect with one variance for each true stage. That structure "
    "is pydta's own."
)


class StagingViews(PlainViews[StagingFit]):
    def summary(self) -> Document:
        fit = self.result
        sections = [
            Section("", [_headline(fit)]),
            Section("P(test result | true stage)", _matrices(fit)),
            *_accuracy(fit),
            Section("Sensitivity and specificity", _cuts(fit)),
            *([Section("Coefficients", [_coefficients(fit)])] if fit.values else []),
            *notes_section(fit.notes),
        ]
        return Document(fit.model_title, sections)

    def report(self, prevalence: Sequence[float] = (), by: str | None = None) -> Document:
        fit = self.result
        plot, new = fit.plot, f"Median and {fit.level * 100:g}% range of the true probabilities"
        heatmap = _figure(plot.heatmap, "The probability of each result, given the true stage.")
        bars = _figure(plot.accuracy, "Under-, correct and overstaging in a typical study.")
        studies = _figure(plot.studies, "The observed results of each study, by true stage.")
        given = "For a typical study" + _at(fit) + ", at " + _weights(fit)
        stages = _cells(fit, fit.predictive_values(), given, "predictive_values")
        prediction = _cells(
            fit, fit.prediction(), new + " of each result in a new study" + _at(fit), "prediction"
        )
        spread = pd.DataFrame(
            {"Logit": list(map(_worded, fit.cov_re.index)), "SD": np.sqrt(np.diag(fit.cov_re))},
            fit.cov_re.index,
        )
        logits = _coefficients(fit, "Logits, named as result|true stage")
        model: list[Block] = [
            _headline(fit),
            replace(logits, frame=logits.frame.assign(Term=list(map(_worded, fit.params.index)))),
            Table(spread, "Between-study standard deviations", "sd.{row}"),
        ]
        if fit.integration["error"].notna().any():
            caption = "Integration, with the error of the log-likelihood"
            model.append(Table(fit.integration.rename(columns=str.capitalize), caption))
        listed = "typical" if levels_of(fit) and not fit.tables.scale.matched else ""
        drawn = [studies] * (len(fit.tables) <= _MOST_STUDIES_DRAWN)
        sections = [
            Section("", [_finding(fit)]),
            _main_section(fit, bars),
            Section("The results at each true stage", [heatmap, *_matrices(fit, listed)]),
            Section("Sensitivity and specificity", _cuts(fit)),
            Section(
                "The true stage after each result",
                titled([stages], "The probability of each true stage, given the result"),
            ),
            Section("A new study", [prediction]),
            *notes_section(fit.notes),
            Section("Methods", [_method(fit)]),
            Section(
                "The studies", [*drawn, with_levels(_counts(fit), _categories(fit))], appendix=True
            ),
            Section("Model", model, appendix=True),
        ]
        return Document(fit.model_title, [section for section in sections if section.blocks])

    def covariates(self) -> Sequence[str]:
        return list(self.result.values)

    def methods(self) -> str:
        return _method(self.result)

    def own_content(self) -> dict[str, object]:
        fit = self.result
        names = (
            "stages results baselines values typical averaged pooled prevalence df_model "
            "integration integration_error"
        )
        found = {name: getattr(fit, name) for name in names.split()}
        if fit.tables.scale.matched:
            found["accuracy"] = {kind: fit.outcomes(kind) for kind in KINDS}
        if levels := levels_of(fit):
            found["levels"] = [{"values": each.values, **_evidence(fit, each)} for each in levels]
        return found | {
            "study_count": len(fit.tables),
            "intervals": fit.tidy(),
            "dichotomies": [
                {"stage": c.stage, "result": c.result, **c.beside()} for c in fit.cuts()
            ],
            "predictive_values": fit.predictive_values().reset_index(),
            "prediction": fit.prediction().reset_index(),
        }

    def tables(self, prevalence: Sequence[float] = ()) -> dict[str, Table]:
        fit = self.result
        frames = {
            "intervals": fit.tidy(),
            "dichotomies": fit.dichotomies(),
            "predictive_values": fit.predictive_values().reset_index(),
            "prediction": fit.prediction().reset_index(),
        }
        found = {
            name: Table(frame, keys=f"{name}.{{row}}.{{column}}") for name, frame in frames.items()
        }
        cuts, coefficients = frames["dichotomies"], fit.coefficients()
        between = fit.cov_re.reset_index(names="effect").set_axis(fit.cov_re.index)
        return found | {
            "dichotomies": Table(cuts, keys=wide_keys(cuts.columns, "dichotomies.{row}")),
            "coefficients": Table(coefficients, keys="coefficients.{row}.{column}"),
            "covariance": Table(between, keys="cov_re.{row}.{column}"),
            "counts": _counts(fit),
            "notes": Table(pd.DataFrame({"note": [_method(fit), *fit.notes]})),
        }


def _figure(plot: Callable[[], Any], caption: str) -> Figure:
    from pydta.plots.style import figure_of

    return Figure(lambda: figure_of(plot()), caption)


def _at(fit: StagingFit) -> str:
    """Completes a caption, since a table is read apart from the sentence that says so."""
    return fill(", with {at}" if fit.values else "", at=fit.label)


def _worded(term: str) -> str:
    logit, colon, covariate = term.partition(":")
    return f"{logit}{': ' * bool(colon)}{level_words(covariate)}"


def levels_of(fit: StagingFit) -> list[Level]:
    columns = {name: fit.tables.covariates[name] for name in fit.values}
    return levels_among(categorical_levels([fit.layout.coding], columns), columns, fit.values)


def _categories(fit: StagingFit) -> dict[str, pd.Series]:
    columns = {name: fit.tables.covariates[name] for name in fit.values}
    return {name: columns[name] for name in categorical_levels([fit.layout.coding], columns)}


def _evidence(fit: StagingFit, level: Level) -> dict[str, int]:
    counts = fit.tables.counts[level.studies]
    return {"studies": len(counts), "participants": int(counts.sum())}


def _main_section(fit: StagingFit, bars: Figure) -> Section:
    """Each level's under- and overstaging; or its matrix, if the results are not the stages."""
    tables: list[Block] = []
    for index, level in enumerate(levels_of(fit)):
        key, evidence = join("levels", index), _evidence(fit, level)
        unit = "study" if evidence["studies"] == 1 else "studies"
        size = fill(
            f", from {{studies:,}} {unit} of {{participants:,}} participants", key, **evidence
        )
        point, key = (fit, "") if level.is_main else (fit.at(level.values), key)
        if fit.tables.scale.matched:
            tables.append(_outcomes(point, key, size))
        else:
            caption = "For a typical study" + _at(point) + size
            tables.append(_cells(point, point.intervals(), caption, join(key, "intervals")))
    if not fit.tables.scale.matched:
        return Section(
            "Each level", titled(tables, "The probability of each result, given the true stage")
        )
    return Section(_MISSTAGING, [*(tables or [_outcomes(fit)]), bars])


def _matrices(fit: StagingFit, without: str = "") -> list[Block]:
    def caption(kind: str, text: str) -> str:
        return f"For {text}" + (
            ", of all studies" * bool(fit.values) if kind == "pooled" else _at(fit)
        )

    tables = (
        _cells(fit, fit.intervals(kind), caption(kind, text), "intervals", index * fit.typical.size)
        for index, (kind, text) in enumerate(KINDS.items())
        if kind != without
    )
    return titled(tables, "The probability of each result, given the true stage")


def _finding(fit: StagingFit) -> str:
    text = fill(
        "We pooled {study_count:,} studies of {participants:,} participants.",
        study_count=len(fit.tables),
        participants=fit.tables.counts.sum(),
    )
    text += results_at(fit.label, bool(levels_of(fit)))
    if fit.tables.scale.matched:
        *_, (name, overall) = fit.outcomes().items()
        text += fill(
            " In the typical study, the probability of the correct stage was {correct}, of too low "
            "a stage {under} and of too high a stage {over}."
            + " That of a result that is no stage was {unstaged}."
            * ("unstaged" in overall),
            join("accuracy.typical", name),
            **overall,
        )
        text += " That is at " + _weights(fit) + "."
    return text + brackets_hold(fit.level, fit.inference().is_posterior)


def _integration(fit: StagingFit) -> str:
    return " and ".join(sorted(set(fit.integration["method"]) - {"none"}))


def _headline(fit: StagingFit) -> str:
    settings = fit.settings
    methods = _integration(fit) or "none needed"
    error = f" (error {fit.integration_error:.1g})" if fit.integration_error > 0 else ""
    baselines = ", ".join(f"{result} for {stage}" for stage, result in fit.baselines.items())
    size = fill(
        "{study_count:,} studies, {participants:,} participants. ",
        study_count=len(fit.tables),
        participants=fit.tables.counts.sum(),
    )
    fitted = f"Integration: {methods}{error}. " + fill(
        "Log-likelihood {llf:.3f}, AIC {aic:.1f}. ", llf=fit.llf, aic=fit.aic
    )
    if fit.inference().is_posterior:
        fitted = fill("Fitted by {method}. ", method=likelihood_phrase(fit))
    pairs = " with chosen pairs" if settings["pairs"] else ""
    return (
        size
        + f"Covariance: {settings['covariance']}{pairs}. Baseline results: {baselines}. "
        + fitted
        + f"Limits are those of {fit.level * 100:g}% "
        + f"{INTERVAL_NAMES[settings['ci']]} intervals."
        + (f" Model estimates are at {fit.label}." if fit.values else "")
    )


def _shown(estimate: Estimate, key: str, centre: str = "estimate") -> Text:
    """`centre` is what `to_dict` calls the first number."""
    text = estimate.to_decimals(3).replace(" to ", "–")
    parts = zip((centre, "lower", "upper"), numbers_in(estimate, key, text), strict=True)
    return Text.of(text, (number._replace(key=join(key, name)) for name, number in parts))


def _cells(fit: StagingFit, cells: pd.DataFrame, caption: str, key: str, first: int = 0) -> Table:
    """`cells` are the entries of the list `key` in `to_dict`, from `first` on."""
    centre = str(cells.columns[0])
    texts = [
        _shown(value, join(key, index), centre)
        for index, value in enumerate(estimates_in(cells, centre), first)
    ]
    width = len(fit.stages)
    rows = [[result, *texts[i * width : (i + 1) * width]] for i, result in enumerate(fit.results)]
    columns = ["Result", *(f"True {stage}" for stage in fit.stages)]
    return Table(pd.DataFrame(rows, columns=columns, dtype=object), caption, shares=columns[1:])


def _coefficients(fit: StagingFit, caption: str = "") -> Table:
    frame = fit.coefficients().set_axis(fit.params.index)
    keys = {_heading(name): f"coefficients.{{row}}.{name}" for name in frame}
    return Table(frame.rename(columns=_heading), caption, keys)


def _heading(name: str) -> str:
    return {"se": "SE", "p": "p"}.get(name, name.capitalize())


def _weights(fit: StagingFit) -> str:
    text = "the prevalence among all participants ("
    for index, (stage, share) in enumerate(fit.prevalence.items()):
        digits = f"{share:.3f}"
        numbers = numbers_in(share, join("prevalence", stage), digits)
        text = text + Text.of(f"{', ' if index else ''}{stage}: {digits}", numbers)
    return text + ")"


def _accuracy(fit: StagingFit) -> list[Section]:
    return [Section(_MISSTAGING, [_outcomes(fit)])] if fit.tables.scale.matched else []


def _outcomes(fit: StagingFit, key: str = "", size: str = "") -> Table:
    rows = [
        {
            "True stage": stage,
            **{
                # The lowest stage cannot be understaged, nor the highest overstaged.
                _OUTCOMES[k]: _shown(v, join(key, "accuracy.typical", stage, k))
                if v.upper != 0
                else "–"
                for k, v in outcomes.items()
            },
        }
        for stage, outcomes in fit.outcomes().items()
    ]
    caption = "For a typical study" + _at(fit) + size + "; overall at " + _weights(fit)
    return Table(pd.DataFrame(rows, dtype=object), caption, title="The probability of each outcome")


def _cuts(fit: StagingFit) -> list[Block]:
    rows = []
    for index, cut in enumerate(fit.cuts()):
        both = {
            name: _shown(value, join("dichotomies", index, name))
            for name, value in cut.beside().items()
        }
        for model, prefix in (("staging", ""), ("bivariate", "bivariate_")):
            margins = {name.title(): both[prefix + name] for name in ("sensitivity", "specificity")}
            rows.append(
                {"Diseased from": cut.stage, "Positive from": cut.result, "Model": model, **margins}
            )
    caption = "The typical study's matrix" + _at(fit) + ", weighted by " + _weights(fit)
    caption += ", beside a separate bivariate fit of each cut (Chu and Cole 2006)."
    if not fit.tables.scale.graded.all():
        caption += " A result that is no stage counts as wrong."
    title = "Accuracy at each cut of the stages"
    return [Table(pd.DataFrame(rows, dtype=object), caption, title=title)] if rows else []


def _method(fit: StagingFit) -> str:
    return fill(
        "Within each study and true stage the test results were multinomial. Their logits against "
        "the stage's baseline result {across} (Bipat et al. 2007), and were "
        "estimated {method} with {df_model} parameters and no continuity "
        "correction.{terms}{shared} {spreads}The typical study has random effects of zero. "
        "The mean over studies integrates over them, and the pooled counts use no model. "
        "{intervals} {software}",
        across="were normal across studies"
        if fit.estimation.varies
        else "were common to all studies",
        intervals=f"The model's estimates have {100 * fit.level:g}% "
        f"{INTERVAL_NAMES[fit.settings['ci']]} intervals{interval_meaning(fit.settings['ci'])}",
        terms=f" Each logit depended on {in_words(map(str, fit.values))}." if fit.values else "",
        software=SOFTWARE,
        spreads=spreads_text(fit.layout.spreads, "logits"),
        df_model=fit.df_model,
        shared=_SHARED * (fit.options["covariance"] == "shared"),
        method="by sampling their posterior"
        if fit.inference().is_posterior
        else "by maximum likelihood"
        + f" ({_integration(fit)} integration)" * bool(_integration(fit)),
    )


def _counts(fit: StagingFit) -> Table:
    tables = fit.tables
    columns = [f"{result}|{stage}" for stage in fit.stages for result in fit.results]
    frame = pd.DataFrame(tables.counts.swapaxes(1, 2).reshape(len(tables), -1), columns=columns)
    frame.insert(0, "Study", tables.labels)
    keys = {column: join("counts", "{row}", index) for index, column in enumerate(columns)}
    return Table(frame, "The participants of each study, by result|true stage", keys)
