"""The bivariate model on one row a participant."""

from dataclasses import replace
from typing import Unpack, get_args

import numpy as np

from pydta.arrays import Array
from pydta.choices import (
    CiMethod,
    Covariance,
    CovariateEffects,
    Direction,
    Information,
    LinkName,
    Settings,
)
from pydta.data.formula.factors import STANDARDISING
from pydta.data.outcomes import either_name
from pydta.data.participants import as_table, further_tables, read_participants
from pydta.data.reading import Data, Reading
from pydta.engine.families import binomial
from pydta.engine.starts import BoundarySearch, local_maxima
from pydta.errors import FitError, InputError, check_choice
from pydta.inference.estimation import Estimation, Part
from pydta.inference.model import Model
from pydta.measures.moments import MARGINS
from pydta.models.accuracy.binomial import binomial_model, check_options, separation_notes
from pydta.models.accuracy.participants.design import (
    EFFECTS,
    Column,
    ParticipantDesign,
    participant_design,
)
from pydta.models.accuracy.participants.fit import STUDIES_FOR_ACROSS, ParticipantFit
from pydta.models.accuracy.participants.options import MissingCovariates, ParticipantOptions
from pydta.models.accuracy.participants.terms import Covariates, complete_sample, formulas
from pydta.models.accuracy.tables.design import STUDIES_BEYOND_MEANS, empty_group_notes
from pydta.models.specification import Specification, fit_model
from pydta.models.spreads import ByCategory, by_category

READING = ("study", "truth", "result", "positive", "truth_positive", "threshold", "direction")
# Up to this many rows, the engine's own wide search is cheap enough to add to the starts.
_THOROUGH_ROWS = 300
_THOROUGH_ROWS_WITH_SLOPES = 3_000
_LEAST_VARIANCE = 1e-3
_RUNAWAY_SD = 4.0


def ipd(
    data: Data,
    *,
    study: str = "study",
    truth: str = "truth",
    result: str = "result",
    count: str | bool | None = None,
    covariates: Covariates = None,
    effects: CovariateEffects | None = None,
    mods: Covariates = None,
    slopes: Covariates | bool = True,
    missing: MissingCovariates = "keep",
    tables: object = None,
    result_positive: object = None,
    positive: object = None,
    truth_positive: object = None,
    threshold: float | None = None,
    direction: Direction = "higher",
    covariance: Covariance = "unstructured",
    variance_by: ByCategory = "auto",
    link: LinkName = "logit",
    nagq: int | None = None,
    laplace: Information = "expected",
    level: float = 0.95,
    ci: CiMethod = "adjusted",
    replicates: int = 2000,
    seed: int = 0,
    **reading: Unpack[Reading],
) -> ParticipantFit:
    """Fit the bivariate model to individual participant data by maximum likelihood.

    In disease group g of study i,
    link P(correct) = μ_g + (γW_g + v_gi) (x - x̄_gi) + γA_g x̄_gi + u_gi, where x̄_gi is the mean
    of x in that study and group, and (u_1i, u_0i) and (v_1i, v_0i) are independent normal pairs.
    In R: `glmer(correct ~ 0 + group + group:(centred + mean) + (0 + group | study) +
    (0 + group:centred | study), family=binomial)`.

    Parameters:
        data: A DataFrame or the path of a file, with one row a participant.
        study, truth, result: The columns of the study, the true status and the test's result.
        count: The column that says how many participants each row stands for; False if there is
            none.
        covariates: Participants' columns, a formula such as "~ log(age) + sex", or {"sensitivity":
            ..., "specificity": ...}.
        effects: "within" (γW), "across" (γA), "mixed" (both) or "none". With covariates the default
            is "mixed" from ten studies up, and "within" below that.
        mods: Study-level covariates, in the same forms.
        slopes: Whether the within-study effects vary between studies; if so, the integral is
            Laplace's unless `nagq` is given. Or the covariates whose effects vary, which are then
            correlated with each other and with the intercepts.
        missing: "keep" counts a row that lacks a participant's covariate in the overall accuracy.
            "drop" leaves it out.
        tables: Further studies that have only a 2x2 table. For γA they need the columns
            `mean_age_diseased` and `mean_age_healthy`, or `mean_age`.
        result_positive, positive, truth_positive: The positive label of `result` and of `truth`,
            unless they hold 0/1 or booleans.
        threshold, direction: For a marker: it is positive at the threshold and "higher", or at it
            and "lower".
        variance_by: True gives the levels of a category in `mods` each their own covariance of the
            intercepts, unless `covariance` or `slopes` names another model. None gives all studies
            one. "auto" is True unless `ci` names another method.
        covariance, link, nagq, laplace, level, ci, replicates, seed: As in `bivariate`.
        **reading: The options of `pydta.read`.

    Returns:
        The fit, at each category's first level and each number's mean.

    >>> import pydta
    >>> fit = ipd(pydta.example("simulated_ipd"), covariates=["age"])
    >>> fit.ecological_bias()["margin"].tolist()
    ['sensitivity', 'specificity']
    """
    positive = either_name(positive, "result_positive", result_positive)
    del result_positive
    return fit_model("ipd", **locals())


