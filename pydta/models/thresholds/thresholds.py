"""The model of several thresholds a study, and of a continuous marker in participant data."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack, get_args

import numpy as np

from pydta.choices import (
    CiMethod,
    Direction,
    Distribution,
    RandomEffects,
    ThresholdCovariance,
    Transform,
)
from pydta.data.formula.terms import Formula, parse
from pydta.data.names import matching
from pydta.data.reading import Data, Reading, open_table, to_read, unpacked
from pydta.data.studies import Studies, numbered_studies
from pydta.data.tables_at import Markers
from pydta.errors import InputError, check_choice
from pydta.models.specification import Specification, fit_model
from pydta.models.spreads import ByCategory, by_category
from pydta.models.thresholds import checks
from pydta.models.thresholds.data import ThresholdTables, threshold_tables
from pydta.models.thresholds.design import ThresholdDesign
from pydta.models.thresholds.fit import FOR_PARTICIPANTS, ThresholdFit, ThresholdOptions
from pydta.models.thresholds.marker_scale import MarkerScale
from pydta.models.thresholds.participants import marker_tables, with_tables
from pydta.models.thresholds.prespecified import prespecified_column, unflattering

MOST_LEVELS = 40
_CHOICES = {
    "direction": Direction,
    "transform": Transform,
    "distribution": Distribution,
    "covariance": ThresholdCovariance,
}


def thresholds(
    data: Data,
    mods: str | None = None,
    *,
    threshold: str | None = None,
    direction: Direction | None = None,
    rule: str | None = None,
    transform: Transform = "log",
    distribution: Distribution = "logistic",
    random: RandomEffects | None = None,
    covariance: ThresholdCovariance = "block",
    variance_by: ByCategory = "auto",
    repair: bool = False,
    prespecified: str | bool | None = None,
    study: str | None = None,
    truth: str | None = None,
    marker: str | None = None,
    truth_positive: object = None,
    count: str | bool | None = None,
    cutoffs: int | Sequence[float] | None = None,
    tables: object = None,
    nagq: int | None = None,
    level: float = 0.95,
    ci: CiMethod = "adjusted",
    replicates: int = 2000,
    seed: int = 0,
    **reading: Unpack[Reading],
) -> ThresholdFit:
    """Fit one summary curve to studies that report any number of thresholds.

    In each study and group the transformed marker has a location and a scale, which are random
    across studies. The counts between a study's thresholds are multinomial.

    Parameters:
        data: One 2x2 table a row, with its study and threshold; or with `marker`, one participant a
            row.
        mods: Study-level covariates of both groups' locations, as in "~ assay".
        threshold: The column of thresholds, if its name does not say so.
        direction: Whether "higher" or "lower" values are positive. By default, as the thresholds'
            signs say, or else "higher".
        rule: For a whole score: ">=", ">", "<=" or "<", or a column that has each row's.
        transform: "log" for concentrations, "identity" for scores, "box-cox", or free "ordinal" cut
            points.
        distribution: Of the transformed marker: "logistic", "normal" or "weibull".
        random: "location-scale", or Hoyer's "location". By default scales are random where five or
            more studies report several thresholds.
        covariance: "block" correlates the two locations, and the two scales. "linked" correlates
            the two locations, and each with its own group's scale. Or "unstructured", "diagonal" or
            "zero".
        variance_by: With the default `covariance`, True gives the levels of a category in `mods`
            each their own covariance of the locations, and None gives all studies one. "auto" is
            True unless `ci` names another method.
        repair: Change FN or TN where a study's total differs by one between its rows, with a note.
        prespecified: A column of yes and no. A threshold that was not prespecified is left out.
            Where nothing says, studies with one threshold are left out if many of those are
            unusual, as best cut-offs are. True keeps every table.
        study, truth, marker, truth_positive, count: The participants' columns, the label of the
            diseased, and a column that counts each row.
        cutoffs: The thresholds at which participants are counted, or how many at most.
        tables: Further studies that give tables, beside those that give participants.
        nagq, level, ci, replicates, seed: As in `bivariate`.
        **reading: The options of `pydta.read`.

    Returns:
        The summary curve, which `at` reads at any threshold.

    >>> import pydta
    >>> fit = pydta.thresholds(pydta.example("simulated_thresholds"))
    >>> print(fit.at(threshold=25).sensitivity)
    0.653 (0.534 to 0.760)
    """
    return fit_model("thresholds", **locals())


def specify(
    data: Data, tables: object = None, bounded: bool = False, **options: Unpack[ThresholdOptions]
) -> Specification:
    if options["marker"] is not None:
        options["direction"] = options["direction"] or "higher"
    for name, value in options.items():
        if name in _CHOICES and (name != "direction" or value is not None):
            check_choice(name, value, get_args(_CHOICES[name]))
    if options["random"] is not None:
        check_choice("random", options["random"], get_args(RandomEffects))
    if not isinstance(options["mods"], str | None):
        raise InputError(f'mods must be a formula such as "~ assay"; got {options["mods"]!r}.')
    formula = parse(options["mods"]) if options["mods"] else None
    if options["marker"] is None:
        counted, markers, given = _from_tables(data, tables, options), None, None
    else:
        counted, markers, given = _from_participants(data, tables, options)
    options["direction"] = counted.direction
    whole = counted.studies
    counted = _with_covariates(counted, formula, options)
    fewest = 1 if bounded else checks.STUDIES_NEEDED[options["covariance"]] + 1
    studies, kept = unflattering(counted, options["prespecified"], fewest)
    if kept.all():
        counted = replace(counted, studies=studies)
    else:
        numbers = None if counted.numbers is None else counted.numbers[kept]
        counted = _checked(studies, numbers, counted.column, options)
        given = given or {"data": whole, "tables": None}
    scale = _scale(counted, options["transform"])
    if scale.is_ordinal and not bounded:
        scale = replace(scale, unplaced=tuple(counted.unplaced.tolist()))
    random, fallback = checks.random_effects(counted, options["random"])
    if len(scale.levels) == 1:
        fallback = ["Every study has the same threshold, so this is the bivariate model."]
    by = by_category(options, options["covariance"] == "block")
    design = ThresholdDesign.of(counted, scale, random, formula, markers, given, by)
    options["variance_by"] = design.spreads.settled(options["variance_by"])
    if not bounded:
        checks.check_enough_studies(design, options["covariance"])
    elif options["covariance"] == "linked":
        raise InputError('A Bayesian fit has no prior for "linked". Use covariance="unstructured".')
    notes = [*design.notes, *fallback, *checks.slope_notes(design)]
    model = design.model(options["distribution"], options["covariance"], options["nagq"])
    return Specification(ThresholdFit, design, [model], notes, options)


def _from_tables(data: Data, tables: object, options: ThresholdOptions) -> ThresholdTables:
    for name, value in (options | {"tables": tables}).items():
        if name in (*FOR_PARTICIPANTS, "tables") and name != "study" and value is not None:
            raise InputError(f"{name} applies to participants' rows. Give marker= or --marker too.")
    data, reading = unpacked(data)
    if options["study"] is not None and not isinstance(data, Studies):
        reading = {
            **reading,
            "columns": {**(reading.get("columns") or {}), "study": options["study"]},
        }
    elif options["study"] is not None and data.column(options["study"]).name in data.covariates:
        raise InputError("The data are already read. Name the studies with read(columns=).")
    studies, numbers = numbered_studies(to_read(data, reading))
    return _checked(studies, numbers, options["threshold"], options)


def _from_participants(
    data: Data, tables: object, options: ThresholdOptions
) -> tuple[ThresholdTables, Markers, dict[str, object]]:
    """Also the rows, and the data as they were given."""
    if isinstance(unpacked(data).data, Studies):
        raise InputError("These are 2x2 tables. Leave out marker, or give them as tables=.")
    if options["threshold"] is not None and tables is None:
        raise InputError("Participants have no column of thresholds. Choose them with cutoffs=.")
    inclusive = ">=" if options["direction"] == "higher" else "<="
    if options["rule"] not in (None, inclusive):
        raise InputError(f"For participants the threshold is positive, so rule is {inclusive!r}.")
    roles = options["study"] or "study", options["truth"] or "truth", str(options["marker"])
    table = open_table(data, list(map(str, roles)))
    markers = Markers.read(table, *roles, options["truth_positive"], options["count"])
    studies = marker_tables(
        markers, options["cutoffs"], options["direction"] or "higher", options["transform"]
    )
    if tables is not None:
        tables, numbers = numbered_studies(tables)
        column = prespecified_column(tables, options["prespecified"])
        theirs = _checked(tables, numbers, options["threshold"], options)
        studies = with_tables(studies, theirs, column)
    return _checked(studies, None, "threshold", options), markers, {"data": table, "tables": tables}


def _checked(
    studies: Studies, numbers: Any, column: Any, options: ThresholdOptions
) -> ThresholdTables:
    variables = parse(options["mods"]).variables if options["mods"] else ()
    adjusted = [name for each in variables for name in matching(each, list(studies.covariates))]
    direction, rule, repair = options["direction"], options["rule"], options["repair"]
    return threshold_tables(studies, numbers, column, direction, rule, repair, adjusted)


def _with_covariates(
    tables: ThresholdTables, formula: Formula | None, options: ThresholdOptions
) -> ThresholdTables:
    if formula is None:
        return tables
    studies = tables.studies.for_model([formula])
    numbers = tables.numbers if len(studies) == len(tables.studies) else None
    return _checked(studies, numbers, tables.column, options)


def _scale(tables: ThresholdTables, transform: Transform) -> MarkerScale:
    levels = len(np.unique(tables.cut))
    scale = MarkerScale("ordinal" if levels == 1 else transform, tables.threshold, tables.shift)
    if scale.is_logarithmic and (tables.cut <= 0).any():
        tables.refuse(
            f"{tables.name(tables.cut.argsort()[:1])} has no logarithm. Use "
            'transform="identity" or --transform identity.'
        )
    if scale.is_ordinal and levels > MOST_LEVELS:
        tables.refuse(
            f"free cut points are for up to {MOST_LEVELS} thresholds, and there are {levels}. "
            'Use transform="box-cox".'
        )
    if transform == "box-cox" and levels == 2:
        tables.refuse('two thresholds cannot show a shape. Use transform="log" or "identity".')
    return scale
