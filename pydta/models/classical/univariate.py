"""Pooling one measure at a time."""

from typing import Any, Literal, Unpack, get_args

import numpy as np

from pydta.choices import (
    CommonMethod,
    CorrectionControl,
    PooledEffect,
    PooledMeasure,
    ProportionInterval,
    TableCi,
    Tau2Method,
    Weighting,
)
from pydta.data.names import listing
from pydta.data.reading import Data, Reading
from pydta.data.studies import Studies
from pydta.document.numbers import fill
from pydta.errors import FitError, InputError, check_choice
from pydta.inference.estimation import Estimation
from pydta.inference.methods import MAY_BE_INFORMED
from pydta.inference.normal import NormalModel
from pydta.measures import pooling, ratios
from pydta.measures.per_study import events_and_totals, study_proportions, study_ratios
from pydta.models.classical import pooled_proportion
from pydta.models.classical.selection import UNCORRECTED, corrected_counts, studies_for
from pydta.models.classical.univariate_fit import Pooling, UnivariateFit, UnivariateOptions
from pydta.models.random_effects import logit_model, ratio_model
from pydta.models.specification import REPLICATES, Specification, each_model, fit_model

CAN_BE_INFORMED = True
_ALL_CORRECTED = (
    "The random-effects model has a correction of its own, in place of any other: {added} was "
    "added to every cell of every study."
)
_COMMON = 'Use effect="common".'


def univariate(
    data: Data,
    measure: PooledMeasure,
    *,
    effect: PooledEffect = "random",
    method: Literal[Tau2Method, "ml"] | None = None,
    common_method: Literal[CommonMethod, "ml"] | None = None,
    weighting: Weighting | None = None,
    pool: bool = False,
    nagq: int | None = None,
    correction: float = 0.5,
    correction_control: CorrectionControl = "single",
    interval: ProportionInterval = "wilson",
    level: float = 0.95,
    ci: TableCi = "auto",
    replicates: int = REPLICATES,
    seed: int = 0,
    **reading: Unpack[Reading],
) -> UnivariateFit:
    """Pool one measure, under a common effect and under normal random effects.

    Sensitivity and specificity are binomial with a logit link, and need no correction
    (`meta::metaprop`). Ratios are pooled as logarithms (`meta::metabin`).

    Parameters:
        data: Studies, a DataFrame with TP, FP, FN and TN, or the path of a file.
        measure: "sensitivity", "specificity", "lr_positive", "lr_negative" or "dor".
        effect: Which estimate is the headline: "random" or "common".
        method: For a ratio, τ² by "reml" (the default) or "dl". A proportion takes "ml".
        common_method: For a ratio, "mh" (Mantel-Haenszel on the raw counts, the default) or "iv"
            (inverse variance). A proportion takes "ml".
        weighting: For a ratio's random effects: "size" takes each variance at the mean rates and
            corrects every study; "own" takes the study's own, as meta does, which biases the mean.
            The default is "size", or "own" with `ci="wald"` or `"t"`.
        pool: Pool rows even though a test or threshold varies within studies.
        nagq: For a proportion, the adaptive quadrature nodes; 1 is Laplace. By default they rise
            until the fit stops moving.
        correction, correction_control: For a ratio, what is added to the cells of each study with a
            zero ("single"), or of every study if any has one ("all").
        interval: Each study's own interval for a proportion: "wilson" or "clopper-pearson".
        level, ci: The confidence level; the interval of the random effects, as in
            `pydta.bivariate`.
        replicates, seed: For `ci="bootstrap"`.
        **reading: The options of `pydta.read`.

    Returns:
        The pooled measure, with its heterogeneity.

    >>> import pydta
    >>> print(univariate(pydta.example("pet"), "sensitivity").random)
    0.715 (0.628 to 0.793)
    """
    return fit_model("univariate", **locals())


def specify(data: Data, **asked: Unpack[UnivariateOptions]) -> Specification:
    # The settings keep only the options that apply to this measure.
    options: dict[str, Any] = dict(asked)
    measure = options["measure"]
    check_choice("measure", measure, get_args(PooledMeasure))
    check_choice("effect", options["effect"], get_args(PooledEffect))
    is_ratio = measure in ratios.RATIOS
    for name, choices in (
        ("method", get_args(Tau2Method) if is_ratio else ("ml",)),
        ("common_method", get_args(CommonMethod) if is_ratio else ("ml",)),
    ):
        options[name] = choices[0] if options[name] is None else options[name]
        check_choice(f"For {measure}, {name}", options[name], choices)
    if (options["method"], options["ci"]) == ("dl", "bootstrap"):
        raise InputError('The bootstrap needs a likelihood. Use method="reml", or another ci.')
    if is_ratio:
        if options.get("weighting") is None:
            options["weighting"] = "own" if options["ci"] in ("wald", "t") else "size"
        check_choice("weighting", options["weighting"], get_args(Weighting))
        for name, default in (("nagq", None), ("interval", "wilson")):
            if options.pop(name, default) != default:
                raise InputError(
                    f"{name} applies to sensitivity and specificity only. Leave it out."
                )
    else:
        if options.pop("weighting", None) is not None:
            raise InputError("weighting applies to ratios only. Leave it out.")
        check_choice("interval", options["interval"], get_args(ProportionInterval))
        given = options.pop("correction", 0.5), options.pop("correction_control", "single")
        if given != (0.5, "single"):
            raise InputError(f"Pooling {measure} takes no continuity correction. Leave it out.")
    studies = studies_for(data, measure, options["pool"])
    return (_ratio if is_ratio else _proportion)(studies, options)