def specify(
    data: Data, tables: object = None, bounded: bool = False, **options: Unpack[ParticipantOptions]
) -> Specification:
    check_options(**options)
    design = design_of(data, tables, options)
    options["variance_by"] = design.spreads.settled(options["variance_by"])
    if not bounded:
        _check_enough_studies(design, options["covariance"])
    # Identical participants share a binomial row, whose coefficient a Bernoulli likelihood lacks.
    rows = design.rows
    merged = rows.group < len(design.sample.people.labels)
    constant = -float(binomial("logit").constant(rows.y[merged], rows.n[merged]))
    # Each term adds two dimensions, and the cost of quadrature is exponential in them.
    by_laplace = design.slopes and design.slopes_apart and not bounded
    nagq = options["nagq"] or (1 if by_laplace else None)
    model = binomial_model(
        rows,
        options["link"],
        nagq,
        options["covariance"],
        options["laplace"],
        constant,
        bounded,
    )
    notes = (*design.notes, *separation_notes(model))
    return Specification(ParticipantFit, design, [model], notes, options)


def estimate(specification: Specification) -> Estimation:
    (model,), design = specification.models, specification.layout
    if design.has_within and model.structure.size:
        most = _THOROUGH_ROWS_WITH_SLOPES if design.slopes else _THOROUGH_ROWS
        starts = _starts(design, model, specification.settings or {})
        model = replace(
            model, search=BoundarySearch(starts, starts is None or len(model.y) <= most)
        )
    separating = _separating(design, model)
    if separating and model.nagq != 1:
        # Quadrature is slow to follow a runaway, which Laplace's approximation shows at once.
        _check_bounded(separating, Part.of(replace(model, nagq=1)), design.tables.levels)
    part = Part.of(model)
    _check_bounded(separating, part, design.tables.levels)
    doubts = (
        f"{_separation_text(column)}. Only differences between studies keep its effect finite, "
        "so do not report it; pydta.bayes bounds it."
        for column in separating
    )
    return Estimation.of(part, notes=tuple(doubts))


def design_of(data: Data, tables: object, options: Settings) -> ParticipantDesign:
    """The design that the options of `ipd` describe, with every note on the data."""
    inner, outer = (formulas(options[n], n) for n in ("covariates", "mods"))
    every_slope = options["slopes"] is True and options["covariance"] != "zero"
    slopes = formulas(None if isinstance(options["slopes"], bool) else options["slopes"], "slopes")
    check_choice("missing", options["missing"], get_args(MissingCovariates))
    given = [name for formula in inner for name in formula.variables]
    effects = options["effects"]
    effects = ("mixed" if given else "none") if effects is None else effects
    check_choice("effects", effects, EFFECTS)
    if effects != "none" and not given:
        raise InputError(f'effects="{effects}" needs covariates, as in covariates=["age"].')
    varying = [[":".join(f.label for f in term) for term in each.terms] for each in slopes]
    if any(varying) and (effects in ("none", "across") or options["covariance"] == "zero"):
        raise InputError(
            'Random slopes need effects="within" or "mixed", and a covariance other than "zero".'
        )
    table = as_table(data, (options[role] for role in READING[:3]))
    tables = None if tables is None else further_tables(tables)
    notes = []
    if effects == "none" and given:
        unused = ", ".join(dict.fromkeys(map(table.find, given)))
        notes.append(f'With effects="none", the model leaves out {unused}.')
        inner = formulas(None, "covariates")
    used = [*given, *(name for formula in outer for name in formula.variables)]
    # A fit saved before there were counts has no such option.
    count = options.get("count", False)
    # center() and scale() take their mean and spread from the individuals.
    scaled = any(f.wrapper in STANDARDISING for formula in inner for f in formula.factors)
    coding = {name: options[name] for name in READING}
    people = read_participants(table, **coding, count=count, covariates=used, expand=scaled)
    count = len(people.labels) + (0 if tables is None else len(tables))
    if options["effects"] is None and given and count < STUDIES_FOR_ACROSS:
        effects = "within"
    keep = options["missing"] == "keep"
    sample = complete_sample(people, tables, inner, outer, effects != "within", keep)
    named = None if every_slope else varying
    by = by_category(options, options["covariance"] == "unstructured" and not any(varying))
    design = participant_design(sample, effects, named, options["link"], (table, tables), by)
    notes += [*design.notes, *empty_group_notes(sample.studies, design.tables)]
    if tables is not None and design.has_within:
        notes.append(
            "A study with only a table enters at its covariate means and says nothing of the "
            "within-study effects. That is approximate where those effects are large."
        )
    return replace(design, notes=(*sample.studies.notes, *notes))


