"""The multinomial model for tables of test result against true stage."""

from collections.abc import Sequence
from typing import Any, Unpack, get_args

from pydta.choices import CiMethod, FirstInName, StagingCovariance
from pydta.data.pooling import mixture_notes
from pydta.data.reading import Data, Reading, unpacked
from pydta.errors import InputError, check_choice, check_whole
from pydta.inference.estimation import Estimation, Part
from pydta.models.specification import Specification, fit_model
from pydta.models.spreads import ByCategory, by_category
from pydta.models.staging.covariance import pieces_of, select, together
from pydta.models.staging.data import Order, StagingTables, pooling_notes, read_staging
from pydta.models.staging.design import staging_design
from pydta.models.staging.fit import StagingFit
from pydta.models.staging.point import StagingOptions

_READING = ("study", "truth", "result", "count", "stages", "results", "first")


def staging(
    data: Data,
    mods: str | None = None,
    *,
    study: str | None = None,
    truth: str | None = None,
    result: str | None = None,
    count: str | bool | None = None,
    stages: Order = None,
    results: Order = None,
    first: FirstInName | None = None,
    pool: bool = False,
    covariance: StagingCovariance | None = None,
    pairs: Sequence[Sequence[str]] = (),
    rank: int | None = None,
    variance_by: ByCategory = "auto",
    baseline: object = None,
    nagq: int | None = None,
    seed: int = 0,
    level: float = 0.95,
    ci: CiMethod = "adjusted",
    replicates: int = 2000,
    **reading: Unpack[Reading],
) -> StagingFit:
    """Fit the multinomial random-effects model of Bipat et al. (2007) by maximum likelihood.

    In each study and true stage the results are multinomial, and the logits
    log P(result | stage) / P(baseline | stage) are jointly normal across studies. No continuity
    correction is made. R has no function for it; `pydta.crosscheck` fits it as a Poisson model
    in glmmTMB.

    Parameters:
        data: A DataFrame or file of counts or participants, or an array (studies, results, stages).
        mods: Study-level covariates, as in "~ year". Each logit gets its own coefficients.
        study, truth, result, count: The columns, if they lack the usual names. `count=False` makes
            each row a participant.
        stages, results: The true stages and the test results, from lowest to highest, if their
            names do not say. Or the stage that each label stands for, as in {"early": "T1-2"}.
        first: In wide column names such as "T1_T2", whether "truth" or "result" comes first.
        pool: Whether to add up rows of one cell that may count people twice.
        covariance: "shared", "zero", "common", "diagonal", "selected", "block", "low-rank" or
            "unstructured". In "shared", the default, a study's tendencies to under- and overstage
            act at every stage. For 2x2 tables it is "unstructured", as in `pydta.bivariate`.
        pairs: Covariances to add to the diagonal, as in [("T3|T2", "T2|T3")]: result|true stage.
        rank: The number of factors of "low-rank"; 1 by default.
        variance_by: With the default `covariance`, True gives the levels of a category in `mods`
            each their own covariance of the logits, and None gives all studies one. "auto" is True
            unless `ci` names another method.
        baseline: One result as the baseline of every stage. By default each stage's correct result.
        nagq: Gauss-Hermite nodes; 1 is Laplace. By default, adaptive quadrature until the fit stops
            moving, or importance sampling from `seed` past four dimensions; for "shared", Laplace.
        level, ci, replicates: As in `bivariate`.
        **reading: The options of `pydta.read`.
        seed: Of the bootstrap, and of the integration where it samples.

    Returns:
        The fit, with the typical, averaged and pooled matrices.

    >>> import pydta
    >>> fit = pydta.staging(pydta.example("eus"))
    >>> print(fit.dichotomize("T3").sensitivity)
    0.939 (0.912 to 0.962)
    """
    return fit_model("staging", **locals())


def specify(data: Data, bounded: bool = False, **options: Unpack[StagingOptions]) -> Specification:
    settings: dict[str, Any] = dict(options)
    reading = {name: settings.pop(name, None) for name in _READING}
    pool = settings.pop("pool", False)
    covariance, pairs, rank = options["covariance"], options["pairs"], options["rank"]
    check_whole("seed", options["seed"], 0, 2**32 - 1)
    data, shared = unpacked(data)
    reading |= shared
    if not isinstance(data, StagingTables):
        data = read_staging(data, pool=pool, **reading)
    elif given := [name for name, value in reading.items() if value is not None]:
        raise InputError(f"The tables are already read, so {given[0]}= does not apply.")
    if not isinstance(pairs, list | tuple):
        raise InputError(f'pairs must be like [("T3|T2", "T2|T3")]; got {pairs!r}.')
    usual: StagingCovariance = "unstructured" if data.counts.shape[1:] == (2, 2) else "shared"
    if covariance is None:
        covariance = "low-rank" if rank is not None else "diagonal" if pairs else usual
    covariance = "zero" if covariance == "none" else covariance
    check_choice("covariance", covariance, get_args(StagingCovariance))
    if pairs and covariance not in ("diagonal", "selected"):
        raise InputError('pairs= applies to covariance="diagonal" or "selected".')
    if rank is not None:
        check_whole("rank", rank, 1, 20)
        if covariance != "low-rank":
            raise InputError('rank= applies to covariance="low-rank".')

    if covariance == "selected" and bounded and not pairs:
        raise InputError("A Bayesian fit selects no covariances. Name them in pairs=.")

    by = by_category(options, covariance == usual)
    design = staging_design(data, options["mods"], options["baseline"], by, bounded)
    settings["variance_by"] = design.spreads.settled(options["variance_by"])
    pieces, notes = pieces_of(design, covariance, pairs, rank or 1)
    models = [design.model(piece, options["nagq"], options["seed"]) for piece in pieces]
    settings |= {"covariance": covariance, "pairs": tuple(map(tuple, pairs))}
    pooled = mixture_notes(dict(design.tables.covariates), design.coding.formula.variables)
    notes = [*design.tables.notes, *design.notes, *pooling_notes(design.tables), *pooled, *notes]
    order = tuple(design.terms), tuple(design.effects)
    return Specification(StagingFit, design, models, notes, settings, order)


def estimate(specification: Specification) -> Estimation:
    design, settings = specification.layout, specification.settings or {}
    fitted = together(design, map(Part.of, specification.models))
    if settings["covariance"] == "selected":
        return select(design, fitted, settings["nagq"], settings["seed"])
    return fitted
