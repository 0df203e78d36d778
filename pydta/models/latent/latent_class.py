"""Accuracy against the true state, where the reference standard is imperfect."""

from numbers import Real
from typing import Unpack

import numpy as np
import pandas as pd

from pydta.choices import Sampler
from pydta.data.formula.terms import level_name, levels_of
from pydta.data.reading import Data, Reading, to_read
from pydta.data.studies import as_studies
from pydta.errors import FitError, InputError
from pydta.inference.posterior.chains import Controls
from pydta.inference.posterior.integral import NoisyIntegralError
from pydta.models import specification
from pydta.models.accuracy.tables.design import Form, study_design
from pydta.models.bayesian.priors import Priors
from pydta.models.bayesian.sampling import sampled
from pydta.models.latent.beliefs import Believed, Range, beliefs_of, dependence_range
from pydta.models.latent.fit import LatentClassFit, LatentClassOptions
from pydta.models.latent.model import latent_model
from pydta.models.specification import Specification

MOST_TYPES = 12
MOST_REFERENCE_SD = 3


def latent_class(
    data: Data,
    *,
    reference_sensitivity: Believed | None = None,
    reference_specificity: Believed | None = None,
    reference: str | None = None,
    dependence: Range = (0.0, 0.7),
    reference_sd: float = 0.5,
    pool: bool = False,
    level: float = 0.95,
    priors: object = None,
    burn_in: int = 500,
    draws: int = 1000,
    thin: int = 1,
    chains: int = 4,
    seed: int = 0,
    sampler: Sampler = "auto",
    target_accept: float | None = None,
    **reading: Unpack[Reading],
) -> LatentClassFit:
    """Estimate a test's accuracy against the true state, given beliefs about its reference.

    The tables alone cannot tell the index test's errors from the reference's, so the result is a
    sensitivity analysis. It needs the `bayes` extra.

    Parameters:
        data: 2x2 tables of the index test against the reference, as for `bivariate`.
        reference_sensitivity, reference_specificity: Both are required, for the typical study. A
            number is taken as known, and a pair holds 95% of the prior. With `reference`, a mapping
            gives each type its own.
        reference: The column that names each study's type of reference.
        dependence: How far the two tests err together: their covariance among the diseased and
            among the others, as a share of the most that is possible. A number is taken as known,
            and a pair bounds its prior.
        reference_sd: The scale of the half-normal prior on the between-study standard deviation
            of the reference's logits. With 0, each type of reference is the same in every study.
        pool, level: As in `bivariate`.
        priors, burn_in, draws, thin, chains, seed, sampler, target_accept: As in `bayes`.
        **reading: The options of `pydta.read`.

    Returns:
        The posterior of the accuracy against the true state.

    >>> import pydta
    >>> beliefs = {"reference_sensitivity": (0.8, 0.95), "reference_specificity": 1}
    >>> latent_class(pydta.example("pet"), **beliefs).comparison()  # doctest: +SKIP
    """
    found = specification.specify(
        "latent_class",
        to_read(data, reading),
        reference_sensitivity=reference_sensitivity,
        reference_specificity=reference_specificity,
        reference=reference,
        dependence=dependence,
        reference_sd=reference_sd,
        pool=pool,
        level=level,
    )
    controls = Controls(burn_in, draws, thin, chains, seed, target_accept, sampler)
    try:
        return sampled(found, Priors.of(priors), controls)
    except NoisyIntegralError:
        raise FitError(
            "The posterior cannot be computed with a reference that varies between studies this "
            "large, with over a hundred people in every cell. Give reference_sd=0."
        ) from None


def specify(data: Data, **options: Unpack[LatentClassOptions]) -> Specification:
    believed = options["reference_sensitivity"], options["reference_specificity"]
    reference, sd = options["reference"], options["reference_sd"]
    if any(each is None for each in believed):
        raise InputError(
            "State what is believed of the reference, since the tables cannot show it: "
            "reference_sensitivity and reference_specificity, each a number or a range, as in "
            "(0.6, 0.9) or --reference-sensitivity 0.6:0.9."
        )
    dependence = dependence_range(options["dependence"])
    if not isinstance(sd, Real) or not 0 <= float(sd) <= MOST_REFERENCE_SD:
        raise InputError(f"reference_sd must be from 0 to {MOST_REFERENCE_SD}; got {sd!r}.")
    if not isinstance(reference, str | None):
        raise InputError(f"reference must name a column; got {reference!r}.")
    studies = as_studies(data).for_model([], [] if reference is None else [reference])
    design = study_design(studies, Form.bivariate("logit"), pool=options["pool"])
    types, kind = None, np.zeros(len(design.studies), dtype=int)
    if reference is not None:
        column = design.studies.column(reference)
        levels = levels_of(column)
        types = [level_name(level) for level in levels]
        kind = pd.Index(levels, dtype=object).get_indexer(column.astype(object))
        if len(types) > MOST_TYPES:
            raise InputError(
                f"{reference} has {len(types)} values, and the limit is {MOST_TYPES} types of "
                "reference. Merge those that are alike."
            )
    beliefs = beliefs_of(types, *believed)
    model = latent_model(design.studies.counts, kind, beliefs, dependence, float(sd))
    return Specification(LatentClassFit, design, [model], design.notes)