def estimate(specification: Specification) -> Estimation:
    """A ratio's τ² comes from its own rule, and then counts as known. A bootstrap must refit it."""
    settings = specification.settings or {}
    for model in specification.models:
        if isinstance(model, NormalModel) and settings["ci"] != "bootstrap":
            tau2 = pooling.TAU2[settings["method"]](model.y, 1 / model.n)
            return Estimation.of(model.at_covariance(np.sqrt([tau2]), boundary=tau2 == 0))
    return each_model(specification)


def _ratio(studies: Studies, settings: dict[str, Any]) -> Specification:
    measure = settings["measure"]
    counts, notes = corrected_counts(
        studies, settings["correction"], settings["correction_control"]
    )
    y, v = ratios.log_ratio(counts, measure)
    if settings["common_method"] == "iv":
        common = pooling.inverse_variance(y, v)
    else:
        common = ratios.mantel_haenszel(studies.counts, measure)
        if not np.array_equal(counts, studies.counts):
            notes += (UNCORRECTED,)
        if not common.se > 0:
            common = common._replace(se=np.nan)
            notes += ("Zero cells leave the Mantel-Haenszel estimate without an interval.",)
    effects = y, v
    if settings["weighting"] == "size" and len(studies) > 1:
        added = 0 if settings["correction_control"] == "none" else settings["correction"]
        effects = ratios.log_ratio_by_size(studies.counts, measure, added)
        if added:
            notes += (fill(_ALL_CORRECTED, added=f"{added:g}"),)
    models = [ratio_model(*effects)] if len(studies) > 1 else []
    if not models:
        notes += _no_random_effects("there is only one usable study", settings)
    test = pooling.Homogeneity.of(pooling.cochran_q(y, v), len(y) - 1)
    layout = Pooling(studies, study_ratios(counts, measure, settings["level"]), common, test)
    layout = layout._replace(whole=ratio_model(*effects))
    return Specification(UnivariateFit, layout, models, notes, settings)


def _proportion(studies: Studies, settings: dict[str, Any]) -> Specification:
    measure, notes = settings["measure"], studies.notes
    x, n = events_and_totals(studies.counts, measure)
    extreme = (x == 0) | (x == n)
    common = pooled_proportion.common_logit(x, n)
    models = []
    if np.isinf(common.mean):
        notes += (
            f"Every study has a {measure} of {int(common.mean > 0)}, so that is the estimate, with "
            "the exact limit from the pooled counts and its between-study variance fixed at 0.",
        )
    elif len(studies) < 2:
        notes += _no_random_effects("there is only one usable study", settings)
    elif extreme.all():
        reason = f"every study has a {measure} of exactly 0 or 1, so the variance has no estimate"
        notes += _no_random_effects(reason, settings)
    else:
        models = [logit_model(x, n, settings["nagq"])]
        if extreme.any():
            names = listing([studies.labels[row] for row in np.flatnonzero(extreme)], 30)
            notes += (
                f"A {measure} of 0 or 1 adds nothing to Cochran's Q, so Q and its I² understate "
                f"the heterogeneity; the likelihood-ratio Q and τ² use every study: {names}.",
            )
    tests = pooled_proportion.wald_homogeneity(x, n), pooled_proportion.deviance_homogeneity(x, n)
    own = study_proportions(studies.counts, measure, settings["level"], settings["interval"])
    layout = Pooling(studies, own, common, *tests, whole=logit_model(x, n, None))
    return Specification(UnivariateFit, layout, models, notes, settings)


def _no_random_effects(reason: str, settings: dict[str, object]) -> tuple[str]:
    if settings["ci"] in MAY_BE_INFORMED:
        return (f"The between-study variance is not estimated: {reason}.",)
    message = f"Random effects cannot be fitted: {reason}."
    if settings["effect"] == "random":
        raise FitError(f"{message} {_COMMON}")
    return (message,)