def _check_enough_studies(design: ParticipantDesign, covariance: str) -> None:
    count, means = design.study_count, design.study_means_count
    if count - means >= STUDIES_BEYOND_MEANS[covariance]:
        return
    remedies = []
    if any(column.kind == "across" for column in design.columns):
        remedies.append('effects="within"')
    if means > 1:
        remedies.append("fewer covariates")
    fitting = [kind for kind, need in STUDIES_BEYOND_MEANS.items() if count - means >= need]
    remedies += [*(f'covariance="{kind}"' for kind in fitting), "pydta.bayes"]
    raise FitError(
        f"Too few studies: this model needs {means + STUDIES_BEYOND_MEANS[covariance]} and there "
        f"{'is 1' if count == 1 else f'are {count}'}. Use {', or '.join(remedies)}."
    )


def _starts(design: ParticipantDesign, model: Model, settings: Settings) -> Array | None:
    """Every maximum of the studies' 2x2 tables, which hold nearly all that is known of Sigma."""
    between = [place for place, column in enumerate(design.columns) if column.kind != "within"]
    tables, own = design.tables, 2 * design.tables.levels
    rows = replace(
        tables,
        x=tables.x[:, between],
        names=tuple(tables.names[place] for place in between),
        z=tables.z[:, :own],
        effects=tables.effects[:own],
        sizes=(own,),
        units=(),
        blocks=tables.blocks[:own],
    )
    small = binomial_model(rows, settings["link"], 1, settings["covariance"])
    if not small.structure.size:
        return None
    starts = []
    for params in local_maxima(small.likelihood):
        for slope_sd in (0.05, 0.2, 0.6) if design.slopes else (0,):
            coefficients = np.zeros(len(design.columns))
            coefficients[between] = small.coefficients(params) + small.coefficient_limits
            slopes = [(slope_sd / unit) ** 2 for unit in design.slopes.values()]
            sigma = np.diag([_LEAST_VARIANCE] * own + slopes)
            sigma[:own, :own] += small.between(params)
            starts.append(model.pack(coefficients, sigma))
    return np.array(starts)


def _separating(design: ParticipantDesign, model: Model) -> list[Column]:
    """Covariates that part right from wrong within every study, but at differing cut-offs.

    The fixed effects alone are then not separated, so the engine does not see it.
    """
    rows, found, k = design.rows, [], design.study_count
    finite = model.coefficient_limits == 0
    for place, column in enumerate(design.columns):
        if column.kind != "within" or not finite[place]:
            continue
        here = (rows.margin == column.margin) & (rows.group < len(design.sample.people.labels))
        low, high = np.full((2, k), np.inf), np.full((2, k), -np.inf)
        for side, some in enumerate((here & (rows.y > 0), here & (rows.y < rows.n))):
            np.minimum.at(low[side], rows.group[some], rows.x[some, place])
            np.maximum.at(high[side], rows.group[some], rows.x[some, place])
        if np.isfinite(low).all(axis=0).any() and (low >= high[::-1]).all(axis=1).any():
            found.append(column)
    return found


def _separation_text(column: Column) -> str:
    return (
        f"Within every study, {column.term} separates the right results from the wrong ones for "
        f"{MARGINS[column.margin]} (separation)"
    )


def _check_bounded(separating: list[Column], part: Part, levels: int) -> None:
    variances = np.diag(part.model.between(part.params))[: 2 * levels].reshape(-1, 2).max(axis=0)
    for column in separating:
        if variances[column.margin] > _RUNAWAY_SD**2:
            raise FitError(
                f"{_separation_text(column)}, so its effect and the between-study variance run "
                "off together. Leave it out, or use pydta.bayes, whose priors bound them."
            )
